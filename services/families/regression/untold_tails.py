"""The allowance for a heavy tail that a small sample cannot tell from normal errors.

On 50 rows, one sample in eight with Student's t errors looks normal and has far too small an RMSE. So a small sample
of a regression is always allowed the tail of t with 3 degrees, the heaviest that still has a variance. There the
largest of n losses of degree d holds about n^(d/3 - 1) of their total, and -ln(tail) such rows may have been missed.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from scorewell.services.families.regression.rows import Regression
from scorewell.services.metrics.metric import Loss, Metric
from scorewell.services.notes import Remark
from scorewell.services.uncertainty.allowance import moved_out, shortfall
from scorewell.services.uncertainty.interval import Bounds
from scorewell.services.uncertainty.sample import Sample

_DEGREES = 3
# From here on, a heavy tail nearly always shows in the sample, and gets the allowance that it needs.
_ENOUGH_ROWS = 200
# The samples that flatter have a smaller total than the true one, so a missed loss is a larger share of it. Without
# this factor, t errors on 20 rows passed at the limit in 8%, and outliers five times the size on 100 rows in 10%.
_FLATTERY = 1.75


@dataclass(frozen=True)
class UntoldTail:
    metric: Metric
    loss: Loss
    # The model's, and then any baseline's.
    shortfalls: tuple[float, ...]
    n_rows: float
    # Every small sample gets this allowance, so it says nothing about these rows.
    remark: Remark | None = None

    def grown(self, times: float) -> "UntoldTail":
        return replace(self, n_rows=self.n_rows * times)

    def widen(self, value: float, bounds: Bounds, tail: float) -> Bounds:
        fading = max(1 - (self.n_rows / _ENOUGH_ROWS) ** 2, 0)
        missed = -math.log(tail) * _FLATTERY * fading * self.n_rows ** (self.loss.degree / _DEGREES - 1)
        doubts = [gap * ((1 + missed) ** self.loss.power - 1) for gap in self.shortfalls]
        if len(doubts) == 2:
            # Models that differ little from row to row would also share most of a large error.
            doubts = [min(doubt, bounds[1] - bounds[0]) for doubt in doubts]
        return moved_out(self.metric, value, bounds, *doubts)


def _independent_rows(sample: Sample[Regression], rows: Regression) -> int:
    """Copies of a row within its group show no more of the tail than that row does."""
    if sample.groups is None or sample.n_groups >= _ENOUGH_ROWS:
        return rows.n_observations
    return len(np.unique(np.column_stack([sample.groups, rows.outputs[0].error])[: 100 * _ENOUGH_ROWS], axis=0))


def untold_tail(sample: Sample[Regression], metric: Metric) -> UntoldTail | None:
    rows = sample.rows
    if metric.loss is None:
        return None
    n_rows = rows.once("independent rows", lambda: _independent_rows(sample, rows))
    if n_rows >= _ENOUGH_ROWS:
        return None
    return UntoldTail(metric, metric.loss, tuple(shortfall(metric, model) for model in sample.models), n_rows)
