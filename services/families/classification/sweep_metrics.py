"""Metrics that sweep a threshold over a class's scores: the AUC, average precision and the KS statistic."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from scorewell.services.checkpoints import checked
from scorewell.services.errors import listed
from scorewell.services.families.classification.metric import (
    BINARY,
    CLASSIFICATION,
    MULTICLASS,
    SINGLE_LABEL,
    ClassMetric,
)
from scorewell.services.families.classification.rows import Classification
from scorewell.services.families.classification.sweep import Sweep
from scorewell.services.inputs.arrays import Indices
from scorewell.services.metrics.rows import Undefined, Value, dot, only_if, tally
from scorewell.services.metrics.values import ONE_TRUE_CLASS, Caveat, Status
from scorewell.services.notes import Remark

PER_COLUMN = ("multiclass", "multilabel")
SweepFormula = Callable[[Sweep, Classification], Value]


def _auc(sweep: Sweep, rows: Classification) -> Value:
    return sweep.auc


def _auc_up_to_max_fpr(sweep: Sweep, rows: Classification) -> Value:
    max_fpr = rows.options.max_fpr
    if max_fpr is None or max_fpr == 1:
        return sweep.auc
    return sweep.partial_auc(max_fpr)


def _precision(sweep: Sweep, rows: Classification) -> Value:
    return sweep.average_precision


def _read(formula: SweepFormula, sweep: Sweep, rows: Classification) -> Value:
    return only_if(sweep.has_both, formula(sweep, rows), *ONE_TRUE_CLASS)


def _classes_by_sides(rows: Classification) -> tuple[Indices, Indices]:
    """Of the averaged classes, those that have rows on both sides, and the others."""
    classes = np.arange(len(rows.labels)) if rows.averaged is None else rows.averaged
    sizes = rows.class_sizes[classes]
    has_both_sides = (sizes > 0) & (sizes < len(rows))
    return classes[has_both_sides], classes[~has_both_sides]


def _two_sided_classes(rows: Classification) -> Indices:
    kept, _ = _classes_by_sides(rows)
    if not len(kept):
        raise Undefined(*ONE_TRUE_CLASS)
    return kept


def absent_classes(labels: Iterable[Any]) -> Caveat:
    cause = f"Class {listed(labels)} is in no row or in all rows"
    return Caveat(Status.PARTIAL, Remark("absent_class", f"{cause}, and is left out."), Remark("absent_class", cause))


def _left_out_classes(rows: Classification) -> Caveat | None:
    if rows.task == "binary":
        return None
    kept, left_out = _classes_by_sides(rows)
    if not len(kept) or not len(left_out):
        return None
    return absent_classes(rows.labels[position] for position in left_out)


def _one_vs_rest(formula: SweepFormula, rows: Classification, *, weighted: bool = False) -> Value:
    if rows.task == "binary":
        return _read(formula, rows.sweep(rows.scored_class), rows)
    sweeps = [rows.sweep(position) for position in _two_sided_classes(rows)]
    values = np.stack([_read(formula, sweep, rows) for sweep in checked(sweeps)], -1)
    if not weighted:
        return values.mean(-1)
    support = np.stack([sweep.positives for sweep in sweeps], -1)
    return dot(values, support) / support.sum(-1)


def _micro(formula: SweepFormula, rows: Classification) -> Value:
    return _read(formula, rows.micro_sweep, rows)


def _one_vs_one(rows: Classification, *, weighted: bool = False) -> Value:
    """Hand and Till's mean over pairs of classes, from one sweep a class rather than one a pair."""
    if rows.task == "binary":
        return _one_vs_rest(_auc, rows)
    classes = _two_sided_classes(rows)
    if len(classes) < 2:
        raise Undefined(*ONE_TRUE_CLASS)
    support, total, total_weight = rows.support[..., classes], 0.0, 0.0
    for index, position in enumerate(checked(classes)):
        column = rows.class_score(position)
        members = np.flatnonzero(rows.is_class(position))
        members = members[np.argsort(-column[members])]
        ranked = -column[members]
        own = np.ones(len(members)) if rows.weight is None else rows.weight[..., members]
        share = np.cumulative_sum(own, axis=-1, include_initial=True) / own.sum(-1, keepdims=True)
        # For every row, the share of this class that scores higher. Ties count half.
        higher = share[..., np.searchsorted(ranked, -column)]
        higher_or_tied = share[..., np.searchsorted(ranked, -column, "right")]
        beaten = (higher + higher_or_tied) / 2
        against = tally(rows.true, len(rows.labels), beaten if rows.weight is None else beaten * rows.weight)
        pair_weight = support + support[..., [index]] if weighted else np.ones(support.shape)
        pair_weight[..., index] = 0
        total = total + dot(against[..., classes] / support, pair_weight)
        total_weight = total_weight + pair_weight.sum(-1)
    return total / total_weight


def _class_mean(
    name: str, summary: str, formula: Value, tasks: tuple[str, ...], needs: Value, **facts: Value
) -> ClassMetric:
    options = (*facts.pop("options", ()), "average_over")
    if not name.endswith("_micro"):
        facts |= {"class_average": "weighted" if name.endswith("_weighted") else "macro", "caveat": _left_out_classes}
    return ClassMetric(name, summary, formula, tasks, needs, options=options, **facts)


SWEEP_METRICS = [
    _class_mean(
        "roc_auc",
        "Chance that a positive outranks a negative; the mean over labels for multilabel input.",
        partial(_one_vs_rest, _auc_up_to_max_fpr),
        ("binary", "multilabel"),
        "scores",
        usual=("binary", "multilabel"),
        options=("max_fpr",),
    ),
    _class_mean(
        "roc_auc_ovr",
        "Mean AUC of each class against the rest.",
        partial(_one_vs_rest, _auc),
        CLASSIFICATION,
        "class_scores",
        usual=MULTICLASS,
    ),
    _class_mean(
        "roc_auc_ovr_weighted",
        "AUC of each class against the rest, averaged by support.",
        partial(_one_vs_rest, _auc, weighted=True),
        CLASSIFICATION,
        "class_scores",
        usual=MULTICLASS,
    ),
    _class_mean("roc_auc_ovo", "Mean AUC over pairs of classes.", _one_vs_one, SINGLE_LABEL, "class_scores"),
    _class_mean(
        "roc_auc_ovo_weighted",
        "AUC over pairs of classes, averaged by their support.",
        partial(_one_vs_one, weighted=True),
        SINGLE_LABEL,
        "class_scores",
    ),
    _class_mean(
        "roc_auc_micro",
        "AUC of all (row, class) pairs pooled.",
        partial(_micro, _auc),
        PER_COLUMN,
        "class_scores",
        usual=PER_COLUMN,
    ),
    _class_mean(
        "average_precision",
        "Mean precision at each positive, without interpolation; the mean over classes for a score matrix.",
        partial(_one_vs_rest, _precision),
        CLASSIFICATION,
        "scores",
        usual=CLASSIFICATION,
        needs_pos_label=True,
    ),
    _class_mean(
        "average_precision_weighted",
        "Average precision of each class, averaged by support.",
        partial(_one_vs_rest, _precision, weighted=True),
        PER_COLUMN,
        "scores",
    ),
    _class_mean(
        "average_precision_micro",
        "Average precision of all (row, class) pairs pooled.",
        partial(_micro, _precision),
        PER_COLUMN,
        "scores",
    ),
    ClassMetric(
        "ks_statistic",
        "Largest gap between the two classes' score distributions (Kolmogorov-Smirnov).",
        partial(_one_vs_rest, lambda sweep, _: sweep.ks),
        BINARY,
        "scores",
    ),
]
