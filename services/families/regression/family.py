"""Regression, with one output or several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from scorewell.schemas.base import Reply, Wire
from scorewell.schemas.metrics import RegressionBundle, RegressionRequest
from scorewell.services.checkpoints import reserve
from scorewell.services.families.family import Family, PlotKind
from scorewell.services.families.findings import Details, Findings
from scorewell.services.families.regression.intervals import RegressionIntervals
from scorewell.services.families.regression.metrics import REGRESSION, REGRESSION_METRICS
from scorewell.services.families.regression.reader import read_regressors
from scorewell.services.families.regression.rows import Regression
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.losses import RowLosses
from scorewell.services.metrics.metric import Metric, measure
from scorewell.services.metrics.values import MetricValues, note_remarks, numbers
from scorewell.services.notes import Notes
from scorewell.services.plots.drawing import Drawing, Panels
from scorewell.services.reports.sections import Section
from scorewell.services.wording import number

# One output's metrics, as objects and then as JSON.
_BYTES_PER_OUTPUT = 4000
_ROUNDING = 1e-12


@dataclass
class RegressionDetails(Details):
    rows: Regression
    # Empty for a single output.
    per_output: list[MetricValues]

    def fields(self) -> Reply:
        return {"per_output": [numbers(values) for values in self.per_output]} if self.per_output else {}

    def sections(self) -> list[Section]:
        if not self.per_output:
            return []
        rows = [[str(index), *map(number, numbers(values).values())] for index, values in enumerate(self.per_output, 1)]
        return [Section("Outputs", ["output", *self.per_output[0]], rows)]


def _note_mistakes(rows: Regression, notes: Notes) -> None:
    shares = [output.squared_error / output.target_variance for output in rows.outputs if output.target_varies]
    if shares and np.mean(shares) >= 1 - _ROUNDING:
        notes.add("no_better_than_baseline", "Always predicting the mean of y_true would do at least as well.")


def _drawing(models: Mapping[str, Findings[RegressionDetails]], *, residuals: bool) -> Drawing | None:
    # This imports matplotlib.
    from scorewell.services.families.regression.value_plots import can_draw_values, draw_regression

    (findings,) = models.values()
    rows = findings.details.rows
    if not can_draw_values(rows):
        return None
    draw = partial(draw_regression, rows=rows, residuals=residuals)
    return Panels(draw) if len(rows.outputs) > 1 else draw


_HEADLINES = {"regression": ("mean_absolute_error", "root_mean_squared_error", "r2")}
_SYNONYMS = {
    "mean_absolute_error": ("mae",),
    "mean_squared_error": ("mse",),
    "root_mean_squared_error": ("rmse",),
    "mean_absolute_percentage_error": ("mape",),
}
_PLOTS = {
    "predicted_vs_actual": PlotKind(RegressionRequest, partial(_drawing, residuals=False)),
    "residuals": PlotKind(RegressionRequest, partial(_drawing, residuals=True)),
}


class RegressionFamily(Family[Regression, Metric]):
    name = "regression"
    tasks = REGRESSION
    request = RegressionRequest
    reply = RegressionBundle
    metrics = REGRESSION_METRICS
    headlines = _HEADLINES
    synonyms = _SYNONYMS
    selecting_options = frozenset({"alpha", "power"})
    intervals = RegressionIntervals()
    plots = _PLOTS

    def read(self, request: RegressionRequest, models: dict[str, Wire], source: Source) -> list[Regression]:
        return read_regressors(request, models, source)

    def details(self, rows: Regression, metrics: Sequence[Metric], extras: None, notes: Notes) -> RegressionDetails:
        per_output: list[MetricValues] = []
        if rows.true.ndim == 2:
            reserve(_BYTES_PER_OUTPUT * len(rows.outputs))
            per_output = [measure(metrics, output) for output in rows.outputs]
        for values in per_output:
            note_remarks(values, notes)
        _note_mistakes(rows, notes)
        return RegressionDetails(rows, per_output)

    def row_losses(self, rows: Regression) -> RowLosses:
        def outcome(row: int) -> Reply:
            return {"y_true": rows.true[row].tolist(), "y_pred": rows.pred[row].tolist()}

        if rows.true.ndim == 1:
            return RowLosses("the absolute error", rows.absolute_error, outcome)
        return RowLosses("the absolute error, averaged over the outputs", rows.absolute_error.mean(1), outcome)


FAMILY = RegressionFamily()
