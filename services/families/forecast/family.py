"""Forecasts of one time series or many."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from scorewell.schemas.base import Reply, Wire
from scorewell.schemas.forecast import ForecastBundle, ForecastPlotRequest, ForecastRequest
from scorewell.services.errors import Invalid, listed
from scorewell.services.families.family import Family, PlotKind
from scorewell.services.families.findings import Details, Findings
from scorewell.services.families.forecast.intervals import ForecastIntervals
from scorewell.services.families.forecast.join_rules import ForecastJoinRules
from scorewell.services.families.forecast.metrics import BOUND_METRICS, FORECAST, POINT_METRICS, SCALED_METRICS
from scorewell.services.families.forecast.reader import read_forecasts
from scorewell.services.families.forecast.rows import Forecasts
from scorewell.services.families.regression.family import RegressionFamily
from scorewell.services.families.regression.metrics import REGRESSION_METRICS
from scorewell.services.inputs.arrays import Indices, code_numbers
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.losses import RowLosses
from scorewell.services.metrics.metric import Metric
from scorewell.services.notes import Notes
from scorewell.services.plots.drawing import Drawing, Panels


@dataclass
class ForecastDetails(Details):
    rows: Forecasts

    @property
    def _n_history(self) -> int:
        return int(np.diff(self.rows.history.edges)[self.rows.present].sum())

    def leading_fields(self) -> Reply:
        rows = self.rows
        return {
            "n_series": len(rows.starts),
            "n_history": self._n_history,
            "season": rows.history.season,
            "step": rows.history.scales.step,
            "level": rows.level,
        }

    def row_facts(self) -> list[str]:
        rows, step = self.rows, self.rows.history.scales.step
        facts = [f"{len(rows.starts):,} series", f"{self._n_history:,} rows of history"]
        if step:
            facts.append(f"a season of {rows.history.season:,} x {step}")
        if rows.level:
            facts.append(f"{100 * rows.level:g}% prediction intervals")
        return facts


def _note_gaps(rows: Forecasts, metrics: Sequence[Metric], notes: Notes) -> None:
    scales, scaled = rows.history.scales, [metric.name for metric in metrics if metric in SCALED_METRICS]
    gapped = rows.present[scales.has_gaps[rows.present]]
    if scaled and len(gapped):
        which = "" if rows.names == [None] else f" in {len(gapped):,} series: {listed(rows.names[s] for s in gapped)}"
        notes.add(
            "history_gaps",
            f"The history is not evenly spaced in steps of {scales.step}{which}. Scales use only the values that are "
            "exactly a season apart. If a missing row means zero, add it; to count rows as steps, number them in time.",
            *scaled,
        )


def _drawing(models: Mapping[str, Findings[ForecastDetails]]) -> Drawing | None:
    # This imports matplotlib.
    from scorewell.services.families.forecast.plot import can_draw, draw_forecasts

    rows = {name: findings.details.rows for name, findings in models.items()}
    return Panels(partial(draw_forecasts, models=rows)) if all(map(can_draw, rows.values())) else None


_HEADLINES = {"forecast": ("mase", "wape", "bias", "interval_coverage")}
_SYNONYMS = {"interval_coverage": ("coverage",), "interval_score": ("winkler_score",), "wape": ("wmape", "nd")}
_PLOTS = {"forecast": PlotKind(ForecastPlotRequest, _drawing)}


class ForecastFamily(Family[Forecasts, Metric]):
    name = "forecast"
    tasks = FORECAST
    request = ForecastRequest
    reply = ForecastBundle
    output_fields = ("y_pred", "y_lower", "y_upper")
    key_fields = ("series", "time")
    join_rules = ForecastJoinRules
    metrics = (*SCALED_METRICS, *POINT_METRICS, *BOUND_METRICS, *REGRESSION_METRICS)
    headlines = _HEADLINES
    synonyms = _SYNONYMS
    selecting_options = RegressionFamily.selecting_options
    intervals = ForecastIntervals()
    plots = _PLOTS

    def read(self, request: ForecastRequest, models: dict[str, Wire], source: Source) -> list[Forecasts]:
        return read_forecasts(request, models, source)

    def read_units(self, request: ForecastRequest, rows: Forecasts, source: Source) -> Indices:
        groups = source.kept_groups(request)
        if groups is None:
            return code_numbers(rows.series).codes
        if (groups != np.repeat(groups[rows.starts], rows.lengths)).any():
            detail = "A group holds whole series, since the errors of one series are not independent."
            raise Invalid.at("/groups", f"{detail} To leave a column called groups unused, set groups to null.")
        return groups

    def missing_input(self, metric: Metric, rows: Forecasts) -> str | None:
        if rows.level is None and any(metric.name == other.name for other in BOUND_METRICS):
            return f"{metric.name} needs y_lower, y_upper and level."
        return None

    def can_have_value(self, metric: Metric, rows: Forecasts) -> bool:
        return metric not in SCALED_METRICS or bool(rows.has_scale.any())

    def details(self, rows: Forecasts, metrics: Sequence[Metric], extras: None, notes: Notes) -> ForecastDetails:
        _note_gaps(rows, metrics, notes)
        return ForecastDetails(rows)

    def row_losses(self, rows: Forecasts) -> RowLosses:
        def outcome(row: int) -> Reply:
            return {"y_true": float(rows.true[row]), "y_pred": float(rows.pred[row])}

        return RowLosses("the absolute error", rows.absolute_error, outcome)

    def drawings(self, models: Mapping[str, Findings]) -> Iterable[Drawing]:
        return filter(None, [_drawing(models)])


FAMILY = ForecastFamily()
