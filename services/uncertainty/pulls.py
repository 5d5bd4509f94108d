"""Influence values: how far each row pulls a metric. They are its formula's derivative by the row's weight."""

from dataclasses import dataclass, replace
from typing import Any

from scorewell.services.checkpoints import checkpoint
from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows, dot
from scorewell.services.metrics.traced import Traced, derivative, plain


@dataclass(frozen=True)
class Pulls:
    value: float
    # If a row weighed 1% more, the value would move by 1% of its entry here. They add up to 0.
    by_row: Floats

    def __sub__(self, other: "Pulls") -> "Pulls":
        return Pulls(self.value - other.value, self.by_row - other.by_row)

    def __add__(self, other: "Pulls") -> "Pulls":
        return Pulls(self.value + other.value, self.by_row + other.by_row)


class TracedModel:
    """A model whose formulas can be differentiated. They share sorted scores and the like while it lives."""

    def __init__(self, model: Rows, weights: Floats) -> None:
        """`weights` are the model's own, in any unit."""
        self._model, self._weights = model, weights
        traced_weights: Any = Traced(weights[None])
        self._traced = replace(model, weight=traced_weights, memo=dict(model.memo))

    def pulls(self, metric: Metric) -> Pulls:
        """Raises `NoDerivative` if the formula has none."""
        checkpoint()
        model, weights, result = self._model, self._weights, metric.formula(self._traced)
        slopes, value = derivative(result, self._traced.weight), float(plain(result)[0])
        if metric.is_total:
            # A count is that of a sample of the same size, in which one row gains what the others lose.
            unit = float(model.total / weights.sum())
            value, slopes = unit * value, unit * (slopes - dot(weights, slopes) / weights.sum())
        return Pulls(value, slopes if model.weight is None else slopes * weights)
