"""The tasks of classification, and what its table records about a metric beside the usual."""

from dataclasses import dataclass
from typing import Literal

from scorewell.services.metrics.metric import Metric

BINARY = ("binary",)
MULTICLASS = ("multiclass",)
MULTILABEL = ("multilabel",)
SINGLE_LABEL = ("binary", "multiclass")
CLASSIFICATION = ("binary", "multiclass", "multilabel")


@dataclass(frozen=True)
class ClassMetric(Metric):
    needs_pos_label: bool = False
    # How it averages over classes, if it does. Its interval then depends on their sizes.
    class_average: Literal["macro", "weighted"] | None = None
    # True for an average of ratios whose denominators count predictions.
    biased_by_small_classes: bool = False
