"""A JSON list of records as a table."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from services.errors import Invalid, pointer_to
from services.inputs.body import decode
from services.inputs.json_arrays import KINDS
from services.limits import Limits


def is_records(value: Any) -> bool:
    if isinstance(value, msgspec.Raw):
        return bytes(memoryview(value)[1:1000]).lstrip().startswith(b"{")
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def read_records(value: Any, pointer: str, limits: Limits, na_values: Sequence[str] = ()) -> pl.DataFrame:
    """A key that a record lacks, like null, is a gap."""
    records = decode(value, pointer) if isinstance(value, msgspec.Raw) else value
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise Invalid.at(pointer_to(pointer, row), "Expected an object, like the first row.")
    names = dict.fromkeys(chain.from_iterable(records))
    if not names:
        raise Invalid.at(pointer, "The records are empty.")
    limits.check("max_cells", len(names) * len(records), pointer, "cells")
    columns = []
    for name in names:
        cells = [record.get(name) for record in records]
        columns.append(_column(name, [None if c in na_values else c for c in cells] if na_values else cells, pointer))
    return pl.DataFrame(columns)


def _column(name: str, cells: list[Any], pointer: str) -> pl.Series:
    types = set(map(type, cells)) - {type(None)}
    if types <= {int, float}:
        try:
            return pl.Series(name, cells, pl.Int64 if types == {int} else pl.Float64)
        except (OverflowError, TypeError):
            raise Invalid.at(pointer, "An integer has more than 64 bits.") from None
    if types in ({str}, {bool}):
        return pl.Series(name, cells)
    if types == {list}:
        try:
            return pl.Series(name, cells, pl.List(pl.Float64))
        except (OverflowError, TypeError, pl.exceptions.PolarsError):
            pass
    kinds = [(row, KINDS.get(type(cell), "nested value")) for row, cell in enumerate(cells) if cell is not None]
    first = kinds[0][1]
    row, kind = next(((row, kind) for row, kind in kinds if kind != first), kinds[0])
    detail = f"Found a {kind}" + ("." if kind == first else f" among {first}s.")
    raise Invalid.at(pointer_to(pointer, row, name), f"{detail} A column holds numbers, strings or booleans.")
