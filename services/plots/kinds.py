"""The plots of /plots. This module is light: matplotlib and scikit-learn are imported when a plot needs them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from schemas.base import RowsRequest
from schemas.metrics import ClassificationRequest, RegressionRequest
from schemas.splits import SplitsRequest
from services.errors import Invalid
from services.evaluation import evaluate
from services.inputs.source import Source
from services.metrics.bundle import Bundle
from services.metrics.regression import Regression

CURVES = ("roc", "precision_recall", "calibration", "gain")
# Each kind, and the body that it takes.
KINDS: dict[str, type[RowsRequest]] = {
    **dict.fromkeys((*CURVES, "confusion_matrix"), ClassificationRequest),
    **dict.fromkeys(("predicted_vs_actual", "residuals"), RegressionRequest),
    "splits": SplitsRequest,
}


def drawing(kind: str, bundles: dict[str, Bundle]) -> Callable[[Any], None] | None:
    """How to draw this kind from these bundles; None if they do not hold what it shows."""
    from services.plots import classification, regression

    first = next(iter(bundles.values()))
    if isinstance(first.rows, Regression):
        possible = KINDS[kind] is RegressionRequest and regression.can_draw_values(first.rows)
        return partial(regression.draw_regression, rows=first.rows, residuals=kind == "residuals") if possible else None
    if "curves" not in first or KINDS[kind] is not ClassificationRequest:
        return None
    if kind in CURVES:
        curve = classification.CURVE_PLOTS[kind]
        return partial(curve.draw, bundles=bundles) if curve.can_draw(bundles) else None
    return (
        None if classification.matrix_of(first) is None else partial(classification.draw_confusion_matrix, bundle=first)
    )


def plot(kind: str, image_format: str, request: Any, source: Source) -> bytes:
    from services.plots import canvas, splits
    from services.splits.indices import split

    if isinstance(request, SplitsRequest):
        reply = split(request.model_copy(update={"format": "indices"}), source)
        return canvas.render(partial(splits.draw_splits, reply=reply), image_format)
    if isinstance(request, ClassificationRequest) and kind in CURVES:
        request = request.model_copy(update={"curves": list({*(request.curves or ()), kind})})
    bundle = evaluate(request, source)
    draw = drawing(kind, {"": bundle})
    if draw is None:
        reasons = dict.fromkeys(note["message"] for note in bundle["notes"] if not note["metrics"] or kind in CURVES)
        raise Invalid.at("", f"These rows give no {kind} plot. {' '.join(list(reasons)[:3])}".strip())
    return canvas.render(draw, image_format)
