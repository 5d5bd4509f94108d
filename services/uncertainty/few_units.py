"""The allowance for few groups, or for a few rows that hold most of the weight.

Student's t allows for a spread that was estimated from few units, but only if the units are normal. Real ones are
skewed: most are easy and a few are hard. A sample that missed the hard ones looks both better and steadier than its
source, and nothing in it gives that away. So the interval assumes some skew and some spread, and less of both as
the number of units grows. docs/interval-methods.md says what the constants were chosen for, and what they cost.
"""

import math
from dataclasses import dataclass, replace

from scorewell.services.inputs.arrays import Mask
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows
from scorewell.services.notes import Remark
from scorewell.services.uncertainty.allowance import moved_out, shortfall
from scorewell.services.uncertainty.interval import Bounds
from scorewell.services.uncertainty.margins import critical_value, wilson_bounds
from scorewell.services.uncertainty.sample import Sample

# From here on, the units show their own skew well enough, and the allowance is gone.
_ENOUGH_GROUPS = 40
# Single rows are more skewed than the totals of groups, so it takes more of them.
_ENOUGH_ROWS = 100
# The skew of an exponential distribution.
_SKEW = 2
# The standard deviation of the logarithm of a unit's error size: one unit in six has errors twice the typical size.
_SPREAD = math.log(2)
# The same for a bounded metric, as the correlation of mistakes within a unit. With it, the units of a model that is
# 90% right differ by 13 points.
_CORRELATION = 0.2

_FEW_GROUPS = Remark(
    "few_units",
    "The value rests on few groups, or on a few large ones. The interval is widened for harder groups that the "
    "sample may have missed. More groups would narrow it; more rows in the same groups would not.",
)
_DOMINANT_WEIGHTS = Remark(
    "few_units",
    "A few rows hold most of the weight. The interval is widened for heavy rows that the sample may have missed.",
)
_ONE_UNIT = Remark("few_units", "One row or group holds most of the weight, so these rows put no bounds on the value.")


@dataclass(frozen=True)
class FewUnits:
    metric: Metric
    # The model's, and then any baseline's.
    shortfalls: tuple[float, ...]
    units: float
    enough_units: float
    # How much of the allowance applies to units of this kind, from 0 to 1.
    exposure: float
    cause: Remark | None

    @property
    def _is_one_unit(self) -> bool:
        """Whether one unit outweighs all the others, which leaves no spread to measure."""
        return self.units < 2 and self.exposure >= 0.5

    @property
    def remark(self) -> Remark | None:
        return _ONE_UNIT if self._is_one_unit else self.cause

    @property
    def scale(self) -> float:
        """What a unit's skew or spread is multiplied by to give that of the metric."""
        # Squared, so that most of the allowance is left at half of enough_units.
        fading = max(1 - (self.units / self.enough_units) ** 2, 0)
        return self.exposure * fading / math.sqrt(self.units)

    def grown(self, times: float) -> "FewUnits":
        return replace(self, units=self.units * times)

    def widen(self, value: float, bounds: Bounds, tail: float) -> Bounds:
        if self._is_one_unit:
            return -math.inf, math.inf
        # Skew moves a t statistic's quantile z by (2z^2 + 1) / 6 times itself (Cornish and Fisher): about 0.75z.
        stretch = 1 + 0.75 * _SKEW * self.scale
        stretched = value - stretch * (value - bounds[0]), value + stretch * (bounds[1] - value)
        doubts = [self._worsening(gap, critical_value(tail) * self.scale) for gap in self.shortfalls]
        if len(doubts) == 2:
            # Models that differ little from unit to unit would also share most of a hard unit's errors.
            doubts = [min(doubt, bounds[1] - bounds[0]) for doubt in doubts]
        return moved_out(self.metric, value, stretched, *doubts)

    def _worsening(self, gap: float, depth: float) -> float:
        """How much worse the metric is at `depth` standard deviations of the assumed spread between units."""
        low, high = self.metric.range
        if math.isfinite(high - low):
            share = gap / (high - low)
            return (wilson_bounds(share, _CORRELATION * depth**2)[1] - share) * (high - low)
        if math.isinf(gap):
            return 0
        loss = self.metric.loss
        return gap * math.expm1(depth * _SPREAD * (loss.degree * loss.power if loss else 1))


def _unit_counts(sample: Sample, metric: Metric) -> list[tuple[float, int]]:
    """The effective units and the observations in each set of rows that the metric needs enough of."""
    rows: Rows = sample.rows

    def counts(members: Mask) -> tuple[float, int]:
        return sample.effective_units(members), rows.count(members)

    def by_stratum() -> list[tuple[float, int]]:
        strata = sample.methods.strata(rows)
        return [counts(members) for members in strata] or [(sample.effective_units(), rows.n_observations)]

    counted = metric.proportion(rows) if metric.proportion else None
    if counted is not None:
        _, among = counted
        return [counts(among)]
    return rows.once("units", by_stratum)


def few_units(sample: Sample, metric: Metric) -> FewUnits | None:
    if sample.is_simple:
        return None
    if sample.groups is None:
        enough, cause = _ENOUGH_ROWS, _DOMINANT_WEIGHTS
    else:
        enough, cause = _ENOUGH_GROUPS, _FEW_GROUPS
    found = []
    for units, observations in _unit_counts(sample, metric):
        # The methods already allow for few plain rows, so what counts is the share that groups or weights took away.
        exposure = max(1 - units / observations, 0) * sample.methods.unevenness(sample, metric)
        found.append(FewUnits(metric, (), units, enough, exposure, cause))
    largest = max(found, key=lambda allowance: allowance.scale)
    if largest.scale > 0:
        return replace(largest, shortfalls=tuple(shortfall(metric, model) for model in sample.models))
    return None
