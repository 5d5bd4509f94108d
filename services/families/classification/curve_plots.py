"""Plots of curves, from one classifier's bundle or from several by name."""

import math
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scorewell.services.families.classification.details import Bundle
from scorewell.services.plots.canvas import COLOURS, FAINT, INK, legend_below, new_axes, short
from scorewell.services.reports.sections import class_names, span

_MAX_FAINT_LINES = 200


# Models differ in their dashes too, for print without colour.
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)))


@dataclass(frozen=True)
class Summary:
    """The number that sums a curve up."""

    key: str
    short_name: str
    metric: str

    def text(self, curve: Any, bundle: Bundle | None) -> str:
        text = f"{self.short_name} {curve[self.key]:.3f}"
        interval = bundle.get("intervals", {}).get(self.metric) if bundle else None
        # With max_fpr or several classes, the metric is another number than the curve's.
        if bundle and interval and math.isclose(bundle["metrics"][self.metric], curve[self.key]):
            text += f", {100 * bundle['confidence']:g}% CI {span(interval, '{:.3f}'.format)}"
        return f" ({text})"


@dataclass(frozen=True)
class CurvePlot:
    name: str
    title: str
    # Each axis as its key in the curve and its label.
    x: tuple[str, str]
    y: tuple[str, str]
    summary: Summary | None = None
    style: str = "default"

    def lines(self, bundles: dict[str, Bundle]) -> list[tuple[str, Any, bool]]:
        """Each line's name, its curve, and whether it is an average."""
        if len(bundles) > 1:
            keys = (self.name, f"{self.name}_micro")
            found = [(name, b["curves"].get(key), False) for name, b in bundles.items() for key in keys]
        else:
            ((model, bundle),) = bundles.items()
            entries = zip(class_names(bundle), bundle["per_class"], strict=True)
            found = [(model or "model", bundle["curves"].get(self.name), False)]
            found += [(name, entry.get(self.name), False) for name, entry in entries]
            found += [
                (f"{kind} average", bundle["curves"].get(f"{self.name}_{kind}"), True) for kind in ("micro", "macro")
            ]
        return [line for line in found if line[1]]

    def can_draw(self, bundles: dict[str, Bundle]) -> bool:
        return bool(self.lines(bundles))

    def draw(self, figure: Figure, bundles: dict[str, Bundle]) -> None:
        lines, first = self.lines(bundles), next(iter(bundles.values()))
        pooled = len(bundles) > 1 and f"{self.name}_micro" in first["curves"]
        axes = new_axes(figure, self.title + ", micro average" * pooled, self.x[1], self.y[1])
        axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.02))
        axes.grid()
        legend: list[tuple[Any, str]] = []

        def plot(name: str, curve: Any, **look: Any) -> tuple[Any, str]:
            marker = "o" if self.name == "calibration" else None
            (line,) = axes.plot(curve[self.x[0]], curve[self.y[0]], drawstyle=self.style, marker=marker, ms=4, **look)
            own = first if curve is first["curves"].get(self.name) else bundles.get(name) if len(bundles) > 1 else None
            return line, short(name) + (self.summary.text(curve, own) if self.summary else "")

        plain, rest = [line[:2] for line in lines if not line[2]], []
        if len(plain) > len(COLOURS):
            # Colours cannot tell this many apart, so only the weakest get one.
            plain.sort(key=lambda line: np.mean(line[1][self.summary.key if self.summary else self.y[0]]))
            plain, rest = plain[: len(COLOURS)], plain[len(COLOURS) :]
        faint = [plot(*line, color=FAINT, lw=0.6)[0] for line in rest[:: len(rest) // _MAX_FAINT_LINES + 1]]
        looks = zip(plain, COLOURS, cycle(_DASHES if len(bundles) > 1 else ["-"]), strict=False)
        legend += [plot(*line, color=colour, ls=dashes, lw=1.5) for line, colour, dashes in looks]
        legend += [(faint[0], f"{len(rest):,} better ones")] if faint else []
        averages = [line[:2] for line in lines if line[2]]
        legend += [plot(*line, color=INK, lw=2, ls=dashes) for line, dashes in zip(averages, (":", "--"), strict=False)]
        if self.name != "precision_recall":
            reference = "perfectly calibrated" if self.name == "calibration" else "chance"
            legend.append((axes.plot([0, 1], [0, 1], color="#9aa5b1", lw=1, ls="--", zorder=1)[0], reference))
        elif "precision_recall" in first["curves"]:
            prevalence = first["curves"]["precision_recall"]["precision"][0]
            legend.append(
                (axes.axhline(prevalence, color="#9aa5b1", lw=1, ls="--", zorder=1), f"chance ({prevalence:.3g})")
            )
        legend_below(figure, *zip(*legend, strict=True))


CURVE_PLOTS = {
    plot.name: plot
    for plot in (
        CurvePlot(
            "roc",
            "ROC curve",
            ("fpr", "False-positive rate (1 - specificity)"),
            ("tpr", "True-positive rate (sensitivity)"),
            Summary("area", "AUC", "roc_auc"),
        ),
        CurvePlot(
            "precision_recall",
            "Precision and recall",
            ("recall", "Recall"),
            ("precision", "Precision"),
            Summary("average_precision", "AP", "average_precision"),
            "steps-post",
        ),
        CurvePlot(
            "calibration", "Calibration", ("prob_pred", "Predicted probability"), ("prob_true", "Observed frequency")
        ),
        CurvePlot(
            "gain", "Cumulative gain", ("fraction", "Share of rows, from the top"), ("gain", "Share of positives")
        ),
    )
}
