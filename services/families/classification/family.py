"""Classification: binary, multiclass and multilabel."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from scorewell.schemas.base import Wire
from scorewell.schemas.metrics import ClassificationBundle, ClassificationRequest, RegressionOptions
from scorewell.services.errors import listed
from scorewell.services.families.classification.details import ClassDetails, Extras, class_details
from scorewell.services.families.classification.intervals import ClassificationIntervals
from scorewell.services.families.classification.label_metrics import LABEL_METRICS
from scorewell.services.families.classification.metric import CLASSIFICATION, ClassMetric
from scorewell.services.families.classification.mistakes import note_mistakes
from scorewell.services.families.classification.plots import PLOTS, report_drawings
from scorewell.services.families.classification.probability_metrics import PROBABILITY_METRICS
from scorewell.services.families.classification.reader import read_classifiers
from scorewell.services.families.classification.row_losses import row_losses
from scorewell.services.families.classification.row_metrics import ROW_METRICS
from scorewell.services.families.classification.rows import Classification
from scorewell.services.families.classification.sweep_metrics import SWEEP_METRICS
from scorewell.services.families.family import Family
from scorewell.services.families.findings import Findings
from scorewell.services.inputs.source import Source
from scorewell.services.limits import Limits
from scorewell.services.metrics.losses import RowLosses
from scorewell.services.notes import Notes
from scorewell.services.plots.drawing import Drawing

_HEADLINES = {
    "binary": ("roc_auc", "average_precision", "log_loss", "accuracy", "f1"),
    "multiclass": ("roc_auc_ovr", "log_loss", "accuracy", "f1_macro"),
    "multilabel": ("roc_auc", "average_precision", "f1_macro", "f1_micro"),
}
# By spelling alone, the nearest name to sensitivity would be specificity.
_SYNONYMS = {
    "recall": ("sensitivity", "tpr", "true_positive_rate"),
    "precision": ("ppv", "positive_predictive_value"),
    "specificity": ("tnr", "true_negative_rate"),
    "false_positive_rate": ("fpr",),
    "false_negative_rate": ("fnr",),
    "selection_rate": ("demographic_parity", "positive_rate"),
    "balanced_accuracy": ("youden", "youden_j"),
    "matthews_corrcoef": ("mcc",),
    "roc_auc": ("auc", "auroc", "c_statistic"),
    "average_precision": ("ap", "auprc", "aupr", "pr_auc"),
    "log_loss": ("cross_entropy",),
    "expected_calibration_error": ("ece",),
}


class ClassificationFamily(Family[Classification, ClassMetric]):
    name = "classification"
    tasks = CLASSIFICATION
    request = ClassificationRequest
    reply = ClassificationBundle
    output_fields = ("y_pred", "y_score", "threshold")
    metrics = (*LABEL_METRICS, *SWEEP_METRICS, *ROW_METRICS, *PROBABILITY_METRICS)
    headlines = _HEADLINES
    synonyms = _SYNONYMS
    selecting_options = frozenset({"beta", "k", "n_bins"})
    detail_note_codes = frozenset({"no_threshold", "zero_division"})
    intervals = ClassificationIntervals()
    plots = PLOTS

    def read(self, request: ClassificationRequest, models: dict[str, Wire], source: Source) -> list[Classification]:
        return read_classifiers(request, models, source)

    def read_extras(
        self, request: ClassificationRequest, rows: Classification, limits: Limits, n_models: int
    ) -> Extras:
        return Extras.read(request, rows, limits, n_models)

    def options_used_by(self, extras: Extras) -> Collection[str]:
        # The per-class scores always follow zero_division.
        return ("zero_division", "n_bins") if "calibration" in extras.curves else ("zero_division",)

    def details(
        self, rows: Classification, metrics: Sequence[ClassMetric], extras: Extras, notes: Notes
    ) -> ClassDetails:
        sorts_scores = bool(extras.curves) or any(metric.needs in ("scores", "class_scores") for metric in metrics)
        details = class_details(rows, extras, notes, sorts_scores=sorts_scores)
        note_mistakes(rows, notes, sorts_scores=sorts_scores)
        return details

    def row_losses(self, rows: Classification) -> RowLosses:
        return row_losses(rows)

    def missing_input(self, metric: ClassMetric, rows: Classification) -> str | None:
        if metric.needs != "predictions" and rows.score is None:
            return f"{metric.name} needs y_score."
        if metric.needs_pos_label and rows.task == "binary" and rows.positive is None:
            return f"{metric.name} needs pos_label, one of {listed(rows.labels)}."
        return None

    def can_have_value(self, metric: ClassMetric, rows: Classification) -> bool:
        if metric.needs == "predictions":
            return rows.pred is not None
        return metric.needs != "probabilities" or rows.probabilities

    def title(self, task: str) -> str:
        return f"{task.title()} classification"

    def drawings(self, models: Mapping[str, Findings]) -> Iterable[Drawing]:
        return report_drawings(models)

    @property
    def known_fields(self) -> Collection[str]:
        # Classification is the default task, so these get the refusal that names the metrics which they are for.
        return {*super().known_fields, *RegressionOptions.model_fields}


FAMILY = ClassificationFamily()
