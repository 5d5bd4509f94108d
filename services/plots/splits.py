"""The plot of which rows each split trains and tests on."""

from typing import Any, Protocol

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from scorewell.services.inputs.arrays import Indices
from scorewell.services.plots.canvas import COLOURS, legend_below, new_axes

_MAX_SPLITS = 50
_MAX_COLUMNS = 700


class Timeline(Protocol):
    @property
    def codes(self) -> Indices:
        """Each row's place among the distinct times."""

    def spelt(self, code: int) -> str: ...


def draw_splits(figure: Figure, reply: dict[str, Any], timeline: Timeline | None = None) -> None:
    """With a timeline, the columns are the distinct times, since the rows may be in any order."""
    column_of_row = np.arange(reply["n_samples"]) if timeline is None else timeline.codes
    n_columns, splits = int(column_of_row.max()) + 1, reply["splits"][:_MAX_SPLITS]
    shown = np.linspace(0, n_columns - 1, min(n_columns, _MAX_COLUMNS)).round().astype(int)
    figure.set_size_inches(7, np.clip(1.3 + 0.3 * len(splits), 1.8, 8))
    title = reply["cv"]["strategy"]
    if reply["n_splits"] > len(splits):
        title += f", the first {len(splits)} of {reply['n_splits']:,}"
    unit = "Row" if timeline is None else "Time"
    axes = new_axes(figure, title, unit if n_columns == len(shown) else f"{unit} ({len(shown)} shown)", "Split")
    colours = ListedColormap(["#eef0f2", COLOURS[5], COLOURS[1]])
    for index, split in enumerate(splits):
        role = np.zeros(n_columns, np.uint8)
        role[column_of_row[split["train"]]] = 1
        role[column_of_row[split["test"]]] = 2
        extent = (-0.5, n_columns - 0.5, index + 0.4, index - 0.4)
        axes.imshow(role[None, shown], colours, vmin=0, vmax=2, aspect="auto", interpolation="nearest", extent=extent)
    axes.set_ylim(len(splits) - 0.5, -0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        axis.set_major_formatter("{x:,.0f}")
    if timeline is not None:
        # Dates with a time of day need more room.
        n_ticks = 5 if len(timeline.spelt(n_columns - 1)) <= len("2024-03-31") else 3
        ticks = np.unique(np.linspace(0, n_columns - 1, n_ticks).round().astype(int))
        axes.set_xticks(ticks, [timeline.spelt(tick) for tick in ticks])
    legend_below(figure, [Patch(color=COLOURS[5]), Patch(color=COLOURS[1])], ["train", "test"])
