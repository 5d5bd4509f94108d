"""What one model of a request predicted, before it is matched to the classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from scorewell.schemas.base import Wire
from scorewell.schemas.metrics import LabelChoices
from scorewell.services.errors import Invalid
from scorewell.services.families.classification.rows import are_probabilities
from scorewell.services.inputs.arrays import Array, Floats
from scorewell.services.inputs.source import Source

SCORES_HINT = "Scores and probabilities go in y_score."


def _unused_labels(model: Wire, pointer: str, source: Source) -> Array | None:
    """A column called y_pred that the request does not use may hold anything, and counts only if it holds labels."""
    try:
        pred = source.optional(model, "y_pred", pointer)
        return pred if pred is not None and len(pred.labels().values) <= 2 else None
    except Invalid:
        return None


@dataclass
class SentOutputs:
    pointer: str
    pred: Array | None
    # Its values are checked numbers.
    score: Array | None
    threshold: float | None
    # None where the caller did not say.
    score_of: str | None
    # False where `pred` was read only to understand the scores.
    pred_is_judged: bool

    @classmethod
    def read(cls, request: LabelChoices, model: Wire, pointer: str, source: Source, *, cut_anew: bool) -> "SentOutputs":
        """`cut_anew` says that thresholds will be tried, although the model has none."""
        threshold = getattr(model, "threshold", None)
        score_of = getattr(model, "score_of", None) or request.score_of
        # A threshold asks for new predictions, so a column that is merely called y_pred is not judged.
        is_judged = model.given("y_pred") or (threshold is None and not cut_anew)
        pred = source.optional(model, "y_pred", pointer) if is_judged else None
        score = source.optional(model, "y_score", pointer)
        if pred is None and score is None:
            hint = f" {source.table.describe()}" if source.table else ""
            raise Invalid.at(f"{pointer}/y_pred", f"Give y_pred, y_score or both.{hint}")
        if score is not None:
            score = score.without_single_column()
            score = Array(score.place, "number", score.numbers(matrix=True), names=score.names, naming=score.naming)
        is_vector = score is not None and not score.is_matrix
        is_confidence = is_vector and score_of == "predicted_class"
        if model.given("score_of") and not is_vector:
            raise Invalid.at(f"{pointer}/score_of", "score_of has no effect without a y_score of one number a row.")
        if pred is not None and threshold is not None and not is_confidence:
            raise Invalid.at(f"{pointer}/threshold", "A threshold has no effect beside y_pred. Leave out one of them.")
        if not is_judged and is_confidence:
            pred = source.optional(model, "y_pred", pointer)
        elif not is_judged and score is not None and is_vector and score_of is None and score.values.min() >= 0.5:
            # These may be confidences, which only the predictions can show.
            pred = _unused_labels(model, pointer, source)
        if pred is not None:
            pred = pred.without_single_column()
        return cls(pointer, pred, score, threshold, score_of, is_judged and threshold is None)

    @property
    def width(self) -> int | None:
        """How many classes the scores are for."""
        if self.score is None:
            return None
        return int(self.score.values.shape[1]) if self.score.is_matrix else 2

    @cached_property
    def picks_one_class(self) -> bool:
        """Whether the outputs have a form that only a model of one class a row gives."""
        if self.pred is not None and not self.pred.is_matrix:
            return True
        if self.score is None:
            return False
        if not self.score.is_matrix:
            return True
        return self.threshold is None and are_probabilities(self.score.values, rows_sum_to_one=True)

    @property
    def picks_several_labels(self) -> bool:
        return self.pred is not None and self.pred.is_matrix and not self.pred.has_one_label_a_row


@dataclass
class Matched:
    """All models' rows of non-zero weight, in terms of the same classes."""

    labels: list[Any]
    positive: int | None
    true: NDArray[Any]
    preds: list[NDArray[Any] | None]
    scores: list[Floats | None]
