"""Room in an interval for what the sample is too small to show."""

import math
from typing import Protocol

from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows
from scorewell.services.uncertainty.margins import Bounds

# A note's code and message.
Remark = tuple[str, str]


class Allowance(Protocol):
    @property
    def remark(self) -> Remark | None:
        """What the reply says if the interval is much wider for it."""

    def widen(self, value: float, bounds: Bounds, tail: float) -> Bounds:
        """`bounds` lie around `value`, and leave the probability `tail` on each side."""

    def grown(self, times: float) -> "Allowance":
        """What would be left of it with so many times as many rows."""


def shortfall(metric: Metric, model: Rows) -> float:
    """How far the model's value is from a perfect one's."""
    value, (low, high) = float(metric.formula(model)), metric.range
    # The formula's remarks were passed on when it gave the value.
    model.remarks.clear()
    gap = high - value if metric.higher_is_better else value - low
    return min(max(gap, 0), high - low)


def moved_out(metric: Metric, value: float, bounds: Bounds, worse: float, better: float = 0) -> Bounds:
    """Adds a further doubt to each side. Independent doubts add up as squares, like standard errors."""
    below, above = (worse, better) if metric.higher_is_better else (better, worse)
    low, high = bounds
    return (
        value - math.hypot(value - low, below) if below else low,
        value + math.hypot(high - value, above) if above else high,
    )
