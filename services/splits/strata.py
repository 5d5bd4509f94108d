"""What stratified folds keep in equal shares: classes, quantile bins of a number, or sets of labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewell.services.checkpoints import reserve
from scorewell.services.errors import Invalid
from scorewell.services.inputs.arrays import Coded, Floats, Indices, Mask

# More distinct whole numbers than this are probably amounts, not classes.
_MAX_NUMBERED_CLASSES = 100
_DEFAULT_BINS = 10
_FEWEST_ROWS_IN_A_BIN = 10


@dataclass(frozen=True)
class Strata:
    codes: Indices
    # None unless a number was cut into bins.
    n_bins: int | None = None


def looks_like_classes(y: Coded) -> bool:
    return y.kind != "number" or len(y.values) <= min(_MAX_NUMBERED_CLASSES, len(y) // 2)


def can_stratify(classes: Coded, n_folds: int) -> bool:
    """Whether scikit-learn takes them as classes. A hold-out counts as one fold."""
    sizes = np.bincount(classes.codes)
    return bool(sizes.max() >= n_folds if n_folds > 1 else sizes.min() >= 2)


def strata_of(y: Coded | NDArray[Any] | None, n_bins: int | None, n_folds: int) -> Strata:
    """`y` holds classes, numbers, or a boolean matrix of labels."""
    if y is None or (isinstance(y, np.ndarray) and y.ndim == 2 and y.dtype != bool):
        raise Invalid.at("/y", "Stratifying needs y to hold one class or one number a row, or multilabel rows.")
    if isinstance(y, np.ndarray) and y.ndim == 1:
        return _quantile_bins(y, n_bins, n_folds)
    if n_bins is not None:
        raise Invalid.at("/cv/n_bins", "n_bins has no effect on classes or labels. It divides a numeric target.")
    return Strata(y.codes if isinstance(y, Coded) else _label_sets(y, n_folds))


def _quantile_bins(values: Floats, n_bins: int | None, n_folds: int) -> Strata:
    """Equal values share a bin, as with pandas' `qcut`, so there may be fewer bins than were asked for."""
    if n_bins is None:
        n_bins = max(min(len(values) // max(n_folds, _FEWEST_ROWS_IN_A_BIN), _DEFAULT_BINS), 2)
    rows_in_a_bin = max(n_folds, 2)
    if n_bins * rows_in_a_bin > len(values):
        detail = f"{n_bins:,} bins need {rows_in_a_bin:,} rows each, and there are {len(values):,} rows."
        raise Invalid.at("/cv/n_bins", f"{detail} Ask for fewer bins or folds.")
    reserve(48 * len(values))
    last_of_each = np.arange(1, n_bins) * (len(values) - 1) // n_bins
    return Strata(_without_single_rows(np.searchsorted(np.sort(values)[last_of_each], values)), n_bins)


def _label_sets(labels: Mask, n_folds: int) -> Indices:
    """Rows with the same labels go together. Where those are too few for every fold, their rarest label decides."""
    reserve(3 * labels.size + 64 * len(labels))
    rarest_first = labels[:, np.argsort(labels.sum(axis=0), kind="stable")]
    packed = np.ascontiguousarray(np.packbits(rarest_first, axis=1))
    _, sets, sizes = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True, return_counts=True)
    is_common = (sizes[sets] >= max(n_folds, 2)) | ~labels.any(axis=1)
    return _without_single_rows(np.where(is_common, sets, len(sizes) + rarest_first.argmax(axis=1)))


def _without_single_rows(strata: Indices) -> Indices:
    """A stratum of one row cannot be divided, so it joins the largest one."""
    sizes = np.bincount(strata)
    return np.unique(np.where(sizes[strata] == 1, sizes.argmax(), strata), return_inverse=True)[1]
