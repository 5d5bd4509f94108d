"""Precision, recall, F and Jaccard: one ratio of class counts each, and the ways to average it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from scorewell.schemas.base import Reply
from scorewell.services.errors import listed
from scorewell.services.families.classification.rows import Classification, Counts
from scorewell.services.metrics.rows import Value, Values, dot, only_if, total


@dataclass(frozen=True)
class Ratio:
    """A per-class score, which comes in a binary, macro, micro, weighted and samples form."""

    name: str
    summary: str
    # The weight that false positives and false negatives have beside the hits, given beta.
    penalties: Callable[[float], tuple[float, float]]
    usual: bool = False
    options: tuple[str, ...] = ()

    def _divide(self, rows: Classification, counts: Counts) -> tuple[Value, Value]:
        """The values, and where they were 0/0; None if nowhere."""
        per_fp, per_fn = self.penalties(rows.options.beta)
        denominator = counts.tp + per_fp * counts.fp if per_fp else counts.tp
        denominator = denominator + per_fn * counts.fn if per_fn else denominator
        value = counts.tp / denominator
        if np.count_nonzero(denominator) == denominator.size:
            return value, None
        empty, setting = denominator == 0, rows.options.zero_division
        return np.where(empty, np.nan if setting == "exclude" else setting, value), empty

    def _remark(self, rows: Classification, whom: str) -> None:
        setting = rows.options.zero_division
        outcome = "is left out" if setting == "exclude" else f"counts as {setting}"
        rows.remarks.append(("zero_division", f"{self.name} is 0/0 for {whom}, and {outcome}."))

    def per_class(self, rows: Classification, classes: Value = slice(None)) -> Value:
        if self.name not in rows.ratios:
            rows.ratios[self.name] = self._divide(rows, rows.counts)
        values, empty = rows.ratios[self.name]
        if empty is not None and not rows.is_batch and empty[classes].any():
            blamed = np.extract(empty[classes], np.arange(len(rows.labels))[classes])
            self._remark(rows, "class " + listed(rows.labels[position] for position in blamed))
        return values[..., classes]

    def binary(self, rows: Classification) -> Value:
        return _unless_excluded(self.per_class(rows, rows.positive))

    def macro(self, rows: Classification) -> Value:
        return defined_mean(self.per_class(rows, rows.covered), None)

    def weighted(self, rows: Classification) -> Value:
        return defined_mean(self.per_class(rows, rows.covered), rows.support[..., rows.covered])

    def micro(self, rows: Classification) -> Value:
        value, empty = self._divide(rows, rows.pooled)
        if empty is not None:
            self._remark(rows, "the pooled classes")
        return _unless_excluded(value)

    def samples(self, rows: Classification) -> Value:
        def per_row() -> Counts:
            true, pred = rows.true[:, rows.covered], rows.predictions[:, rows.covered]
            hits = (true & pred).sum(1)
            return Counts(hits, pred.sum(1) - hits, true.sum(1) - hits, None)

        values, empty = self._divide(rows, rows.once("row counts", per_row))
        if empty is not None:
            self._remark(rows, f"{empty.sum():,} of the rows")
        return defined_mean(values, rows.weight)


def _unless_excluded(value: Value) -> Value:
    return only_if(value[()] == value[()], value, "zero_division", "Nothing is left once 0/0 is excluded.")


def defined_mean(values: Value, weights: Value) -> Value:
    """The mean of the values that are not NaN."""
    mean = total(values) / values.shape[-1] if weights is None else dot(values, weights) / total(weights)
    if mean.ndim == 0 and mean == mean:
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
_WHOLE_RATIOS = {ratio.name + form for ratio in (PRECISION, RECALL, F1, FBETA, JACCARD) for form in ("", "_micro")}


def measured(values: Values, notes: Iterable[Reply]) -> Values:
    """Null where a ratio was 0/0: what `zero_division` puts there cannot be judged, ranked or compared."""
    stand_ins = {name for note in notes if note["code"] == "zero_division" for name in note["metrics"]} & _WHOLE_RATIOS
    return values | dict.fromkeys(stand_ins & values.keys())
