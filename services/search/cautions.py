"""Notes on rows and folds that are likely to mislead, although they may be meant."""

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.stats import rankdata

from scorewell.services.errors import shown
from scorewell.services.notes import Notes
from scorewell.services.search.examined import FEWEST_ROWS, Examined, as_numbers, n_distinct, row_hashes
from scorewell.services.splits.row_order import time_columns
from scorewell.services.training.data import SearchData

# These thresholds are judgements of when a note is worth reading. None of them refuses a search.
# Only the copied rows are scored too well, so a few duplicates hardly move a score.
_MANY_DUPLICATES = 0.05
# That every row has a copy is suspect only if chance would leave this share of them without one.
_MANY_SINGLE_ROWS = 0.25
# Nearly all tables are told apart by their first columns, which spares reading the others.
_FIRST_COLUMNS = 8
# The next three are rank correlations with y. This one is below 1, since ties or a few stray rows lower it.
_SORTED = 0.99
# On many rows even a slight trend is beyond luck, but it would hardly change the scores.
_TREND_OVER_DATES = 0.3
# The order of the rows need not be that of time, so it takes a stronger trend.
_TREND_OVER_ROWS = 0.5
# Every search is tested, on each of its dates. Luck reaches four standard errors in about one test in 16,000.
_STANDARD_ERRORS = 4
# From here on, a model that ignores the features has an accuracy that looks good.
_DOMINANT_SHARE = 0.9


def note_cautions(rows: Examined, data: SearchData, cv: dict[str, Any], notes: Notes) -> None:
    """`cv` has its defaults filled in."""
    if rows.n_rows < FEWEST_ROWS:
        return
    _note_dominant_class(data, notes)
    if data.times is not None or cv["strategy"] == "predefined":
        return
    if data.groups is None:
        _note_duplicates(rows, notes)
    is_amount = data.setup.role == "regressor"
    if data.y.ndim > 1 or not (is_amount or len(data.setup.labels or ()) == 2):
        return
    y = data.y[rows.sampled]
    along_rows = _trend(rows.sampled, y) if is_amount and data.groups is None else 0
    are_runs = cv["strategy"] in ("kfold", "train_test") and not cv["shuffle"]
    if are_runs and along_rows >= _SORTED:
        notes.add(
            "sorted_by_target",
            "The rows are sorted by y, so each fold is tested on values that its training rows lack, and the scores "
            'are too low. Set cv to {"strategy": "kfold", "shuffle": true}, or set time if y grows with time.',
        )
    elif not (are_runs and cv["strategy"] == "train_test"):
        is_shuffled = "random_state" in cv and cv.get("shuffle", True)
        _note_trend(rows, y, notes, drifts=is_shuffled and along_rows >= _TREND_OVER_ROWS)


def _note_dominant_class(data: SearchData, notes: Notes) -> None:
    setup = data.setup
    if setup.scoring[0] != "accuracy" or setup.labels is None or setup.multilabel:
        return
    totals = np.bincount(data.y, data.weight)
    share = totals.max() / totals.sum()
    if share >= _DOMINANT_SHARE:
        better = "average_precision" if len(setup.labels) == 2 else "f1_macro"
        notes.add(
            "accuracy_flatters",
            f"Always predicting {shown(setup.labels[totals.argmax()])} has an accuracy of {share:.3g}, so accuracy "
            f"says little about the rare rows. Rank by balanced_accuracy or {better}.",
            "accuracy",
        )


def _note_duplicates(rows: Examined, notes: Notes) -> None:
    if _share_of_repeats(row_hashes(rows.features[:, :_FIRST_COLUMNS])) < _MANY_DUPLICATES:
        return
    share = _share_of_repeats(rows.hashes)
    if share < _MANY_DUPLICATES:
        return
    by_chance = _hashes_of_independent_columns(rows)
    # With one or two columns, chance alone repeats many rows, but it does not give every row a copy.
    all_have_copies = _share_of_single_rows(rows.hashes) == 0 and _share_of_single_rows(by_chance) >= _MANY_SINGLE_ROWS
    # The margin of four allows for related columns, which repeat rows more often than independent ones do.
    if all_have_copies or _share_of_repeats(by_chance) < share / 4:
        notes.add(
            "duplicate_rows",
            f"{round(share * rows.n_rows):,} of {rows.n_rows:,} rows are duplicates of another row. A model that is "
            "tested on copies of its training rows looks too good. Remove them, or keep copies together with groups.",
        )


def _share_of_repeats(hashes: NDArray[np.uint64]) -> float:
    return 1 - n_distinct(hashes) / len(hashes)


def _share_of_single_rows(hashes: NDArray[np.uint64]) -> float:
    return float(pl.Series(hashes).is_unique().sum() / len(hashes))


def _hashes_of_independent_columns(rows: Examined) -> NDArray[np.uint64]:
    """With each column shuffled on its own. A table of a few categories repeats its rows even then."""
    rng = np.random.default_rng(0)
    hashes, order = row_hashes(rows.y), rng.permutation(rows.n_rows)
    for position in range(rows.n_columns):
        hashes = row_hashes(rows.column(position)[np.roll(order, rng.integers(rows.n_rows))]) + np.uint64(3) * hashes
        if _share_of_repeats(hashes) == 0:
            break
    return hashes


def _note_trend(rows: Examined, y: NDArray[Any], notes: Notes, *, drifts: bool) -> None:
    """`y` is that of the sample, and `drifts` says that shuffled folds meet a trend along the rows."""
    columns = rows.features[rows.sampled] if isinstance(rows.features, pl.DataFrame) else pl.DataFrame()
    for times in time_columns(columns):
        is_known = times.is_not_null().to_numpy()
        if _trend(as_numbers(times)[is_known], y[is_known]) >= _TREND_OVER_DATES:
            notes.add(
                "trend_in_time",
                f"y has a trend over column {shown(times.name)}, and these folds train on later rows than they test. "
                f"If the model is to predict the future, the scores flatter: set time to {shown(times.name)}.",
            )
            return
    if drifts:
        notes.add(
            "trend_in_time",
            "y has a trend along the rows, and the folds shuffle them. If the rows are in order of time, the scores "
            "flatter: set time, or use time_series.",
        )


def _trend(times: NDArray[Any], y: NDArray[Any]) -> float:
    """The size of their rank correlation; 0 where it could be luck."""
    if len(y) < FEWEST_ROWS or (y == y[0]).all() or (times == times[0]).all():
        return 0
    size = abs(float(np.corrcoef(rankdata(times), rankdata(y))[0, 1]))
    return size if size * math.sqrt(len(y) - 1) >= _STANDARD_ERRORS else 0
