"""The plots of /plots. This module is light: matplotlib and scikit-learn are imported when a plot needs them."""

from functools import partial
from typing import Any

from scorewell.schemas.base import RowsRequest
from scorewell.schemas.decisions import CurvesRequest
from scorewell.schemas.metrics import ClassificationRequest, RegressionRequest
from scorewell.schemas.splits import SplitsRequest
from scorewell.services.errors import Invalid, pointer_to
from scorewell.services.evaluation.study import Study
from scorewell.services.families.classification.details import Bundle
from scorewell.services.families.regression.rows import Regression
from scorewell.services.inputs.source import Source
from scorewell.services.notes import Notes
from scorewell.services.plots.drawing import Drawing

CURVES = ("roc", "precision_recall", "calibration", "gain")
# Each kind, and the body that it takes.
KINDS: dict[str, type[RowsRequest]] = {
    **dict.fromkeys(CURVES, CurvesRequest),
    "confusion_matrix": ClassificationRequest,
    **dict.fromkeys(("predicted_vs_actual", "residuals"), RegressionRequest),
    "splits": SplitsRequest,
}


def drawing(kind: str, bundles: dict[str, Bundle]) -> Drawing | None:
    """How to draw this kind from these bundles; None if they do not hold what it shows."""
    from scorewell.services.families.classification import confusion_plot as confusion
    from scorewell.services.families.classification import curve_plots as curves
    from scorewell.services.families.regression import value_plots as regression

    first = next(iter(bundles.values()))
    if isinstance(first.rows, Regression):
        possible = KINDS[kind] is RegressionRequest and regression.can_draw_values(first.rows)
        return partial(regression.draw_regression, rows=first.rows, residuals=kind == "residuals") if possible else None
    if "curves" not in first or not issubclass(KINDS[kind], ClassificationRequest):
        return None
    if kind in CURVES:
        curve = curves.CURVE_PLOTS[kind]
        return partial(curve.draw, bundles=bundles) if curve.can_draw(bundles) else None
    has_matrix = confusion.matrix_of(first) is not None
    return partial(confusion.draw_confusion_matrix, bundle=first) if has_matrix else None


def plot(kind: str, image_format: str, request: Any, source: Source) -> bytes:
    from scorewell.services.families.classification import curve_plots as curves
    from scorewell.services.plots import canvas, splits
    from scorewell.services.splits.indices import split

    if isinstance(request, SplitsRequest):
        reply = split(request.model_copy(update={"format": "indices"}), source)
        return canvas.render(partial(splits.draw_splits, reply=reply), image_format)
    models = None
    if isinstance(request, CurvesRequest):
        request, models = request.model_copy(update={"curves": list({*(request.curves or ()), kind})}), request.models
    study = Study.read(request, source, models)
    metrics = study.choose(request.metrics)
    study.refuse_idle_options(metrics)
    # A plot shows no slices, and an interval only for the number in its legend.
    study.slices, curve = [], curves.CURVE_PLOTS.get(kind)
    shown = [metric for metric in metrics if curve and curve.summary and metric.name == curve.summary.metric]
    bundles = {name: study.bundle(i, shown, Notes(), study.confidence) for i, name in enumerate(models or [""])}
    draw = drawing(kind, bundles)
    for name, bundle in bundles.items():
        if drawing(kind, {name: bundle}) is None:
            reasons = " ".join(list(dict.fromkeys(note["message"] for note in bundle["notes"]))[:3])
            pointer = pointer_to("/models", name) if models else ""
            raise Invalid.at(pointer, f"These rows give no {kind} plot. {reasons}".strip())
    assert draw is not None
    return canvas.render(draw, image_format)
