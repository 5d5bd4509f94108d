"""Plots of a regressor's rows, of splits, and of a search's scores."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from services.metrics.regression import Regression
from services.plots.canvas import COLOURS, FAINT, INK, legend_below, new_axes, short
from services.reports.sections import spelt

_MAX_DOTS = 2000
_MAX_OUTPUTS = 6
_MAX_SPLITS = 50
_MAX_COLUMNS = 700
_DENSITY = LinearSegmentedColormap.from_list("density", ["#bcdcf0", COLOURS[0], "#04263b"])


def can_draw_values(rows: Regression) -> bool:
    """Beyond this, an axis's span is itself too large for a float."""
    return bool(max(np.abs(rows.true).max(), np.abs(rows.pred).max()) < 1e300)


def draw_regression(figure: Figure, rows: Regression, *, residuals: bool) -> None:
    outputs = rows.outputs[:_MAX_OUTPUTS]
    grid = -(-len(outputs) // 2), min(len(outputs), 2)
    if len(outputs) > 1:
        figure.set_size_inches(8, 3.3 * grid[0])
    for index, output in enumerate(outputs):
        x, y = (output.pred, output.error) if residuals else (output.true, output.pred)
        title, *names = (
            ("Residuals", "Predicted", "Actual minus predicted")
            if residuals
            else ("Predicted against actual", "Actual", "Predicted")
        )
        title += f", output {index} of {len(rows.outputs)}" if len(outputs) > 1 else ""
        axes = new_axes(figure, title, names[0], names[1], (*grid, index + 1))
        if len(x) <= _MAX_DOTS:
            axes.scatter(x, y, s=14, color=COLOURS[0], alpha=0.7 if len(x) < 300 else 0.35, linewidths=0)
        else:
            spans = [
                (v.min() - (pad := max(np.ptp(v) / 100, np.abs(v).max() / 1e9) or 1), v.max() + pad) for v in (x, y)
            ]
            cells = axes.hist2d(
                x, y, bins=90, range=spans, weights=output.weight, norm=LogNorm(), cmap=_DENSITY, rasterized=True
            )[3]
            figure.colorbar(cells, ax=axes, label="Rows" if output.weight is None else "Weight", format="%g", aspect=30)
        axes.grid()
        anchor = float(np.median(x))
        axes.axline((anchor, 0 if residuals else anchor), slope=0 if residuals else 1, color=COLOURS[1], lw=1, ls="--")


def draw_splits(figure: Figure, reply: dict[str, Any]) -> None:
    n_rows, splits = reply["n_samples"], reply["splits"][:_MAX_SPLITS]
    shown = np.linspace(0, n_rows - 1, min(n_rows, _MAX_COLUMNS)).round().astype(int)
    figure.set_size_inches(7, np.clip(1.3 + 0.3 * len(splits), 1.8, 8))
    title = reply["cv"]["strategy"] + (
        f", the first {len(splits)} of {reply['n_splits']:,}" if reply["n_splits"] > len(splits) else ""
    )
    axes = new_axes(figure, title, "Row" if n_rows == len(shown) else f"Row ({len(shown)} shown)", "Split")
    colours = ListedColormap(["#eef0f2", COLOURS[5], COLOURS[1]])
    for index, split in enumerate(splits):
        role = np.zeros(n_rows, np.uint8)
        role[split["train"]], role[split["test"]] = 1, 2
        extent = (-0.5, n_rows - 0.5, index + 0.4, index - 0.4)
        axes.imshow(role[None, shown], colours, vmin=0, vmax=2, aspect="auto", interpolation="nearest", extent=extent)
    axes.set_ylim(len(splits) - 0.5, -0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        axis.set_major_formatter("{x:,.0f}")
    legend_below(figure, [Patch(color=COLOURS[5]), Patch(color=COLOURS[1])], ["train", "test"])


def draw_parameter(figure: Figure, candidates: list[dict[str, Any]], parameter: str, score: str) -> None:
    """Every ranked candidate's score against one parameter, and a line through the best at each value."""
    tried = sorted((c for c in candidates if c["rank"] and parameter in c["params"]), key=lambda c: c["rank"])
    values, means = [c["params"][parameter] for c in tried], [c["scores"][score]["mean"] for c in tried]
    figure.set_size_inches(5.2, 3.2)
    axes = new_axes(figure, f"{score} by {short(parameter)}", short(parameter), "Mean over folds")
    axes.grid()
    distinct = sorted({spelt(value): value for value in values}.items(), key=lambda item: _in_order(item[1]))
    if len(distinct) > 12 and all(type(value) in (int, float) for value in values):
        positions = values
        axes.set_xscale("log" if min(values) > 0 and max(values) > 50 * min(values) else "linear")
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        place = {name: position for position, (name, _) in enumerate(distinct)}
        positions, names = [place[spelt(value)] for value in values], [short(name) for name in place]
        axes.set_xticks(range(len(names)), names, rotation=90 * (len(names) * max(map(len, names)) > 56))
        axes.margins(x=0.12)
    best = sorted(dict(zip(positions[::-1], means[::-1], strict=True)).items())
    dots = axes.scatter(positions[:_MAX_DOTS], means[:_MAX_DOTS], s=16, color=FAINT, linewidths=0)
    (line,) = axes.plot(*zip(*best, strict=True), color=COLOURS[0], marker="o", ms=4, lw=1.2)
    bar = axes.errorbar(positions[0], means[0], tried[0]["scores"][score]["std"], fmt="o", color=INK, capsize=3)
    others = [(dots, "other candidates")] * (len(best) < len(positions))
    legend_below(
        figure, *zip((line, "best at this value"), (bar, "best, with its folds' deviation"), *others, strict=True)
    )


def _in_order(value: Any) -> tuple[bool, Any]:
    return (False, value) if type(value) in (int, float) else (True, spelt(value))
