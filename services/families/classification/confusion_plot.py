"""The plot of a classifier's confusion matrix."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from rich.cells import cell_len

from scorewell.services.checkpoints import reserve
from scorewell.services.families.classification.details import ClassDetails
from scorewell.services.plots.canvas import INK, new_axes, short

_MAX_ANNOTATED_CLASSES = 60
_MOST_WRAPPED_CLASSES = 4
_WRAPPED_CHARACTERS = 13
_MAX_ANNOTATED_CELLS = 1000
_MAX_SHADED_CLASSES = 500
_BYTES_PER_SQUARE_INCH = 10**6


def _cell_text(value: float, whole: bool, tight: bool) -> str:
    if tight and value >= 1e6:
        return f"{value / 1e6:.1f}M"
    if tight and value >= 1000:
        return f"{value / 1e3:.0f}k"
    if whole or value >= 100:
        return f"{value:,.0f}"
    return f"{value:.2f}" if value <= 1 else f"{value:.3g}"


def _coarse(shares: Any) -> Any:
    """Cells too small to see are drawn in blocks, each as dark as its darkest."""
    for axis, size in enumerate(shares.shape):
        block = math.ceil(size / _MAX_SHADED_CLASSES)
        shares = np.maximum.reduceat(shares, np.arange(0, size, block), axis)
    return shares


def draw_confusion_matrix(figure: Figure, details: ClassDetails) -> None:
    rows = [short(name) for name in details.class_names]
    if len(rows) <= _MOST_WRAPPED_CLASSES:
        rows = [textwrap.fill(name, _WRAPPED_CHARACTERS) for name in rows]
    matrix = details.matrix if details.label_tables is None else details.label_tables.reshape(-1, 4)
    assert matrix is not None
    multilabel = details.rows.task == "multilabel"
    side = np.clip(0.27 * len(rows), 3.1, 14)
    if multilabel:
        columns, width, x_title, y_title = ["true neg.", "false pos.", "false neg.", "true pos."], 4, "", "Label"
    else:
        columns, width, x_title, y_title = rows, side, "Predicted", "True"
    margin = 0.07 * max(cell_len(line) for name in rows for line in name.split("\n"))
    slanted = not multilabel and margin * len(rows) > 2.7
    bottom_margin = 0.75 * margin if slanted else 0
    figure.set_size_inches(width + margin + 0.7, side + 1 + bottom_margin)
    # matplotlib holds each pixel of an image several times over. Every other plot is of a fixed, small size.
    reserve(_BYTES_PER_SQUARE_INCH * width * side)
    axes = new_axes(figure, "Confusion matrix", x_title, y_title)
    # Colour by share of the row, so that a large class does not wash out the others.
    shares = matrix / np.maximum(matrix.sum(1, keepdims=True), 1e-300)
    extent = (-0.5, shares.shape[1] - 0.5, shares.shape[0] - 0.5, -0.5)
    axes.imshow(_coarse(shares), cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
    figure.supxlabel("shaded by share of the row", size=9, color="#616e7c")
    every = math.ceil(len(rows) / _MAX_ANNOTATED_CLASSES)
    axes.set_yticks(range(0, len(rows), every), rows[::every])
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    step = 1 if multilabel else every
    axes.set_xticks(range(0, len(columns), step), columns[::step], **slant)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    tight = len(columns) > 7
    # A tight matrix leaves its zeros blank.
    annotated = np.argwhere(matrix > 0 if tight else matrix >= 0)
    if every > 1 or len(annotated) > _MAX_ANNOTATED_CELLS:
        return
    for row, column in annotated:
        text = _cell_text(matrix[row, column], matrix.dtype.kind == "i", tight)
        colour = "white" if shares[row, column] > 0.55 else INK
        axes.text(column, row, text, ha="center", va="center", size=7 if tight else 10, color=colour, in_layout=False)
