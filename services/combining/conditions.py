"""`where`: which rows a condition keeps, and which pieces of a stored table need not be read for it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from scorewell.schemas.base import Condition
from scorewell.services.checkpoints import borrowed
from scorewell.services.combining.stacking import kind_of
from scorewell.services.errors import Invalid, shown
from scorewell.services.files.dates import ISO, as_times, is_dated, read_times, written_dates
from scorewell.services.files.numbered_times import numbers_as_times
from scorewell.services.inputs.arrays import Place
from scorewell.services.inputs.source import BYTES_PER_CELL
from scorewell.services.inputs.table import Bounds, Table

_MONTH, _DAY = r"[0-9]{4}-[0-9]{2}", r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?"
_TICK = timedelta(microseconds=1)


@dataclass(frozen=True)
class Filter:
    """A condition, with the name that its column has in the table that it is applied to."""

    condition: Condition
    column: str
    pointer: str

    @property
    def values(self) -> list[Any]:
        """Those of `in`, or else the bounds."""
        condition = self.condition
        return condition.in_ or [bound for bound in (condition.min, condition.max) if bound is not None]

    def refusal(self, detail: str) -> Invalid:
        return Invalid.at(self.pointer, f"Column {shown(self.column)} {detail}")


def filtered(table: Table, filters: Sequence[Filter]) -> Table:
    if not filters:
        return table
    table = table.within([bounds for each in filters if (bounds := _bounds(each))])
    return table.where(kept_rows(table, filters)) if table.n_rows else table


def kept_rows(table: Table, filters: Sequence[Filter]) -> pl.Series:
    """A missing value meets no condition."""
    kept = pl.repeat(True, table.n_rows, eager=True)
    for each in filters:
        with borrowed(BYTES_PER_CELL * table.n_rows), table.naming_origins():
            kept &= _meets(table.select([each.column]).to_series(), each, table.date_format).fill_null(False)
    return kept


def _span(value: Any) -> tuple[datetime, datetime] | None:
    """The first and the last moment of a month, a day or an instant in ISO 8601, in UTC. None for anything else."""
    if not isinstance(value, str):
        return None
    try:
        if re.fullmatch(_MONTH, value):
            start = datetime.fromisoformat(f"{value}-01")
            return start, (start + timedelta(days=31)).replace(day=1) - _TICK
        if not re.match(_DAY, value):
            return None
        start = datetime.fromisoformat(value)
        if start.tzinfo:
            start = start.astimezone(UTC).replace(tzinfo=None)
        return start, datetime.combine(start, datetime.max.time()) if re.fullmatch(_DAY, value) else start
    except (ValueError, OverflowError):
        return None


def _number(value: Any) -> int | float | None:
    """A command line has only text, so digits count as a number where the column holds numbers."""
    if not isinstance(value, str):
        return None if isinstance(value, bool) else value
    if re.fullmatch(r"[-+]?[0-9]{1,30}", value):
        return int(value)
    return float(value) if re.fullmatch(_NUMBER, value) else None


def _bounds(each: Filter) -> Bounds | None:
    """The column's type is not known before it is read. A store ignores bounds of another kind than its values."""
    values = each.values
    spans = [span for span in map(_span, values) if span]
    low: Any
    high: Any
    if len(spans) == len(values):
        low, high = min(span[0] for span in spans), max(span[1] for span in spans)
    elif all(type(value) in (int, float) for value in values) or (
        each.condition.in_ and not spans and all(isinstance(value, str) for value in values)
    ):
        low, high = min(values), max(values)
    else:
        return None
    if each.condition.in_:
        return Bounds(each.column, low, high)
    return Bounds(
        each.column, None if each.condition.min is None else low, None if each.condition.max is None else high
    )


def _meets(column: pl.Series, each: Filter, date_format: str | None) -> pl.Series:
    kind = kind_of(column)
    if column.null_count() == len(column):
        return column.is_not_null()
    if is_dated(column):
        return _meets_as_times(read_times(column, ISO), each)
    if kind == "numbers":
        return _meets_as_numbers(column, each)
    if kind == "booleans":
        return _meets_as_booleans(column, each)
    if kind == "text":
        return _meets_as_text(column, each, date_format)
    raise each.refusal(f"holds {kind}. A condition needs numbers, dates, text or booleans.")


def _between(column: pl.Series, low: Any, high: Any) -> pl.Series:
    values = pl.lit(column)
    tests = [] if low is None else [values >= pl.lit(low)]
    tests += [] if high is None else [values <= pl.lit(high)]
    return pl.select(pl.all_horizontal(tests)).to_series()


def _meets_as_times(times: pl.Series, each: Filter) -> pl.Series:
    spans = {}
    for value in each.values:
        if (span := _span(value)) is None:
            raise each.refusal(f"holds dates, and {shown(value)} is no date such as 2026-03-31 or 2026-03-31T12:00.")
        spans[value] = span
    condition = each.condition
    if not condition.in_:
        low = None if condition.min is None else spans[condition.min][0]
        return _between(times, low, None if condition.max is None else spans[condition.max][1])
    starts, ends = (pl.Series(side, dtype=times.dtype) for side in zip(*sorted(spans.values()), strict=True))
    n_begun = starts.search_sorted(times, side="right").cast(pl.Int64)
    return (n_begun > 0) & (times <= ends.cum_max().gather((n_begun - 1).clip(0)))


def _meets_as_numbers(column: pl.Series, each: Filter) -> pl.Series:
    if not column.dtype.is_integer():
        column = (column if column.dtype == pl.Float32 else column.cast(pl.Float64)).fill_nan(None)
    if all(map(_span, each.values)):
        if (times := numbers_as_times(column)) is None:
            raise each.refusal("holds numbers that are neither Unix times nor dates such as 20260331.")
        return _meets_as_times(times, each)
    numbers = []
    for value in each.values:
        if (number := _number(value)) is None:
            raise each.refusal(f"holds numbers, and {shown(value)} is no number.")
        numbers.append(number)
    if not each.condition.in_:
        return _between(column, _number(each.condition.min), _number(each.condition.max))
    if column.dtype.is_integer():
        whole = [int(number) for number in numbers if number == int(number) and abs(number) < 2**127]
        return column.is_in(pl.Series(whole, dtype=pl.Int128).cast(column.dtype, strict=False).drop_nulls().implode())
    return column.is_in(pl.Series(map(float, numbers), dtype=column.dtype).implode())


def _meets_as_booleans(column: pl.Series, each: Filter) -> pl.Series:
    words = [str(value).lower() for value in each.values]
    if not each.condition.in_ or not set(words) <= {"true", "false"}:
        raise each.refusal("holds booleans. Give it in, with true or false.")
    return column.is_in([word == "true" for word in words])


def _meets_as_text(column: pl.Series, each: Filter, date_format: str | None) -> pl.Series:
    text, condition = column.cast(pl.String), each.condition
    are_dates = all(map(_span, each.values))
    times = as_times(text, date_format) if are_dates or not condition.in_ else None
    if times is not None:
        return _meets_as_times(times, each)
    if condition.in_:
        if others := [value for value in condition.in_ if not isinstance(value, str)]:
            raise each.refusal(f"holds text, and {shown(others[0])} is not text. Put it in quotes.")
        return text.is_in(condition.in_)
    # In the order of the alphabet, 10 would come before 9, and a day's last hours after that day.
    place, is_filled = Place(each.pointer, [each.column]), written_dates(text).is_not_null()
    if are_dates:
        times = read_times(text, ISO)
        place.refuse((is_filled & times.is_null()).to_numpy(), "Expected a date, since the bounds are dates.")
        return _meets_as_times(times, each)
    if all(_number(value) is not None for value in each.values):
        numbers = text.cast(pl.Float64, strict=False)
        place.refuse((is_filled & numbers.is_null()).to_numpy(), "Expected a number, since the bounds are numbers.")
        return _meets_as_numbers(numbers, each)
    if column.dtype == pl.Enum or not all(isinstance(value, str) for value in each.values):
        raise each.refusal("holds categories. List those that you want in in.")
    return _between(text, condition.min, condition.max)
