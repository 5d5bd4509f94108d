"""A race's screens: first fits on a part of the first fold's training rows, which are scored on its test rows."""

import numpy as np

from scorewell.services.inputs.arrays import Indices
from scorewell.services.training.data import SearchData

# Each screen has this share of the rows of what follows it. Dropping after the first of five folds saves at most a
# factor of five. In replays of full searches, a screen on a quarter of that fold saved more.
_SHARE = 1 / 4
# With fewer rows, a screen says too little about how a candidate does with all of them.
_FEWEST_ROWS = 750
# With fewer, most candidates are too close to the leader to be dropped.
_FEWEST_TEST_ROWS = 250
# A quarter of a rare class could be too few rows to learn it from.
_FEWEST_OF_A_CLASS = 20
# A screen keeps at least three, so with fewer candidates it would save little more than it costs.
_FEWEST_CANDIDATES = 8
# A still smaller screen comes first only where it has this many rows. On hundreds of rows, it dropped many winners.
_FEWEST_ROWS_BEFORE_ANOTHER = 10_000
# `auto` has time for a whole fold of a smaller table. Its candidates differ much in how they gain from more rows.
_FEWEST_CELLS_WITH_AUTO = 300_000


def screens(data: SearchData, n_candidates: int, *, is_auto: bool) -> list[Indices]:
    """The training rows of each, the smallest first. Over time, the early folds are small anyway."""
    if data.times is not None or n_candidates < _FEWEST_CANDIDATES or len(data.folds.test_rows(0)) < _FEWEST_TEST_ROWS:
        return []
    rows, rng = data.folds.train_rows(0), np.random.default_rng(data.setup.seed)
    if is_auto and len(rows) * data.setup.n_features * _n_outputs(data) < _FEWEST_CELLS_WITH_AUTO:
        return []
    found: list[Indices] = []
    for fewest_rows in (_FEWEST_ROWS, _FEWEST_ROWS_BEFORE_ANOTHER):
        if _SHARE * len(rows) < fewest_rows:
            break
        rows = _part_of(rows, data, rng)
        found.insert(0, rows)
    return found


def _n_outputs(data: SearchData) -> int:
    n_classes = len(data.setup.labels or ())
    return n_classes if n_classes > 2 else 1


def _part_of(rows: Indices, data: SearchData, rng: np.random.Generator) -> Indices:
    """The same share of each class, but a rare one keeps enough rows to be learnt."""
    has_classes = data.setup.labels is not None and not data.setup.multilabel
    classes = data.y[rows] if has_classes else np.zeros(len(rows), np.intp)
    by_class, sizes = np.lexsort([rng.random(len(rows)), classes]), np.bincount(classes)
    place_in_class = np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes)
    n_kept = np.maximum(_SHARE * sizes, _FEWEST_OF_A_CLASS)
    return np.sort(rows[by_class[place_in_class < np.repeat(n_kept, sizes)]])
