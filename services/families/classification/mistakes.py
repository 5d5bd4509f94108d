"""Notes for the mistakes that a classifier's arrays give away."""

import math

import numpy as np

from scorewell.services.families.classification.label_metrics import accuracy, balanced_accuracy
from scorewell.services.families.classification.rows import Classification
from scorewell.services.families.classification.sweep import Sweep
from scorewell.services.inputs.spelling import note_similar
from scorewell.services.notes import Notes

_ROUNDING = 1e-12


def note_mistakes(rows: Classification, notes: Notes, *, sorts_scores: bool) -> None:
    """`sorts_scores` says that the scores are sorted already, which makes their AUC free."""
    _labels(rows, notes)
    if rows.score is not None:
        _scores(rows, notes, sorts_scores)


def _labels(rows: Classification, notes: Notes) -> None:
    if None in rows.labels:
        notes.add("unnamed_class", "Only one class is named; the other stands as null. Name both in labels.")
    note_similar(rows.labels, notes)
    if rows.pred is None or rows.task == "multilabel" or rows.n_true_classes < 2:
        return
    majority, chance = rows.support.max() / rows.total, 1 / rows.n_true_classes
    # A detector of a rare class may trade accuracy for recall on purpose, so its balanced accuracy must be poor too.
    if accuracy(rows) <= majority + _ROUNDING and balanced_accuracy(rows) < chance + 0.25 * (1 - chance):
        notes.add("no_better_than_baseline", f"Always guessing the majority class has an accuracy of {majority:.4g}.")


def _only_zeros_and_ones(values: np.ndarray) -> bool:
    # The first few values nearly always settle it.
    if not set(values.flat[:16].tolist()) <= {0, 1}:
        return False
    return bool(((values == 0) | (values == 1)).all())


def _is_inverted(sweep: Sweep) -> bool:
    positives = len(sweep.sorted_scores.positions)
    negatives = len(sweep.sorted_scores.scores) - positives
    chance_spread = math.sqrt((positives + negatives + 1) / (12 * positives * negatives))
    return bool(sweep.auc <= 0.3 or sweep.auc < min(0.45, 0.5 - 3 * chance_spread))


def _scores(rows: Classification, notes: Notes, sorts_scores: bool) -> None:
    if _only_zeros_and_ones(rows.scores):
        notes.add(
            "scores_look_like_predictions",
            "y_score holds only 0 and 1. Send predicted labels as y_pred, and probabilities or scores as y_score.",
        )
    if not sorts_scores:
        return
    classes = [rows.scored_class] if rows.task == "binary" else range(len(rows.labels))
    sweeps = [sweep for sweep in map(rows.sweep, classes) if sweep.has_both]
    if sweeps and 2 * sum(map(_is_inverted, sweeps)) >= len(sweeps):
        advice = "are those of pos_label" if rows.scores.ndim == 1 else "have their columns in the order of labels"
        notes.add("inverted_scores", f"The AUC is far below 0.5. Check that the scores {advice}.")
