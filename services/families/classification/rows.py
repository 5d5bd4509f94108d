"""A classifier's rows, and the statistics that its metrics are formulas over."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from scorewell.schemas.metrics import ClassificationOptions
from scorewell.services.families.classification.sweep import SortedScores, Sweep
from scorewell.services.inputs.arrays import Floats, Indices, Mask
from scorewell.services.metrics.cells import Cells
from scorewell.services.metrics.rows import Rows, Undefined, Value, tally, total
from scorewell.services.notes import Remark

# Rounded probabilities do not add up to exactly 1: allow for two decimals in each class, up to a cap.
ROW_SUM_TOLERANCE_PER_CLASS = 0.005
ROW_SUM_TOLERANCE = 0.05
# Negative sampling is assumed from this ratio of the classes' mean weights, at which half of a class is unseen.
# Without that, negatives weighted 20-fold left average precision covered in 87%, and passing at its limit in 12%.
_SAMPLED_WEIGHT = 2

NO_THRESHOLD = Remark("no_threshold", "y_score is not a probability, so predictions need a threshold or y_pred.")


@dataclass(frozen=True)
class Counts:
    """Hits and misses; the last axis is the class."""

    tp: Value
    fp: Value
    fn: Value
    tn: Value

    def __getitem__(self, classes: Any) -> "Counts":
        return Counts(self.tp[..., classes], self.fp[..., classes], self.fn[..., classes], self.tn[..., classes])

    @cached_property
    def true(self) -> Value:
        return self.tp + self.fn

    @cached_property
    def predicted(self) -> Value:
        return self.tp + self.fp


def others(totals: Floats) -> Floats:
    """For each class, the sum of the rest. Subtracting from the total would lose a light class."""
    rest = np.zeros(totals.shape, like=totals)
    rest[..., 1:] = totals[..., :-1].cumsum(-1)
    rest[..., :-1] += totals[..., :0:-1].cumsum(-1)[..., ::-1]
    return rest


def are_probabilities(score: Floats, *, rows_sum_to_one: bool) -> bool:
    if score.min() < 0 or score.max() > 1:
        return False
    return not rows_sum_to_one or bool(sums_to_one(score).all())


def sums_to_one(score: Floats) -> Mask:
    tolerance = min(ROW_SUM_TOLERANCE_PER_CLASS * score.shape[1], ROW_SUM_TOLERANCE) + 1e-12
    return np.abs(np.einsum("ij->i", score) - 1) <= tolerance


def reaches(score: Floats, threshold: float) -> Mask:
    """`score >= threshold`, in the precision that the scores were made in: in float32, 0.7 is 0.69999999."""
    with np.errstate(over="ignore"):
        for precision in (np.float32, np.float16):
            rounded = float(precision(threshold))
            is_same_number = rounded < threshold and float(str(precision(threshold))) == threshold
            if is_same_number and (score == rounded).any() and (score.astype(precision) == score).all():
                return score >= rounded
    return score >= threshold


@dataclass(kw_only=True)
class Classification(Rows):
    """`true` and `pred` hold positions in `labels`, or for multilabel input one boolean column a label."""

    pred: NDArray[Any] | None
    options: ClassificationOptions
    score: Floats | None
    labels: list[Any]
    positive: int | None
    probabilities: bool
    # The classes that averages cover. None is those that occur, as in scikit-learn without `labels`.
    averaged: Indices | None = None
    threshold: float | None = None
    # Which row shows that the scores are no probabilities, as a sentence.
    improbable_row: str = ""

    row_fields: ClassVar[tuple[str, ...]] = (*Rows.row_fields, "score")

    @cached_property
    def task(self) -> str:
        if self.true.ndim == 2:
            return "multilabel"
        return "binary" if len(self.labels) <= 2 else "multiclass"

    @property
    def n_values(self) -> int:
        return int(self.true.size if self.score is None else self.score.size)

    @property
    def predictions(self) -> NDArray[Any]:
        if self.pred is None:
            raise Undefined(*NO_THRESHOLD)
        return self.pred

    @cached_property
    def cells(self) -> Cells:
        return Cells.count(self.true, self.predictions, (len(self.labels),) * 2, self.weight)

    @cached_property
    def counts(self) -> Counts:
        if self.true.ndim == 2:
            true, pred = self.true, self.predictions
            outcomes = self.once("outcomes", lambda: (true & pred, ~true & pred, true & ~pred, ~(true | pred)))
            return Counts(*map(self._column_totals, outcomes))
        cells, size = self.cells, len(self.labels)
        if size == 2:
            # The four cells are in the order 00, 01, 10, 11, as true and predicted class. Slices copy nothing.
            hits, misses = cells.weight[..., ::3], cells.weight[..., 1:3]
            return Counts(tp=hits, fp=misses[..., ::-1], fn=misses, tn=hits[..., ::-1])
        missed = cells.weight * (cells.true != cells.pred)
        tp = tally(cells.true, size, cells.weight - missed)
        fp, fn = tally(cells.pred, size, missed), tally(cells.true, size, missed)
        return Counts(tp, fp, fn, np.maximum(others(tp + fn) - fp, 0))

    @cached_property
    def support(self) -> Floats:
        if self.pred is not None:
            support: Floats = self.counts.true
            return support
        if self.true.ndim == 2:
            return self._column_totals(self.true)
        return tally(self.true, len(self.labels), self.weight)

    @property
    def class_sizes(self) -> NDArray[Any]:
        """Each class's number of rows, whatever their weights."""
        true, size = self.true, len(self.labels)
        return self.once("sizes", lambda: true.sum(0) if true.ndim == 2 else tally(true, size, None))

    @property
    def class_observations(self) -> NDArray[Any]:
        return self.support if self.weights_are_counts else self.class_sizes

    @cached_property
    def sampled_class(self) -> int | None:
        """Of two classes, the one whose rows weigh far more, as when only some of the negatives were kept."""
        if self.weight is None or self.weights_are_counts:
            return None
        if self.task != "binary" or len(self.labels) < 2 or not self.class_sizes.all():
            return None
        typical = self.support / self.class_sizes
        return int(typical.argmax()) if typical.max() >= _SAMPLED_WEIGHT * typical.min() else None

    @cached_property
    def hits_every_class(self) -> bool:
        """If so, no precision, recall or F score of a class is 0/0, which spares looking at each."""
        hits = self.counts.tp
        return bool(np.count_nonzero(hits) == hits.size)

    @cached_property
    def n_true_classes(self) -> Value:
        return total(self.support > 0)

    @cached_property
    def covered(self) -> Indices | slice:
        """Which classes an average covers."""
        if self.averaged is not None:
            return self.averaged
        if self.true.ndim == 2 or (not self.is_batch and self.hits_every_class):
            return slice(None)
        occurring = self.once("occurring", self._occurring)
        return slice(None) if np.count_nonzero(occurring) == len(occurring) else np.flatnonzero(occurring)

    @cached_property
    def pooled(self) -> Counts:
        counts = self.counts if self.averaged is None else self.counts[self.averaged]
        return Counts(total(counts.tp), total(counts.fp), total(counts.fn), None)

    @cached_property
    def ratios(self) -> dict[tuple[str, str], Any]:
        """Precision and the like, by their name and what they are of. Several metrics read each."""
        return {}

    def _occurring(self) -> Mask:
        # A resample keeps the classes of the sample, so that it estimates the same average.
        counts = self.reweighted(None).counts if self.is_batch else self.counts
        occurring: Mask = counts.true + counts.fp > 0
        return occurring

    def _column_totals(self, matrix: Mask) -> Floats:
        totals: Floats = (
            matrix.sum(0, np.float64) if self.weight is None else np.einsum("...i,ij->...j", self.weight, matrix)
        )
        return totals

    @property
    def scores(self) -> Floats:
        assert self.score is not None, "score metrics are chosen only when there are scores"
        return self.score

    @property
    def scored_class(self) -> int:
        """The class whose score stands for a binary model: `pos_label`, or else the second, as in scikit-learn."""
        return 1 if self.positive is None else self.positive

    @property
    def ranks_one_class(self) -> bool:
        return self.task == "binary" and self.positive is not None

    def is_class(self, position: int) -> Mask:
        members: Mask = self.true[:, position] if self.true.ndim == 2 else self.true == position
        return members

    def class_score(self, position: int) -> Floats:
        if self.scores.ndim == 1:
            return self.scores
        column: Floats = self.once("columns", lambda: np.ascontiguousarray(self.scores.T))[position]
        return column

    @property
    def one_hot(self) -> Mask:
        matrix: Mask = self.true if self.true.ndim == 2 else self.true[:, None] == np.arange(len(self.labels))
        return matrix

    @cached_property
    def _sweeps(self) -> dict[tuple[int, bool], Sweep]:
        return {}

    def sweep(self, position: int, *, keep_order: bool = False) -> Sweep:
        """One class against the rest."""
        keep_order = keep_order or self.weight is not None
        key = position, keep_order
        if key not in self._sweeps:
            score, members = self.class_score(position), self.is_class(position)
            sorted_scores = self.once(
                ("sorted_scores", key), lambda: SortedScores(score, members, keep_order=keep_order)
            )
            self._sweeps[key] = Sweep(sorted_scores, self.weight)
        return self._sweeps[key]

    @cached_property
    def micro_sweep(self) -> Sweep:
        """Every (row, class) pair as a row of its own."""
        columns = slice(None) if self.averaged is None else self.averaged
        score, weighted = self.scores[:, columns], self.weight is not None
        sorted_scores = self.once(
            ("micro", weighted),
            lambda: SortedScores(score.ravel(), self.one_hot[:, columns].ravel(), keep_order=weighted),
        )
        return Sweep(sorted_scores, None if self.weight is None else np.repeat(self.weight, score.shape[1], axis=-1))
