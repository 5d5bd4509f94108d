"""What a classifier's bundle holds beside its metrics: each class's scores, the confusion matrix and the curves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewell.schemas.base import Reply
from scorewell.schemas.metrics import Presentation
from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import Invalid, listed
from scorewell.services.families.classification import curves
from scorewell.services.families.classification.confusions import Confusion, commonest_confusions, confusions_section
from scorewell.services.families.classification.curves import Curve
from scorewell.services.families.classification.ratios import F1, PRECISION, RECALL
from scorewell.services.families.classification.rows import NO_THRESHOLD, Classification
from scorewell.services.families.classification.sweep_metrics import absent_classes
from scorewell.services.families.findings import Details
from scorewell.services.inputs.arrays import Floats
from scorewell.services.limits import Limits
from scorewell.services.metrics.cells import Cells
from scorewell.services.metrics.rows import Undefined
from scorewell.services.metrics.values import ONE_TRUE_CLASS, Status
from scorewell.services.notes import Notes
from scorewell.services.reports.sections import Section
from scorewell.services.wording import number, spelt

# Parts of a reply, as arrays or objects and then as JSON.
_BYTES_PER_POINT = 160
_BYTES_PER_ENTRY = 1500
_BYTES_PER_MATRIX_CELL = 24
_BYTES_PER_SWEEP = 3000
_MOST_LARGE_MATRICES = 2
# A wider matrix is unreadable as text; the JSON reply and the plot have it.
_MAX_PRINTED_CLASSES = 30
_MOST_UNSORTED_CLASSES = 10


@dataclass(frozen=True)
class Extras:
    """What the request wants a classifier's bundle to show."""

    curves: Sequence[str]
    max_points: int | None
    normalize: str | None
    target_names: Sequence[str] | None
    has_whole_matrix: bool

    @classmethod
    def read(cls, request: Presentation, rows: Classification, limits: Limits, n_models: int) -> "Extras":
        names = request.curves
        if names is None:
            names = [] if rows.score is None else ["roc", "precision_recall"]
        if names and rows.score is None:
            raise Invalid.at("/curves", "Curves need y_score.")
        if request.given("max_points") and not any(name in curves.THRESHOLD_CURVES for name in names):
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
        bytes_per_class = _BYTES_PER_ENTRY if rows.score is None else _BYTES_PER_ENTRY + _BYTES_PER_SWEEP
        reserve(bytes_per_class * len(rows.labels))
        # The matrices of many models make as large a reply as one of many classes.
        most_cells = limits.max_matrix_classes**2 * min(_MOST_LARGE_MATRICES / n_models, 1)
        return cls(
            list(dict.fromkeys(names)),
            request.max_points,
            request.normalize,
            request.target_names,
            len(rows.labels) ** 2 <= most_cells,
        )


@dataclass
class ClassDetails(Details):
    rows: Classification
    target_names: Sequence[str] | None
    # By the score's name, its value for each class.
    class_scores: dict[str, list[Any]]
    # Each class's curves against the rest. Empty where the positive class's curves are those of the model.
    class_curves: list[dict[str, Curve | None]] = field(default_factory=list)
    curves: dict[str, Curve | None] = field(default_factory=dict)
    # With predictions, one of these three: the whole matrix, its non-zero cells, or a 2 x 2 table for each label.
    matrix: NDArray[Any] | None = None
    cells: Cells | None = None
    label_tables: NDArray[Any] | None = None
    # Only with more than two classes.
    confusions: list[Confusion] | None = None

    @property
    def class_names(self) -> Sequence[str]:
        return self.target_names or [spelt(label) for label in self.rows.labels]

    def leading_fields(self) -> Reply:
        labels, positive = self.rows.labels, self.rows.positive
        return {"labels": labels, "pos_label": None if positive is None else labels[positive], **self.settings()}

    def fields(self) -> Reply:
        fields: Reply = {"per_class": self._per_class(), "confusion_matrix": self.matrix}
        if self.cells is not None:
            fields["confusion_cells"] = {"true": self.cells.true, "pred": self.cells.pred, "value": self.cells.weight}
        if self.label_tables is not None:
            fields["multilabel_confusion_matrix"] = self.label_tables
        if self.confusions is not None:
            fields["confusions"] = [each.reply(self.rows.labels) for each in self.confusions]
        fields["curves"] = self.curves
        return fields

    def _per_class(self) -> list[Reply]:
        entries = []
        for position, label in enumerate(self.rows.labels):
            entry = {"label": label}
            if self.target_names is not None:
                entry["name"] = self.target_names[position]
            for name, values in self.class_scores.items():
                entry[name] = values[position]
            if self.class_curves:
                entry |= self.class_curves[position]
            entries.append(entry)
        return entries

    def _weakest_first(self) -> tuple[str, list[int]]:
        """The score that says most about a class, and the classes' positions in its order. Absent ones come last."""
        key = "roc_auc" if self.rows.pred is None and "roc_auc" in self.class_scores else "f1"
        scores, support = self.class_scores[key], self.class_scores["support"]
        known = [math.inf if score is None or not size else score for score, size in zip(scores, support, strict=True)]
        return key, sorted(range(len(known)), key=known.__getitem__)

    def _classes_section(self) -> Section:
        names, captions = self.class_names, []
        order: Sequence[int] = range(len(names))
        if len(names) > _MOST_UNSORTED_CLASSES:
            key, order = self._weakest_first()
            captions.append(f"The classes with the lowest {key} come first.")
        if self.cells is not None or (self.matrix is not None and len(names) > _MAX_PRINTED_CLASSES):
            captions.append(f"The confusion matrix of {len(names):,} classes is too wide for a table; the JSON has it.")
        shown = [key for key in ("precision", "recall", "f1", "roc_auc", "support") if key in self.class_scores]
        scores = [[names[at], *(number(self.class_scores[key][at]) for key in shown)] for at in order]
        return Section("Classes", ["class", *shown], scores, caption=" ".join(captions))

    def sections(self) -> list[Section]:
        names = self.class_names
        sections = [confusions_section(self.confusions, names)] if self.confusions else []
        sections.append(self._classes_section())
        if self.matrix is not None and len(names) <= _MAX_PRINTED_CLASSES:
            cells = [[name, *map(number, row)] for name, row in zip(names, self.matrix.tolist(), strict=True)]
            sections.append(Section("Confusion matrix", ["true \\ predicted", *names], cells, is_plotted=True))
        return sections

    def conclusions(self) -> list[str]:
        if self.rows.task == "binary":
            return []
        names, sentences = self.class_names, []
        key, (weakest, *_) = self._weakest_first()
        if (score := self.class_scores[key][weakest]) is not None and score < 1:
            sentences.append(f"The weakest class is {names[weakest]}, with {key} {number(score)}.")
        if self.confusions:
            first = self.confusions[0]
            sentences.append(f"The commonest mistake is to take {names[first.true]} for {names[first.pred]}.")
        return [" ".join(sentences)]

    def row_facts(self) -> list[str]:
        positive = self.rows.positive
        if positive is None:
            return []
        return [f"{self.rows.class_observations[positive]:,.0f} of the positive class {self.class_names[positive]}"]

    def settings(self) -> dict[str, float]:
        return {} if self.rows.threshold is None else {"threshold": self.rows.threshold}


def class_details(rows: Classification, extras: Extras, notes: Notes, *, sorts_scores: bool) -> ClassDetails:
    """`sorts_scores` says that a metric or a curve sorts the scores anyway, which makes each class's AUC free."""
    details = ClassDetails(rows, extras.target_names, _label_scores(rows, notes))
    if rows.pred is not None:
        _add_matrix(details, extras, notes)
    if rows.pred is not None and rows.task == "multiclass":
        details.confusions = commonest_confusions(rows)
    names = [name for name in extras.curves if name in curves.THRESHOLD_CURVES]
    if rows.ranks_one_class and names:
        sweep = rows.sweep(rows.scored_class)
        details.curves = curves.threshold_curves(sweep, names, extras.max_points)
        if not sweep.has_both:
            notes.add(*ONE_TRUE_CLASS)
    elif sorts_scores and not rows.ranks_one_class:
        _add_one_vs_rest(details, names, extras.max_points, notes)
    if "calibration" in extras.curves:
        try:
            details.curves["calibration"] = curves.calibration_curve(rows)
        except Undefined as reason:
            details.curves["calibration"] = None
            notes.add(*reason.remark)
    return details


def _as_counts(rows: Classification, totals: Floats) -> NDArray[Any]:
    """Without weights, totals are whole numbers."""
    return totals.astype(np.int64) if rows.weight is None else np.ascontiguousarray(totals)


def _label_scores(rows: Classification, notes: Notes) -> dict[str, list[Any]]:
    scores: dict[str, list[Any]] = {}
    for ratio in (PRECISION, RECALL, F1):
        if rows.pred is None:
            scores[ratio.name] = [None] * len(rows.labels)
            notes.add(*NO_THRESHOLD)
            continue
        scores[ratio.name] = [None if math.isnan(value) else value for value in ratio.per_class(rows).tolist()]
        if caveat := ratio.class_caveat(rows, slice(None), Status.STAND_IN):
            notes.add(*caveat.remark)
    scores["support"] = _as_counts(rows, rows.support).tolist()
    return scores


def _add_matrix(details: ClassDetails, extras: Extras, notes: Notes) -> None:
    rows = details.rows
    size, counts = len(rows.labels), rows.counts
    if rows.task == "multilabel":
        tables = np.stack([counts.tn, counts.fp, counts.fn, counts.tp], -1).reshape(size, 2, 2)
        details.label_tables = _as_counts(rows, tables)
        return
    used = rows.cells.weight > 0
    true, pred, values = rows.cells.true[used], rows.cells.pred[used], _as_counts(rows, rows.cells.weight[used])
    if extras.normalize:
        totals = {"true": counts.true[true], "pred": counts.predicted[pred], "all": rows.total}
        values = values / totals[extras.normalize]
    if not extras.has_whole_matrix:
        notes.add("matrix_too_large", f"With {size:,} classes, the matrix's non-zero cells stand in confusion_cells.")
        details.cells = Cells(true, pred, values)
        return
    reserve(_BYTES_PER_MATRIX_CELL * size**2)
    details.matrix = np.zeros((size, size), values.dtype)
    details.matrix[true, pred] = values


def _add_one_vs_rest(details: ClassDetails, names: Sequence[str], max_points: int | None, notes: Notes) -> None:
    """Each class's AUC, average precision and curves, and the curves that average them."""
    rows, aucs, precisions = details.rows, [], []
    sweeps = [rows.sweep(position) for position in range(len(rows.labels))]
    for sweep in checked(sweeps):
        aucs.append(float(sweep.auc) if sweep.has_both else None)
        precisions.append(float(sweep.average_precision) if sweep.has_both else None)
        details.class_curves.append(curves.threshold_curves(sweep, names, max_points))
    details.class_scores |= {"roc_auc": aucs, "average_precision": precisions}
    if absent := [label for label, sweep in zip(rows.labels, sweeps, strict=True) if not sweep.has_both]:
        notes.add(*absent_classes(absent).remark)
    if names:
        pooled = curves.threshold_curves(rows.micro_sweep, names, max_points)
        details.curves = {f"{name}_micro": curve for name, curve in pooled.items()}
    if "roc" in names:
        averaged = range(len(sweeps)) if rows.averaged is None else rows.averaged.tolist()
        rocs = [details.class_curves[position]["roc"] for position in averaged]
        whole = all(curves.is_whole(sweep, max_points) for sweep in sweeps)
        details.curves["roc_macro"] = curves.macro_roc([roc for roc in rocs if roc], max_points, whole=whole)
