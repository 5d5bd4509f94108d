"""A field that names columns of a file or a dataset, as an array."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from scorewell.services.errors import Invalid
from scorewell.services.inputs.arrays import Array, Place
from scorewell.services.inputs.body import decode
from scorewell.services.inputs.columns import Room, column_array, matrix_of
from scorewell.services.inputs.table import Table
from scorewell.services.inputs.text_lists import as_list_cells


def named_columns(table: Table, value: Any, pointer: str, taken: Collection[str]) -> list[str]:
    """A pattern leaves out `taken`, the columns of other fields: p* must not find the one called predict."""
    if isinstance(value, str) and table.is_pattern(value):
        return table.matching(value, pointer, taken)
    names = decode(value, pointer) if isinstance(value, msgspec.Raw) else value
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
        raise Invalid.at(pointer, "With a file or a dataset, this holds a column name or a list of them.")
    return [table.find(name, pointer) for name in names]


def table_array(table: Table, frame: pl.DataFrame, value: Any, pointer: str, room: Room, *, are_lists: bool) -> Array:
    """`frame` holds the columns that `value` names. `are_lists` says that a separator divides their cells."""
    if not isinstance(value, str):
        return matrix_of(frame, pointer)
    if table.is_pattern(value):
        return replace(matrix_of(_without_words(frame), pointer), naming="keys")
    series = as_list_cells(frame.to_series()) if are_lists else frame.to_series()
    return column_array(series, Place(pointer, frame.columns), room)


def _without_words(frame: pl.DataFrame) -> pl.DataFrame:
    """The pattern .pred_* also finds .pred_class, which holds the predicted labels."""
    scored = [series for series in frame if series.dtype != pl.String or series.str.contains(r"^[-+.]?\d").any()]
    return pl.DataFrame(scored) if scored else frame


def without_empty_rows(table: Table, in_use: pl.DataFrame, truth: Place) -> Table:
    """A row without truth and without a prediction says nothing, but is skipped only once `na_values` is given."""
    is_filled = pl.select(pl.any_horizontal(column.is_not_null() for column in in_use)).to_series()
    if is_filled.all() or not is_filled.any():
        return table
    if not table.na_values:
        detail = "The value is missing, as is the rest of the row. To skip such rows, set na_values to NA."
        truth.refuse(~is_filled.to_numpy(), detail)
    return table.where(is_filled)
