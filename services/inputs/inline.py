"""A field that holds its rows itself, as JSON or in memory, as an array."""

from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from scorewell.services.errors import Invalid, pointer_to
from scorewell.services.inputs.arrays import Array, Coded, Place
from scorewell.services.inputs.body import decode
from scorewell.services.inputs.categories import array_categories, column_categories
from scorewell.services.inputs.columns import Room, column_array, side_by_side
from scorewell.services.inputs.in_memory import InMemory
from scorewell.services.inputs.json_arrays import read_bulk, read_list
from scorewell.services.inputs.records import json_column
from scorewell.services.limits import Limits


def _rectangle_or_items(value: Any, place: Place, *, gaps: bool = False) -> Array | list[Any]:
    if isinstance(value, list):
        return value
    if isinstance(value, InMemory):
        array = value.array(place, gaps=gaps)
        return value.items() if array is None else array
    if isinstance(value, msgspec.Raw):
        array = read_bulk(value, place)
        return list(decode(value, place.pointer)) if array is None else array
    hint = " A column name needs a file or a dataset." if isinstance(value, str) else ""
    raise place.invalid(f"Expected an array.{hint}")


def inline_array(value: Any, place: Place, *, gaps: bool = False) -> Array:
    """With `gaps`, null among numbers becomes NaN."""
    found = _rectangle_or_items(value, place, gaps=gaps)
    return found if isinstance(found, Array) else read_list(found, place, gaps=gaps)


def inline_outputs(value: Any, place: Place, limits: Limits, room: Room) -> Array:
    """Predictions or their truth, which may also be columns by name, or rows that are lists of names or records."""
    if isinstance(value, dict):
        return _named_columns(value, place)
    found = _rectangle_or_items(value, place)
    if isinstance(found, Array):
        return found
    if _is_nested(found):
        return column_array(json_column("", found, place.pointer, limits), place, room)
    return read_list(found, place)


def _is_nested(rows: list[Any]) -> bool:
    """Whether the rows are more than single values or an even matrix of numbers."""
    if not rows or not isinstance(rows[0], list | dict):
        return False
    if isinstance(rows[0], dict) or not rows[0] or isinstance(rows[0][0], str | dict):
        return True
    return all(isinstance(row, list) for row in rows) and len(set(map(len, rows))) > 1


def _named_columns(columns: dict[str, Any], place: Place) -> Array:
    arrays = [inline_array(column, Place(pointer_to(place.pointer, name))) for name, column in columns.items()]
    for array in arrays:
        if len(array) != len(arrays[0]):
            detail = f"This has {len(array):,} rows, but {arrays[0].place.pointer} has {len(arrays[0]):,}."
            raise Invalid.at(array.place.pointer, detail)
    return replace(side_by_side(arrays, place, list(columns)), naming="keys")


def inline_categories(value: Any, place: Place, limits: Limits) -> Coded:
    if isinstance(value, InMemory) and isinstance(value.values, pl.Series):
        return column_categories(value.values, place)
    found = _rectangle_or_items(value, place)
    if isinstance(found, Array):
        return array_categories(found)
    if None in found:
        return column_categories(json_column("", found, place.pointer, limits), place)
    return array_categories(read_list(found, place))


def inline_numbers(value: Any, place: Place) -> pl.Series:
    return pl.Series(inline_array(value, place, gaps=True).numbers(gaps=True), nan_to_null=True)


def inline_column(value: Any, place: Place, limits: Limits) -> pl.Series:
    """As `inline_series`, but infinity is left for the caller to refuse, and ids may use all 64 bits."""
    if isinstance(value, InMemory) and (column := _as_it_is(value)) is not None:
        return column
    found = _rectangle_or_items(value, place, gaps=True)
    if isinstance(found, list) and found and all(type(item) is int and 0 <= item < 2**64 for item in found):
        return pl.Series(found, dtype=pl.UInt64)
    return _series(found, place, limits)


def _as_it_is(value: InMemory) -> pl.Series | None:
    if isinstance(value.values, pl.Series):
        return value.values.cast(pl.String)
    return pl.Series(value.values) if value.values.ndim == 1 else None


def inline_series(value: Any, place: Place, limits: Limits) -> pl.Series:
    """One value a row, any of which may be missing."""
    return _series(_rectangle_or_items(value, place, gaps=True), place, limits)


def _series(found: Array | list[Any], place: Place, limits: Limits) -> pl.Series:
    if not isinstance(found, Array):
        return json_column("", found, place.pointer, limits)
    array = found.without_single_column()
    if array.is_matrix:
        raise place.invalid("Expected one value a row, found several.")
    if array.dictionary is None:
        return pl.Series(array.values)
    return json_column("", list(array.dictionary), place.pointer, limits).gather(array.values)
