"""Truth and predictions of one class a row, as positions in the same list of classes."""

from typing import Any

import numpy as np

from scorewell.schemas.metrics import LabelChoices
from scorewell.services.errors import listed
from scorewell.services.families.classification.classes import (
    check_names,
    complete_pair,
    given_labels,
    need_scale,
    occurring,
    positive_class,
)
from scorewell.services.families.classification.label_agreement import in_kind_of_truth, refuse_other_spelling
from scorewell.services.families.classification.score_columns import (
    classes_of_columns,
    score_matrix,
    without_other_columns,
)
from scorewell.services.families.classification.score_vectors import score_vector
from scorewell.services.families.classification.sent_outputs import SCORES_HINT, Matched, SentOutputs
from scorewell.services.inputs.arrays import KINDS, Array, Coded
from scorewell.services.inputs.label_checks import read_classes, refuse_joined_labels, refuse_look_alikes
from scorewell.services.inputs.names import column_order, stems
from scorewell.services.inputs.source import Source


def read_single_label(request: LabelChoices, truth: Array, outputs: list[SentOutputs], source: Source) -> Matched:
    # One-hot columns put the classes in an order, which unnamed score columns follow.
    columns = _one_hot_classes(request, truth) if truth.is_matrix and truth.naming != "members" else None
    true = _classes(request, truth, columns, "Continuous targets go to /metrics/regression.")
    sent, mixes_booleans = {"/y_true": true}, False
    predictions = [output.pred for output in outputs if output.pred is not None]
    refuse_joined_labels([truth, *predictions], request.labels)
    for array in predictions:
        pred = _classes(request, array, columns, SCORES_HINT)
        mixes_booleans |= {pred.kind, true.kind} == {"boolean", "number"}
        sent[array.place.pointer] = in_kind_of_truth(true, truth, pred, array)
    if mixes_booleans:
        request = _in_kind(request, bool if true.kind == "boolean" else int)
    kept = {pointer: source.keep_labels(coded) for pointer, coded in sent.items()}
    for pointer, coded in kept.items():
        source.limits.check("max_classes", len(coded.values), pointer, "classes")
    _check_spelling(request, kept, outputs)
    if request.pos_label is not None:
        check_names([request.pos_label], "/pos_label", true.kind, indexed=False)

    outputs = [without_other_columns(output, request.labels or occurring(sent)) for output in outputs]
    if request.labels or columns:
        labels = given_labels(request.labels or columns or [], occurring(kept), true.kind, source)
    else:
        labels = _found_labels(sent, kept, outputs)
    if not request.labels and not columns and request.given("kappa_weights"):
        need_scale(labels, "/kappa_weights")
    labels = complete_pair(labels, request.pos_label)
    positive = positive_class(labels, request.pos_label)
    matched = Matched(labels, positive, kept["/y_true"].positions_in(labels), [], [])
    for output in outputs:
        positions = None if output.pred is None else kept[output.pred.place.pointer].positions_in(labels)
        matched.preds.append(positions)
        if output.score is None:
            matched.scores.append(None)
        elif output.score.is_matrix:
            matched.scores.append(score_matrix(output.score, positions, matched, source, settled=bool(request.labels)))
        else:
            matched.scores.append(score_vector(output, positions, matched, source))
    return matched


def _one_hot_classes(request: LabelChoices, truth: Array) -> list[Any]:
    width = truth.values.shape[1]
    if request.labels:
        return request.labels
    if not truth.names:
        return list(range(width))
    names = stems(truth.names)
    are_numbers = all(name.isascii() and name.isdecimal() and len(name) < 18 for name in names)
    return [int(name) for name in names] if are_numbers and len(set(map(int, names))) == width else names


def _classes(request: LabelChoices, array: Array, columns: list[Any] | None, hint: str) -> Coded:
    """`columns` are the classes of one-hot truth. Its model may predict them one-hot too, or by their positions."""
    if columns is None or array.naming == "members":
        return read_classes(array, request.labels, hint)
    kind = KINDS[type(columns[0])]
    if not array.is_matrix:
        classes = read_classes(array, request.labels, hint)
        are_positions = (
            kind == "string" and classes.kind == "number" and set(classes.values) <= set(range(len(columns)))
        )
        if not request.labels and kind == "number" and 0 not in columns and max(columns) not in classes.values:
            raise array.place.invalid(
                f"The columns of y_true are numbered {listed(columns)}, but the predictions may count from 0. "
                "In labels, list the number that they have for each column."
            )
        if not are_positions:
            return classes
        return Coded.from_dictionary(classes.codes, [columns[position] for position in classes.values], kind)
    if array.values.shape[1] != len(columns):
        raise array.place.invalid(f"Expected a column for each of the {len(columns)} classes {listed(columns)}.")
    order = column_order(array, columns, settled=bool(request.labels))
    positions = (array.values if order is None else array.values[:, order]).argmax(1)
    # Taking every row drops the classes that no row has.
    return Coded.from_dictionary(positions, columns, kind).take(np.arange(len(positions)))


def _in_kind(request: LabelChoices, kind: type) -> LabelChoices:
    """Where the rows have both 1 and true, the request may name the class either way."""

    def converted(label: Any) -> Any:
        return kind(label) if label in (0, 1) else label

    labels = None if request.labels is None else [converted(label) for label in request.labels]
    return request.model_copy(update={"labels": labels, "pos_label": converted(request.pos_label)})


def _check_spelling(request: LabelChoices, kept: dict[str, Coded], outputs: list[SentOutputs]) -> None:
    true = kept["/y_true"]
    if true.kind == "string":
        refuse_look_alikes({pointer: coded.values for pointer, coded in kept.items()}, request.labels)
    for output in outputs:
        if output.pred is not None:
            pred = kept[output.pred.place.pointer]
            union = {*true.values, *pred.values}
            # A score column for each of them shows that they are all classes, as `labels` does.
            are_listed = union <= set(request.labels or ())
            are_scored = output.width is not None and output.width >= max(len(union), 3)
            if not are_listed and not are_scored:
                refuse_other_spelling(true, pred, output.pred.place.pointer)


def _found_labels(sent: dict[str, Coded], kept: dict[str, Coded], outputs: list[SentOutputs]) -> list[Any]:
    labels = occurring(kept)
    for output in outputs:
        if output.score is None or output.width == len(labels):
            continue
        # A class still has its score column when all its rows have weight 0, and when it has no rows.
        if output.width == len(occurring(sent)):
            labels = occurring(sent)
        elif named := classes_of_columns(output.score, labels):
            labels = named
    return labels
