"""Rows held out of a training set, to see when boosting should stop.

The test fold would flatter, and a shuffled split would validate a group on itself, or the past on the future.
"""

import numpy as np

from scorewell.services.estimators.inputs import TrainingSet
from scorewell.services.inputs.arrays import Indices, Mask

# A tenth of the rows, but up to a fifth where that would be fewer than these.
_ENOUGH_ROWS = 1000


def hold_out(training: TrainingSet, seed: int, *, has_classes: bool) -> tuple[TrainingSet, TrainingSet]:
    """The rows to fit on, and those to validate on."""
    n_rows, rng = len(training.targets), np.random.default_rng(seed)
    share = min(max(_ENOUGH_ROWS / n_rows, 0.1), 0.2)
    classes = np.unique(training.targets, return_inverse=True)[1] if has_classes else np.zeros(n_rows, np.intp)
    if training.times is not None:
        is_held = _last_units(training.times, share)
    elif training.groups is not None:
        is_held = _last_units(rng.permutation(int(training.groups.max()) + 1)[training.groups], share)
    else:
        is_held = _of_each_class(classes, share, rng)
    # A class can be validated only if it was learnt.
    is_held &= np.isin(classes, classes[~is_held])
    if not is_held.any():
        raise ValueError("Early stopping needs rows to hold out, and there are too few rows, groups or times.")
    return training.take(np.flatnonzero(~is_held)), training.take(np.flatnonzero(is_held))


def _last_units(units: Indices, share: float) -> Mask:
    """The rows of the highest-numbered units. No unit is divided, and the first one is never taken."""
    first_held = max(np.quantile(units, 1 - share, method="higher"), units.min() + 1)
    is_held: Mask = units >= first_held
    return is_held


def _of_each_class(classes: Indices, share: float, rng: np.random.Generator) -> Mask:
    by_class = np.lexsort([rng.random(len(classes)), classes])
    is_held, step = np.zeros(len(classes), bool), round(1 / share)
    is_held[by_class[step - 1 :: step]] = True
    return is_held
