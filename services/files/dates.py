"""Columns of text as dates: in the spelling that `date_format` gives, or in one that can be told from the values."""

import re
from functools import cache

import polars as pl

from scorewell.services.errors import IdleOption, Invalid, shown
from scorewell.services.inputs.label_checks import GAP_MARKS
from scorewell.services.inputs.table import column_type

ISO = "%Y-%m-%d"
_NUMERIC_ORDERS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d")
_FORMATS = (
    *(order.replace("-", mark) for order in _NUMERIC_ORDERS for mark in "-/."),
    *("%Y-%m", "%Y/%m", "%m/%Y", "%Y%m%d", "%Y年%m月%d日"),
    *("%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y", "%B %d %Y", "%B %Y", "%B-%Y"),
)
_CLOCKS = (
    *("%H:%M:%S%.f", "%H:%M", "%H:%M:%S%.f%#z", "%H:%M%#z", "%H:%M:%S%.f UTC", "%I:%M:%S %p", "%I:%M %p"),
    # As Python's logging writes it.
    "%H:%M:%S,%3f",
)
_TIMES_OF_DAY = ("", *(f"{mark}{clock}" for clock in _CLOCKS for mark in " T"))
_SHAPES = {"%Y": "[12][0-9]{3}", "%y": "[0-9]{2}", "%m": "[0-9]{1,2}", "%d": "[0-9]{1,2}", "%B": "[A-Za-z]{3,9}"}
_DATETIME = pl.Datetime("us")
_FIRST_VALUES = 100
_MOST = 0.8
_SCATTERED = 3


def as_times(series: pl.Series, date_format: str | None = None) -> pl.Series | None:
    """The column as datetimes, in UTC where it has a zone; None if it holds no dates.

    Raises Invalid where the dates can be read in two ways."""
    if is_dated(series):
        return read_times(series, ISO)
    found = format_of(series, date_format)
    return None if found is None else read_times(series, found)


def is_dated(series: pl.Series) -> bool:
    return series.dtype in (pl.Date, pl.Datetime)


def format_of(series: pl.Series, preferred: str | None = None) -> str | None:
    """The format that fits every value of a column of text."""
    if column_type(series.dtype) != "string" or not _may_hold_dates(series, preferred):
        return None
    values = written_dates(series).drop_nulls().unique(maintain_order=True)
    if values.is_empty():
        return None
    if preferred and not _in_format(values, preferred).has_nulls():
        return preferred
    readings = {name: _in_format(values, name) for name in _FORMATS if _has_shape(values, name)}
    fitting = [name for name, times in readings.items() if not times.has_nulls()]
    for other in fitting[1:]:
        # Read with the year first, the days of 31/12/21 and 01/12/21 would scatter one month over decades.
        if other.startswith("%y") and _n_years(readings[other]) > _SCATTERED * _n_years(readings[fitting[0]]):
            continue
        differing = values.filter(readings[other] != readings[fitting[0]])
        if len(differing):
            raise Invalid.at(
                "date_format",
                f"Column {shown(series.name)}: {shown(differing[0])} could be {fitting[0]} or {other}. "
                "Send the file with date_format set to one of them, or write dates as in 2024-01-31.",
            )
    return fitting[0] if fitting else None


def _n_years(times: pl.Series) -> int:
    return times.dt.year().n_unique()


def _may_hold_dates(series: pl.Series, preferred: str | None) -> bool:
    """A look at the first values, which spares most columns of text a pass over the rest."""
    first = written_dates(series.drop_nulls().head(_FIRST_VALUES)).drop_nulls()
    return preferred is not None or bool(first.str.contains("[0-9]{2}").all())


def mostly_dates(text: pl.Series) -> str | None:
    """The format that fits most of the first values, if one does."""
    first = written_dates(text.head(_FIRST_VALUES)).drop_nulls()
    values = first.to_list()
    n_shaped = {name: sum(bool(re.match(_shape(name), value)) for value in values) for name in _FORMATS}
    shaped = [name for name in _FORMATS if n_shaped[name] > _MOST * len(first)]
    n_read = {name: _in_format(first, name).count() for name in shaped}
    return max((name for name in shaped if n_read[name] > _MOST * len(first)), key=n_read.__getitem__, default=None)


def are_spelt_differently(one: pl.Series, other: pl.Series) -> bool:
    """Whether both columns of text hold dates, which their first values write in two ways."""

    def outline(text: pl.Series) -> str:
        first = text.head(_FIRST_VALUES).drop_nulls().first() or ""
        return re.sub("[0-9]+", "0", re.sub("[0-9]{4}|[A-Za-z]{3,}", "long", str(first)))

    return outline(one) != outline(other) and all(mostly_dates(text) for text in (one, other))


def _has_shape(values: pl.Series, date_format: str) -> bool:
    # The first value rules out nearly every format, and a call of polars has a fixed cost.
    shape = _shape(date_format)
    return re.match(shape, values[0]) is not None and values.str.contains(shape).all()


@cache
def _shape(date_format: str) -> str:
    """A parser is lenient: it takes 1.2.3 for a day in the year 1."""
    pattern = re.sub("%.", lambda code: _SHAPES[code[0]], date_format.replace(".", r"\."))
    if date_format == "%Y%m%d":
        pattern = "(19|20)[0-9]{6}"
    return f"^{pattern}([ T].*)?$"


def written_dates(series: pl.Series) -> pl.Series:
    """As text, without the marks of a gap. Numbers such as 20240131 become their digits."""
    text = series.cast(pl.String).str.strip_chars()
    if series.dtype.is_float():
        text = text.str.strip_suffix(".0")
    return text.set(text.is_in(["", "NaT", *GAP_MARKS]).fill_null(False), None)


def read_times(series: pl.Series, date_format: str) -> pl.Series:
    """Text may be in this format or in ISO 8601, with or without a time of day. Any other becomes null."""
    if isinstance(series.dtype, pl.Datetime) and series.dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if is_dated(series):
        return series.cast(_DATETIME)
    text = written_dates(series)
    times = _in_format(text, date_format)
    return times if times.count() == text.count() else times.fill_null(_in_format(text, ISO))


def _in_format(text: pl.Series, date_format: str) -> pl.Series:
    times = pl.Series(text.name, dtype=_DATETIME).extend_constant(None, len(text))
    has_clock = re.search("%[-_]?[HIRTXcs+]", date_format) is not None
    for time_of_day in ("",) if has_clock else _TIMES_OF_DAY:
        unread = text.filter(times.is_null()).drop_nulls()
        if unread.is_empty():
            break
        if _parsed(unread.head(_FIRST_VALUES), date_format + time_of_day).count():
            times = times.fill_null(_parsed(text, date_format + time_of_day))
    is_left = times.is_null() & text.is_not_null()
    if times.count() and is_left.any():
        # The first values may not have shown every time of day.
        times = times.fill_null(_in_format(text.set(~is_left, None), date_format))
    return times


def _parsed(text: pl.Series, date_format: str) -> pl.Series:
    times = text.str.to_datetime(date_format, time_unit="us", strict=False).dt.replace_time_zone(None)
    # %Y also takes a year of two digits.
    return times.set((times.dt.year() < 1000).fill_null(False), None)


def with_dates(columns: list[pl.Series], date_format: str) -> list[pl.Series]:
    """Every column of text that mostly fits the format becomes one of dates, and must then fit it wholly."""
    read = [_as_dates(column, date_format) if column.dtype == pl.String else column for column in columns]
    if all(new is old for new, old in zip(read, columns, strict=True)):
        raise IdleOption("date_format", f"No column holds dates such as {shown(date_format)}.")
    return read


def _as_dates(text: pl.Series, date_format: str) -> pl.Series:
    try:
        times = text.str.to_datetime(date_format, strict=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise Invalid.at("date_format", f"{shown(date_format)} is not a format such as %d/%m/%Y.") from None
    unread = times.is_null() & text.is_not_null()
    # With day and month swapped, only the first twelve days of each month fit.
    is_date_column = times.count() > text.count() / 4
    if not is_date_column:
        return text
    if unread.any():
        row = unread.arg_true()[0]
        where = f"Column {shown(text.name)}, data row {row + 1}"
        raise Invalid.at("date_format", f"{where}: {shown(text[row])} is no date such as {shown(date_format)}.")
    return times.dt.date() if (times == times.dt.truncate("1d")).all() else times
