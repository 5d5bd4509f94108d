"""Intervals on many rows, without resampling.

On many rows a metric moves like the sum of its rows' pulls. That sum is nearly normal, and its variance is the sum of
the units' squared pulls. Where it is not nearly normal, the metric is left to the bootstrap.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from scorewell.services.metrics.metric import Direction, Metric
from scorewell.services.metrics.rows import dot
from scorewell.services.metrics.traced import NoDerivative
from scorewell.services.uncertainty.bootstrap import SizeDifference, Spread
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


def is_measurable(error: float, by_model: Sequence[Pulls]) -> bool:
    """False for a standard error that is only what rounding leaves of the values, or is out of a float's reach."""
    least = max(_ROUNDING * max(abs(pulls.value) for pulls in by_model), 1 / _LARGEST_ERROR)
    return least < error < _LARGEST_ERROR


@dataclass(frozen=True)
class _NearlyNormal:
    """Student's interval, which reaches further on the side of the large pulls, since a sample often lacks some."""

    value: float
    standard_error: float
    skew: float
    degrees: float

    @classmethod
    def of(cls, sample: Sample, pulls: Pulls, units: float, by_model: Sequence[Pulls]) -> "_NearlyNormal | None":
        """None if the sum of these pulls is too far from normal."""
        totals, repeats = sample.by_unit(pulls.by_row), sample.unit_repeats
        each = totals if repeats is None else totals / repeats
        error = math.sqrt(dot(totals, each))
        if not is_measurable(error, by_model):
            return None
        cubes = totals * each
        cubes *= each
        skew = float(cubes.sum()) / error**3
        lyapunov_ratio = float(np.abs(cubes, out=cubes).sum()) / error**3
        if lyapunov_ratio > _NEARLY_NORMAL:
            return None
        return cls(pulls.value, error * math.sqrt(units / (units - 1)), skew, units - 1)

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
    quantities = _quantities(metric, by_model)
    spreads = [found for pulls in quantities if (found := _NearlyNormal.of(sample, pulls, units, by_model))]
    if len(spreads) < len(quantities):
        return None
    spread: Spread = SizeDifference(*spreads) if len(spreads) == 2 else spreads[0]
    if sample.is_paired:
        return Margins(PAIRED_INFLUENCE, spread.bounds, spread.p_value() if value else 1.0)
    return Margins(INFLUENCE, spread.bounds)
