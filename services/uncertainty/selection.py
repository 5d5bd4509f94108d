"""`selection_bias`: the allowance for a model that was chosen on the very rows that now judge it.

A search measures how far its choice flatters the winner's first score, in standard errors. Other metrics of the same
predictions are flattered about as much, or less, so each one's bound moves by that many of its own standard errors.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from scorewell.schemas.base import Wire
from scorewell.services.metrics.metric import Direction, Metric
from scorewell.services.metrics.rows import Rows
from scorewell.services.notes import Remark
from scorewell.services.uncertainty.interval import Bounds

CHOSEN_ON_THESE_ROWS = Remark(
    "selection_bias",
    "The model was chosen on these rows, so its values flatter. Intervals and verdicts allow for that.",
)


def with_selection_bias(models: Sequence[Rows], parts: Iterable[Wire]) -> tuple[Rows, ...]:
    """`parts` are those of the request that hold each model's outputs."""
    biases = (getattr(part, "selection_bias", None) for part in parts)
    return tuple(
        replace(model, selection_bias=bias) if bias else model for model, bias in zip(models, biases, strict=True)
    )


@dataclass(frozen=True)
class Flattery:
    metric: Metric
    # In the metric's units: the model's, and its baseline's, which would make the model look worse.
    own: float
    baselines: float = 0
    # The reply has its note whether or not there are intervals.
    remark: Remark | None = None

    def grown(self, times: float) -> "Flattery":
        return replace(self, own=self.own / times**0.5, baselines=self.baselines / times**0.5)

    def widen(self, value: float, bounds: Bounds, tail: float) -> Bounds:
        if self.metric.better is Direction.HIGHER:
            return bounds[0] - self.own, bounds[1] + self.baselines
        if self.metric.better is Direction.LOWER:
            return bounds[0] - self.baselines, bounds[1] + self.own
        return bounds[0] - self.own, bounds[1] + self.own
