"""Precision, recall, F and Jaccard: one ratio of class counts each, and the ways to average it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scorewell.services.errors import listed
from scorewell.services.families.classification.rows import Classification, Counts
from scorewell.services.inputs.arrays import Indices, Mask
from scorewell.services.metrics.rows import Undefined, Value, dot, total
from scorewell.services.metrics.values import Caveat, Status
from scorewell.services.notes import Remark


@dataclass(frozen=True)
class Ratio:
    """A per-class score, which comes in a binary, macro, micro, weighted and samples form."""

    name: str
    summary: str
    # The weight that false positives and false negatives have beside the hits, given beta.
    penalties: Callable[[float], tuple[float, float]]
    usual: bool = False
    options: tuple[str, ...] = ()

    def _divide(self, rows: Classification, of: str, counts: Counts) -> tuple[Value, Mask | None]:
        """The values, and where they were 0/0; None if nowhere. `of` names the counts, so that this is done once."""
        key = self.name, of
        if key in rows.ratios:
            return rows.ratios[key]
        per_fp, per_fn = self.penalties(rows.options.beta)
        denominator = counts.tp
        for penalty, mistakes in ((per_fp, counts.fp), (per_fn, counts.fn)):
            # On a few classes, each numpy call costs more than its arithmetic.
            if penalty == 1:
                denominator = denominator + mistakes
            elif penalty:
                denominator = denominator + penalty * mistakes
        values, empty = counts.tp / denominator, None
        if np.count_nonzero(denominator) < denominator.size:
            empty, setting = denominator == 0, rows.options.zero_division
            values = np.where(empty, np.nan if setting == "exclude" else setting, values)
        rows.ratios[key] = values, empty
        return values, empty

    def per_class(self, rows: Classification) -> Value:
        values, _ = self._divide(rows, "classes", rows.counts)
        return values

    def binary(self, rows: Classification) -> Value:
        return _unless_excluded(self.per_class(rows)[..., rows.positive])

    def macro(self, rows: Classification) -> Value:
        return defined_mean(self.per_class(rows)[..., rows.covered], None)

    def weighted(self, rows: Classification) -> Value:
        return defined_mean(self.per_class(rows)[..., rows.covered], rows.support[..., rows.covered])

    def micro(self, rows: Classification) -> Value:
        value, _ = self._divide(rows, "pooled", rows.pooled)
        return _unless_excluded(value)

    def samples(self, rows: Classification) -> Value:
        values, _ = self._divide(rows, "rows", _row_counts(rows))
        return defined_mean(values, rows.weight)

    def _caveat(self, rows: Classification, whom: str, status: Status) -> Caveat:
        setting = rows.options.zero_division
        outcome = "is left out" if setting == "exclude" else f"counts as {setting}"
        return Caveat(status, Remark("zero_division", f"{self.name} is 0/0 for {whom}, and {outcome}."))

    def class_caveat(self, rows: Classification, classes: Indices | slice, status: Status) -> Caveat | None:
        if rows.hits_every_class:
            return None
        _, empty = self._divide(rows, "classes", rows.counts)
        if empty is None or not empty[classes].any():
            return None
        blamed = np.arange(len(rows.labels))[classes][empty[classes]]
        return self._caveat(rows, "class " + listed(rows.labels[position] for position in blamed), status)

    def binary_caveat(self, rows: Classification) -> Caveat | None:
        positive = slice(rows.scored_class, rows.scored_class + 1)
        return self.class_caveat(rows, positive, Status.STAND_IN)

    def average_caveat(self, rows: Classification) -> Caveat | None:
        # The request says how an average treats a class's 0/0, so the average itself is a real value.
        return self.class_caveat(rows, rows.covered, Status.MEASURED)

    def micro_caveat(self, rows: Classification) -> Caveat | None:
        if rows.hits_every_class:
            return None
        _, empty = self._divide(rows, "pooled", rows.pooled)
        return None if empty is None else self._caveat(rows, "the pooled classes", Status.STAND_IN)

    def samples_caveat(self, rows: Classification) -> Caveat | None:
        _, empty = self._divide(rows, "rows", _row_counts(rows))
        return None if empty is None else self._caveat(rows, f"{empty.sum():,} of the rows", Status.MEASURED)


def _row_counts(rows: Classification) -> Counts:
    def count() -> Counts:
        true, pred = rows.true[:, rows.covered], rows.predictions[:, rows.covered]
        hits = (true & pred).sum(1)
        return Counts(hits, pred.sum(1) - hits, true.sum(1) - hits, None)

    return rows.once("row counts", count)


def _unless_excluded(value: Value) -> Value:
    """NaN marks an excluded 0/0. A batch keeps it, and a single value gives its reason."""
    if value.ndim == 0 and math.isnan(value):
        raise Undefined("zero_division", "Nothing is left once 0/0 is excluded.")
    return value


def defined_mean(values: Value, weights: Value) -> Value:
    """The mean of the values that are not NaN."""
    mean = total(values) / values.shape[-1] if weights is None else dot(values, weights) / total(weights)
    if mean.ndim == 0 and not math.isnan(mean):
        return mean
    kept = ~np.isnan(values)
    values = np.where(kept, values, 0)
    plain = total(values) / total(kept)
    if weights is None:
        return _unless_excluded(plain)
    support = total(weights * kept)
    # scikit-learn falls back on the plain mean when no class has support.
    return _unless_excluded(np.where(support > 0, dot(values, weights) / support, plain))


def _f_penalties(beta: float) -> tuple[float, float]:
    return 1 / (1 + beta**2), beta**2 / (1 + beta**2)


PRECISION = Ratio("precision", "Share of predicted positives that are positive", lambda _: (1, 0), usual=True)
RECALL = Ratio("recall", "Share of positives that are found", lambda _: (0, 1), usual=True)
F1 = Ratio("f1", "Harmonic mean of precision and recall", lambda _: _f_penalties(1), usual=True)
FBETA = Ratio("fbeta", "F score with recall weighted by `beta`", _f_penalties, options=("beta",))
JACCARD = Ratio("jaccard", "Intersection over union", lambda _: (1, 1))
