"""A classifier's plots. matplotlib is imported only when one is drawn."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from scorewell.schemas.decisions import CurvesRequest
from scorewell.schemas.metrics import ClassificationRequest
from scorewell.services.families.classification.curves import SUMMARY_METRICS, calibration_curve
from scorewell.services.families.classification.details import ClassDetails
from scorewell.services.families.family import PlotKind
from scorewell.services.families.findings import Findings
from scorewell.services.plots.drawing import Drawing

Classifiers = Mapping[str, Findings[ClassDetails]]
_CURVES = ("roc", "precision_recall", "calibration", "gain")


def _curve_drawing(name: str, models: Classifiers) -> Drawing | None:
    from scorewell.services.families.classification.curve_plots import CURVE_PLOTS

    plot = CURVE_PLOTS[name]
    return partial(plot.draw, models=models) if plot.lines(models) else None


def _with_curve(name: str, request: CurvesRequest) -> CurvesRequest:
    return request.model_copy(update={"curves": [*(request.curves or ()), name]})


def _matrix_drawing(models: Classifiers) -> Drawing | None:
    from scorewell.services.families.classification.confusion_plot import draw_confusion_matrix

    (findings,) = models.values()
    if findings.details.matrix is None and findings.details.label_tables is None:
        return None
    return partial(draw_confusion_matrix, details=findings.details)


PLOTS = {
    **{
        name: PlotKind(
            CurvesRequest, partial(_curve_drawing, name), SUMMARY_METRICS.get(name), partial(_with_curve, name)
        )
        for name in _CURVES
    },
    "confusion_matrix": PlotKind(ClassificationRequest, _matrix_drawing),
}


def _with_calibration(findings: Findings[ClassDetails]) -> Findings[ClassDetails]:
    """A report with curves shows the calibration of probabilities too, even if the request did not name it."""
    details = findings.details
    if not details.rows.probabilities or not details.curves:
        return findings
    with np.errstate(all="ignore"):
        curves = details.curves | {"calibration": calibration_curve(details.rows)}
    return replace(findings, details=replace(details, curves=curves))


def report_drawings(models: Classifiers) -> Iterable[Drawing]:
    """The curves come first, in the order of the request."""
    models = {name: _with_calibration(findings) for name, findings in models.items()}
    first, *_ = models.values()
    asked = [name.removesuffix("_micro").removesuffix("_macro") for name in first.details.curves]
    drawings = [_curve_drawing(name, models) for name in dict.fromkeys([*asked, *_CURVES])]
    # Only curves show several models in one plot.
    if len(models) == 1:
        drawings.append(_matrix_drawing(models))
    return filter(None, drawings)
