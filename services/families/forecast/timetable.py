"""A request's rows in the order of their series and their times."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from scorewell.schemas.forecast import ForecastRequest
from scorewell.services.errors import MAX_FAULTS, Invalid, shown
from scorewell.services.files.times import Times, read_times
from scorewell.services.inputs.arrays import Coded, Indices, Mask, Place
from scorewell.services.inputs.categories import crossed
from scorewell.services.inputs.source import Source
from scorewell.services.wording import spelt


@dataclass(frozen=True)
class Timetable:
    # Of the series. A request without `series` has one, whose name is None.
    names: list[Any]
    times: Times
    # These three have an entry for each row, sorted: its place in the request, in `names` and in `times.distinct`.
    rows: Indices | None
    series: Indices
    time: Indices

    @classmethod
    def read(cls, request: ForecastRequest, source: Source) -> "Timetable":
        times = read_times(request, source)
        assert times is not None
        series = _read_series(request, source) or Coded(np.zeros(len(times), np.uint8), [None], "string")
        rows = _order(series.codes, times.codes, len(times.distinct))
        if rows is None:
            return cls(series.values, times, None, series.codes, times.codes)
        return cls(series.values, times, rows, series.codes.take(rows), times.codes.take(rows))

    def sorted(self, values: Any) -> Any:
        return values if self.rows is None else values.take(self.rows)

    def in_request(self, entries: Indices) -> Indices:
        return entries if self.rows is None else self.rows.take(entries)

    @cached_property
    def lengths(self) -> Indices:
        """The number of rows of each series."""
        edges = np.searchsorted(self.series, np.arange(len(self.names), dtype=self.series.dtype))
        return np.diff(edges, append=len(self.series))

    def for_each_row(self, by_series: Indices) -> Indices:
        return np.repeat(by_series, self.lengths)

    def first_times(self, has: Mask) -> Indices:
        """For each series, the first time at which `has` holds. Where it never does, one past the last time."""
        found, entries = np.full(len(self.names), len(self.times.distinct), np.int32), np.flatnonzero(has)
        np.minimum.at(found, self.series.take(entries), self.time.take(entries))
        return found

    def last_times(self, has: Mask) -> Indices:
        found, entries = np.full(len(self.names), -1, np.int32), np.flatnonzero(has)
        np.maximum.at(found, self.series.take(entries), self.time.take(entries))
        return found

    def repeats(self) -> Indices:
        """The entries with the series and the time of the one before them."""
        return np.flatnonzero((self.time[1:] == self.time[:-1]) & (self.series[1:] == self.series[:-1])) + 1

    def describe(self, entry: int) -> str:
        name, time = self.names[self.series[entry]], self.times.spelt(self.time[entry])
        return time if name is None else f"{shown(name)} at {time}"

    def refuse(self, place: Place, entries: Indices, detail: str) -> None:
        """`detail` has {} where the series and the time belong."""
        if len(entries):
            first = entries[:MAX_FAULTS]
            pairs = zip(first, self.in_request(first).tolist(), strict=True)
            raise Invalid.of([place.fault(detail.format(self.describe(entry)), row) for entry, row in pairs])


def _order(series: Indices, time: Indices, n_times: int) -> Indices | None:
    """None where the rows are in order already."""
    is_later = (series[1:] > series[:-1]) | ((series[1:] == series[:-1]) & (time[1:] >= time[:-1]))
    if is_later.all():
        return None
    keys = series.astype(np.int64)
    keys *= n_times
    keys += time
    n_bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + n_bits > 63:
        return np.argsort(keys, kind="stable")
    # Sorting keys that carry their row is several times as fast as argsort.
    keys <<= n_bits
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= 2**n_bits - 1
    return keys


def _read_series(request: ForecastRequest, source: Source) -> Coded | None:
    names = source.column_names(request.series, "/series")
    if len(names) < 2:
        array = source.optional(request, "series")
        return None if array is None else array.labels()
    columns = [source.required(request.model_copy(update={"series": name}), "series").labels() for name in names]
    codes, combinations = crossed(columns)
    return Coded(codes, [" & ".join(map(spelt, values)) for values in combinations], "string")
