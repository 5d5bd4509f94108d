"""The least and the greatest value of each column of a piece, by which a `where` skips the piece unread."""

import math
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import msgspec
import numpy as np
import polars as pl

from scorewell.services.files.dates import ISO, is_dated, read_times, written_dates
from scorewell.services.files.numbered_times import from_unix, unix_ticks
from scorewell.services.inputs.table import Bounds

# By kind of value: "number", "text" or "time". Text and numbers that stand for times have two.
# None is an open end.
Ranges = dict[str, tuple[Any, Any]]

_LONGEST_TEXT = 100
_FIRST_VALUES = 100
_ISO_DAY = "^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def ranges_of(column: pl.Series) -> Ranges:
    if column.null_count() == len(column):
        return {}
    if column.dtype.is_integer():
        return _number_ranges(column.min(), column.max())
    if column.dtype in (pl.Float32, pl.Float64):
        return _number_ranges(*_float_range(column))
    if is_dated(column):
        return {"time": _time_range(read_times(column, ISO))}
    if column.dtype != pl.String:
        return {}
    low, high = (end if len(end) <= _LONGEST_TEXT else None for end in (str(column.min()), str(column.max())))
    times = _iso_times(column)
    return {"text": (low, high)} | ({} if times is None else {"time": _time_range(times)})


def _number_ranges(low: Any, high: Any) -> Ranges:
    ranges: Ranges = {"number": (low, high)}
    if ticks := unix_ticks(low, high):
        ranges["time"] = _time_range(from_unix(pl.Series([low, high]), ticks))
    return ranges


def _float_range(column: pl.Series) -> tuple[float | None, float | None]:
    # One step outwards, since a bound such as 0.1 equals a 32-bit value only once it has been rounded.
    # polars sorts NaN after every number.
    exact = np.float32 if column.dtype == pl.Float32 else np.float64
    with np.errstate(over="ignore"):
        ends = np.nextafter(np.array([column.min(), column.nan_max()], exact), np.array([-np.inf, np.inf], exact))
    low, high = (end if math.isfinite(end) else None for end in ends.tolist())
    return low, high


def _time_range(times: pl.Series) -> tuple[Any, Any]:
    microseconds = times.to_physical()
    return microseconds.min(), microseconds.max()


def _iso_times(text: pl.Series) -> pl.Series | None:
    """None unless every value is a date or a time in ISO 8601."""
    if not written_dates(text.drop_nulls().head(_FIRST_VALUES)).str.contains(_ISO_DAY).all():
        return None
    written = written_dates(text.unique()).drop_nulls()
    times = read_times(written, ISO)
    return None if times.is_empty() or times.has_nulls() else times


def pack_ranges(by_column: dict[str, Ranges]) -> bytes:
    return msgspec.json.encode(by_column)


def may_match(packed: bytes, wanted: Sequence[Bounds]) -> bool:
    """False only if no row of the piece can lie within all the bounds."""
    by_column = msgspec.json.decode(packed)
    for bounds in wanted:
        ranges = by_column.get(bounds.column, {})
        kind, low = _comparable(bounds.low)
        if kind in ranges and ranges[kind][1] is not None and ranges[kind][1] < low:
            return False
        kind, high = _comparable(bounds.high)
        if kind in ranges and ranges[kind][0] is not None and ranges[kind][0] > high:
            return False
    return True


def _comparable(bound: Any) -> tuple[str | None, Any]:
    """A bound's kind, and the bound as ranges of that kind are written."""
    if isinstance(bound, date):
        moment = bound if isinstance(bound, datetime) else datetime.combine(bound, time())
        return "time", (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    if isinstance(bound, str):
        return "text", bound
    return ("number", bound) if type(bound) in (int, float) else (None, None)
