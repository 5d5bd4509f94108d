"""Metrics of predicted labels: formulas over class counts."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from scorewell.services.families.classification.metric import (
    BINARY,
    CLASSIFICATION,
    MULTILABEL,
    SINGLE_LABEL,
    ClassMetric,
)
from scorewell.services.families.classification.ratios import F1, FBETA, JACCARD, PRECISION, RECALL, Ratio, defined_mean
from scorewell.services.families.classification.rows import Classification, others
from scorewell.services.inputs.arrays import Mask
from scorewell.services.metrics.metric import NON_NEGATIVE, Direction, Formula
from scorewell.services.metrics.rows import Value, dot, only_if, total
from scorewell.services.metrics.values import ONE_TRUE_CLASS


def correct_rows(rows: Classification) -> Mask:
    same = rows.true == rows.predictions
    return same.all(1) if same.ndim == 2 else same


def _correct_and_wrong(rows: Classification) -> tuple[Value, Value]:
    if rows.true.ndim == 1:
        # Pooled over all classes, the hits are the correct rows and the misses the wrong ones.
        if rows.averaged is None:
            return rows.pooled.tp, rows.pooled.fn
        return total(rows.counts.tp), total(rows.counts.fn)
    correct = rows.once("correct", lambda: correct_rows(rows))
    weight = rows.each_weight
    return dot(weight, correct), dot(weight, ~correct)


def _share(part: Value, rest: Value) -> Value:
    return part / (part + rest)


def accuracy(rows: Classification) -> Value:
    return _share(*_correct_and_wrong(rows))


def zero_one_loss(rows: Classification) -> Value:
    correct, wrong = _correct_and_wrong(rows)
    return _share(wrong, correct)


def hamming_loss(rows: Classification) -> Value:
    if rows.true.ndim == 1:
        return zero_one_loss(rows)
    return (rows.counts.fp + rows.counts.fn).mean(-1) / rows.total


def balanced_accuracy(rows: Classification) -> Value:
    return defined_mean(rows.counts.tp / rows.counts.true, None)


def matthews_corrcoef(rows: Classification) -> Value:
    counts, size = rows.counts, rows.total[..., None]
    # Shares, not counts, so that no product overflows; and each class's own 2 x 2 table, so that nothing cancels.
    tp, fp, fn, tn = counts.tp / size, counts.fp / size, counts.fn / size, counts.tn / size
    spread = np.sqrt(dot(tp + fn, tn + fp)) * np.sqrt(dot(tp + fp, tn + fn))
    varies = total(counts.predicted > 0) > 1
    value = np.where(varies, (dot(tp, tn) - dot(fp, fn)) / spread, 0)
    return only_if(rows.n_true_classes > 1, value, *ONE_TRUE_CLASS)


def _above_each_gap(shares: Value) -> Value:
    """For each gap between neighbouring classes, the total share of the classes above it."""
    from_the_top = np.flip(shares[..., 1:], -1).cumsum(-1)
    return np.flip(from_the_top, -1)


def cohen_kappa(rows: Classification) -> Value:
    cells, size = rows.cells, rows.total[..., None]
    true, pred = rows.counts.true / size, rows.counts.predicted / size
    if rows.options.kappa_weights is None:
        penalty, expected = cells.true != cells.pred, dot(true, others(pred))
    elif rows.options.kappa_weights == "linear":
        # Each gap between neighbouring classes counts once for every pair that lies across it.
        below_true, below_pred = true.cumsum(-1)[..., :-1], pred.cumsum(-1)[..., :-1]
        above_true, above_pred = _above_each_gap(true), _above_each_gap(pred)
        penalty = np.abs(cells.true - cells.pred)
        expected = dot(below_true, above_pred) + dot(above_true, below_pred)
    else:
        places = np.arange(len(rows.labels))
        centres = [dot(side, places)[..., None] for side in (true, pred)]
        spreads = dot(true, (places - centres[0]) ** 2) + dot(pred, (places - centres[1]) ** 2)
        penalty, expected = (cells.true - cells.pred) ** 2, spreads + (centres[0] - centres[1])[..., 0] ** 2
    value = 1 - dot(cells.weight / size, penalty) / expected
    return only_if(total(true + pred > 0) > 1, value, "single_class", "y_true and y_pred hold one and the same class.")


def _rate(part: str, rest: str, missing: str, rows: Classification) -> Value:
    counts = rows.counts[rows.positive]
    numerator, other = getattr(counts, part), getattr(counts, rest)
    return only_if(numerator + other > 0, _share(numerator, other), "zero_denominator", f"There are no {missing}.")


def selection_rate(rows: Classification) -> Value:
    counts = rows.counts[rows.positive]
    return _share(counts.tp + counts.fp, counts.fn + counts.tn)


def _likelihood_ratio(of_positives: str, of_negatives: str, missing: str, rows: Classification) -> Value:
    counts = rows.counts[rows.positive]
    value = (getattr(counts, of_positives) / counts.true) / (getattr(counts, of_negatives) / (counts.fp + counts.tn))
    value = only_if(rows.n_true_classes > 1, value, *ONE_TRUE_CLASS)
    return only_if(getattr(counts, of_negatives) > 0, value, "zero_denominator", f"There are no {missing}.")


def _among_outcomes(part: str, *rest: str) -> Callable[[Classification], tuple[Mask, Mask] | None]:
    within_one_class = {part, *rest} in ({"tp", "fn"}, {"tn", "fp"})

    def proportion(rows: Classification) -> tuple[Mask, Mask] | None:
        # One unseen false alarm may outweigh many hits, which no formula on the counted rows can know.
        if not within_one_class and rows.sampled_class is not None:
            return None
        true, pred = rows.true == rows.positive, rows.predictions == rows.positive
        outcomes = {"tp": true & pred, "fp": ~true & pred, "fn": true & ~pred, "tn": ~(true | pred)}
        return outcomes[part], np.logical_or.reduce([outcomes[name] for name in (part, *rest)])

    return proportion


def _among_all(rows: Classification, *, correct: bool = True) -> tuple[Mask, Mask]:
    return correct_rows(rows) == correct, np.ones(len(rows), bool)


def _where_it_is_accuracy(rows: Classification, *, correct: bool = True) -> tuple[Mask, Mask] | None:
    if rows.task == "multilabel":
        return None
    rows_of_other_classes = np.delete(rows.counts.true + rows.counts.fp, rows.covered)
    if rows_of_other_classes.any():
        return None
    return _among_all(rows, correct=correct)


def _ratio_metrics(ratio: Ratio, *denominator: str) -> Iterator[ClassMetric]:
    options = (*ratio.options, "zero_division")
    yield ClassMetric(
        ratio.name,
        f"{ratio.summary}, for `pos_label`.",
        ratio.binary,
        BINARY,
        usual=BINARY if ratio.usual else (),
        options=options,
        caveat=ratio.binary_caveat,
        needs_pos_label=True,
        proportion=_among_outcomes("tp", *denominator) if denominator else None,
    )

    def average(form: str, how: str, formula: Formula, tasks: tuple[str, ...], **facts: Any) -> ClassMetric:
        name, summary, usual = f"{ratio.name}_{form}", f"{ratio.summary}, {how}.", tasks if ratio.usual else ()
        return ClassMetric(name, summary, formula, tasks, usual=usual, options=(*options, "average_over"), **facts)

    over_classes = {"caveat": ratio.average_caveat, "biased_by_small_classes": ratio is not RECALL}
    yield average("macro", "averaged over classes", ratio.macro, CLASSIFICATION, class_average="macro", **over_classes)
    yield average(
        "micro",
        "with all classes pooled",
        ratio.micro,
        CLASSIFICATION,
        caveat=ratio.micro_caveat,
        proportion=None if ratio is JACCARD else _where_it_is_accuracy,
    )
    yield average(
        "weighted",
        "averaged over classes by their support",
        ratio.weighted,
        CLASSIFICATION,
        class_average="weighted",
        **over_classes,
    )
    yield average("samples", "averaged over rows", ratio.samples, MULTILABEL, caveat=ratio.samples_caveat)


def _rate_metric(name: str, summary: str, part: str, rest: str, missing: str) -> ClassMetric:
    return ClassMetric(
        name,
        summary,
        partial(_rate, part, rest, missing),
        BINARY,
        better=Direction.HIGHER if part in ("tp", "tn") else Direction.LOWER,
        needs_pos_label=True,
        proportion=_among_outcomes(part, rest),
    )


LABEL_METRICS = [
    ClassMetric(
        "accuracy",
        "Share of rows that are wholly right.",
        accuracy,
        CLASSIFICATION,
        usual=CLASSIFICATION,
        proportion=_among_all,
    ),
    ClassMetric(
        "balanced_accuracy",
        "Mean recall of the true classes.",
        balanced_accuracy,
        SINGLE_LABEL,
        usual=SINGLE_LABEL,
        class_average="macro",
    ),
    *_ratio_metrics(PRECISION, "fp"),
    *_ratio_metrics(RECALL, "fn"),
    *_ratio_metrics(F1),
    *_ratio_metrics(FBETA),
    *_ratio_metrics(JACCARD, "fp", "fn"),
    ClassMetric(
        "matthews_corrcoef",
        "Correlation between true and predicted labels.",
        matthews_corrcoef,
        SINGLE_LABEL,
        range=(-1, 1),
        usual=SINGLE_LABEL,
    ),
    ClassMetric(
        "cohen_kappa",
        "Agreement beyond chance.",
        cohen_kappa,
        SINGLE_LABEL,
        range=(-1, 1),
        usual=SINGLE_LABEL,
        options=("kappa_weights",),
    ),
    ClassMetric(
        "n_correct",
        "Number, or total weight, of rows that are wholly right.",
        lambda rows: _correct_and_wrong(rows)[0],
        CLASSIFICATION,
        range=NON_NEGATIVE,
        is_total=True,
    ),
    ClassMetric(
        "zero_one_loss",
        "Share of rows with a mistake.",
        zero_one_loss,
        CLASSIFICATION,
        better=Direction.LOWER,
        proportion=partial(_among_all, correct=False),
    ),
    ClassMetric(
        "hamming_loss",
        "Share of labels that are wrong.",
        hamming_loss,
        CLASSIFICATION,
        better=Direction.LOWER,
        usual=MULTILABEL,
        proportion=partial(_where_it_is_accuracy, correct=False),
    ),
    _rate_metric("specificity", "Share of negatives that are predicted negative.", "tn", "fp", "negative rows"),
    _rate_metric("npv", "Share of predicted negatives that are negative.", "tn", "fn", "negative predictions"),
    _rate_metric("false_positive_rate", "Share of negatives that are predicted positive.", "fp", "tn", "negative rows"),
    _rate_metric("false_negative_rate", "Share of positives that are missed.", "fn", "tp", "positive rows"),
    ClassMetric(
        "selection_rate",
        "Share of rows that are predicted positive.",
        selection_rate,
        BINARY,
        needs_pos_label=True,
        proportion=lambda rows: (rows.predictions == rows.positive, np.ones(len(rows), bool)),
    ),
    ClassMetric(
        "positive_likelihood_ratio",
        "Recall over the false-positive rate.",
        partial(_likelihood_ratio, "tp", "fp", "false positives"),
        BINARY,
        range=NON_NEGATIVE,
        needs_pos_label=True,
    ),
    ClassMetric(
        "negative_likelihood_ratio",
        "The false-negative rate over specificity.",
        partial(_likelihood_ratio, "fn", "tn", "true negatives"),
        BINARY,
        better=Direction.LOWER,
        range=NON_NEGATIVE,
        needs_pos_label=True,
    ),
]
