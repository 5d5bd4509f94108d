"""The allowances for classes of a few rows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from scorewell.services.families.classification.metric import ClassMetric
from scorewell.services.families.classification.rows import Classification
from scorewell.services.metrics.rows import Undefined
from scorewell.services.notes import Remark
from scorewell.services.uncertainty.allowance import moved_out, shortfall
from scorewell.services.uncertainty.interval import Bounds
from scorewell.services.uncertainty.sample import Sample

# With this many rows' worth of wrongly ranked pairs, DeLong's variance has enough mistakes to go by.
_ENOUGH_MISRANKED = 3
# A larger class gets the allowance only for a nearly perfect AUC, and a note about a small class would then mislead.
_SMALL_RANKED_CLASS = 10
# In classes of m rows, a score s is off by up to about this times s(1 - s) / m. Simulations with 5 to 25 rows a class
# gave -0.6 for F1 where the classes' sizes were random, and +0.6 for precision where they were fixed.
_BIAS = 0.6
# The allowance fades out towards this size, where the bootstrap's own correction is enough.
LARGE_CLASS = 50
# Smaller classes get no interval: the bias grows as 1 / m, and was only simulated from 5 rows a class up.
_MIN_CLASS_ROWS = 4

_SMALL_RANKED = Remark(
    "small_class",
    f"A class has fewer than {_SMALL_RANKED_CLASS} rows. The interval is widened for a badly ranked row that so few "
    "may have missed.",
)
_SMALL_AVERAGED = Remark(
    "small_class",
    "The classes have few rows each, which biases an average of their scores; a macro F score comes out too low. "
    "The interval is widened by that bias.",
)


@dataclass(frozen=True)
class FewMisranked:
    """An AUC whose variance rests on a row or two. One more row, ranked no better than chance, would move it."""

    metric: ClassMetric
    shortfalls: tuple[float, ...]
    class_rows: float
    remark: Remark | None

    def grown(self, times: float) -> "FewMisranked":
        return replace(self, class_rows=self.class_rows * times)

    def widen(self, value: float, bounds: Bounds, tail: float) -> Bounds:
        # One row for a 95% interval. Like the count in the rule of three, it grows with the logarithm of the tail.
        one_row = 0.5 / self.class_rows * math.log(tail) / math.log(0.025)
        doubts = [one_row * max(1 - gap * self.class_rows / _ENOUGH_MISRANKED, 0) for gap in self.shortfalls]
        return moved_out(self.metric, value, bounds, *doubts)


def few_misranked(sample: Sample[Classification], metric: ClassMetric) -> FewMisranked | None:
    rows = sample.rows
    class_rows = min(sample.effective_units(rows.is_class(position)) for position in range(2))
    shortfalls = tuple(shortfall(metric, model) for model in sample.models)
    if min(shortfalls) * class_rows >= _ENOUGH_MISRANKED:
        return None
    is_small = rows.class_observations.min() < _SMALL_RANKED_CLASS
    return FewMisranked(metric, shortfalls, class_rows, _SMALL_RANKED if is_small else None)


@dataclass(frozen=True)
class ClassBias:
    """Averaging over many classes shrinks the noise of their scores, but not the bias that each of them has."""

    class_rows: float
    remark: Remark | None = _SMALL_AVERAGED

    def grown(self, times: float) -> "ClassBias":
        return replace(self, class_rows=self.class_rows * times)

    def widen(self, value: float, bounds: Bounds, tail: float) -> Bounds:
        bias = _BIAS * value * (1 - value) * max(1 / self.class_rows - 1 / LARGE_CLASS, 0)
        return bounds[0] - bias, bounds[1] + bias


def class_size(rows: Classification, metric: ClassMetric) -> float:
    """The typical number of rows behind each term of an average over classes."""
    if rows.task == "binary" or metric.class_average is None:
        return math.inf
    sizes = rows.class_observations if rows.averaged is None else rows.class_observations[rows.averaged]
    sizes = sizes[sizes > 0]
    if not len(sizes):
        typical = 0.0
    elif metric.class_average == "weighted":
        typical = float(sizes.mean())
    else:
        typical = float(1 / np.mean(1 / sizes))
    if typical < _MIN_CLASS_ROWS:
        raise Undefined(
            "too_little_data", f"An average over classes needs about {_MIN_CLASS_ROWS} rows of each for an interval."
        )
    return typical


def class_bias(sample: Sample[Classification], metric: ClassMetric) -> ClassBias | None:
    # Two models on the same classes have much the same bias, which cancels in their difference.
    if not metric.biased_by_small_classes or sample.is_paired:
        return None
    class_rows = class_size(sample.rows, metric)
    return ClassBias(class_rows) if class_rows < LARGE_CLASS else None
