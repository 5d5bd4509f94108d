"""The periods in which a metric is worse than it was before, by more than chance."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from scorewell.services.checkpoints import checked
from scorewell.services.errors import listed
from scorewell.services.families.findings import Change, SliceFindings, timelines
from scorewell.services.metrics.metric import Direction, Metric
from scorewell.services.notes import Notes
from scorewell.services.uncertainty.reach import DEPTHS, Distances, Reach, depth_of, two_sided_p

# After a change, a period is back to normal if it is within so many standard errors of the baseline. Merely not
# being significant is too weak: a period that stays low, but just misses the adjusted level, would then join the
# baseline, lower it, and hide the rest of the drop. docs/slices.md has how often a whole drop is found.
_RECOVERED_DEPTH = 1


def _towards_better(reach: Reach, metric: Metric) -> Distances:
    is_too_low = reach.value < metric.target if metric.better is Direction.NEAREST_ZERO else metric.higher_is_better
    return reach.above if is_too_low else reach.below


def _towards_worse(reach: Reach, metric: Metric) -> Distances:
    if metric.better is Direction.NEAREST_ZERO:
        return list(map(max, reach.below, reach.above))
    return reach.below if metric.higher_is_better else reach.above


@dataclass
class _Baseline:
    """The mean of some periods' values, weighted by their rows, and how much worse it could truly be."""

    value: float = 0
    distances: Distances = field(default_factory=lambda: [0.0] * len(DEPTHS))
    n_samples: int = 0

    def add(self, value: float, distances: Distances, n_samples: int) -> None:
        # One period with an open bound would hide every later change.
        if math.isinf(distances[-1]):
            return
        self.n_samples += n_samples
        share = n_samples / self.n_samples
        self.value = (1 - share) * self.value + share * value
        pairs = zip(self.distances, distances, strict=True)
        self.distances = [math.hypot((1 - share) * earlier, share * own) for earlier, own in pairs]


def _along(periods: Sequence[SliceFindings], metric: Metric, n_tests: int, alpha: float) -> Iterator[Change]:
    """The periods of a drop stay out of the baseline, since they would hide the rest of it."""
    baseline, is_in_drop = _Baseline(), False
    for period in periods:
        reach = period.measurements.reaches[metric.name]
        if baseline.n_samples:
            worsening = metric.badness(reach.value) - metric.badness(baseline.value)
            depth = depth_of(list(map(math.hypot, _towards_better(reach, metric), baseline.distances)), worsening)
            p_adjusted = n_tests * two_sided_p(depth)
            if p_adjusted < alpha:
                difference = -worsening if metric.higher_is_better else worsening
                yield Change(period.slice, metric.name, reach.value, baseline.value, difference, p_adjusted)
                is_in_drop = True
            elif depth < _RECOVERED_DEPTH:
                is_in_drop = False
        if not is_in_drop:
            baseline.add(reach.value, _towards_worse(reach, metric), period.measurements.n_samples)


def untested_periods(slices: Sequence[SliceFindings]) -> list[SliceFindings]:
    """Those that have rows, but no interval for any metric. A change in them goes unnoticed."""
    return [each for each in slices if each.slice.period and len(each.slice.rows) and not each.measurements.reaches]


def note_untested_periods(slices: Sequence[SliceFindings], notes: Notes) -> None:
    if titles := [each.slice.title for each in untested_periods(slices)]:
        notes.add(
            "too_little_data", f"These periods have no interval, so no change can be found in them: {listed(titles)}."
        )


def find_changes(slices: Sequence[SliceFindings], metrics: Sequence[Metric], confidence: float) -> list[Change] | None:
    """In the order of the slices; None without periods. All the tests of a model share one level (Bonferroni)."""
    lines = timelines(slices)
    if not lines:
        return None
    tested = [
        ([period for period in periods if metric.name in period.measurements.reaches], metric)
        for periods in lines.values()
        for metric in metrics
        if not metric.is_total
    ]
    n_tests = sum(len(periods[1:]) for periods, _ in tested)
    changes = [change for line in checked(tested) for change in _along(*line, n_tests, 1 - confidence)]
    position = {each.slice: index for index, each in enumerate(slices)}
    return sorted(changes, key=lambda change: position[change.slice])
