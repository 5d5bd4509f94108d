"""Counts of pairs of labels, as in a confusion matrix or a contingency table."""

from dataclasses import dataclass

import numpy as np

from scorewell.services.inputs.arrays import Floats, Indices
from scorewell.services.metrics.rows import tally


@dataclass(frozen=True)
class Cells:
    """The cells of the table that rows fall in."""

    true: Indices
    pred: Indices
    weight: Floats

    @classmethod
    def count(cls, true: Indices, pred: Indices, shape: tuple[int, int], weight: Floats | None) -> "Cells":
        size = shape[0] * shape[1]
        if size == 4 and shape[0] == 2 and weight is None:
            both, trues, preds = np.count_nonzero(true & pred), np.count_nonzero(true), np.count_nonzero(pred)
            totals = np.array([len(true) - trues - preds + both, preds - both, trues - both, both], np.float64)
            return cls(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), totals)
        cell = true.astype(np.int64) * shape[1] + pred
        if size > max(len(true), 1024):
            cells, cell = np.unique(cell, return_inverse=True)
        else:
            cells = np.arange(size)
        return cls(cells // shape[1], cells % shape[1], tally(cell, len(cells), weight))
