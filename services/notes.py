"""The stable codes of notes, and how notes are gathered."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

NOTE_CODES = {
    "single_class": "The metric needs at least two classes, and the rows hold one.",
    "absent_class": "A class has no rows on one side, so its ranking metrics are null and averages leave it out.",
    "unnamed_class": "The request names one class only; the other one stands as null in `labels`.",
    "zero_division": "A 0/0 precision, recall, F or Jaccard score counted as `zero_division` says.",
    "zero_denominator": "The metric divides by a count that is zero.",
    "not_probabilities": "The metric needs probabilities, and the scores are not.",
    "no_threshold": "Scores that are not probabilities need a `threshold` to give predictions.",
    "trivial_k": "`k` covers every class, so any model would score 1.",
    "scores_look_like_predictions": "`y_score` holds only 0 and 1.",
    "scores_unused": "With more than two classes, the confidence in the predicted class gives no metric.",
    "inverted_scores": "The AUC is far below 0.5: the scores probably belong to another class.",
    "no_better_than_baseline": "Always guessing the majority class, or the mean, does as well.",
    "similar_labels": "Some labels or categories differ only in letter case, spaces or Unicode form.",
    "matrix_too_large": "The confusion matrix comes as `confusion_cells`.",
    "constant_target": "`y_true` does not vary, so there is nothing to explain.",
    "zero_target": "`y_true` holds a zero, so a percentage error has no value.",
    "out_of_domain": "A value lies outside the domain of the metric's logarithm or power.",
    "overflow": "The value is too large for a 64-bit float.",
    "too_little_data": "There are too few rows or groups for an interval, or for cross-validating a threshold.",
    "few_units": "The value rests on few groups or on a few heavy rows, so its interval is widened or open.",
    "heavy_tail": "Larger errors than the sample holds could change the value, so its interval is widened or open.",
    "small_class": "A class has so few rows that the interval is widened.",
    "weights_may_be_counts": "A few rows have large whole weights. If those are counts, `weights_are` should say so.",
    "no_variation": "Every resample gave the same value, so there is no interval.",
    "empty_slice": "A slice has no rows of non-zero weight, or none with a label.",
    "small_slice": "A small slice has the worst value, but chance can explain that, so another is named the worst.",
    "partly_labelled": "Some rows of a period have no label yet, and the others may not be typical.",
    "not_comparable": "One of two compared models has no value for the metric.",
    "no_threshold_qualifies": "No threshold meets the constraints, on all rows or in some folds.",
    "constraint_not_held": "A chosen threshold missed a constraint on rows that the choice had not seen.",
    "skipped_rows": "A title above a file's table, or empty rows inside it, were skipped.",
    "unmatched_rows": "A join left out rows that have no partner.",
    "repeated_keys": "Several rows have the same key, and so share one row of the joined table.",
    "no_relevant_items": "Queries without a relevant item, or without any judgement, were left out.",
    "missing_queries": "Nothing was retrieved for some judged queries, which score 0 or are left out.",
    "unjudged_items": "Some retrieved items have no judgement, and count as not relevant.",
    "ranks_as_scores": "The column of `y_score` seems to hold ranks, which puts each list in reverse.",
    "negative_judgements": "A qrels file has judgements below 0, which count as 0.",
    "no_scale": "A series' history is constant or too short, so `mase` and `rmsse` leave the series out.",
    "history_gaps": "A series' history lacks some times. Its scale uses only values that are a season apart.",
    "history_filtered": "The history is only the rows that `where` and the joins kept.",
    "missing_actuals": "Some forecasts have no `y_true`, and are not scored.",
    "missing_forecasts": "Some rows that are not history lack a forecast, and are not scored.",
    "different_starts": "The models start at different times, and are compared from the latest start.",
    "shared_shocks": "The series err together, so the interval also allows for other times, or there is none.",
    "few_times": "So few times cannot rule out that the series err together, so the interval is widened.",
    "these_times_only": "The interval allows for other series, but not for other times.",
    "rare_class": "A class has fewer rows than there are folds.",
    "class_missing_from_train": "A training set lacks a class.",
    "feature_equals_target": "A feature is a copy of the target.",
    "repeated_id": "An id that is no feature repeats with one target each, and its rows are on both sides of a split.",
    "duplicate_rows": "Many rows are copies of others, so a model is tested on rows that it has learnt.",
    "sorted_by_target": "The rows are sorted by a numeric target, and the folds do not shuffle them.",
    "trend_in_time": "The target has a trend over time, and the folds train on later rows than they test.",
    "accuracy_flatters": "One class has at least 90% of the rows, and accuracy ranks the candidates.",
    "best_so_far": "The search has not finished all its candidates, so another may still be better.",
    "best_on_grid_edge": "The best value of a parameter is the smallest or largest one tried.",
    "within_one_standard_error": "Other candidates score within one standard error of the best.",
    "not_converged": "Some fits stopped at their iteration limit.",
    "candidates_failed": "Some candidates failed and have no rank.",
    "candidates_dropped": "A race dropped candidates that the rows showed to be worse.",
    "out_of_time": "Some candidates, or the search itself, could not finish within `time_budget_s`.",
    "selection_bias": "The model was chosen on these rows, so its values on them flatter.",
    "undefined_score": "A score has no value on some folds.",
    "columns_not_kept": "Some columns of the search's table will not stand beside its predictions.",
    "refit_failed": "The winner could not be refitted or could not predict, so its model or predictions are missing.",
    "unseen_values": "New rows have categories or gaps that the model was not trained on.",
    "early_stopping_off": "Automatic early stopping was turned off, since its shuffled split ignores groups and time.",
}


class Remark(NamedTuple):
    """What a note says, before it is known which metrics it concerns."""

    code: str
    message: str


class Note(NamedTuple):
    code: str
    message: str
    metrics: Sequence[str]

    def reply(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, "metrics": self.metrics}


class Notes:
    """Notes in order of appearance. Those with the same text merge, and list all their metrics."""

    def __init__(self) -> None:
        self._metrics: dict[tuple[str, str], list[str]] = {}

    def add(self, code: str, message: str, *metrics: str) -> None:
        if code not in NOTE_CODES:
            raise KeyError(code)
        known = self._metrics.setdefault((code, message), [])
        known.extend(name for name in metrics if name not in known)

    def extend(self, notes: Iterable[dict[str, Any]]) -> None:
        for note in notes:
            self.add(note["code"], note["message"], *note["metrics"])

    def __iter__(self) -> Iterator[Note]:
        return (Note(code, message, names) for (code, message), names in self._metrics.items())

    def about(self, metrics: Iterable[str]) -> list[Note]:
        """The notes that concern some of these metrics, naming only those."""
        wanted = set(metrics)
        narrowed = (Note(note.code, note.message, [name for name in note.metrics if name in wanted]) for note in self)
        return [note for note in narrowed if note.metrics]

    def reply(self) -> list[dict[str, Any]]:
        return [note.reply() for note in self]
