"""Plots of a regressor's rows."""

import math

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

from scorewell.services.families.regression.rows import Regression
from scorewell.services.inputs.arrays import Floats
from scorewell.services.plots.canvas import COLOURS, MAX_DOTS, NARROW, new_axes

_MAX_OUTPUTS = 6
_DENSITY = LinearSegmentedColormap.from_list("density", ["#bcdcf0", COLOURS[0], "#04263b"])


def can_draw_values(rows: Regression) -> bool:
    """Beyond this, an axis's span is itself too large for a float."""
    return bool(max(np.abs(rows.true).max(), np.abs(rows.pred).max()) < 1e300)


def _padded_range(values: Floats) -> tuple[float, float]:
    # Values that are all zero still need a range.
    pad = max(np.ptp(values) / 100, np.abs(values).max() / 1e9) or 1
    return values.min() - pad, values.max() + pad


def draw_regression(figure: Figure, rows: Regression, *, residuals: bool, stacked: bool = False) -> None:
    outputs = rows.outputs[:_MAX_OUTPUTS]
    n_columns = 1 if stacked else min(len(outputs), 2)
    n_lines = math.ceil(len(outputs) / n_columns)
    if len(outputs) > 1:
        figure.set_size_inches(NARROW if stacked else 8, 3.3 * n_lines)
    for index, output in enumerate(outputs):
        if residuals:
            x, y = output.pred, output.error
            title, x_title, y_title = "Residuals", "Predicted", "Actual minus predicted"
        else:
            x, y = output.true, output.pred
            title, x_title, y_title = "Predicted against actual", "Actual", "Predicted"
        if len(outputs) > 1:
            title += f", output {index + 1} of {len(rows.outputs)}"
        axes = new_axes(figure, title, x_title, y_title, (n_lines, n_columns, index + 1))
        if len(x) <= MAX_DOTS:
            axes.scatter(x, y, s=14, color=COLOURS[0], alpha=0.7 if len(x) < 300 else 0.35, linewidths=0)
        else:
            ranges = [_padded_range(x), _padded_range(y)]
            *_, cells = axes.hist2d(
                x, y, bins=90, range=ranges, weights=output.weight, norm=LogNorm(), cmap=_DENSITY, rasterized=True
            )
            figure.colorbar(cells, ax=axes, label="Rows" if output.weight is None else "Weight", format="%g", aspect=30)
        axes.grid()
        # More ticks than this run into each other once they have six digits.
        axes.locator_params(axis="x", nbins=4)
        anchor = float(np.median(x))
        axes.axline((anchor, 0 if residuals else anchor), slope=0 if residuals else 1, color=COLOURS[1], lw=1, ls="--")
