"""Rows that are about to be stored, and what they add to their dataset's description."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import polars as pl

from scorewell.services.checkpoints import checked
from scorewell.services.combining.ranges import pack_ranges, ranges_of
from scorewell.services.combining.traits import Trait, traits_of
from scorewell.services.inputs.table import column_type
from scorewell.services.store.column_types import layout_of, pack_types
from scorewell.services.store.dataset_store import Description, Outline

# A column, and its copy as Parquet.
BYTES_PER_CELL = 16


def _n_missing(series: pl.Series) -> int:
    return series.null_count() + (int(series.is_nan().sum()) if series.dtype.is_float() else 0)


class Piece:
    def __init__(self, frame: pl.DataFrame, *, from_text: bool = False) -> None:
        self._frame = frame
        ranges = {column.name: ranges_of(column) for column in checked(frame)}
        self.outline = Outline(frame.height, layout_of(frame), pack_types(frame), pack_ranges(ranges))
        self._columns: list[dict[str, Any]] = [
            {"name": column.name, "type": column_type(column.dtype), "n_missing": _n_missing(column)}
            for column in frame
        ]
        self._traits = [sorted(traits_of(column, ranges[column.name], from_text=from_text)) for column in frame]

    @contextmanager
    def as_file(self) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:
            self._frame.write_parquet(file, compression="lz4")
            yield file

    def as_first(self) -> Description:
        """`revision` goes up with every change of the types or the traits, which is what new rows must fit."""
        return {"n_rows": self._frame.height, "columns": self._columns, "traits": self._traits, "revision": 0}

    def added_to(self, before: Description, types: dict[str, pl.DataType]) -> Description:
        """`types` are those that the dataset had before."""
        columns, traits, dtypes = [], [], self._frame.dtypes
        for position, column in enumerate(self._columns):
            old_traits = before["traits"][position]
            is_retyped = dtypes[position] != types[column["name"]]
            # Marks such as NA become gaps once the column turns out to hold numbers.
            were_gaps = is_retyped and Trait.VALUES not in old_traits and types[column["name"]] != pl.List
            n_missing = before["n_rows"] if were_gaps else before["columns"][position]["n_missing"]
            columns.append(column | {"n_missing": n_missing + column["n_missing"]})
            traits.append(sorted({*old_traits, *self._traits[position]}))
        has_changed = traits != before["traits"] or dtypes != list(types.values())
        counts = {"n_rows": before["n_rows"] + self._frame.height, "revision": before["revision"] + has_changed}
        return before | counts | {"columns": columns, "traits": traits}
