"""Decoded JSON as columns: a list of records, or the values of one column."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import polars as pl

from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import Invalid, pointer_to
from scorewell.services.inputs.arrays import KINDS
from scorewell.services.inputs.body import decode
from scorewell.services.inputs.in_memory import InMemoryRecords
from scorewell.services.inputs.table import Table
from scorewell.services.limits import Limits

_KINDS: dict[type, str] = {**KINDS, list: "list", dict: "record"}
# A list of records of plain values is the deepest that a column of predictions gets.
_MOST_LEVELS = 2
_BYTES_PER_VALUE = 16


def is_records(value: Any) -> bool:
    if isinstance(value, InMemoryRecords):
        return True
    if isinstance(value, msgspec.Raw):
        return bytes(memoryview(value)[1:1000]).lstrip().startswith(b"{")
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _keys(records: list[Any], pointer: str, limits: Limits) -> list[str]:
    names = list(dict.fromkeys(chain.from_iterable(filter(None, records))))
    if not names:
        raise Invalid.at(pointer, "The records are empty.")
    limits.check("max_cells", len(names) * len(records), pointer, "cells")
    return names


def read_records(value: Any, pointer: str, limits: Limits, na_values: Sequence[str] = ()) -> Table:
    """A key that a record lacks, like null, is a gap. A column is checked only when it is used."""

    def from_cells(name: str, cells: list[Any]) -> pl.Series:
        if na_values:
            cells = [None if cell in na_values else cell for cell in cells]
        return json_column(name, cells, pointer, limits)

    def from_memory(name: str) -> pl.Series:
        cells = value.columns[name]
        if isinstance(cells, list):
            return from_cells(name, cells)
        column = None if na_values else cells.column()
        return from_cells(name, cells.items()) if column is None else column

    if isinstance(value, InMemoryRecords):
        limits.check("max_cells", len(value.columns) * value.n_rows, pointer, "cells")
        return Table.by_column(list(value.columns), value.n_rows, from_memory)

    records = decode(value, pointer) if isinstance(value, msgspec.Raw) else value
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise Invalid.at(pointer_to(pointer, row), "Expected an object, like the first row.")
    names = _keys(records, pointer, limits)
    return Table.by_column(names, len(records), lambda name: from_cells(name, [row.get(name) for row in records]))


def json_column(name: str, cells: list[Any], pointer: str, limits: Limits) -> pl.Series:
    """`name` is the column's key in each row, or "" where the rows are the cells themselves."""

    def build(cells: list[Any], rows: Any, level: int) -> pl.Series:
        """`rows` says which row each cell stands in."""
        types = set(map(type, cells)) - {type(None)}
        if types <= {int, float}:
            try:
                return pl.Series(cells, dtype=pl.Int64 if types == {int} else pl.Float64)
            except (OverflowError, TypeError):
                raise Invalid.at(pointer, "An integer has more than 64 bits.") from None
        if types in ({str}, {bool}):
            return pl.Series(cells)
        if types == {list} and level < _MOST_LEVELS:
            lengths = np.array([len(cell or ()) for cell in cells])
            items = build(list(chain.from_iterable(filter(None, cells))), np.repeat(rows, lengths), level + 1)
            return _with_gaps(_as_lists(items, lengths), cells)
        if types == {dict} and level < _MOST_LEVELS:
            keys = _keys(cells, pointer, limits)
            reserve(_BYTES_PER_VALUE * len(keys) * len(cells))
            fields = {key: build([(cell or {}).get(key) for cell in cells], rows, level + 1) for key in checked(keys)}
            return _with_gaps(pl.DataFrame(fields).to_struct(), cells)
        position, detail = _odd_one(cells)
        raise Invalid.at(pointer_to(pointer, int(rows[position]), *([name] if name else [])), detail)

    return build(cells, range(len(cells)), 0).alias(name)


def _as_lists(items: pl.Series, lengths: Any) -> pl.Series:
    import pyarrow as pa

    return pl.Series(pa.LargeListArray.from_arrays(np.append(0, lengths.cumsum()), items.to_arrow()))


def _with_gaps(column: pl.Series, cells: list[Any]) -> pl.Series:
    if None not in cells:
        return column
    return column.gather(pl.Series([None if cell is None else row for row, cell in enumerate(cells)], dtype=pl.Int64))


def _odd_one(cells: list[Any]) -> tuple[int, str]:
    kinds = [(position, _KINDS[type(cell)]) for position, cell in enumerate(cells) if cell is not None]
    first_position, first = kinds[0]
    for position, kind in kinds:
        if kind != first:
            return position, f"Found a {kind} among {first}s. A column holds one kind of value."
    return first_position, "The value is nested too deeply to be a label, a number or a row of them."
