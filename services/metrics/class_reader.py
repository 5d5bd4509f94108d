"""A request's labels and scores to checked `Classification` rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.base import Wire
from schemas.metrics import LabelChoices
from services.errors import Invalid, listed
from services.inputs.arrays import Array, Floats
from services.inputs.json_arrays import KINDS
from services.inputs.source import Source
from services.metrics.classes import (
    averaged_classes,
    check_names,
    complete_pair,
    given_labels,
    occurring,
    positive_class,
)
from services.metrics.classification import Classification, are_probabilities
from services.metrics.registry import read_options

_SCORES_HINT = "Scores and probabilities go in y_score."


@dataclass
class _Outputs:
    """What one model predicted."""

    pointer: str
    pred: Array | None
    score: Floats | None
    threshold: float | None
    score_columns: Sequence[str]

    @classmethod
    def read(cls, model: Wire, pointer: str, source: Source) -> "_Outputs":
        threshold = getattr(model, "threshold", None)
        # A threshold asks for new predictions, so a column that is merely called y_pred stays unused.
        wants_pred = threshold is None or model.given("y_pred")
        pred = source.optional(model, "y_pred", pointer) if wants_pred else None
        score = source.optional(model, "y_score", pointer)
        if pred is None and score is None:
            hint = f" {source.table.describe()}" if source.table else ""
            raise Invalid.at(f"{pointer}/y_pred", f"Give y_pred, y_score or both.{hint}")
        if pred is not None and threshold is not None:
            raise Invalid.at(f"{pointer}/threshold", "A threshold has no effect beside y_pred. Leave out one of them.")
        if score is None:
            return cls(pointer, pred, None, threshold, ())
        return cls(pointer, pred, source.keep(score.numbers(matrix=True)), threshold, score.place.columns)

    @property
    def width(self) -> int | None:
        return None if self.score is None else 2 if self.score.ndim == 1 else self.score.shape[1]


def read_classifiers(request: LabelChoices, models: dict[str, Wire], source: Source) -> list[Classification]:
    """`models` are the parts of the request that hold predictions, by their pointers. All get the same classes."""
    true_array = source.required(request, "y_true")
    weight = source.weights(request)
    outputs = [_Outputs.read(model, pointer, source) for pointer, model in models.items()]
    read = _multilabel if true_array.is_matrix else _single_label
    labels, positive, true, preds = read(request, true_array, outputs, source)
    averaged = averaged_classes(request, labels)
    if request.labels and averaged is None:
        # A single label was given a partner to fill the matrix, which no average should cover.
        averaged = np.array([labels.index(request.labels[0])]) if len(request.labels) == 1 else np.arange(len(labels))
    classifiers = []
    for output, pred in zip(outputs, preds, strict=True):
        score = output.score
        rows = Classification(
            true=true,
            pred=pred,
            score=score,
            weight=weight,
            labels=labels,
            positive=positive,
            averaged=averaged,
            options=read_options(request),
            probabilities=score is not None and are_probabilities(score, rows_sum_to_one=score.ndim > true.ndim),
        )
        if pred is None:
            _predict_from_scores(rows, output)
        classifiers.append(rows)
    return classifiers


def _predict_from_scores(rows: Classification, output: _Outputs) -> None:
    score = rows.scores
    if score.ndim > rows.true.ndim and output.threshold is None:
        rows.pred = score.argmax(1).astype(rows.true.dtype)
        return
    if rows.task != "multilabel" and not rows.ranks_one_class:
        raise Invalid.at(
            f"{output.pointer}/threshold", "A threshold needs two classes and pos_label, or multilabel input."
        )
    rows.threshold = 0.5 if output.threshold is None and rows.probabilities else output.threshold
    if rows.threshold is None:
        return
    if rows.task == "multilabel":
        rows.pred = score >= rows.threshold
    else:
        flagged = rows.class_score(rows.scored_class) >= rows.threshold
        rows.pred = (flagged if rows.positive == 1 else ~flagged).view(np.uint8)


_Read = tuple[list[Any], int | None, NDArray[Any], list[NDArray[Any] | None]]


def _multilabel(request: LabelChoices, true_array: Array, outputs: list[_Outputs], source: Source) -> _Read:
    true = source.keep(true_array.indicators())
    width = true.shape[1]
    source.limits.check("max_classes", width, "/y_true", "labels")
    if request.pos_label is not None:
        raise Invalid.at("/pos_label", "pos_label has no effect on multilabel input.")
    labels = request.labels or list(true_array.place.columns)
    if not request.labels and len(set(labels)) != width:
        labels = list(range(width))
    check_names(labels, "/labels", KINDS[type(labels[0])])
    if len(labels) != width:
        raise Invalid.at("/labels", f"y_true has {width} columns, so labels needs {width} names.")
    for output in outputs:
        for name, values in (
            ("y_pred", None if output.pred is None else output.pred.values),
            ("y_score", output.score),
        ):
            if values is not None and values.shape[1:] != (width,):
                raise Invalid.at(f"{output.pointer}/{name}", f"Expected a matrix of {width} columns, like y_true.")
    preds = [None if out.pred is None else source.keep(out.pred.indicators(_SCORES_HINT)) for out in outputs]
    return labels, None, true, preds


def _single_label(request: LabelChoices, true_array: Array, outputs: list[_Outputs], source: Source) -> _Read:
    sent = {"/y_true": true_array.labels("Continuous targets go to /metrics/regression.")}
    kind = sent["/y_true"].kind
    for output in outputs:
        if output.pred is not None:
            pred = sent[output.pred.place.pointer] = output.pred.labels(_SCORES_HINT)
            if pred.kind != kind:
                hint = " To read both columns as text, name them in text_columns." if source.table else ""
                raise output.pred.place.invalid(
                    f"These labels are {pred.kind}s, but those of y_true are {kind}s.{hint}"
                )
    kept = {pointer: source.keep_labels(coded) for pointer, coded in sent.items()}
    for pointer, coded in kept.items():
        source.limits.check("max_classes", len(coded.values), pointer, "classes")
    if request.pos_label is not None:
        check_names([request.pos_label], "/pos_label", kind, indexed=False)

    if request.labels:
        labels = given_labels(request.labels, kept, source)
    else:
        labels = occurring(kept)
        # A class whose rows all have weight 0 still has its score column.
        if any(output.width not in (None, len(labels)) and output.width == len(occurring(sent)) for output in outputs):
            labels = occurring(sent)
        if kind == "string" and request.given("kappa_weights"):
            raise Invalid.at("/kappa_weights", "Weighted kappa needs the order of the classes. Give it in labels.")
    labels = complete_pair(labels, request.pos_label)
    positive = positive_class(labels, request.pos_label)
    for output in outputs:
        _check_score_shape(output, labels, positive)
        if not request.labels:
            _check_column_order(output, labels)
    preds = [None if out.pred is None else kept[out.pred.place.pointer].positions_in(labels) for out in outputs]
    return labels, positive, kept["/y_true"].positions_in(labels), preds


def _check_score_shape(output: _Outputs, labels: list[Any], positive: int | None) -> None:
    pointer = f"{output.pointer}/y_score"
    if output.score is None:
        return
    if output.score.ndim == 1 and len(labels) > 2:
        raise Invalid.at(pointer, f"{len(labels):,} classes ({listed(labels)}) need a matrix with a column for each.")
    if output.score.ndim == 1 and positive is None:
        raise Invalid.at(
            "/pos_label", f"Say which class y_score is the score of: pos_label is one of {listed(labels)}."
        )
    if output.width == 1:
        raise Invalid.at(pointer, "A score matrix has two columns or more. Send the score of pos_label as a vector.")
    if output.width != len(labels):
        raise Invalid.at(
            pointer,
            f"There are {output.width} score columns for {len(labels)} classes ({listed(labels)}). "
            "Name every column's class in labels.",
        )


def _check_column_order(output: _Outputs, labels: list[Any]) -> None:
    """Columns called dog and cat, or p_dog and p_cat, must not pass for cat and dog."""
    names = [name.casefold() for name in output.score_columns]
    by_name = {str(label).casefold(): label for label in labels}
    for cut in range(min(map(len, names), default=0)):
        if len({name[:cut] for name in names}) > 1:
            return
        meant = [by_name.get(name[cut:].rstrip(")]")) for name in names]
        if len(set(meant) - {None}) == len(labels) and meant != labels:
            detail = f"By their names the score columns are for {listed(meant)}, which is not sorted. Say so in labels."
            raise Invalid.at(f"{output.pointer}/y_score", detail)
