"""Intervals and paired tests for means over queries. These are formulas, so they need no resamples."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from scorewell.services.families.ranking.metrics import RankingMetric
from scorewell.services.families.ranking.rows import Queries
from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.rows import dot
from scorewell.services.uncertainty.interval import Bounds, Method
from scorewell.services.uncertainty.margins import Margins, critical_value, of_proportion
from scorewell.services.uncertainty.methods import IntervalMethods
from scorewell.services.uncertainty.sample import Sample

QUERY_WILSON = Method("query_wilson", "Wilson over queries")
PAIRED_T = Method("paired_t", "paired t over queries")
# The table of coverage in docs/ranking.md measures these constants together, on 10 to 250 queries.
# Queries that all score alike do not show that others would. So this much squared deviation is added to theirs: that
# of one query about 0.3 from the mean. It keeps the width above zero, and hardly counts once the queries vary.
_PRIOR_SPREAD = 0.1
# Where few queries differ between two models, so many more are assumed to differ, in either direction. Half an
# observation is what Jeffreys' prior adds to a count.
_PRIOR_DIFFERENCES = 0.5
# Where none differs, this many differences of 1 give about the rule of three. Each one that is seen cuts
# them to a fifth, since the differences that were seen are a better guide to the size of others than the largest
# possible one.
_UNSEEN_DIFFERENCES = 2.3
_FADING = 0.2
# Skew moves a t statistic's quantile by 0.75 times itself (Cornish and Fisher). Half is used, as its estimate is noisy.
_SKEW_STRETCH = 0.375
_ROUNDING = 1e-12


@dataclass(frozen=True)
class _Mean:
    value: float
    # The effective number of independent units, and the central moments of one.
    units: float
    variance: float
    third_moment: float

    @classmethod
    def of(cls, values: Floats, sample: Sample[Queries]) -> "_Mean":
        weights = sample.relative_weights / sample.relative_weights.sum()
        value, units = float(dot(weights, values)), sample.effective_units()
        deviations = weights * (values - value)
        variance_of_mean = sample.sum_of_squares(deviations) * units / max(units - 1, 1)
        totals, repeats = sample.by_unit(deviations), sample.unit_repeats
        cubes = dot(totals, np.square(totals if repeats is None else totals / repeats))
        return cls(value, units, units * variance_of_mean, units**2 * float(cubes))

    def grown(self, times: float) -> "_Mean":
        return replace(self, units=self.units * times)


def _of_share(mean: _Mean, *, is_simple: bool) -> Margins:
    """Wilson's interval, narrowed by how much less the values vary than 0s and 1s of the same mean would."""
    share = min(max(mean.value, 0), 1)
    dispersion = (mean.units * mean.variance + _PRIOR_SPREAD) / (mean.units * share * (1 - share) + _PRIOR_SPREAD)

    estimated = of_proportion(share, mean.units / dispersion, mean.units - 1)
    # Nothing varies more than 0s and 1s do, and their variance needs no estimate.
    binary = of_proportion(share, mean.units, math.inf)

    def narrower(tail: float) -> Margins:
        is_wider = dispersion * critical_value(tail, mean.units - 1) ** 2 > critical_value(tail) ** 2
        return binary if is_simple and is_wider else estimated

    def exact_bounds(tail: float) -> Bounds:
        chosen = narrower(tail)
        return (chosen.exact_bounds or chosen.bounds)(tail)

    return Margins(
        QUERY_WILSON,
        lambda tail: narrower(tail).bounds(tail),
        exact_bounds=exact_bounds,
        grown=lambda times: _of_share(mean.grown(times), is_simple=is_simple),
    )


def _prior_squares(differences: Floats) -> float:
    """What the assumed further differences add to the sum of squares. They are as large as the larger ones seen."""
    seen = differences[np.abs(differences) > _ROUNDING]
    unseen = _UNSEEN_DIFFERENCES * _FADING ** len(seen)
    if not len(seen):
        return unseen
    squares = np.square(seen)
    return unseen + _PRIOR_DIFFERENCES * float(dot(squares, squares) / squares.sum())


def _of_difference(mean: _Mean, prior_squares: float, scale: float) -> Margins:
    """Student's interval, stretched on the side where the large differences lie, since a sample often lacks some."""
    error = math.sqrt(mean.units * mean.variance + prior_squares) / mean.units
    stretch = _SKEW_STRETCH * mean.third_moment / (mean.units**2 * error * error * error)
    below, above = error * (1 + max(-stretch, 0)), error * (1 + max(stretch, 0))
    degrees = max(mean.units - 1, 1)

    def bounds(tail: float) -> Bounds:
        depth = critical_value(tail, degrees)
        return scale * (mean.value - depth * below), scale * (mean.value + depth * above)

    p_value = 2 * float(stdtr(degrees, -abs(mean.value) / (below if mean.value > 0 else above)))
    return Margins(
        PAIRED_T, bounds, p_value, grown=lambda times: _of_difference(mean.grown(times), prior_squares, scale)
    )


class RankingIntervals(IntervalMethods[Queries, RankingMetric]):
    row_noun = "queries"

    def are_one_model(self, one: Queries, other: Queries) -> bool:
        """Equal values on these queries would not show that, so only equal scores do."""
        return one.lists is other.lists

    def by_formula(self, sample: Sample[Queries], metric: RankingMetric, value: float) -> Margins | None:
        sample.need_units()
        own, *baselines = (model.values(metric.measure) for model in sample.models)
        if baselines:
            # DCG has the unit of the relevance, so its largest value stands for 1.
            scale = 1 if metric.is_share else float(max(own.max(), baselines[0].max())) or 1
            differences = (own - baselines[0]) / scale
            return _of_difference(_Mean.of(differences, sample), _prior_squares(differences), scale)
        return _of_share(_Mean.of(own, sample), is_simple=sample.is_simple) if metric.is_share else None
