"""A column of times as the hours, days, weeks or longer periods that they fall in, in UTC."""

import numpy as np
import polars as pl

from scorewell.schemas.slices import Every
from scorewell.services.errors import Invalid, shown
from scorewell.services.files.dates import ISO, as_times, is_dated, mostly_dates, read_times, written_dates
from scorewell.services.files.numbered_times import TICKS_PER_SECOND, numbers_as_times, unix_span, unix_ticks
from scorewell.services.inputs.arrays import Coded, Place
from scorewell.services.inputs.categories import column_categories
from scorewell.services.inputs.table import column_type

_LENGTHS = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
_SECONDS_PER_HOUR = 3600
# The years 1 to 9999, in hours since 1970.
_HOURS = (-17_259_888, 70_389_527)
_ISO_IN_UTC = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-5][0-9](:[0-5][0-9](\.[0-9]+)?)?(Z|\+00:?00| UTC)?$"
_UP_TO_THE_HOUR = len("2026-03-02T14")
_ADVICE = "Write dates as in 2026-03-31 or 2026-03-31T14:00:00Z, or send the file with date_format."


def periods(series: pl.Series, every: Every, place: Place, date_format: str | None) -> Coded:
    """The values are the periods' starts, in order. A missing time is None, which comes last."""
    # Millions of rows share a few thousand hours, and only those need a calendar.
    if column_type(series.dtype) == "string":
        coded = column_categories(_without_minutes(series.cast(pl.String)), place)
        times = _read_text(series, coded, place, date_format)
    else:
        coded = column_categories(_hours(series, place), place)
        times = pl.from_epoch(pl.Series(coded.values, dtype=pl.Int64) * _SECONDS_PER_HOUR)
    return Coded.from_dictionary(coded.codes, times.dt.truncate(_LENGTHS[every]).to_list(), "string")


def _hours(series: pl.Series, place: Place) -> pl.Series:
    """Whole hours since 1970. A datetime with a zone is stored in UTC."""
    if isinstance(series.dtype, pl.Datetime):
        hours = _whole_hours(series.to_physical(), TICKS_PER_SECOND[series.dtype.time_unit])
    elif is_dated(series):
        hours = series.to_physical().cast(pl.Int64) * 24
    elif series.dtype.is_numeric():
        hours = _hours_of_numbers(series.fill_nan(None) if series.dtype.is_float() else series, place)
    else:
        raise place.invalid(f"Periods need dates, and these values are of type {series.dtype.base_type()}.")
    if not _lies_within(hours, *_HOURS):
        place.refuse(~hours.is_between(*_HOURS).fill_null(True).to_numpy(), "Expected a year from 1 to 9999.")
    return hours


def _whole_hours(ticks: pl.Series, per_second: int) -> pl.Series:
    """Streamed into 32 bits, since on millions of rows most of the time goes into getting fresh memory."""
    hours = (pl.first() // (_SECONDS_PER_HOUR * per_second)).clip(_HOURS[0] - 1, _HOURS[1] + 1).cast(pl.Int32)
    return ticks.to_frame("ticks").lazy().select(hours).collect(engine="streaming").to_series()


def _lies_within(numbers: pl.Series, low: int, high: int) -> bool:
    return bool(pl.Series([numbers.min(), numbers.max()]).cast(pl.Float64).is_between(low, high).all())


def _hours_of_numbers(numbers: pl.Series, place: Place) -> pl.Series:
    if not numbers.count():
        return numbers.cast(pl.Int32)
    if ticks := unix_ticks(numbers.min(), numbers.max()):
        return _whole_hours(numbers.cast(pl.Int64), ticks)
    if (days := numbers_as_times(numbers)) is not None:
        return _hours(days, place)
    if usual := unix_ticks(numbers.quantile(0.5)):
        fits = numbers.cast(pl.Float64).is_between(*unix_span(usual)).fill_null(True)
        place.refuse(~fits.to_numpy(), "Expected a Unix time from 2001 to 2096, in the unit of the other rows.")
    raise place.invalid("These numbers are neither Unix times nor dates such as 20260331. To cut them, use bins.")


def _without_minutes(text: pl.Series) -> pl.Series:
    """Parsing is slow, so the commonest spelling of a time is first cut down to its hour."""
    if text.head(1).str.contains(_ISO_IN_UTC).all() and text.str.contains(_ISO_IN_UTC).all():
        return text.str.head(_UP_TO_THE_HOUR) + ":00"
    return text


def _read_text(series: pl.Series, coded: Coded, place: Place, date_format: str | None) -> pl.Series:
    """The time of each distinct text."""
    text = pl.Series(place.columns[0] if place.columns else "column", coded.values, pl.String)
    try:
        times = as_times(text, date_format)
    except Invalid as error:
        raise Invalid.at(place.pointer, error.faults[0][1]) from None
    if times is not None:
        return times
    usual = read_times(text, mostly_dates(text) or ISO)
    is_stray = (written_dates(text).is_not_null() & usual.is_null()).to_numpy()
    row = int(np.argmax(is_stray[coded.codes]))
    expected = "dates that are all written alike" if usual.count() else "dates in a spelling that can be read"
    raise Invalid.of([place.fault(f"Expected {expected}, found {shown(series[row])}. {_ADVICE}", row)])
