"""Columns that give the target away: which are refused, which get a note, and the remedy for each."""

from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from scorewell.services.errors import Invalid, listed, shown
from scorewell.services.inputs.arrays import Floats
from scorewell.services.inputs.source import Source
from scorewell.services.inputs.table import column_type
from scorewell.services.notes import Notes
from scorewell.services.search.examined import FEWEST_ROWS, Examined
from scorewell.services.search.repeated_ids import is_named_like_an_id, repeated_ids
from scorewell.services.search.target_copies import copies_of_target
from scorewell.services.training.data import Folds, SearchData

# Folds leak if this share of their test rows have an id that was in training. A few ids that straddle the cut of a
# backtest hardly move the score, and are no reason to refuse it.
_MANY_KNOWN_ROWS = 0.1


def check_leaks(
    rows: Examined, data: SearchData, vouched_for: Collection[str], source: Source, *, own_folds: bool
) -> None:
    """`vouched_for` are the columns that the caller named as features. A matrix has no names, and gets only notes."""
    if rows.n_rows < FEWEST_ROWS:
        return
    copies = _check_copies(rows, data, vouched_for, source.notes)
    if not isinstance(rows.features, pl.DataFrame) or data.groups is not None:
        return
    # Times, or the caller's own folds, may keep an id on one side. Other folds do so only by luck.
    fixed_folds = data.folds if own_folds or data.times is not None else None
    settled = {*vouched_for, *copies}
    suspects = {position: name for position, name in enumerate(rows.features.columns) if name not in settled}
    if message := _on_repeated_id(rows, suspects, fixed_folds):
        others = "If it is made from y, name it in exclude. If new rows will have these values, name it in X or treat."
        raise Invalid.at("/groups", f"{message} {others}")
    # Leaving an id out is no cure, since the other columns identify it too.
    if unused := list(_unused_ids(source, rows.features.columns)):
        widened = Examined(rows.features.hstack(unused), rows.y)
        suspects = {position: series.name for position, series in enumerate(unused, rows.n_columns)}
        if message := _on_repeated_id(widened, suspects, fixed_folds):
            source.notes.add("repeated_id", message)


def _check_copies(rows: Examined, data: SearchData, vouched_for: Collection[str], notes: Notes) -> list[str | int]:
    """The names of those that may stay, or their positions in a matrix."""
    names = rows.features.columns if isinstance(rows.features, pl.DataFrame) else range(rows.n_columns)
    is_certain = {names[copy.position]: copy.is_certain for copy in copies_of_target(rows, data)}
    refused = [name for name in is_certain if is_certain[name] and isinstance(name, str) and name not in vouched_for]
    if refused:
        raise Invalid.at(
            "/exclude",
            f"Column {listed(refused)} is a copy of the target: its values match those of y one to one, so any model "
            "would look perfect. Name it in exclude. If it is known before the target, name it in X or treat.",
        )
    if is_certain:
        notes.add(
            "feature_equals_target",
            f"Column {listed(is_certain)} of X matches y row for row. Unless it is known before y, the scores flatter.",
        )
    return list(is_certain)


def _on_repeated_id(rows: Examined, suspects: dict[int, str], fixed_folds: Folds | None) -> str | None:
    for position, n_ids in repeated_ids(rows, suspects):
        name = shown(suspects[position])
        if fixed_folds is None:
            remedy = f"Set groups to {name}, which keeps such rows on one side of every split."
        elif _is_on_both_sides(rows.column(position), fixed_folds):
            remedy = f"Set groups to {name} and use grouped folds instead of these."
        else:
            continue
        return (
            f"Column {name} repeats {n_ids:,} values like ids, and rows with the same one have the same target. "
            f"A model would recognise them from its training rows. {remedy}"
        )
    return None


def _is_on_both_sides(ids: Floats, folds: Folds) -> bool:
    last = len(folds) - 1
    return bool(np.isin(ids[folds.test_rows(last)], ids[folds.train_rows(last)]).mean() >= _MANY_KNOWN_ROWS)


def _unused_ids(source: Source, features: list[str]) -> Iterator[pl.Series]:
    if source.table is None:
        return
    in_use = {*features, *source.roles}
    for name in source.table.names:
        if name in in_use or not is_named_like_an_id(name):
            continue
        source.make_room("/X", source.table.n_rows)
        # An unused column may hold anything.
        with suppress(Invalid):
            series = source.table.select([name]).to_series()
            if column_type(series.dtype) in ("integer", "string"):
                # As floats, long ids would run together.
                yield series.cast(pl.String)
