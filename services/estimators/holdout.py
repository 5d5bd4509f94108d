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
    if training.weight is not None and not training.weight.all():
        # Such rows neither teach nor validate.
        training = training.take(np.flatnonzero(training.weight))
    n_rows, rng = len(training.targets), np.random.default_rng(seed)
    share = min(max(_ENOUGH_ROWS / n_rows, 0.1), 0.2)
    classes = np.unique(training.targets, return_inverse=True)[1] if has_classes else np.zeros(n_rows, np.intp)
    if training.times is not None:
        is_held = _latest(training.times, share)
    elif training.groups is not None:
        is_held = _whole_groups(training.groups, classes, share, rng)
    else:
        is_held = _of_each_class(classes, share, rng)
    # A class can be validated only if it was learnt.
    is_held &= np.isin(classes, classes[~is_held])
    if not is_held.any():
        raise ValueError("Early stopping needs rows to hold out, and there are too few rows, groups or times.")
    if has_classes and np.ptp(classes[is_held]) == 0:
        raise ValueError("Early stopping needs two classes among the rows that it holds out, and they have one.")
    return training.take(np.flatnonzero(~is_held)), training.take(np.flatnonzero(is_held))


def _latest(times: Indices, share: float) -> Mask:
    """No time is divided, and the first one is never taken."""
    first_held = max(np.quantile(times, 1 - share, method="higher"), times.min() + 1)
    is_held: Mask = times >= first_held
    return is_held


def _whole_groups(groups: Indices, classes: Indices, share: float, rng: np.random.Generator) -> Mask:
    """Groups are drawn apart for each class, since often all rows of a group have the same one."""
    _, first_rows, group_of_row, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    is_held, class_of_group = np.zeros(len(sizes), bool), classes[first_rows]
    for each in np.unique(class_of_group):
        own = rng.permutation(np.flatnonzero(class_of_group == each))
        wanted = share * sizes[own].sum()
        # A group that is far too large is taken only where no other is smaller, and one group always stays.
        drawn = own[sizes[own] <= max(1.5 * wanted, sizes[own].min())][: len(own) - 1]
        rows_before = sizes[drawn].cumsum() - sizes[drawn]
        is_held[drawn[rows_before < wanted]] = True
    return is_held[group_of_row]


def _of_each_class(classes: Indices, share: float, rng: np.random.Generator) -> Mask:
    by_class = np.lexsort([rng.random(len(classes)), classes])
    is_held, step = np.zeros(len(classes), bool), round(1 / share)
    is_held[by_class[step - 1 :: step]] = True
    return is_held
