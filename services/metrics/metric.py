"""What a family's table records about each metric, and how a metric is measured."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from scorewell.services.checkpoints import checkpoint
from scorewell.services.inputs.arrays import Floats, Mask
from scorewell.services.metrics.rows import Rows, Undefined, Value
from scorewell.services.metrics.values import Caveat, MetricValue, Status

NON_NEGATIVE = (0.0, math.inf)
AT_MOST_ONE = (-math.inf, 1.0)
UNBOUNDED = (-math.inf, math.inf)

# Takes the rows of the metric's family.
Formula = Callable[[Any], Value]


class Direction(Enum):
    """Which values of a metric are better."""

    HIGHER = auto()
    LOWER = auto()
    # Or nearest to the metric's `target`, where it has one.
    NEAREST_ZERO = auto()

    def badness(self, value: Value) -> Value:
        """A number that is larger for a worse value."""
        if self is Direction.HIGHER:
            return -value
        if self is Direction.LOWER:
            return value
        return abs(value)


@dataclass(frozen=True)
class Loss:
    """A loss without a small upper limit, whose mean sets a metric's distance from a perfect score."""

    # For a regressor, of one output.
    per_row: Callable[[Any], Floats]
    # The loss grows as this power of the error's size.
    degree: int = 2
    # The distance grows as this power of the mean: 0.5 for a root.
    power: float = 1
    # Whether it is minus the logarithm of a probability.
    is_logarithmic: bool = False


@dataclass(frozen=True)
class Metric:
    name: str
    summary: str
    formula: Formula
    tasks: tuple[str, ...]
    # In a search, "scores" reads decision_function where there is one; the last two read predict_proba.
    needs: Literal["predictions", "scores", "class_scores", "probabilities"] = "predictions"
    better: Direction = Direction.HIGHER
    range: tuple[float, float] = (0.0, 1.0)
    # The tasks on which it is computed when the request names no metrics.
    usual: tuple[str, ...] = ()
    # Request fields that change it.
    options: tuple[str, ...] = ()
    # Says whether the formula's value on these rows is a stand-in, or leaves something out. It gets no batches.
    caveat: Callable[[Any], Caveat | None] | None = None
    # False for a quantile, which jumps as weights change, so that its resamples show no usable bias or skew.
    smooth: bool = True
    # False for an extreme, which no weight changes. Its formula takes no batches.
    follows_weights: bool = True
    # True for a count, which grows with the rows, so that periods of different sizes cannot be compared.
    is_total: bool = False
    # For a plain proportion: which rows are hits, and among which rows. None where it is not one.
    proportion: Callable[[Any], tuple[Mask, Mask] | None] | None = None
    # Where a few rows can decide it. Its interval then depends on the tail of their losses.
    loss: Loss | None = None
    # For a metric that noise alone raises: takes the sample's rows, and gives the formula of a resample's noise.
    noise: Callable[[Any], Formula] | None = None
    # For one that is best at a value which the request sets: the field of the request, and of the rows, that holds it.
    aims_at: str | None = None
    # That value, once `aimed` has read it.
    target: float = 0

    def aimed(self, rows: Rows) -> Self:
        return self if self.aims_at is None else replace(self, target=getattr(rows, self.aims_at))

    def badness(self, value: Value) -> Value:
        """A number that is larger for a worse value."""
        return self.better.badness(value - self.target)

    @property
    def higher_is_better(self) -> bool:
        return self.better is Direction.HIGHER

    @cached_property
    def compared(self) -> Self:
        """What two models are compared by: the metric itself, or its distance from the value where it is best."""
        if self.better is not Direction.NEAREST_ZERO:
            return self
        return replace(
            self,
            formula=lambda rows: self.badness(self.formula(rows)),
            better=Direction.LOWER,
            range=(0.0, max(map(self.badness, self.range))),
            target=0,
        )

    def difference(self, value: MetricValue, baseline: MetricValue) -> float | None:
        """The model's value minus the baseline's, in terms of `compared`. None if they cannot be compared."""
        own, other = value.comparable, baseline.comparable
        if own is None or other is None:
            return None
        difference = self.badness(own) - self.badness(other) if self.better is Direction.NEAREST_ZERO else own - other
        return difference if math.isfinite(difference) else None


def measure(metrics: Iterable[Metric], rows: Rows) -> dict[str, MetricValue]:
    with np.errstate(all="ignore"):
        return {metric.name: _measure_one(metric, rows) for metric in metrics}


def _measure_one(metric: Metric, rows: Rows) -> MetricValue:
    checkpoint()
    caveat = None
    try:
        if metric.caveat is not None:
            caveat = metric.caveat(rows)
        number = float(metric.formula(rows))
        if not math.isfinite(number):
            raise Undefined("overflow", "The value is too large for a 64-bit float.")
    except Undefined as undefined:
        further = [] if caveat is None else [caveat.remark]
        return MetricValue.undefined(undefined.remark, *further)
    # Rounding can leave a perfect score a hair outside its range.
    low, high = metric.range
    if number < low:
        number = low
    elif number > high:
        number = high
    # This turns -0.0, and a bound that is an int, into a plain float.
    number += 0.0
    if caveat is None:
        return MetricValue(number)
    reason = None if caveat.status is Status.MEASURED else caveat.cause or caveat.remark
    return MetricValue(number, caveat.status, reason, (caveat.remark,))
