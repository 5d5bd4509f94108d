"""The plot of which rows each split trains and tests on."""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from scorewell.services.plots.canvas import COLOURS, legend_below, new_axes

_MAX_SPLITS = 50
_MAX_COLUMNS = 700


def draw_splits(figure: Figure, reply: dict[str, Any]) -> None:
    n_rows, splits = reply["n_samples"], reply["splits"][:_MAX_SPLITS]
    shown = np.linspace(0, n_rows - 1, min(n_rows, _MAX_COLUMNS)).round().astype(int)
    figure.set_size_inches(7, np.clip(1.3 + 0.3 * len(splits), 1.8, 8))
    title = reply["cv"]["strategy"]
    if reply["n_splits"] > len(splits):
        title += f", the first {len(splits)} of {reply['n_splits']:,}"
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
