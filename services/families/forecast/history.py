"""What the series did before their first forecasts, and the scale that this gives their errors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from scorewell.services.checkpoints import checked
from scorewell.services.families.forecast.calendar import Calendar
from scorewell.services.files.times import Times
from scorewell.services.inputs.arrays import Floats, Indices, Mask

# The step is told from this many rows, spread over all series.
_SAMPLED_ROWS = 20_000
# Few enough for what is derived from them to stay in the cache.
_ROWS_OF_A_PART = 2**16
# Values that differ by this share of their size are equal but for rounding, as 0.3 and 0.1 + 0.2 are.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Scales:
    """The errors of the seasonal naive forecast on each series' history."""

    # Their mean size and their root mean square. NaN for a series that has no scale.
    absolute: Floats
    root_square: Floats
    n_pairs: Indices
    has_gaps: Mask
    step: str | None

    @cached_property
    def exist(self) -> Mask:
        return ~np.isnan(self.absolute)


@dataclass(frozen=True)
class History:
    n_series: int
    times: Times
    season: int
    # For each row, sorted by series and then by time.
    series: Indices
    time: Indices
    values: Floats

    @cached_property
    def edges(self) -> Indices:
        """Where the rows of each series start, and where those of the last one end."""
        starts = np.searchsorted(self.series, np.arange(self.n_series, dtype=self.series.dtype))
        return np.append(starts, len(self.series))

    def _neighbours(self) -> tuple[Indices, Indices]:
        """The times of some rows, and of the rows that follow them in their series."""
        some = np.linspace(0, len(self.time) - 2, min(len(self.time) - 1, _SAMPLED_ROWS)).astype(np.int64)
        some = some[self.series[some] == self.series[some + 1]]
        return self.time[some], self.time[some + 1]

    @cached_property
    def scales(self) -> Scales:
        lengths = np.diff(self.edges)
        earlier, later = self._neighbours() if lengths.max() > 1 else (self.time[:0], self.time[:0])
        if not len(earlier):
            none = np.full(self.n_series, np.nan)
            return Scales(none, none, np.zeros_like(lengths), np.zeros(self.n_series, bool), None)
        calendar = Calendar.of(self.times.distinct)
        ticks = calendar.without_closed_times()
        step = _commonest(ticks[later] - ticks[earlier])
        first, last = (self.time.take(ends, mode="clip") for ends in (self.edges[:-1], self.edges[1:] - 1))
        has_gaps = (lengths > 0) & (ticks[last] - ticks[first] != (lengths - 1) * step)
        season_before = _positions_before(ticks, self.season * step)
        by_part = [part._means(*part._naive_errors(season_before)) for part in checked(self._parts())]
        absolute, root_square, n_pairs = map(np.concatenate, zip(*by_part, strict=True))
        spelt_step = calendar.spelt(_commonest(calendar.ticks[later] - calendar.ticks[earlier]))
        return Scales(absolute, root_square, n_pairs, has_gaps, spelt_step)

    def _parts(self) -> Iterator["History"]:
        """Each holds some whole series, numbered from 0, and at least one row."""
        later_starts = np.setdiff1d(self.series[::_ROWS_OF_A_PART], self.series[0]).tolist()
        for first, end in pairwise([0, *later_starts, self.n_series]):
            rows = slice(self.edges[first], self.edges[end])
            series = self.series[rows] - first
            yield History(end - first, self.times, self.season, series, self.time[rows], self.values[rows])

    def _naive_errors(self, season_before: Indices) -> tuple[Floats, Indices]:
        """Their sizes, which are 0 in rows without a value one season earlier; and how many each series has."""
        season, series, time, values = self.season, self.series, self.time, self.values
        wanted, errors, is_paired = season_before.take(time), np.empty(len(time)), np.zeros(len(time), bool)
        # Without gaps, that value stands `season` rows up. Only the other rows are searched for.
        is_paired[season:] = (time[:-season] == wanted[season:]) & (series[:-season] == series[season:])
        others = np.flatnonzero(~is_paired)
        their_series = series.take(others)
        n_pairs = np.diff(self.edges) - np.bincount(their_series, minlength=self.n_series)
        first_times = time.take(self.edges[:-1], mode="clip")
        with np.errstate(over="ignore"):
            np.subtract(values[season:], values[:-season], out=errors[season:])
            errors[others] = 0
            others = others[wanted.take(others) >= first_times.take(their_series)]
            if len(others):
                keys = series.astype(np.int64) * len(season_before) + time
                sought = keys[others] - time[others] + wanted[others]
                partners = np.searchsorted(keys, sought)
                is_found = keys[partners] == sought
                errors[others[is_found]] = values[others[is_found]] - values[partners[is_found]]
                n_pairs += np.bincount(series[others[is_found]], minlength=self.n_series)
        return np.abs(errors, out=errors), n_pairs

    def _totals(self, values: Floats) -> Floats:
        totals = np.zeros(self.n_series)
        is_filled = np.diff(self.edges) > 0
        totals[is_filled] = np.add.reduceat(values, self.edges[:-1][is_filled])
        return totals

    def _means(self, errors: Floats, n_pairs: Indices) -> tuple[Floats, Floats, Indices]:
        with np.errstate(all="ignore"):
            absolute = self._totals(errors) / n_pairs
            rounding = self._totals(np.abs(self.values) * _ROUNDING) / np.diff(self.edges)
            absolute[(absolute <= rounding) | np.isinf(absolute)] = np.nan
            # In units of their mean size, the squares neither overflow nor vanish.
            errors /= np.repeat(absolute, np.diff(self.edges))
            return absolute, absolute * np.sqrt(self._totals(np.square(errors, out=errors)) / n_pairs), n_pairs


def _commonest(gaps: Indices) -> int:
    """Of equally common ones, the smallest."""
    distinct, counts = np.unique(gaps, return_counts=True)
    return int(distinct[counts.argmax()])


def _positions_before(ticks: Indices, lag: int) -> Indices:
    """For each time, the position of the one that is `lag` ticks earlier; -1 where no row has that one."""
    since_first = ticks - ticks[0]
    if lag > since_first[-1]:
        return np.full(len(ticks), -1, np.int32)
    positions = np.searchsorted(since_first, since_first - lag)
    return np.where(since_first[positions] == since_first - lag, positions, -1).astype(np.int32)
