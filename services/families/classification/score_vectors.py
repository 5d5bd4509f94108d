"""One score a row: that of the positive class, or the model's confidence in the class that it predicted."""

import numpy as np

from scorewell.services.errors import Invalid, listed, shown
from scorewell.services.families.classification.sent_outputs import Matched, SentOutputs
from scorewell.services.inputs.arrays import Array, Floats, Indices, Mask
from scorewell.services.inputs.names import is_named_after
from scorewell.services.inputs.source import Source

# From this many rows up, chance does not put the scores in one of the orders that are looked for.
_MANY_ROWS = 20
_FEWEST_ROWS = 4
_FIRST_ROWS = 24
_NO_PROBABILITY = "The scores of the predicted class are all probabilities, or all percentages."
_SAY_WHICH = (
    'If so, set score_of to "predicted_class", and give y_pred. If it is the score of pos_label, set score_of to '
    '"pos_label".'
)


def score_vector(output: SentOutputs, pred: Indices | None, matched: Matched, source: Source) -> Floats | None:
    assert output.score is not None
    labels, score = matched.labels, source.keep(output.score.values)
    if output.score_of == "predicted_class":
        return _from_confidence(output.score, score, pred, matched, source)
    if len(labels) > 2:
        raise output.score.place.invalid(
            f"{len(labels):,} classes ({listed(labels)}) need a matrix with a column for each. If this is the "
            'confidence in the predicted class, set score_of to "predicted_class", and give y_pred.'
        )
    is_in_doubt = output.score_of is None and not _first_rows_settle_it(score, pred, matched)
    if is_in_doubt and len(labels) == 2 and _looks_like_confidence(score, pred, matched):
        detail = "y_score looks like the model's confidence in whichever class it predicted."
        raise Invalid.at(f"{output.pointer}/score_of", f"{detail} {_SAY_WHICH}")
    if matched.positive is None:
        raise Invalid.at(
            "/pos_label", f"Say which class y_score is the score of: pos_label is one of {listed(labels)}."
        )
    if is_in_doubt and _is_of_other_class(output.score, score, pred, matched):
        positive, other = shown(labels[matched.positive]), shown(labels[1 - matched.positive])
        raise output.score.place.invalid(
            f"This looks like the score of {other}, but pos_label is {positive}. Send the score of {positive}, or set "
            f'pos_label to {other}. If it is the score of {positive} after all, set score_of to "pos_label".'
        )
    return score


def _from_confidence(
    sent: Array, score: Floats, pred: Indices | None, matched: Matched, source: Source
) -> Floats | None:
    if pred is None:
        raise sent.place.invalid("The score of the predicted class needs y_pred, to say which class that is.")
    if sent.values.max() > 1:
        sent.place.refuse((sent.values <= 1) | (sent.values > 100), _NO_PROBABILITY)
        score = score / 100
    sent.place.refuse(sent.values < 0, _NO_PROBABILITY)
    if len(matched.labels) != 2:
        source.notes.add(
            "scores_unused",
            "The confidence in the predicted class says nothing of the other classes, so only y_pred was judged. "
            "For an AUC or a log loss, send a score for each class.",
        )
        return None
    # 1 - 0.9 is not quite 0.1, and would break a tie with it, or miss a threshold.
    other = np.round(1 - score, 15)
    if (score.astype(np.float32) == score).all():
        other = other.astype(np.float32).astype(np.float64)
    by_class = [np.where(pred == position, score, other) for position in range(2)]
    return np.column_stack(by_class) if matched.positive is None else by_class[matched.positive]


def _first_rows_settle_it(score: Floats, pred: Indices | None, matched: Matched) -> bool:
    """Whether they already go with their predictions as only the score of pos_label does. That spares the rest."""
    if pred is None:
        return False
    unflagged: list[float] = []
    flagged: list[float] = []
    for value, position in zip(score[:_FIRST_ROWS].tolist(), pred[:_FIRST_ROWS].tolist(), strict=True):
        if position == matched.positive:
            flagged.append(value)
        else:
            unflagged.append(value)
    if not flagged or not unflagged:
        return False
    # As confidences, the lowest scores of the two predicted classes would add up to 1 or more.
    return max(unflagged) < min(flagged) and min(unflagged) + min(flagged) < 0.99


def _looks_like_confidence(score: Floats, pred: Indices | None, matched: Matched) -> bool:
    positive = 1 if matched.positive is None else matched.positive
    if pred is None:
        return score[:_MANY_ROWS].min() >= 0.5 and _stops_at_one_half(score, matched.true != positive)
    if score[0] >= 50 and score.min() >= 50 and score.max() <= 100:
        score = score / 100
    flagged = pred == positive
    return _is_beyond_chance(score, flagged) and _cuts_once_flipped(score, flagged) and not _cuts(score, flagged)


def _is_beyond_chance(score: Floats, flagged: Mask) -> bool:
    """Whether there are rows enough for the scores' range. A few fit either reading by chance."""
    if score.min() < 0 or score.max() > 1:
        return False
    # Only a model with a threshold of its own predicts a class in which it has less confidence than 0.5.
    has_usual_range = score.min() >= 0.5 and flagged.any()
    return len(score) >= (_FEWEST_ROWS if has_usual_range else _MANY_ROWS)


def _cuts(score: Floats, flagged: Mask) -> bool:
    """Whether a threshold on the scores as they are gives the predictions. Where none is positive, that is 0.5."""
    highest_unflagged = score[~flagged].max(initial=0)
    return bool(highest_unflagged <= 0.5 or (flagged.any() and highest_unflagged < score[flagged].min()))


def _cuts_once_flipped(score: Floats, flagged: Mask) -> bool:
    """Whether one does once 1 - score stands for each predicted negative's score."""
    threshold = score[flagged].min() if flagged.any() else 0.5
    return bool(1 - score[~flagged].min(initial=1) <= threshold + 1e-9)


def _stops_at_one_half(score: Floats, is_negative: Mask) -> bool:
    """Probabilities from just 0.5 up to nearly 1 would call every row positive, although some are not."""
    reaches_both_ends = 0.5 <= score.min() < 0.55 and 0.9 < score.max() <= 1
    return bool(reaches_both_ends and len(score) >= 50 and is_negative.mean() >= 0.05)


def _is_of_other_class(sent: Array, score: Floats, pred: Indices | None, matched: Matched) -> bool:
    assert matched.positive is not None
    if pred is not None and len(score) >= _MANY_ROWS and _is_lowest_where(score, pred == matched.positive):
        return True
    # A name alone may be chance, as score_0 is for the first of several models. So the rows must agree with it.
    name = next(iter(sent.names or sent.place.columns), None)
    if name is None or not is_named_after(name, matched.labels, 1 - matched.positive):
        return False
    is_positive = matched.true == matched.positive
    return bool(0 < is_positive.sum() < len(score) and score[is_positive].mean() < score[~is_positive].mean())


def _is_lowest_where(score: Floats, flagged: Mask) -> bool:
    """Whether a model predicts positive exactly where its score is lowest."""
    return bool(1 < flagged.sum() < len(score) - 1 and score[flagged].max() < score[~flagged].min())
