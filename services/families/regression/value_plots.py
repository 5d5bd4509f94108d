"""Plots of a regressor's rows."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

from scorewell.services.families.regression.rows import Regression
from scorewell.services.plots.canvas import COLOURS, MAX_DOTS, new_axes

_MAX_OUTPUTS = 6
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
        if len(x) <= MAX_DOTS:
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
