"""Numbers that stand for times: Unix times, and dates such as 20260331."""

from typing import Any

import polars as pl

from scorewell.services.files.dates import as_times, written_dates

# From 2001 to 2096. Within these years, the size of a Unix time tells its unit.
_UNIX_SECONDS = (10**9, 4 * 10**9)
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def unix_span(ticks: int) -> tuple[int, int]:
    """The least and the greatest Unix time with so many ticks to a second."""
    first, last = _UNIX_SECONDS
    return first * ticks, last * ticks


def unix_ticks(*numbers: Any) -> int | None:
    """The ticks to a second, if all these numbers are Unix times in one unit."""
    for ticks in TICKS_PER_SECOND.values():
        first, last = unix_span(ticks)
        if all(number is not None and first <= number <= last for number in numbers):
            return ticks
    return None


def from_unix(numbers: pl.Series, ticks: int) -> pl.Series:
    wide, per_second = numbers.cast(pl.Int64 if numbers.dtype.is_integer() else pl.Float64), TICKS_PER_SECOND["us"]
    microseconds = wide // (ticks // per_second) if ticks > per_second else wide * (per_second // ticks)
    return microseconds.cast(pl.Int64).cast(pl.Datetime("us"))


def numbers_as_times(numbers: pl.Series) -> pl.Series | None:
    """None if they stand for no times. The numbers hold no NaN."""
    ticks = unix_ticks(numbers.min(), numbers.max())
    return as_times(written_dates(numbers)) if ticks is None else from_unix(numbers, ticks)
