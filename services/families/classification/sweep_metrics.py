"""Metrics of how a class's scores rank the rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from scorewell.services.checkpoints import checked
from scorewell.services.errors import listed
from scorewell.services.families.classification.rows import ONE_TRUE_CLASS, Classification
from scorewell.services.families.classification.sweep import Sweep
from scorewell.services.inputs.arrays import Indices
from scorewell.services.metrics.metric import BINARY, CLASSIFICATION, SINGLE_LABEL, Metric
from scorewell.services.metrics.rows import Undefined, Value, dot, only_if, tally

MULTICLASS = ("multiclass",)
PER_COLUMN = ("multiclass", "multilabel")
SweepFormula = Callable[[Sweep, Classification], Value]


def _auc(sweep: Sweep, rows: Classification) -> Value:
    return sweep.auc


def _auc_up_to_max_fpr(sweep: Sweep, rows: Classification) -> Value:
    return sweep.auc if rows.options.max_fpr in (None, 1) else sweep.partial_auc(rows.options.max_fpr or 1)


def _precision(sweep: Sweep, rows: Classification) -> Value:
    return sweep.average_precision


def _read(formula: SweepFormula, sweep: Sweep, rows: Classification) -> Value:
    return only_if(sweep.has_both, formula(sweep, rows), *ONE_TRUE_CLASS)


def _ranked_classes(rows: Classification) -> Indices:
    """The averaged classes that have rows on both sides; a remark names the others."""
    classes = np.arange(len(rows.labels)) if rows.averaged is None else rows.averaged
    sizes = rows.class_sizes[classes]
    ranked = (sizes > 0) & (sizes < len(rows))
    if not ranked.any():
        raise Undefined(*ONE_TRUE_CLASS)
    if not ranked.all():
        left_out = listed(rows.labels[position] for position in classes[~ranked])
        rows.remarks.append(("absent_class", f"Class {left_out} is in no row or in all rows, and is left out."))
    kept: Indices = classes[ranked]
    return kept


def _one_vs_rest(formula: SweepFormula, rows: Classification, *, weighted: bool = False) -> Value:
    if rows.task == "binary":
        return _read(formula, rows.sweep(rows.scored_class), rows)
    sweeps = [rows.sweep(position) for position in _ranked_classes(rows)]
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
    classes = _ranked_classes(rows)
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
        beaten = (
            share[..., np.searchsorted(ranked, -column)] + share[..., np.searchsorted(ranked, -column, "right")]
        ) / 2
        against = tally(rows.true, len(rows.labels), beaten if rows.weight is None else beaten * rows.weight)
        pair_weight = support + support[..., [index]] if weighted else np.ones_like(support)
        pair_weight[..., index] = 0
        total = total + dot(against[..., classes] / support, pair_weight)
        total_weight = total_weight + pair_weight.sum(-1)
    return total / total_weight


def _class_mean(
    name: str, summary: str, formula: Value, tasks: tuple[str, ...], needs: Value, **facts: Value
) -> Metric:
    average = None if name.endswith("_micro") else "weighted" if name.endswith("_weighted") else "macro"
    options = (*facts.pop("options", ()), "average_over")
    return Metric(name, summary, formula, tasks, needs, options=options, class_average=average, **facts)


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
    Metric(
        "ks_statistic",
        "Largest gap between the two classes' score distributions (Kolmogorov-Smirnov).",
        partial(_one_vs_rest, lambda sweep, _: sweep.ks),
        BINARY,
        "scores",
    ),
]
