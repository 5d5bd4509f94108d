"""What the metric table records about each metric."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from scorewell.services.inputs.arrays import Floats, Mask
from scorewell.services.metrics.rows import Value

BINARY = ("binary",)
SINGLE_LABEL = ("binary", "multiclass")
MULTILABEL = ("multilabel",)
CLASSIFICATION = ("binary", "multiclass", "multilabel")

NON_NEGATIVE = (0.0, math.inf)
AT_MOST_ONE = (-math.inf, 1.0)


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
    formula: Callable[[Any], Value]
    tasks: tuple[str, ...]
    # In a search, "scores" reads decision_function where there is one; the last two read predict_proba.
    needs: Literal["predictions", "scores", "class_scores", "probabilities"] = "predictions"
    higher_is_better: bool = True
    range: tuple[float, float] = (0.0, 1.0)
    # The tasks on which it is computed when the request names no metrics.
    usual: tuple[str, ...] = ()
    # Request fields that change it.
    options: tuple[str, ...] = ()
    needs_pos_label: bool = False
    # False for a quantile, which jumps as weights change, so that its resamples show no usable bias or skew.
    smooth: bool = True
    # How it averages over classes, if it does. Its interval then depends on their sizes.
    class_average: str | None = None
    # True for an average of ratios whose denominators count predictions.
    biased_by_small_classes: bool = False
    # For a plain proportion: which rows are hits, and among which rows. None where it is not one.
    proportion: Callable[[Any], tuple[Mask, Mask] | None] | None = None
    # Where a few rows can decide it. Its interval then depends on the tail of their losses.
    loss: Loss | None = None

    @property
    def family(self) -> str:
        return "classification" if self.tasks[0] in CLASSIFICATION else self.tasks[0]
