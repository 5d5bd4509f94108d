"""Each metric's worst slice. A small slice has extreme values by chance, so it must be worse by more than that."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from scorewell.services.checkpoints import checked
from scorewell.services.families.findings import SliceFindings
from scorewell.services.metrics.metric import Direction, Metric
from scorewell.services.notes import Notes, Remark
from scorewell.services.uncertainty.intervals import uncertainties
from scorewell.services.uncertainty.sample import Sample

_PASSED_OVER = Remark(
    "small_slice", "This value is the worst, but on so few rows that it is not clearly worse than the next."
)
# A slice is small with fewer units than this, and than this share of those of the largest slice. Both are round
# numbers. At 1,000 units a proportion's standard error is at most 1.6 points, so the value can speak for itself.
# Below a quarter of the units, a slice is over twice as noisy as the largest, and would be the worst too often.
_MANY_UNITS = 1000
_SMALL_SHARE = 0.25
# From this size, a value that has no interval is taken as it is. This is the usual rule of thumb for a large sample.
_ENOUGH_WITHOUT_INTERVAL = 30
# Only the likeliest small slices get an interval, so that thousands of them cost little.
_MOST_TRIED = 10
# That of a 95% interval. It is fixed, so that `confidence` does not change which slice is the worst.
_TAIL = 0.025
# Half the default, since these intervals are not shown, and are computed even where none were asked for.
_RESAMPLES = 500


class _Judge:
    def __init__(self, sample: Sample, slices: Sequence[SliceFindings], *, has_intervals: bool) -> None:
        # With a seed of its own, the answer does not depend on whether intervals were asked for.
        sample = replace(sample, n_resamples=_RESAMPLES, seed=(0,), asks_for_resamples=False)
        self._slices, self._has_intervals = slices, has_intervals
        self._sample_of: Callable[[int], Sample] = lru_cache(_MOST_TRIED)(
            lambda position: sample.take(slices[position].slice.rows, position)
        )

    def _units(self, position: int, metric: Metric) -> float:
        """How many independent observations the metric rests on, such as the positives for a recall."""
        sample = self._sample_of(position)
        counted = metric.proportion(sample.rows) if metric.proportion else None
        strata = [counted[1]] if counted else sample.methods.strata(sample.rows)
        return min((sample.effective_units(part) for part in strata if part.any()), default=sample.effective_units())

    def _least_units(self, sizes: Mapping[int, int], metric: Metric) -> float:
        """Below this, a slice is small. `sizes` are the slices' numbers of rows, by their positions."""
        least = 0.0
        for position in sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MOST_TRIED]:
            if least < min(_MANY_UNITS, _SMALL_SHARE * sizes[position]):
                least = max(least, _SMALL_SHARE * self._units(position, metric))
        return min(least, _MANY_UNITS)

    def _least_badness(self, position: int, metric: Metric) -> float:
        """At the good end of the slice's interval, which is widened for the number of slices."""
        value = self._slices[position].measurements.values[metric.name].comparable
        found = None
        if self._has_intervals:
            found = uncertainties(self._sample_of(position), [metric], {metric.name: value}, Notes())[metric.name]
        if found is None:
            is_enough = self._units(position, metric) >= _ENOUGH_WITHOUT_INTERVAL
            return metric.badness(value) if is_enough else -math.inf
        low, high = found.bounds(_TAIL / len(self._slices), exact=True)
        if metric.better is Direction.NEAREST_ZERO and low <= metric.target <= high:
            return 0
        return float(min(metric.badness(low), metric.badness(high)))

    def worst(self, metric: Metric) -> SliceFindings | None:
        values = [each.measurements.values[metric.name].comparable for each in self._slices]
        badness = {position: metric.badness(value) for position, value in enumerate(values) if value is not None}
        if not badness:
            return None
        worst_first = sorted(badness, key=badness.__getitem__, reverse=True)
        sizes = {position: self._slices[position].measurements.n_samples for position in badness}
        least = self._least_units(sizes, metric)
        # The worst of the slices that are not small.
        rival = next(
            position
            for position in checked(worst_first)
            if sizes[position] >= least and self._units(position, metric) >= least
        )
        excess = {position: badness[position] - badness[rival] for position in worst_first}
        small = [position for position in worst_first if excess[position] > 0]
        likeliest = sorted(small, key=lambda position: -excess[position] * math.sqrt(sizes[position]))[:_MOST_TRIED]
        shown_worse = (
            position
            for position in checked(small)
            if position in likeliest and self._least_badness(position, metric) > badness[rival]
        )
        worst = next(shown_worse, rival)
        if small and worst != small[0]:
            self._slices[small[0]].measurements.notes.add(*_PASSED_OVER, metric.name)
        return self._slices[worst]


def worst_slices(
    sample: Sample, slices: Sequence[SliceFindings], metrics: Sequence[Metric], *, has_intervals: bool
) -> dict[str, SliceFindings | None]:
    """None for a metric that has no comparable value in any slice."""
    if not slices:
        return {}
    judge = _Judge(sample, slices, has_intervals=has_intervals)
    return {metric.name: judge.worst(metric) for metric in metrics}
