"""Plots of a classifier's bundle. Curves take several models' bundles, by name."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from services.metrics.bundle import Bundle
from services.plots.canvas import COLOURS, FAINT, INK, legend_below, new_axes, short
from services.reports.sections import class_names

_MAX_ANNOTATED_CLASSES = 60
_MAX_FAINT_LINES = 200


@dataclass(frozen=True)
class CurvePlot:
    name: str
    title: str
    # Each axis as its key in the curve and its label.
    x: tuple[str, str]
    y: tuple[str, str]
    # The number that sums a curve up: its key, and its short name.
    summary: tuple[str, str] | None = None
    style: str = "default"

    def lines(self, bundles: dict[str, Bundle]) -> list[tuple[str, Any, bool]]:
        """Each line's name, its curve, and whether it is an average."""
        if len(bundles) > 1:
            keys = (self.name, f"{self.name}_micro")
            found = [(name, b["curves"].get(key), False) for name, b in bundles.items() for key in keys]
        else:
            (bundle,) = bundles.values()
            entries = zip(class_names(bundle), bundle["per_class"], strict=True)
            found = [("model", bundle["curves"].get(self.name), False)]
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
            return line, short(name) + (f" ({self.summary[1]} {curve[self.summary[0]]:.3f})" if self.summary else "")

        plain, rest = [line[:2] for line in lines if not line[2]], []
        if len(plain) > len(COLOURS):
            # Colours cannot tell this many apart, so only the weakest get one.
            plain.sort(key=lambda line: np.mean(line[1][self.summary[0] if self.summary else self.y[0]]))
            plain, rest = plain[: len(COLOURS)], plain[len(COLOURS) :]
        faint = [plot(*line, color=FAINT, lw=0.6)[0] for line in rest[:: len(rest) // _MAX_FAINT_LINES + 1]]
        legend += [plot(*line, color=colour, lw=1.5) for line, colour in zip(plain, COLOURS, strict=False)]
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
        CurvePlot("roc", "ROC curve", ("fpr", "False-positive rate"), ("tpr", "True-positive rate"), ("area", "AUC")),
        CurvePlot(
            "precision_recall",
            "Precision and recall",
            ("recall", "Recall"),
            ("precision", "Precision"),
            ("average_precision", "AP"),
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


def matrix_of(bundle: Bundle) -> Any:
    tables = bundle.get("multilabel_confusion_matrix")
    return bundle["confusion_matrix"] if tables is None else tables.reshape(-1, 4)


def _cell_text(value: float, whole: bool, tight: bool) -> str:
    if value >= (10_000 if not tight else 1000):
        return f"{value:,.0f}" if not tight else f"{value / 1e3:.0f}k" if value < 1e6 else f"{value / 1e6:.1f}M"
    return f"{value:,.0f}" if whole or value >= 100 else f"{value:.2f}" if value <= 1 else f"{value:.3g}"


def draw_confusion_matrix(figure: Figure, bundle: Bundle) -> None:
    matrix, rows = matrix_of(bundle), [short(name) for name in class_names(bundle)]
    multilabel = bundle["task"] == "multilabel"
    columns = ["true neg.", "false pos.", "false neg.", "true pos."] if multilabel else rows
    margin = 0.07 * max(len(name) * (1 if name.isascii() else 1.7) for name in rows)
    side, slanted = np.clip(0.27 * len(rows), 3.6, 14), not multilabel and margin * len(rows) > 3.2
    figure.set_size_inches((4 if multilabel else side) + margin + 0.9, side + 0.8 + 0.75 * margin * slanted)
    axes = new_axes(figure, "Confusion matrix", *(("", "Label") if multilabel else ("Predicted", "True")))
    # Colour by share of the row, so that a large class does not wash out the others.
    shares = matrix / np.maximum(matrix.sum(1, keepdims=True), 1e-300)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    axes.set_title("shaded by share of the row", loc="right", weight="normal", size=8, color="#616e7c")
    every, size = -(-len(rows) // _MAX_ANNOTATED_CLASSES), 9 if len(rows) <= 12 else 8
    axes.set_yticks(range(0, len(rows), every), rows[::every], size=size)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    step = 1 if multilabel else every
    axes.set_xticks(range(0, len(columns), step), columns[::step], size=size, **slant)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    tight = len(columns) > 7
    for row, column in np.argwhere(matrix if tight else matrix >= 0) if every == 1 else ():
        text = _cell_text(matrix[row, column], matrix.dtype.kind == "i", tight)
        colour = "white" if shares[row, column] > 0.55 else INK
        axes.text(column, row, text, ha="center", va="center", size=6.5 if tight else 10, color=colour, in_layout=False)
