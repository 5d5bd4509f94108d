"""Metrics of how scores rank rows and classes."""

from collections.abc import Callable
from functools import partial

import numpy as np

from services.errors import listed
from services.inputs.arrays import Floats, Indices, Mask
from services.metrics.classification import Classification
from services.metrics.label_metrics import ONE_TRUE_CLASS
from services.metrics.metric import BINARY, CLASSIFICATION, MULTILABEL, NON_NEGATIVE, SINGLE_LABEL, Metric
from services.metrics.rows import Undefined, Value, dot, only_if, tally
from services.metrics.sweep import Sweep

MULTICLASS = ("multiclass",)
PER_COLUMN = ("multiclass", "multilabel")
Reading = Callable[[Sweep, Classification], Value]


def _auc(sweep: Sweep, rows: Classification) -> Value:
    return sweep.auc


def _auc_up_to_max_fpr(sweep: Sweep, rows: Classification) -> Value:
    return sweep.auc if rows.options.max_fpr in (None, 1) else sweep.partial_auc(rows.options.max_fpr or 1)


def _precision(sweep: Sweep, rows: Classification) -> Value:
    return sweep.average_precision


def _read(reading: Reading, sweep: Sweep, rows: Classification) -> Value:
    return only_if(sweep.has_both, reading(sweep, rows), *ONE_TRUE_CLASS)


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


def _one_vs_rest(reading: Reading, rows: Classification, *, weighted: bool = False) -> Value:
    if rows.task == "binary":
        return _read(reading, rows.sweep(rows.scored_class), rows)
    sweeps = [rows.sweep(position) for position in _ranked_classes(rows)]
    values = np.stack([_read(reading, sweep, rows) for sweep in sweeps], -1)
    if not weighted:
        return values.mean(-1)
    support = np.stack([sweep.positives for sweep in sweeps], -1)
    return dot(values, support) / support.sum(-1)


def _micro(reading: Reading, rows: Classification) -> Value:
    return _read(reading, rows.micro_sweep, rows)


def _one_vs_one(rows: Classification, *, weighted: bool = False) -> Value:
    """Hand and Till's mean over pairs of classes, from one sweep a class rather than one a pair."""
    if rows.task == "binary":
        return _one_vs_rest(_auc, rows)
    classes = _ranked_classes(rows)
    if len(classes) < 2:
        raise Undefined(*ONE_TRUE_CLASS)
    support, total, total_weight = rows.support[..., classes], 0.0, 0.0
    for index, position in enumerate(classes):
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


def _top_k_hits(rows: Classification) -> Mask:
    k, score = rows.options.k, rows.scores
    if k >= len(rows.labels):
        raise Undefined("trivial_k", f"k is {k} and there are {len(rows.labels)} classes.")
    if rows.task == "binary" and (score.ndim == 1):
        hits: Mask = (score > (0.5 if rows.probabilities else 0)) == rows.is_class(rows.scored_class)
        return hits
    true = rows.true[:, None]
    own = np.take_along_axis(score, true.astype(np.intp), 1)
    # As in scikit-learn, the later of two tied classes ranks first.
    ahead = (score > own) | ((score == own) & (np.arange(score.shape[1]) > true))
    return ahead.sum(1) < k


def _hinge(rows: Classification) -> Floats:
    if rows.task == "binary":
        score = rows.class_score(rows.scored_class)
        margin = np.where(rows.is_class(rows.scored_class), score, -score)
    else:
        one_hot = rows.one_hot
        margin = rows.scores[one_hot] - np.where(one_hot, -np.inf, rows.scores).max(1)
    return np.maximum(1 - margin, 0)


def _label_ranks(rows: Classification, method: str) -> tuple[Floats, Floats]:
    """Each label's rank in its row from the top, among all labels and among the true ones; 0 for false labels."""
    # scipy.stats takes longer to import than most commands take to run.
    from scipy.stats import rankdata

    among_all = rankdata(-rows.scores, method, axis=1)
    among_true = rankdata(np.where(rows.true, -rows.scores, np.inf), method, axis=1)
    return among_all * rows.true, among_true * rows.true


def _misordered_pairs(rows: Classification, method: str) -> Floats:
    """Each row's share of (true, false) label pairs in the wrong order; NaN where it has no such pair."""
    among_all, among_true = _label_ranks(rows, method)
    n_true = rows.true.sum(1)
    shares: Floats = (among_all - among_true).sum(1) / (n_true * (len(rows.labels) - n_true))
    return shares


def _row_precision(rows: Classification) -> Floats:
    among_all, among_true = _label_ranks(rows, "max")
    precision: Floats = (among_true / np.maximum(among_all, 1)).sum(1) / rows.true.sum(1)
    return precision


def _over_rows(name: str, per_row: Callable[[Classification], Floats], rows: Classification) -> Value:
    """A mean over the rows on which `per_row` has a value."""
    values = rows.once(name, lambda: per_row(rows))
    ranked = ~np.isnan(values)
    if not ranked.any():
        raise Undefined("single_class", "No row has both a true and a false label.")
    if not ranked.all():
        rows.remarks.append(("absent_class", f"{np.sum(~ranked):,} rows have nothing to rank, and are left out."))
    return rows.mean(np.where(ranked, values, 0)) / rows.mean(ranked)


def _row_mean(name: str, summary: str, per_row: Callable[[Classification], Floats], **facts: Value) -> Metric:
    return Metric(name, summary, partial(_over_rows, name, per_row), facts.pop("tasks", MULTILABEL), "scores", **facts)


def _class_mean(
    name: str, summary: str, formula: Value, tasks: tuple[str, ...], needs: Value, **facts: Value
) -> Metric:
    average = None if name.endswith("_micro") else "weighted" if name.endswith("_weighted") else "macro"
    options = (*facts.pop("options", ()), "average_over")
    return Metric(name, summary, formula, tasks, needs, options=options, class_average=average, **facts)


RANKING_METRICS = [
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
    _row_mean("roc_auc_samples", "Mean AUC within each row.", lambda rows: 1 - _misordered_pairs(rows, "average")),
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
    _row_mean("average_precision_samples", "Mean average precision within each row.", _row_precision),
    Metric(
        "ks_statistic",
        "Largest gap between the two classes' score distributions (Kolmogorov-Smirnov).",
        partial(_one_vs_rest, lambda sweep, _: sweep.ks),
        BINARY,
        "scores",
    ),
    Metric(
        "top_k_accuracy",
        "Share of rows whose class is among the `k` best scores.",
        lambda rows: rows.mean_of("top k", lambda: _top_k_hits(rows)),
        SINGLE_LABEL,
        "scores",
        options=("k",),
        proportion=lambda rows: (_top_k_hits(rows), np.ones(len(rows), bool)),
    ),
    _row_mean(
        "hinge_loss",
        "Mean hinge loss of decision values.",
        _hinge,
        tasks=SINGLE_LABEL,
        higher_is_better=False,
        range=NON_NEGATIVE,
    ),
    _row_mean(
        "coverage_error",
        "How far down a row's ranking its last true label lies.",
        lambda rows: _label_ranks(rows, "max")[0].max(1),
        higher_is_better=False,
        range=NON_NEGATIVE,
    ),
    _row_mean(
        "label_ranking_average_precision",
        "As `average_precision_samples`, counting a row without labels as 1.",
        lambda rows: np.nan_to_num(_row_precision(rows), nan=1),
    ),
    _row_mean(
        "label_ranking_loss",
        "Share of a row's (true, false) label pairs in the wrong order.",
        lambda rows: np.nan_to_num(_misordered_pairs(rows, "max")),
        higher_is_better=False,
    ),
]
