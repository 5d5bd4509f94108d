"""Intervals on many rows, without resampling.

On many rows a metric moves like the sum of its rows' pulls. That sum is nearly normal, and its variance is the sum of
the units' squared pulls. Where it is not nearly normal, the metric is left to the bootstrap.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.metric import Direction, Metric
from scorewell.services.metrics.rows import dot
from scorewell.services.metrics.traced import NoDerivative
from scorewell.services.uncertainty.bootstrap import SizeDifference, Spread, bootstrap_margins, percentiles_of
from scorewell.services.uncertainty.interval import Bounds, Method
from scorewell.services.uncertainty.margins import Margins, critical_value
from scorewell.services.uncertainty.pulls import Pulls
from scorewell.services.uncertainty.sample import Sample

INFLUENCE = Method("influence", "influence values")
PAIRED_INFLUENCE = Method("paired_influence", "paired influence values")

# With fewer groups or effective rows, their own spread is too poor an estimate.
_MANY_UNITS = 100
# Lyapunov's ratio bounds how far a sum is from normal (Berry and Esseen). This is that of 25 equal pulls, as from 25
# mistakes, or of one that holds a third of the variance.
_NEARLY_NORMAL = 0.2
# Pulls are cubed, which beyond this size, or below its inverse, a float cannot hold.
_LARGEST_ERROR = 1e90
_ROUNDING = 1e-11
# Under a heavy tail, so many units get a random weight of their own. The sum of the rest is normal.
_LARGEST_UNITS = 200
# Few resamples give a unit more than so many times its weight.
_HEAVY_DRAW = 4
_NEARLY_LINEAR = 0.05


@dataclass(frozen=True)
class _NearlyNormal:
    """Student's interval, which reaches further on the side of the large pulls, since a sample often lacks some."""

    value: float
    standard_error: float
    skew: float
    lyapunov_ratio: float
    degrees: float

    @classmethod
    def of(cls, sample: Sample, pulls: Pulls, units: float, size: float) -> "_NearlyNormal | None":
        """None if the pulls are only what rounding leaves of values of this `size`, or are out of a float's range."""
        totals, repeats = sample.by_unit(pulls.by_row), sample.unit_repeats
        each = totals if repeats is None else totals / repeats
        error = math.sqrt(dot(totals, each))
        if not max(_ROUNDING * size, 1 / _LARGEST_ERROR) < error < _LARGEST_ERROR:
            return None
        cubes = totals * each
        cubes *= each
        skew = float(cubes.sum()) / error**3
        lyapunov_ratio = float(np.abs(cubes, out=cubes).sum()) / error**3
        return cls(pulls.value, error * math.sqrt(units / (units - 1)), skew, lyapunov_ratio, units - 1)

    def _lean(self, side: int) -> float:
        """Skew moves a t statistic's quantile z by about a third of itself times z squared (Cornish and Fisher)."""
        return max(side * self.skew, 0) / 3

    def bounds(self, tail: float) -> Bounds:
        depth = critical_value(tail, self.degrees)
        below, above = (self.standard_error * (depth + self._lean(side) * depth**2) for side in (-1, 1))
        return self.value - below, self.value + above

    def p_value(self) -> float:
        # This undoes `bounds`: the depth at which one of them would reach zero.
        distance, lean = abs(self.value) / self.standard_error, self._lean(-1 if self.value > 0 else 1)
        depth = 2 * distance / (1 + math.sqrt(1 + 4 * lean * distance))
        return 2 * float(stdtr(self.degrees, -depth))


def has_many_units(sample: Sample, metric: Metric) -> bool:
    """Whether the sample is large enough for this metric to go without resamples."""
    if not sample.may_skip_resampling or metric.noise is not None:
        return False
    return _units(sample) >= _MANY_UNITS and sample.methods.has_enough_of_each(sample, metric)


def _units(sample: Sample) -> float:
    return sample.once("effective units", sample.effective_units)


def _quantities(metric: Metric, by_model: Sequence[Pulls]) -> list[Pulls]:
    """The value, or the difference of two. For a metric that is best at zero, also the sum of the two."""
    if len(by_model) == 1:
        return list(by_model)
    own, baseline = by_model
    if metric.better is not Direction.NEAREST_ZERO:
        return [own - baseline]
    both = own + baseline
    return [own - baseline, replace(both, value=both.value - 2 * metric.target)]


def by_influence(sample: Sample, metric: Metric, value: float) -> Margins | None:
    """The margins of a value or a difference. None where the metric needs the bootstrap."""
    if not has_many_units(sample, metric):
        return None
    units, sample = _units(sample), sample.methods.condensed(sample, metric)
    try:
        by_model = [sample.pulls(model, metric) for model in sample.models]
    except NoDerivative:
        return None
    quantities, size = _quantities(metric, by_model), max(abs(pulls.value) for pulls in by_model)
    spreads = [found for pulls in quantities if (found := _NearlyNormal.of(sample, pulls, units, size))]
    if len(spreads) < len(quantities):
        return None
    if max(spread.lyapunov_ratio for spread in spreads) > _NEARLY_NORMAL:
        return _bootstrap_of_pulls(sample, metric, value, quantities[0])
    spread: Spread = SizeDifference(*spreads) if len(spreads) == 2 else spreads[0]
    if sample.is_paired:
        return Margins(PAIRED_INFLUENCE, spread.bounds, spread.p_value() if value else 1.0)
    return Margins(INFLUENCE, spread.bounds)


def _bootstrap_of_pulls(sample: Sample, metric: Metric, value: float, pulls: Pulls) -> Margins | None:
    """The bootstrap of a loss with a heavy tail. Where the metric follows its pulls, resampling those is enough.

    One y_true near zero gives a percentage error such a tail, and should not cost a thousand passes over the rows.
    """
    # A classifier's resamples also hold prior rows, which have no pulls.
    if metric.loss is None or metric.loss.is_logarithmic or metric.better is Direction.NEAREST_ZERO:
        return None
    totals = sample.by_unit(pulls.by_row)
    sizes = np.abs(totals)
    if sample.unit_repeats is not None or not _follows_pull(sample, metric, pulls, totals, int(sizes.argmax())):
        return None
    order = np.argpartition(sizes, max(len(sizes) - _LARGEST_UNITS, 0))
    rest, largest = totals[order[:-_LARGEST_UNITS]], np.sort(totals[order[-_LARGEST_UNITS:]])
    rng = np.random.default_rng(np.random.SeedSequence(sample.seed))
    of_largest = dot(rng.standard_exponential((sample.n_resamples, len(largest))) - 1, largest)
    resampled = pulls.value + of_largest + rng.normal(0, math.sqrt(dot(rest, rest)), sample.n_resamples)
    return bootstrap_margins(sample, percentiles_of(sample, metric)(resampled, pulls.value), value)


def _follows_pull(sample: Sample, metric: Metric, pulls: Pulls, totals: Floats, unit: int) -> bool:
    """Whether the metric moves as this unit's pull says, even when the unit weighs several times as much."""
    weights = sample.relative_weights.copy()
    weights[unit if sample.groups is None else sample.groups == unit] *= _HEAVY_DRAW
    own, *baselines = (float(metric.formula(model.reweighted(weights))) for model in sample.models)
    expected = (_HEAVY_DRAW - 1) * float(totals[unit])
    return abs(own - sum(baselines) - pulls.value - expected) <= _NEARLY_LINEAR * abs(expected)
