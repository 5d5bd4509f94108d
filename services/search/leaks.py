"""Columns that give the target away: a copy of it, or a repeated id whose rows share it.

Each check first looks at a sample of all columns at once. That clears nearly every column, and only the others are
read whole.
"""

import math
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scorewell.services.checkpoints import checked
from scorewell.services.errors import Invalid, listed, shown
from scorewell.services.inputs.arrays import Floats, Indices
from scorewell.services.notes import Notes
from scorewell.services.search.examined import Examined, codes_of
from scorewell.services.training.data import Folds, SearchData

_ID_NAME = (
    r"(?i:(^|[_ .-])(id|uuid|guid|key|no|nr|number)$|^id[_ .-]"
    r"|^(patient|subject|participant|person|user|customer|client|account|device|session|speaker)(id)?$)|[a-z]I[dD]$"
)
# A pattern counts once luck would make it, in any of the columns, in fewer than one of about 150,000 tables.
_BEYOND_CHANCE = 12.0
_FEWEST_ROWS = 20
# With this many values, a column may be an id whatever its name. With fewer, it is a category.
_MANY_VALUES = 20
_FEWEST_NAMED_IDS = 6
# The share of the rows that must repeat an earlier row's id, and the share of test rows whose id was in training.
_MANY_REPEATS = 0.25
_MANY_REPEATS_OF_A_NAMED_ID = 0.05
_MANY_KNOWN_ROWS = 0.1
# A named id may have this share of the mixed targets that chance would give it, as some labels are mistyped.
_STRAY_TARGETS = 0.1
_MOST_OUTPUTS = 20
# A copy may be rounded, which merges some of the target's values.
_VALUES_KEPT_BY_A_COPY = 0.9


class _Copy(NamedTuple):
    position: int
    # Otherwise it may be an honest cause, as the day is of a total that only grows.
    is_certain: bool


def check_leaks(
    rows: Examined, data: SearchData, vouched_for: Collection[str], notes: Notes, *, own_folds: bool
) -> None:
    """`vouched_for` are the columns that the caller named as features. A matrix has no names, and gets only notes."""
    names = rows.features.columns if isinstance(rows.features, pl.DataFrame) else None
    if rows.n_rows < _FEWEST_ROWS:
        return
    copies = list(_copies(rows, data))
    if names is not None:
        refused = [names[copy.position] for copy in copies if copy.is_certain]
        _refuse_copies([name for name in dict.fromkeys(refused) if name not in vouched_for])
    if copies:
        shown_columns = listed(dict.fromkeys(names[copy.position] if names else copy.position for copy in copies))
        message = f"Column {shown_columns} of X matches y row for row. Unless it is known before y, the scores flatter."
        notes.add("feature_equals_target", message)
    if names is not None and data.groups is None:
        settled = {*vouched_for, *(names[copy.position] for copy in copies)}
        suspects = {position: name for position, name in enumerate(names) if name not in settled}
        _refuse_repeated_ids(rows, suspects, data, own_folds=own_folds)


def _refuse_copies(names: list[str]) -> None:
    if names:
        raise Invalid.at(
            "/exclude",
            f"Column {listed(names)} is a copy of the target: its values match those of y one to one, so any model "
            "would look perfect. Name it in exclude. If it is known before the target, name it in X or treat.",
        )


def _is_beyond_chance(values: Indices, y: Indices, n_columns: int) -> bool:
    """Whether luck cannot explain how often a row has the target of an earlier row with its value."""
    surprise = -np.log(np.bincount(y)[y] / len(y))
    first_of_each_pair = np.unique(_pairs(values, y), return_index=True)[1]
    return bool(surprise.sum() - surprise[first_of_each_pair].sum() >= _BEYOND_CHANCE + math.log(n_columns))


def _pairs(values: Indices, y: Indices) -> Indices:
    return values.astype(np.int64) * (int(y.max()) + 1) + y


def _n_distinct(values: NDArray[Any]) -> int:
    return pl.Series(values).n_unique()


# Copies of the target


def _copies(rows: Examined, data: SearchData) -> Iterator[_Copy]:
    is_amount = data.setup.role == "regressor"
    for y in rows.y.reshape(rows.n_rows, -1).T[:_MOST_OUTPUTS]:
        for position in checked(_may_be_copies(rows, y, is_amount=is_amount)):
            column = rows.column(position)
            judged = _independent_rows(y, data.groups)
            if is_amount and rows.is_numeric(position):
                if _has_the_same_ranks(column[judged], y[judged], rows.n_columns):
                    in_order = y if data.times is None else y[np.lexsort([y, data.times])]
                    may_be_a_cause = rows.n_columns == 1 or _is_monotonic(np.diff(in_order))
                    yield _Copy(position, not may_be_a_cause or np.array_equal(column, y))
            elif _matches_one_to_one(column[judged], y[judged], rows.n_columns, is_amount=is_amount):
                yield _Copy(position, True)


def _may_be_copies(rows: Examined, y: NDArray[Any], *, is_amount: bool) -> list[int]:
    """In the sample, a copy has one value for each value of the target, and moves with an amount."""
    sampled = y[rows.sampled]
    order = np.argsort(sampled)
    is_tie = sampled[order][1:] == sampled[order][:-1]
    later, earlier = rows.sample[order[1:]], rows.sample[order[:-1]]
    rises, falls = later > earlier, later < earlier
    is_possible = ~(rises | falls)[is_tie].any(axis=0)
    if is_amount and _n_distinct(sampled) >= _MANY_VALUES:
        is_possible &= rises.any(axis=0) != falls.any(axis=0)
    elif not is_tie.all():
        is_possible &= (rises | falls | np.isnan(later)).any(axis=0)
    return list(np.flatnonzero(is_possible).tolist())


def _independent_rows(y: NDArray[Any], groups: Indices | None) -> Indices | slice:
    """Where each group has one target, its rows count as one."""
    if groups is None or _n_distinct(_pairs(groups, codes_of(y))) > _n_distinct(groups):
        return slice(None)
    return np.unique(groups, return_index=True)[1]


def _is_monotonic(steps: Floats) -> bool:
    return bool((steps >= 0).all() or (steps <= 0).all())


def _has_the_same_ranks(column: Floats, y: Floats, n_columns: int) -> bool:
    is_known = ~np.isnan(column)
    if is_known.mean() < 0.5:
        return False
    order = np.argsort(y[is_known])
    column, y = column[is_known][order], y[is_known][order]
    steps, is_tie = np.diff(column), np.diff(y) == 0
    n_steps = np.count_nonzero(steps)
    if steps[is_tie].any() or not _is_monotonic(steps) or n_steps < _VALUES_KEPT_BY_A_COPY * np.count_nonzero(~is_tie):
        return False
    return int(n_steps) + 1 >= _MANY_VALUES or _is_beyond_chance(codes_of(column), codes_of(y), n_columns)


def _matches_one_to_one(column: Floats, y: NDArray[Any], n_columns: int, *, is_amount: bool) -> bool:
    """A gap may stand for a class, as in a column of "yes" or nothing. Or a copy may simply lack some rows."""
    is_known = ~np.isnan(column)
    every_row = np.ones(len(column), bool)
    readings = [every_row, is_known] if 0.5 <= is_known.mean() < 1 else [every_row]
    for kept in readings:
        values, targets = codes_of(column[kept]), codes_of(y[kept])
        n_values = int(values.max()) + 1
        # Every id matches a target whose amounts all differ.
        if n_values != targets.max() + 1 or (is_amount and n_values >= _MANY_VALUES):
            continue
        if _n_distinct(_pairs(values, targets)) == n_values and _is_beyond_chance(values, targets, n_columns):
            return True
    return False


# Repeated ids


def _refuse_repeated_ids(rows: Examined, suspects: dict[int, str], data: SearchData, *, own_folds: bool) -> None:
    is_possible = _may_be_ids(rows)
    named = [position for position, name in suspects.items() if re.search(_ID_NAME, name)]
    others = [position for position in suspects if is_possible[position] and position not in named]
    # A patient's age has one label too, but the id has more values.
    others.sort(key=lambda position: -_n_distinct(rows.sample[:, position]))
    if not named and not others:
        return
    y, follows_time = codes_of(rows.y), data.times is not None
    for position in checked(named + others):
        n_ids = _n_leaking_ids(rows, position, y, is_named=position in named)
        # Times, or the caller's own folds, may keep an id on one side. Other folds do so only by luck.
        if not n_ids or ((follows_time or own_folds) and not _is_on_both_sides(rows.column(position), data.folds)):
            continue
        name = shown(suspects[position])
        if follows_time or own_folds:
            remedy = f"Set groups to {name} and use grouped folds instead of these."
        else:
            remedy = f"Set groups to {name}, which keeps such rows on one side of every split."
        raise Invalid.at(
            "/groups",
            f"Column {name} repeats {n_ids:,} values like ids, and rows with the same one have the same target. "
            f"A model would recognise them from its training rows. {remedy} "
            "If it is made from y, name it in exclude. If new rows will have these values, name it in X or treat.",
        )


def _is_on_both_sides(ids: Floats, folds: Folds) -> bool:
    last = len(folds) - 1
    return bool(np.isin(ids[folds.test_rows(last)], ids[folds.train_rows(last)]).mean() >= _MANY_KNOWN_ROWS)


def _may_be_ids(rows: Examined) -> NDArray[np.bool_]:
    """In the sample, such a column holds text or whole numbers, and equal values have equal targets."""
    order = np.argsort(rows.sample, axis=0)
    values, y = np.take_along_axis(rows.sample, order, axis=0), codes_of(rows.y[rows.sampled])[order]
    disagrees = (values[1:] == values[:-1]) & (y[1:] != y[:-1])
    is_possible: NDArray[np.bool_] = ~disagrees.any(axis=0) & ~(values % 1 > 0).any(axis=0)
    return is_possible


def _n_leaking_ids(rows: Examined, position: int, all_y: Indices, *, is_named: bool) -> int:
    """0 unless the column is a repeated id with one target each. A name such as patient_id lowers the bar."""
    column = rows.column(position)
    if not (_FEWEST_NAMED_IDS if is_named else _MANY_VALUES) <= _n_distinct(column) < rows.n_rows:
        return 0
    # Copies of a row agree with each other whatever the column means.
    kept = rows.distinct_rows[~np.isnan(column[rows.distinct_rows])]
    values, y = codes_of(column[kept]), all_y[kept]
    n_ids = int(values.max()) + 1
    if len(kept) - n_ids < (_MANY_REPEATS_OF_A_NAMED_ID if is_named else _MANY_REPEATS) * len(kept):
        return 0
    n_disagreements = _n_distinct(_pairs(values, y)) - n_ids
    by_chance = _n_distinct(_pairs(values, np.random.default_rng(0).permutation(y))) - n_ids
    n_allowed = _STRAY_TARGETS * by_chance if is_named else 0
    if n_disagreements > n_allowed or not _is_beyond_chance(values, y, rows.n_columns):
        return 0
    if not is_named and rows.is_numeric(position) and _neighbours_are_alike(values, y):
        return 0
    return n_ids


def _neighbours_are_alike(values: Indices, y: Indices) -> bool:
    """Whether the target follows the number, as it may follow an age. Neighbouring ids have nothing in common."""
    by_value = y[np.unique(values, return_index=True)[1]]
    shuffled = np.random.default_rng(0).permutation(by_value)
    return bool(np.abs(np.diff(by_value)).sum() <= 0.5 * np.abs(np.diff(shuffled)).sum())
