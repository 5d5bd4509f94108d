"""Which columns of a table are features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from scorewell.schemas.search import SearchRequest
from scorewell.services.checkpoints import checked
from scorewell.services.errors import Invalid, pointer_to, shown
from scorewell.services.files.dates import as_times
from scorewell.services.inputs.arrays import Floats
from scorewell.services.inputs.records import is_records, read_records
from scorewell.services.inputs.source import Source
from scorewell.services.inputs.spelling import note_similar
from scorewell.services.inputs.table import Table, column_type
from scorewell.services.training.column import Column
from scorewell.services.training.column_kinds import describe, reason_to_drop


@dataclass
class Features:
    """A caller's matrix, which stays as it is, or a table's columns."""

    values: Floats | pl.DataFrame
    columns: list[Column] | None = None
    # Columns that were left out, with the reason.
    dropped: dict[str, str] = field(default_factory=dict)

    @property
    def has_gaps(self) -> bool:
        if isinstance(self.values, np.ndarray):
            return bool(np.isnan(self.values).any())
        return any(column.n_missing and column.kind in ("number", "date") for column in self.columns or ())


def table_or_matrix(value: Any, source: Source, na_values: Sequence[str] = ()) -> Table | Floats:
    # One column of lists, such as embeddings, is a matrix like an inline one.
    names = source.column_names(value, "/X")
    if source.table and not (isinstance(value, str) and column_type(source.table.select(names).dtypes[0]) == "list"):
        return source.table
    if value is None:
        raise Invalid.at("/X", "X is required.")
    if is_records(value):
        table = read_records(value, "/X", source.limits, na_values)
        source.check_length(table.n_rows, "/X")
        return table
    array = source.features(value, "/X")
    if not array.is_matrix:
        raise Invalid.at("/X", "Expected a row of features for each sample, as in [[1.5], [2.0]].")
    if array.kind == "string":
        raise Invalid.at("/X", 'A matrix holds numbers. For text features send records, as in [{"city": "Oslo"}].')
    return array.values.astype(np.float64) if array.kind == "boolean" else array.numbers(matrix=True, gaps=True)


def read_features(request: SearchRequest, source: Source, taken: dict[str, str]) -> Features:
    """`taken` holds the columns that have another role, with that role."""
    table = table_or_matrix(request.X, source)
    if not isinstance(table, Table):
        for option in ("exclude", "treat"):
            if getattr(request, option):
                raise Invalid.at(f"/{option}", f"{option} names columns, and a matrix has no names. Send records.")
        return Features(table)
    is_named = source.table is not None and request.X is not None
    names = _named_in_x(request, source, taken) if is_named else _without_a_role(table, taken)
    chosen = set(chosen_columns(request, source))
    excluded = _excluded(request, table)
    dropped = {name: "It is named in exclude." for name in names if name in excluded}
    names = [name for name in names if name not in excluded]
    treatments = _treatments(request, table, names)
    source.make_room("/X", table.n_rows * len(names))
    used = []
    for series in checked(table.select(names)):
        is_asked_for = series.name in chosen or series.name in treatments
        reason = None if is_asked_for else _reason_to_drop(series, table, request)
        if reason:
            dropped[series.name] = reason
        else:
            used.append(series)
    if not used:
        reasons = "".join(f" {shown(name)}: {why}" for name, why in list(dropped.items())[:3])
        raise Invalid.at("/X", f"No column is left to be a feature.{reasons}")
    columns, frame = _described(used, table, source, treatments, is_named=is_named)
    for column in checked(columns):
        if column.kind == "string":
            note_similar(frame[column.name].unique().sort(), source.notes, f"In column {shown(column.name)}, ")
    return Features(frame, columns, dropped)


def chosen_columns(request: SearchRequest, source: Source) -> list[str]:
    """The features that the caller picked by name, and so vouches for."""
    # The client packs a large data frame into a file, beside a column "/y", and then lists all of it in X.
    is_packed = "/y" in source.roles
    return [] if is_packed else source.column_names(request.X, "/X")


def _named_in_x(request: SearchRequest, source: Source, taken: dict[str, str]) -> list[str]:
    names = source.column_names(request.X, "/X")
    for name in names:
        if taken.get(name) == "y":
            raise Invalid.at("/X", f"{shown(name)} is the target, so it cannot be a feature too.")
    if len(set(names)) < len(names):
        raise Invalid.at("/X", "A column is named twice.")
    return names


def _without_a_role(table: Table, taken: dict[str, str]) -> list[str]:
    """Dates that order the folds stay, since they also tell the trend and the season."""

    def holds_dates(name: str) -> bool:
        return as_times(table.select([name]).to_series(), table.date_format) is not None

    return [name for name in table.names if name not in taken or (taken[name] == "time" and holds_dates(name))]


def _excluded(request: SearchRequest, table: Table) -> set[str]:
    names = set()
    for position, name in enumerate(request.exclude):
        pointer = pointer_to("/exclude", position)
        names.update(table.matching(name, pointer, ()) if table.is_pattern(name) else [table.find(name, pointer)])
    return names


def _treatments(request: SearchRequest, table: Table, features: list[str]) -> dict[str, str]:
    treatments: dict[str, str] = {}
    for name, treatment in request.treat.items():
        pointer = pointer_to("/treat", name)
        column = table.find(name, pointer)
        if column not in features:
            raise Invalid.at(pointer, f"{shown(column)} is no feature: it has a role, is excluded or is not in X.")
        treatments[column] = treatment
    return treatments


def _reason_to_drop(series: pl.Series, table: Table, request: SearchRequest) -> str | None:
    if series.name == "groups" and request.X is None:
        return "It has the name of a role. To use it as a feature, name it in X."
    return reason_to_drop(series, table)


def _described(
    used: list[pl.Series], table: Table, source: Source, treatments: dict[str, str], *, is_named: bool
) -> tuple[list[Column], pl.DataFrame]:
    """The faults of all columns are told at once."""
    columns, features, faults = [], [], []
    for series in checked(used):
        # Inline strings are text on purpose; in a file, one stray word makes a column text.
        is_declared = is_named or source.table is None or series.name in table.text_columns
        treat = treatments.get(series.name)
        try:
            column, feature = describe(series, table, source.limits.max_categories, treat, is_declared=is_declared)
        except Invalid as error:
            faults += error.faults
        else:
            columns.append(column)
            features.append(feature)
    if faults:
        raise Invalid.of(faults)
    return columns, pl.DataFrame(features)
