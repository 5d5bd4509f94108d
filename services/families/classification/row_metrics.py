"""Metrics of how the scores within each row rank its classes."""

from collections.abc import Callable
from functools import partial

import numpy as np

from scorewell.services.families.classification.metric import MULTILABEL, SINGLE_LABEL, ClassMetric
from scorewell.services.families.classification.rows import Classification
from scorewell.services.inputs.arrays import Floats, Mask
from scorewell.services.metrics.metric import NON_NEGATIVE, Direction
from scorewell.services.metrics.rows import Undefined, Value
from scorewell.services.metrics.values import Caveat, Status
from scorewell.services.notes import Remark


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
    return rows.mean(np.where(ranked, values, 0)) / rows.mean(ranked)


def _left_out_rows(name: str, per_row: Callable[[Classification], Floats], rows: Classification) -> Caveat | None:
    n_left_out = np.count_nonzero(np.isnan(rows.once(name, lambda: per_row(rows))))
    if not 0 < n_left_out < len(rows):
        return None
    return Caveat(
        Status.PARTIAL, Remark("absent_class", f"{n_left_out:,} rows have nothing to rank, and are left out.")
    )


def _row_mean(
    name: str,
    summary: str,
    per_row: Callable[[Classification], Floats],
    tasks: tuple[str, ...] = MULTILABEL,
    **facts: Value,
) -> ClassMetric:
    formula, caveat = partial(_over_rows, name, per_row), partial(_left_out_rows, name, per_row)
    return ClassMetric(name, summary, formula, tasks, "scores", caveat=caveat, **facts)


ROW_METRICS = [
    _row_mean("roc_auc_samples", "Mean AUC within each row.", lambda rows: 1 - _misordered_pairs(rows, "average")),
    _row_mean("average_precision_samples", "Mean average precision within each row.", _row_precision),
    ClassMetric(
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
        better=Direction.LOWER,
        range=NON_NEGATIVE,
    ),
    _row_mean(
        "coverage_error",
        "How far down a row's ranking its last true label lies.",
        lambda rows: _label_ranks(rows, "max")[0].max(1),
        better=Direction.LOWER,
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
        better=Direction.LOWER,
    ),
]
