"""Room in an interval for what the sample is too small to show."""

import math
from typing import Protocol

from scorewell.services.metrics.metric import Direction, Metric
from scorewell.services.metrics.rows import Rows
from scorewell.services.notes import Remark
from scorewell.services.uncertainty.interval import Bounds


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
    if metric.better is Direction.HIGHER:
        gap = high - value
    elif metric.better is Direction.LOWER:
        gap = value - low
    else:
        gap = metric.badness(value)
    return min(max(gap, 0), high - low)


def moved_out(metric: Metric, value: float, bounds: Bounds, worse: float, better: float = 0) -> Bounds:
    """Adds a further doubt to each side. Independent doubts add up as squares, like standard errors."""
    if metric.better is Direction.HIGHER:
        below, above = worse, better
    elif metric.better is Direction.LOWER:
        below, above = better, worse
    else:
        # Harder rows could move the value away from zero in either direction.
        below, above = worse, worse
    low, high = bounds
    if below:
        low = value - math.hypot(value - low, below)
    if above:
        high = value + math.hypot(high - value, above)
    return low, high
