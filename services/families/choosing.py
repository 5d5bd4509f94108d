"""The table of all metrics: choosing from it, and evaluating what was chosen."""

import math
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from scorewell.schemas.base import Wire
from scorewell.schemas.metrics import Options
from scorewell.services.checkpoints import checkpoint
from scorewell.services.errors import Invalid, listed, pointer_to, shown, unknown
from scorewell.services.families.classification.label_metrics import LABEL_METRICS
from scorewell.services.families.classification.probability_metrics import PROBABILITY_METRICS
from scorewell.services.families.classification.row_metrics import ROW_METRICS
from scorewell.services.families.classification.rows import Classification
from scorewell.services.families.classification.sweep_metrics import SWEEP_METRICS
from scorewell.services.families.clustering.metrics import CLUSTERING_METRICS
from scorewell.services.families.regression.metrics import REGRESSION_METRICS
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows, Undefined, Values
from scorewell.services.notes import Notes

METRICS = {
    metric.name: metric
    for metric in (
        *LABEL_METRICS,
        *SWEEP_METRICS,
        *ROW_METRICS,
        *PROBABILITY_METRICS,
        *REGRESSION_METRICS,
        *CLUSTERING_METRICS,
    )
}
# The few that a report leads with, and that /compare tests unless told otherwise.
HEADLINES = {
    "binary": ("roc_auc", "average_precision", "log_loss", "accuracy", "f1"),
    "multiclass": ("roc_auc_ovr", "log_loss", "accuracy", "f1_macro"),
    "multilabel": ("roc_auc", "average_precision", "f1_macro", "f1_micro"),
    "regression": ("mean_absolute_error", "root_mean_squared_error", "r2"),
    "clustering": ("adjusted_rand_score", "adjusted_mutual_info_score", "v_measure_score"),
}
# What other fields call a metric. By spelling alone, the nearest name to sensitivity would be specificity.
SYNONYMS = {
    synonym: name
    for name, synonyms in {
        "recall": "sensitivity tpr true_positive_rate",
        "precision": "ppv positive_predictive_value",
        "specificity": "tnr true_negative_rate",
        "false_positive_rate": "fpr",
        "false_negative_rate": "fnr",
        "balanced_accuracy": "youden youden_j",
        "matthews_corrcoef": "mcc",
        "roc_auc": "auc auroc c_statistic",
        "average_precision": "ap auprc aupr pr_auc",
        "log_loss": "cross_entropy",
        "expected_calibration_error": "ece",
        "mean_absolute_error": "mae",
        "mean_squared_error": "mse",
        "root_mean_squared_error": "rmse",
        "mean_absolute_percentage_error": "mape",
        "adjusted_rand_score": "ari",
        "normalized_mutual_info_score": "nmi",
    }.items()
    for synonym in synonyms.split()
}
_OPTIONS = (*Options.model_fields, "average_over")
# Setting one of these asks for the metrics that it belongs to.
_SELECTING_OPTIONS = frozenset({"beta", "k", "n_bins", "alpha", "power"})


def obstacle(metric: Metric, rows: Rows) -> str | None:
    """Why a metric cannot be computed on rows of this kind."""
    if rows.task not in metric.tasks:
        stem = metric.name.removesuffix("_samples").removesuffix("_micro").removesuffix("_weighted")
        fitting = [other for other in METRICS.values() if rows.task in other.tasks]
        instead = [m for m in fitting if m.name.startswith(stem)] or [m for m in fitting if rows.task in m.usual]
        return (
            f"{metric.name} is for {' or '.join(metric.tasks)} input, and this is {rows.task}. "
            f"These would work: {listed(other.name for other in instead)}."
        )
    if isinstance(rows, Classification):
        if metric.needs != "predictions" and rows.score is None:
            return f"{metric.name} needs y_score."
        if metric.needs_pos_label and rows.task == "binary" and rows.positive is None:
            return f"{metric.name} needs pos_label, one of {listed(rows.labels)}."
    return None


def find(name: str, rows: Rows, pointer: str) -> Metric:
    if name not in METRICS:
        fitting = (other.name for other in METRICS.values() if rows.task in other.tasks)
        raise Invalid.at(pointer, unknown("metric", name, fitting, SYNONYMS))
    if reason := obstacle(METRICS[name], rows):
        raise Invalid.at(pointer, reason)
    return METRICS[name]


def choose(names: Sequence[str] | None, rows: Rows) -> list[Metric]:
    if names is not None:
        found = {name: find(name, rows, pointer_to("/metrics", index)) for index, name in enumerate(names)}
        return list(found.values())
    asked = rows.options.model_fields_set & _SELECTING_OPTIONS
    wanted = (
        [m for m in METRICS.values() if rows.task in m.usual or asked & set(m.options)] if asked else _usual(rows.task)
    )
    return [metric for metric in wanted if not obstacle(metric, rows)]


@cache
def _usual(task: str) -> list[Metric]:
    return [metric for metric in METRICS.values() if task in metric.usual]


def refuse_idle_options(request: Wire, metrics: Sequence[Metric], used: Iterable[str] = (), pointer: str = "") -> None:
    for option in sorted(request.model_fields_set.intersection(_OPTIONS)):
        if request.given(option) and option not in used and not any(option in metric.options for metric in metrics):
            users = listed(metric.name for metric in METRICS.values() if option in metric.options)
            raise Invalid.at(
                f"{pointer}/{option}", f"{shown(option)} has no effect on these metrics. It changes {users}."
            )


def evaluate(metrics: Iterable[Metric], rows: Rows, notes: Notes) -> Values:
    values: Values = {}
    with np.errstate(all="ignore"):
        for metric in metrics:
            checkpoint()
            try:
                value = float(metric.formula(rows))
                if not math.isfinite(value):
                    raise Undefined("overflow", "The value is too large for a 64-bit float.")
                # Rounding can leave a perfect score a hair outside its range.
                low, high = metric.range
                values[metric.name] = (low if value < low else high if value > high else value) + 0.0
            except Undefined as reason:
                values[metric.name] = None
                notes.add(*reason.args, metric.name)
            while rows.remarks:
                notes.add(*rows.remarks.pop(0), metric.name)
    return values
