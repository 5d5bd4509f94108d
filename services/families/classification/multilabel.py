"""Multilabel truth and predictions as matrices with the same columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewell.schemas.metrics import LabelChoices
from scorewell.services.errors import Invalid, listed
from scorewell.services.families.classification.classes import given_labels
from scorewell.services.families.classification.sent_outputs import SCORES_HINT, Matched, SentOutputs
from scorewell.services.inputs.arrays import KINDS, Array, Mask
from scorewell.services.inputs.columns import members
from scorewell.services.inputs.label_checks import refuse_gap_marks, refuse_look_alikes
from scorewell.services.inputs.names import column_order, columns_of, stems
from scorewell.services.inputs.source import Source


def read_multilabel(request: LabelChoices, truth: Array, outputs: list[SentOutputs], source: Source) -> Matched:
    if request.pos_label is not None:
        raise Invalid.at("/pos_label", "pos_label has no effect on multilabel input.")
    if truth.is_matrix and truth.naming != "members":
        preds = [output.pred for output in outputs]
        labels, true = _of_matrix(request, truth, source)
        # The columns true_cat and true_dog go with pred_cat and pred_dog, and with lists of "cat" and "dog".
        names = labels if request.labels or not truth.names else stems(truth.names)
    else:
        truth = _as_lists(truth, source)
        preds = [
            out.pred if out.pred is None or _is_indicator(out.pred, truth) else _as_lists(out.pred, source)
            for out in outputs
        ]
        labels = names = _of_lists(request, [truth, *(pred for pred in preds if pred is not None)], outputs, source)
        true = _spread(truth, labels, source)
    source.limits.check("max_classes", len(labels), "/y_true", "labels")

    def arranged(matrix: Array, values: NDArray[Any]) -> NDArray[Any]:
        if values.shape[1:] != (len(labels),):
            raise matrix.place.invalid(f"Expected a column for each of the {len(labels)} labels {listed(labels)}.")
        order = column_order(matrix, names, settled=bool(request.labels))
        return source.keep(values if order is None else values[:, order])

    def read_pred(pred: Array) -> NDArray[Any]:
        if pred.naming == "members":
            return source.keep(_spread(pred, names, source))
        return arranged(pred, pred.indicators(SCORES_HINT) if pred.is_matrix else pred.values)

    scores = [None if out.score is None else arranged(out.score, out.score.values) for out in outputs]
    return Matched(
        labels, None, source.keep(true), [None if pred is None else read_pred(pred) for pred in preds], scores
    )


def _of_matrix(request: LabelChoices, truth: Array, source: Source) -> tuple[list[Any], Mask]:
    true = truth.indicators()
    width = true.shape[1]
    source.limits.check("max_classes", width, "/y_true", "labels")
    if not request.labels:
        names = list(truth.names or truth.place.columns)
        has_distinct_names = len(set(names)) == width
        labels: list[Any] = list(names if has_distinct_names else range(width))
        return labels, true
    order = column_order(truth, request.labels, settled=True)
    if order is not None:
        true = true[:, order]
    return request.labels, true


def _is_indicator(pred: Array, truth: Array) -> bool:
    """Beside lists of class numbers, rows such as [3, 7] are lists too, although they make an even matrix."""
    if not pred.is_matrix or pred.naming == "members":
        return False
    are_class_numbers = any(type(name) is int for name in truth.names) and pred.values.dtype.kind in "iu"
    if not are_class_numbers:
        return True
    # A list names no class twice.
    return bool((np.diff(np.sort(pred.values, 1)) == 0).any())


def _as_lists(array: Array, source: Source) -> Array:
    """Rows that happen to have equally many labels, such as one each, as lists of them."""
    if array.naming == "members":
        return array
    labels = replace(array, values=array.values.ravel()).labels(SCORES_HINT)
    rows = np.repeat(np.arange(len(array)), array.values.size // len(array))
    return members(len(array), rows, labels, array.place, partial(source.make_room, array.place.pointer))


def _of_lists(request: LabelChoices, arrays: list[Array], outputs: list[SentOutputs], source: Source) -> list[Any]:
    lists = [array for array in arrays if array.naming == "members"]
    sides = {array.place.pointer: array.names for array in lists}
    kinds = {KINDS[type(names[0])] for names in sides.values() if names}
    if len(kinds) > 1:
        sets = "; ".join(f"{pointer} has {listed(names)}" for pointer, names in sides.items())
        raise lists[-1].place.invalid(f"The labels are of different kinds ({sets}). Write them the same way.")
    for array in lists:
        refuse_gap_marks(array, array.names, request.labels or ())
    refuse_look_alikes(sides, request.labels)
    occurring = sorted({label for names in sides.values() for label in names})
    if request.labels:
        kind = kinds.pop() if kinds else KINDS[type(request.labels[0])]
        return given_labels(request.labels, occurring, kind, source)
    for output in outputs:
        # A label that no row has still has its score column.
        if output.score is not None and kinds <= {"string"} and len(output.score.names) > len(occurring):
            scored = set(stems(output.score.names))
            if scored.issuperset(occurring):
                occurring = sorted(scored)
    if not occurring:
        raise Invalid.at("/y_true", "No row has a label. List the labels in labels.")
    return occurring


def _spread(lists: Array, labels: Sequence[Any], source: Source) -> Mask:
    """A matrix of the labels that occur in `lists`, with a column for each of `labels`."""
    column_of = {str(label): column for column, label in enumerate(labels)}
    columns: Sequence[int | None] = [column_of.get(str(name)) for name in lists.names]
    if None in columns:
        columns = columns_of(lists.names, [str(label) for label in labels])
    if None in columns:
        unknown = listed(name for name, column in zip(lists.names, columns, strict=True) if column is None)
        detail = f"y_true has no column for {unknown}; its labels are {listed(labels)}."
        raise lists.place.invalid(f"{detail} Name its columns' labels in labels.")
    source.make_room(lists.place.pointer, len(lists) * len(labels))
    matrix = np.zeros((len(lists), len(labels)), bool)
    matrix[:, np.array(columns, np.intp)] = lists.values
    return matrix
