"""How wrong a classifier is on each row, judged by the finest output that it gives."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewell.schemas.base import Reply
from scorewell.services.checkpoints import checked
from scorewell.services.families.classification.probability_metrics import log_losses
from scorewell.services.families.classification.rows import Classification
from scorewell.services.inputs.arrays import Floats, Mask
from scorewell.services.metrics.losses import RowLosses


def row_losses(rows: Classification) -> RowLosses:
    meaning, values = _losses(rows)
    if values.ndim == 2:
        meaning, values = f"{meaning}, averaged over the labels", values.mean(1)
    return RowLosses(meaning, values, partial(_outcome, rows))


def _losses(rows: Classification) -> tuple[str, Floats]:
    if rows.score is None:
        return "1 for a wrong prediction", (rows.true != rows.predictions).astype(np.float64)
    if rows.probabilities:
        return "the log loss", log_losses(rows)
    if rows.score.ndim > rows.true.ndim:
        return "how far the true class scores below the highest", rows.score.max(1) - _true_scores(rows)
    meaning = "the share of the other class's rows that are ranked on the wrong side of this one"
    if rows.task != "multilabel":
        return meaning, _misranked(rows.score, rows.is_class(rows.scored_class))
    labels = checked(range(len(rows.labels)))
    return meaning, np.column_stack([_misranked(rows.class_score(label), rows.is_class(label)) for label in labels])


def _true_scores(rows: Classification) -> Floats:
    return rows.scores[np.arange(len(rows)), rows.true]


def _misranked(score: Floats, is_positive: Mask) -> Floats:
    """Needs no threshold and no scale. Over either class, its mean is 1 less the unweighted AUC."""
    shares = np.zeros(len(score))
    positives, negatives = score[is_positive], score[~is_positive]
    if len(positives) and len(negatives):
        shares[is_positive] = 1 - _share_below(positives, negatives)
        shares[~is_positive] = _share_below(negatives, positives)
    return shares


def _share_below(scores: Floats, others: Floats) -> Floats:
    """A tie counts half."""
    others = np.sort(others)
    return (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / (2 * len(others))


def _outcome(rows: Classification, row: int) -> Reply:
    outcome = {"y_true": _label(rows, rows.true, row), "y_pred": _label(rows, rows.pred, row)}
    if rows.score is not None and rows.ranks_one_class:
        outcome["y_score"] = float(rows.class_score(rows.scored_class)[row])
    return outcome


def _label(rows: Classification, codes: NDArray[Any] | None, row: int) -> Any:
    if codes is None:
        return None
    if rows.task == "multilabel":
        return [rows.labels[position] for position in np.flatnonzero(codes[row])]
    return rows.labels[codes[row]]
