"""Columns that are the target again, in another spelling or on another scale."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scorewell.services.checkpoints import checked
from scorewell.services.inputs.arrays import Floats, Indices
from scorewell.services.search.examined import MANY_VALUES, Examined, codes_of, is_beyond_chance, n_distinct, pairs
from scorewell.services.training.data import SearchData

# Each output is compared with every column, so this bounds the time of the check.
_MOST_OUTPUTS = 20
# A copy may be rounded, which merges some of the target's values.
_VALUES_KEPT_BY_A_COPY = 0.9


class Copy(NamedTuple):
    position: int
    # Otherwise it may be an honest cause, as the day is of a total that only grows.
    is_certain: bool


def copies_of_target(rows: Examined, data: SearchData) -> Iterator[Copy]:
    is_amount = data.setup.role == "regressor"
    for y in rows.y.reshape(rows.n_rows, -1).T[:_MOST_OUTPUTS]:
        for position in checked(_may_be_copies(rows, y, is_amount=is_amount)):
            column = rows.column(position)
            judged = _independent_rows(y, data.groups)
            if is_amount and rows.is_numeric(position):
                if _has_the_same_ranks(column[judged], y[judged], rows.n_columns):
                    in_order = y if data.times is None else y[np.lexsort([y, data.times])]
                    may_be_a_cause = rows.n_columns == 1 or _is_monotonic(np.diff(in_order))
                    yield Copy(position, not may_be_a_cause or np.array_equal(column, y))
            elif _matches_one_to_one(column[judged], y[judged], rows.n_columns, is_amount=is_amount):
                yield Copy(position, True)


def _may_be_copies(rows: Examined, y: NDArray[Any], *, is_amount: bool) -> list[int]:
    """In the sample, a copy has one value for each value of the target, and moves with an amount."""
    sampled = y[rows.sampled]
    order = np.argsort(sampled)
    is_tie = sampled[order][1:] == sampled[order][:-1]
    later, earlier = rows.sample[order[1:]], rows.sample[order[:-1]]
    rises, falls = later > earlier, later < earlier
    is_possible = ~(rises | falls)[is_tie].any(axis=0)
    if is_amount and n_distinct(sampled) >= MANY_VALUES:
        is_possible &= rises.any(axis=0) != falls.any(axis=0)
    elif not is_tie.all():
        is_possible &= (rises | falls | np.isnan(later)).any(axis=0)
    return list(np.flatnonzero(is_possible).tolist())


def _independent_rows(y: NDArray[Any], groups: Indices | None) -> Indices | slice:
    """Where each group has one target, its rows count as one."""
    if groups is None or n_distinct(pairs(groups, codes_of(y))) > n_distinct(groups):
        return slice(None)
    return np.unique(groups, return_index=True)[1]


def _is_monotonic(steps: Floats) -> bool:
    return bool((steps >= 0).all() or (steps <= 0).all())


def _has_the_same_ranks(column: Floats, y: Floats, n_columns: int) -> bool:
    is_known = ~np.isnan(column)
    # A column that is mostly missing gives away the target of only a minority of the rows.
    if is_known.mean() < 0.5:
        return False
    order = np.argsort(y[is_known])
    column, y = column[is_known][order], y[is_known][order]
    steps, is_tie = np.diff(column), np.diff(y) == 0
    n_steps = np.count_nonzero(steps)
    if steps[is_tie].any() or not _is_monotonic(steps) or n_steps < _VALUES_KEPT_BY_A_COPY * np.count_nonzero(~is_tie):
        return False
    return int(n_steps) + 1 >= MANY_VALUES or is_beyond_chance(codes_of(column), codes_of(y), n_columns)


def _matches_one_to_one(column: Floats, y: NDArray[Any], n_columns: int, *, is_amount: bool) -> bool:
    """A gap may stand for a class, as in a column of "yes" or nothing. Or a copy may simply lack some rows."""
    is_known = ~np.isnan(column)
    every_row = np.ones(len(column), bool)
    readings = [every_row, is_known] if 0.5 <= is_known.mean() < 1 else [every_row]
    for kept in readings:
        values, targets = codes_of(column[kept]), codes_of(y[kept])
        n_values = int(values.max()) + 1
        # Every id matches a target whose amounts all differ.
        if n_values != targets.max() + 1 or (is_amount and n_values >= MANY_VALUES):
            continue
        if n_distinct(pairs(values, targets)) == n_values and is_beyond_chance(values, targets, n_columns):
            return True
    return False
