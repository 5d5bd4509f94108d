"""Ids that several rows share, together with their target, as the visits of a patient share a diagnosis."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from scorewell.services.checkpoints import checked
from scorewell.services.inputs.arrays import Indices
from scorewell.services.search.examined import MANY_VALUES, Examined, codes_of, is_beyond_chance, n_distinct, pairs

_ID_NAME = (
    r"(?i:(^|[_ .-])(id|uuid|guid|key|no|nr|number)$|^id[_ .-]"
    r"|^(patient|subject|participant|person|user|customer|client|account|device|session|speaker)(id)?$)|[a-z]I[dD]$"
)
# With fewer values, a column is more likely a category than an id, whatever its name.
_FEWEST_NAMED_IDS = 6
# The share of the rows that must repeat an earlier row's id. Only those rows can leak, so a few repeats are harmless.
# A name like an id's is evidence in itself, and lowers the bar.
_MANY_REPEATS = 0.25
_MANY_REPEATS_OF_A_NAMED_ID = 0.05
# A named id may have this share of the mixed targets that chance would give it, as some labels are mistyped.
_STRAY_TARGETS = 0.1
# A table that was appended to itself has each row twice. More copies under an id are its repeated records.
_MOST_ACCIDENTAL_COPIES = 2.5


def is_named_like_an_id(name: str) -> bool:
    return re.search(_ID_NAME, name) is not None


def repeated_ids(rows: Examined, suspects: dict[int, str]) -> Iterator[tuple[int, int]]:
    """The position of each, with its number of values; the likeliest first. `suspects` are names by position."""
    is_possible = _may_be_ids(rows)
    named = [position for position, name in suspects.items() if is_named_like_an_id(name)]
    others = [position for position in suspects if is_possible[position] and position not in named]
    # A patient's age has one label too, but the id has more values.
    others.sort(key=lambda position: -n_distinct(rows.sample[:, position]))
    if not named and not others:
        return
    y = codes_of(rows.y)
    for position in checked(named + others):
        if n_ids := _n_leaking_ids(rows, position, y, is_named=position in named):
            yield position, n_ids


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
    if not (_FEWEST_NAMED_IDS if is_named else MANY_VALUES) <= n_distinct(column) < rows.n_rows:
        return 0
    # Copies of a row agree with each other whatever the column means.
    kept = rows.distinct_rows
    if is_named and rows.n_rows > _MOST_ACCIDENTAL_COPIES * len(kept):
        kept = np.arange(rows.n_rows)
    kept = kept[~np.isnan(column[kept])]
    values, y = codes_of(column[kept]), all_y[kept]
    n_ids = int(values.max()) + 1
    if len(kept) - n_ids < (_MANY_REPEATS_OF_A_NAMED_ID if is_named else _MANY_REPEATS) * len(kept):
        return 0
    n_disagreements = n_distinct(pairs(values, y)) - n_ids
    by_chance = n_distinct(pairs(values, np.random.default_rng(0).permutation(y))) - n_ids
    n_allowed = _STRAY_TARGETS * by_chance if is_named else 0
    if n_disagreements > n_allowed or not is_beyond_chance(values, y, rows.n_columns):
        return 0
    if not is_named and rows.is_numeric(position) and _neighbours_are_alike(values, y):
        return 0
    return n_ids


def _neighbours_are_alike(values: Indices, y: Indices) -> bool:
    """Whether the target follows the number, as it may follow an age. Neighbouring ids have nothing in common."""
    by_value = y[np.unique(values, return_index=True)[1]]
    shuffled = np.random.default_rng(0).permutation(by_value)
    # For ids the two sums are about equal, so half is a clear margin.
    return bool(np.abs(np.diff(by_value)).sum() <= 0.5 * np.abs(np.diff(shuffled)).sum())
