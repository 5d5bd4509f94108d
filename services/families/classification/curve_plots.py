"""Plots of curves, of one classifier or of several by name."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scorewell.services.families.classification.curves import SUMMARY_METRICS, Curve
from scorewell.services.families.classification.details import ClassDetails
from scorewell.services.families.findings import Findings
from scorewell.services.plots.canvas import COLOURS, FAINT, INK, legend_below, new_axes, short
from scorewell.services.reports.values import span

_MAX_FAINT_LINES = 200
# Models differ in their dashes too, for print without colour.
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)))
_REFERENCE_LOOK: dict[str, Any] = {"color": "#9aa5b1", "lw": 1, "ls": "--", "zorder": 1}

# What was drawn, and its text.
LegendEntry = tuple[Any, str]


@dataclass(frozen=True)
class Line:
    name: str
    curve: Curve
    # The model that the line stands for as a whole; None for one of its classes or averages.
    model: Findings | None = None
    is_average: bool = False


@dataclass(frozen=True)
class CurveSummary:
    """The number that sums a curve up."""

    key: str
    short_name: str


@dataclass(frozen=True)
class CurvePlot:
    name: str
    title: str
    # Each axis as its key in the curve and its label.
    x: tuple[str, str]
    y: tuple[str, str]
    summary: CurveSummary | None = None
    style: str = "default"
    # The heights of the dashed line at its two ends.
    reference: tuple[float, float] = (0, 1)

    def lines(self, models: Mapping[str, Findings[ClassDetails]]) -> list[Line]:
        lines = []
        if len(models) > 1:
            for name, findings in models.items():
                curves = findings.details.curves
                if curve := curves.get(self.name) or curves.get(f"{self.name}_micro"):
                    lines.append(Line(name, curve, findings))
            return lines
        ((name, findings),) = models.items()
        details = findings.details
        if curve := details.curves.get(self.name):
            lines.append(Line(name or "model", curve, findings))
        for class_name, curves in zip(details.class_names, details.class_curves, strict=False):
            if curve := curves.get(self.name):
                lines.append(Line(class_name, curve))
        for average in ("micro", "macro"):
            if curve := details.curves.get(f"{self.name}_{average}"):
                lines.append(Line(f"{average} average", curve, is_average=True))
        return lines

    def label(self, line: Line) -> str:
        if self.summary is None:
            return short(line.name)
        value = line.curve[self.summary.key]
        return f"{short(line.name)} ({self.summary.short_name} {value:.3f}{self._interval_text(line.model, value)})"

    def _interval_text(self, model: Findings | None, value: float) -> str:
        metric = SUMMARY_METRICS[self.name]
        if model is None or model.settings is None:
            return ""
        interval = model.overall.interval(metric)
        if interval is None:
            return ""
        # With max_fpr or several classes, the metric is another number than the curve's.
        measured = model.overall.values[metric].number
        if measured is None or not math.isclose(measured, value):
            return ""
        return f", {100 * model.settings.confidence:g}% CI {span(interval, '{:.3f}'.format)}"

    def draw(self, figure: Figure, models: Mapping[str, Findings[ClassDetails]]) -> None:
        lines, (first, *others) = self.lines(models), models.values()
        is_pooled = bool(others) and f"{self.name}_micro" in first.details.curves
        axes = new_axes(figure, f"{self.title}, micro average" if is_pooled else self.title, self.x[1], self.y[1])
        axes.set_xlim(-0.01, 1.01)
        if self.name != "lift":
            axes.set_ylim(-0.01, 1.02)
        axes.grid()
        legend = self._draw_plain(axes, [line for line in lines if not line.is_average], dashed=bool(others))
        averages = [line for line in lines if line.is_average]
        for line, dashes in zip(averages, (":", "--"), strict=False):
            legend.append(self._draw_line(axes, line, color=INK, lw=2, ls=dashes))
        legend += self._draw_reference(axes, first.details)
        legend_below(figure, [drawn for drawn, _ in legend], [text for _, text in legend])

    def _draw_line(self, axes: Axes, line: Line, **look: Any) -> LegendEntry:
        marker = "o" if self.name == "calibration" else None
        (drawn,) = axes.plot(
            line.curve[self.x[0]], line.curve[self.y[0]], drawstyle=self.style, marker=marker, ms=4, **look
        )
        return drawn, self.label(line)

    def _draw_plain(self, axes: Axes, lines: list[Line], *, dashed: bool) -> list[LegendEntry]:
        if len(lines) > len(COLOURS):
            # Colours cannot tell this many apart, so only the weakest get one.
            key = self.summary.key if self.summary else self.y[0]
            lines = sorted(lines, key=lambda line: np.mean(line.curve[key]), reverse=self.name == "det")
        coloured, rest = lines[: len(COLOURS)], lines[len(COLOURS) :]
        step = len(rest) // _MAX_FAINT_LINES + 1
        faint = [self._draw_line(axes, line, color=FAINT, lw=0.6) for line in rest[::step]]
        looks = zip(coloured, COLOURS, cycle(_DASHES if dashed else ["-"]), strict=False)
        legend = [self._draw_line(axes, line, color=colour, ls=dashes, lw=1.5) for line, colour, dashes in looks]
        if faint:
            drawn, _ = faint[0]
            legend.append((drawn, f"{len(rest):,} better ones"))
        return legend

    def _draw_reference(self, axes: Axes, details: ClassDetails) -> list[LegendEntry]:
        if self.name != "precision_recall":
            (reference,) = axes.plot([0, 1], self.reference, **_REFERENCE_LOOK)
            return [(reference, "perfectly calibrated" if self.name == "calibration" else "chance")]
        curve = details.curves.get("precision_recall")
        if curve is None:
            return []
        prevalence = curve["precision"][0]
        return [(axes.axhline(prevalence, **_REFERENCE_LOOK), f"chance ({prevalence:.3g})")]


CURVE_PLOTS = {
    plot.name: plot
    for plot in (
        CurvePlot(
            "roc",
            "ROC curve",
            ("fpr", "False-positive rate (1 - specificity)"),
            ("tpr", "True-positive rate (sensitivity)"),
            CurveSummary("area", "AUC"),
        ),
        CurvePlot(
            "precision_recall",
            "Precision and recall",
            ("recall", "Recall"),
            ("precision", "Precision"),
            CurveSummary("average_precision", "AP"),
            "steps-post",
        ),
        CurvePlot(
            "calibration", "Calibration", ("prob_pred", "Predicted probability"), ("prob_true", "Observed frequency")
        ),
        CurvePlot(
            "gain", "Cumulative gain", ("fraction", "Share of rows, from the top"), ("gain", "Share of positives")
        ),
        CurvePlot("lift", "Lift", ("fraction", "Share of rows, from the top"), ("lift", "Lift"), reference=(1, 1)),
        CurvePlot(
            "det",
            "Detection error trade-off",
            ("fpr", "False-positive rate"),
            ("fnr", "False-negative rate"),
            reference=(1, 0),
        ),
    )
}
