"""The reply for one model: its metrics, and for a classifier the classes, the matrix and the curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scorewell.schemas.base import Reply
from scorewell.schemas.metrics import Presentation
from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import Invalid, listed
from scorewell.services.families.choosing import evaluate
from scorewell.services.families.classification import curves
from scorewell.services.families.classification.mistakes import note_mistakes
from scorewell.services.families.classification.ratios import F1, PRECISION, RECALL
from scorewell.services.families.classification.rows import NO_THRESHOLD, ONE_TRUE_CLASS, Classification
from scorewell.services.families.regression.rows import Regression
from scorewell.services.inputs.arrays import Floats
from scorewell.services.limits import Limits
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows, Undefined
from scorewell.services.notes import Notes

# Parts of a reply, as arrays or objects and then as JSON.
_BYTES_PER_POINT = 160
_BYTES_PER_ENTRY = 1500
_BYTES_PER_MATRIX_CELL = 24
_BYTES_PER_SWEEP = 3000
_MOST_LARGE_MATRICES = 2


class Bundle(Reply):
    """A reply that remembers its rows, for the plots that show them."""

    def __init__(self, rows: Rows, reply: Reply) -> None:
        super().__init__(reply)
        self.rows = rows


@dataclass(frozen=True)
class Extras:
    """What a classifier's bundle shows beside its metrics."""

    curves: Sequence[str] = ()
    max_points: int | None = None
    normalize: str | None = None
    target_names: Sequence[str] | None = None
    has_whole_matrix: bool = True

    @classmethod
    def read(cls, request: Presentation, rows: Classification, limits: Limits, n_models: int) -> "Extras":
        names = request.curves
        if names is None:
            names = [] if rows.score is None else ["roc", "precision_recall"]
        if names and rows.score is None:
            raise Invalid.at("/curves", "Curves need y_score.")
        if request.given("max_points") and not set(names) - {"calibration"}:
            raise Invalid.at("/max_points", "max_points has no effect without a curve over thresholds.")
        if request.target_names is not None and len(request.target_names) != len(rows.labels):
            raise Invalid.at("/target_names", f"Expected a name for each of the labels {listed(rows.labels)}.")
        if request.normalize and rows.task == "multilabel":
            raise Invalid.at("/normalize", "normalize has no effect on multilabel input.")
        if names:
            each = min(request.max_points or len(rows), len(rows))
            points = each * len(names) * (1 if rows.ranks_one_class else len(rows.labels))
            limits.check("max_curve_points", points, "/max_points", "curve points")
            reserve(_BYTES_PER_POINT * points + _BYTES_PER_ENTRY * points // each)
        reserve((_BYTES_PER_ENTRY + (0 if rows.score is None else _BYTES_PER_SWEEP)) * len(rows.labels))
        # The matrices of many models make as large a reply as one of many classes.
        most_cells = limits.max_matrix_classes**2 * min(_MOST_LARGE_MATRICES / n_models, 1)
        return cls(
            list(dict.fromkeys(names)),
            request.max_points,
            request.normalize,
            request.target_names,
            len(rows.labels) ** 2 <= most_cells,
        )


def bundle(rows: Rows, metrics: Sequence[Metric], layout: Extras, notes: Notes) -> Reply:
    """Everything but the notes, which the caller may still add to."""
    reply: Reply = {"task": rows.task, "n_samples": len(rows)}
    ranked = bool(layout.curves) or any(metric.needs.endswith("scores") for metric in metrics)
    with np.errstate(all="ignore"):
        if isinstance(rows, Classification):
            reply |= {"labels": rows.labels, "pos_label": None if rows.positive is None else rows.labels[rows.positive]}
            if rows.threshold is not None:
                reply["threshold"] = rows.threshold
        reply["metrics"] = evaluate(metrics, rows, notes)
        if isinstance(rows, Classification):
            reply["per_class"] = _per_class(rows, layout, notes)
            reply |= _matrix(rows, layout, notes)
            reply["curves"] = _curves(rows, layout, reply["per_class"], notes, ranked)
        elif isinstance(rows, Regression) and rows.true.ndim == 2:
            reserve(_BYTES_PER_ENTRY * 2 * len(rows.outputs))
            reply["per_output"] = [evaluate(metrics, output, notes) for output in rows.outputs]
        note_mistakes(rows, notes, ranked=ranked)
    return reply


def _counts(rows: Rows, totals: Floats) -> Any:
    return totals.astype(np.int64) if rows.weight is None else np.ascontiguousarray(totals)


def _per_class(rows: Classification, layout: Extras, notes: Notes) -> list[Reply]:
    columns: dict[str, Sequence[Any]] = {"label": rows.labels}
    if layout.target_names is not None:
        columns["name"] = layout.target_names
    for ratio in (PRECISION, RECALL, F1):
        values = [np.nan] * len(rows.labels) if rows.pred is None else ratio.per_class(rows).tolist()
        columns[ratio.name] = [None if value != value else value for value in values]
    for remark in [NO_THRESHOLD] if rows.pred is None else rows.remarks:
        notes.add(*remark)
    rows.remarks.clear()
    columns["support"] = _counts(rows, rows.support).tolist()
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _matrix(rows: Classification, layout: Extras, notes: Notes) -> Reply:
    if rows.pred is None:
        return {"confusion_matrix": None}
    size, counts = len(rows.labels), rows.counts
    if rows.task == "multilabel":
        tables = np.stack([counts.tn, counts.fp, counts.fn, counts.tp], -1).reshape(size, 2, 2)
        return {"confusion_matrix": None, "multilabel_confusion_matrix": _counts(rows, tables)}
    used = rows.cells.weight > 0
    true, pred, values = rows.cells.true[used], rows.cells.pred[used], _counts(rows, rows.cells.weight[used])
    if layout.normalize:
        values = (
            values / {"true": counts.true[true], "pred": counts.predicted[pred], "all": rows.total}[layout.normalize]
        )
    if not layout.has_whole_matrix:
        notes.add("matrix_too_large", f"With {size:,} classes, the matrix's non-zero cells stand in confusion_cells.")
        return {"confusion_matrix": None, "confusion_cells": {"true": true, "pred": pred, "value": values}}
    reserve(_BYTES_PER_MATRIX_CELL * size**2)
    matrix = np.zeros((size, size), values.dtype)
    matrix[true, pred] = values
    return {"confusion_matrix": matrix}


def _curves(rows: Classification, layout: Extras, per_class: list[Reply], notes: Notes, ranked: bool) -> Reply:
    names, max_points = [name for name in layout.curves if name in curves.THRESHOLD_CURVES], layout.max_points
    reply: Reply = {}
    if rows.ranks_one_class and names:
        reply = curves.threshold_curves(rows.sweep(rows.scored_class), names, max_points)
        if None in reply.values():
            notes.add(*ONE_TRUE_CLASS)
    elif ranked and not rows.ranks_one_class:
        sweeps = [rows.sweep(position) for position in range(len(rows.labels))]
        for entry, sweep in checked(zip(per_class, sweeps, strict=True)):
            entry["roc_auc"] = float(sweep.auc) if sweep.has_both else None
            entry["average_precision"] = float(sweep.average_precision) if sweep.has_both else None
            entry |= curves.threshold_curves(sweep, names, max_points)
        if unranked := [entry["label"] for entry in per_class if entry["roc_auc"] is None]:
            notes.add("absent_class", f"Class {listed(unranked)} is in no row or in all rows, and is left out.")
        if names:
            pooled = curves.threshold_curves(rows.micro_sweep, names, max_points)
            reply = {f"{name}_micro": curve for name, curve in pooled.items()}
        if "roc" in names:
            averaged = per_class if rows.averaged is None else [per_class[position] for position in rows.averaged]
            whole = all(curves.is_whole(sweep, max_points) for sweep in sweeps)
            reply["roc_macro"] = curves.macro_roc([e["roc"] for e in averaged if e["roc"]], max_points, whole=whole)
    if "calibration" in layout.curves:
        try:
            reply["calibration"] = curves.calibration_curve(rows)
        except Undefined as reason:
            reply["calibration"] = None
            notes.add(*reason.args)
    return reply
