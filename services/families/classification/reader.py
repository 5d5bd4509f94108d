"""A request's labels and scores to checked `Classification` rows."""

from typing import Any

import numpy as np

from scorewell.schemas.base import Wire
from scorewell.schemas.metrics import LabelChoices
from scorewell.services.errors import Invalid
from scorewell.services.families.classification.classes import averaged_classes, check_column_labels
from scorewell.services.families.classification.multilabel import read_multilabel
from scorewell.services.families.classification.rows import Classification, are_probabilities, reaches, sums_to_one
from scorewell.services.families.classification.sent_outputs import SentOutputs
from scorewell.services.families.classification.single_label import read_single_label
from scorewell.services.inputs.arrays import Array, Floats
from scorewell.services.inputs.label_checks import refuse_gap_marks
from scorewell.services.inputs.names import columns_of
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.options import read_options


def read_classifiers(
    request: LabelChoices, models: dict[str, Wire], source: Source, *, cut_anew: bool = False
) -> list[Classification]:
    """`models` are the parts of the request that hold predictions, by their pointers. All get the same classes.

    With `cut_anew`, a column that is merely called y_pred gives no predictions, as beside a threshold.
    """
    truth = source.truth(request, "y_true", models).without_single_column()
    # Such a row's scores are missing too, but only this refusal says what to do about it.
    refuse_gap_marks(truth, truth.dictionary or (), request.labels or ())
    weight = source.weights(request)
    outputs = [
        SentOutputs.read(request, model, pointer, source, cut_anew=cut_anew) for pointer, model in models.items()
    ]
    if request.labels and truth.is_matrix and truth.naming != "members":
        check_column_labels(request.labels, truth.values.shape[1])
        _refuse_two_orders(request.labels, truth, outputs)
    read = read_multilabel if _is_multilabel(truth, outputs) else read_single_label
    matched = read(request, truth, outputs, source)
    labels, averaged = matched.labels, averaged_classes(request, matched.labels)
    if request.labels and averaged is None:
        # A single label was given a partner to fill the matrix, which no average should cover.
        averaged = np.array([labels.index(request.labels[0])]) if len(request.labels) == 1 else np.arange(len(labels))
    classifiers = []
    for output, pred, score in zip(outputs, matched.preds, matched.scores, strict=True):
        is_distribution = score is not None and score.ndim > matched.true.ndim
        rows = Classification(
            true=matched.true,
            pred=pred if output.pred_is_judged else None,
            score=score,
            weight=weight,
            labels=labels,
            positive=matched.positive,
            averaged=averaged,
            options=read_options(request),
            probabilities=score is not None and are_probabilities(score, rows_sum_to_one=is_distribution),
        )
        if score is not None and not rows.probabilities:
            rows.improbable_row = _improbable_row(score, source)
        if rows.pred is None:
            _predict_from_scores(rows, output)
        classifiers.append(rows)
    return classifiers


def _is_multilabel(truth: Array, outputs: list[SentOutputs]) -> bool:
    """One-hot truth is a matrix too. It is told from multilabel truth by what the models give."""
    if not truth.is_matrix:
        return any(
            out.pred is not None and out.pred.naming == "members" and out.picks_several_labels for out in outputs
        )
    if not truth.has_one_label_a_row or any(output.picks_several_labels for output in outputs):
        return True
    return not any(output.picks_one_class for output in outputs)


def _refuse_two_orders(labels: list[Any], truth: Array, outputs: list[SentOutputs]) -> None:
    """Where `labels` reorders the named columns of the truth, unnamed columns could follow either order."""
    if not truth.names:
        return
    order = columns_of(labels, truth.names)
    if None in order or order == list(range(len(order))):
        return
    sent = [array for output in outputs for array in (output.pred, output.score) if array is not None]
    for array in sent:
        is_plain_matrix = array.is_matrix and array.naming != "members"
        if is_plain_matrix and (not array.names or None in columns_of(labels, array.names)):
            raise array.place.invalid(
                "These columns could be in the order of labels or in that of y_true's columns, which is another. "
                "Name them after their classes, or put labels in the order of y_true's columns."
            )


def _improbable_row(score: Floats, source: Source) -> str:
    """Which row first shows that the scores are no probabilities, and how."""
    by_row = score.reshape(len(score), -1)
    is_outside = ((by_row < 0) | (by_row > 1)).any(1)
    if is_outside.any():
        row, fault = int(is_outside.argmax()), "has a score outside that range"
    else:
        row = int(sums_to_one(score).argmin())
        fault = f"adds up to {score[row].sum():.4g}"
    sent_row = row if source.kept is None else int(source.kept[row])
    return f"Data row {sent_row + 1:,} {fault}." if source.table else f"The row at index {sent_row:,} {fault}."


def _predict_from_scores(rows: Classification, output: SentOutputs) -> None:
    if output.threshold is None and rows.scores.ndim > rows.true.ndim:
        rows.pred = rows.scores.argmax(1).astype(rows.true.dtype)
        return
    if rows.task != "multilabel" and not rows.ranks_one_class:
        raise Invalid.at(
            f"{output.pointer}/threshold", "A threshold needs two classes and pos_label, or multilabel input."
        )
    if output.threshold is not None:
        rows.threshold = output.threshold
    elif rows.probabilities:
        rows.threshold = 0.5
    else:
        return
    if rows.task == "multilabel":
        rows.pred = reaches(rows.scores, rows.threshold)
    else:
        flagged = reaches(rows.class_score(rows.scored_class), rows.threshold)
        rows.pred = (flagged if rows.positive == 1 else ~flagged).view(np.uint8)
