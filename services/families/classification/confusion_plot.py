"""The plot of a classifier's confusion matrix."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scorewell.services.checkpoints import reserve
from scorewell.services.families.classification.details import Bundle
from scorewell.services.plots.canvas import INK, new_axes, short
from scorewell.services.reports.sections import class_names

_MAX_ANNOTATED_CLASSES = 60
_MAX_ANNOTATED_CELLS = 1000
_MAX_SHADED_CLASSES = 500
_BYTES_PER_SQUARE_INCH = 10**6


def matrix_of(bundle: Bundle) -> Any:
    tables = bundle.get("multilabel_confusion_matrix")
    return bundle["confusion_matrix"] if tables is None else tables.reshape(-1, 4)


def _cell_text(value: float, whole: bool, tight: bool) -> str:
    if value >= (10_000 if not tight else 1000):
        return f"{value:,.0f}" if not tight else f"{value / 1e3:.0f}k" if value < 1e6 else f"{value / 1e6:.1f}M"
    return f"{value:,.0f}" if whole or value >= 100 else f"{value:.2f}" if value <= 1 else f"{value:.3g}"


def _coarse(shares: Any) -> Any:
    """Cells too small to see are drawn in blocks, each as dark as its darkest."""
    for axis, size in enumerate(shares.shape):
        shares = np.maximum.reduceat(shares, np.arange(0, size, -(-size // _MAX_SHADED_CLASSES)), axis)
    return shares


def draw_confusion_matrix(figure: Figure, bundle: Bundle) -> None:
    matrix, rows = matrix_of(bundle), [short(name) for name in class_names(bundle)]
    multilabel = bundle["task"] == "multilabel"
    columns = ["true neg.", "false pos.", "false neg.", "true pos."] if multilabel else rows
    margin = 0.07 * max(len(name) * (1 if name.isascii() else 1.7) for name in rows)
    side, slanted = np.clip(0.27 * len(rows), 3.6, 14), not multilabel and margin * len(rows) > 3.2
    figure.set_size_inches((4 if multilabel else side) + margin + 0.9, side + 0.8 + 0.75 * margin * slanted)
    # matplotlib holds each pixel of an image several times over. Every other plot is of a fixed, small size.
    reserve(_BYTES_PER_SQUARE_INCH * (4 if multilabel else side) * side)
    axes = new_axes(figure, "Confusion matrix", *(("", "Label") if multilabel else ("Predicted", "True")))
    # Colour by share of the row, so that a large class does not wash out the others.
    shares = matrix / np.maximum(matrix.sum(1, keepdims=True), 1e-300)
    extent = (-0.5, shares.shape[1] - 0.5, shares.shape[0] - 0.5, -0.5)
    axes.imshow(_coarse(shares), cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
    axes.set_title("shaded by share of the row", loc="right", weight="normal", size=8, color="#616e7c")
    every, size = -(-len(rows) // _MAX_ANNOTATED_CLASSES), 9 if len(rows) <= 12 else 8
    axes.set_yticks(range(0, len(rows), every), rows[::every], size=size)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    step = 1 if multilabel else every
    axes.set_xticks(range(0, len(columns), step), columns[::step], size=size, **slant)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    tight = len(columns) > 7
    annotated = np.argwhere(matrix if tight else matrix >= 0)
    if every > 1 or len(annotated) > _MAX_ANNOTATED_CELLS:
        return
    for row, column in annotated:
        text = _cell_text(matrix[row, column], matrix.dtype.kind == "i", tight)
        colour = "white" if shares[row, column] > 0.55 else INK
        axes.text(column, row, text, ha="center", va="center", size=6.5 if tight else 10, color=colour, in_layout=False)
