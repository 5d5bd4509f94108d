"""A column as the values to slice by, in their own order. A missing value is one more category, None."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from scorewell.services.checkpoints import checked
from scorewell.services.inputs.arrays import Array, Coded, Indices, Place, code_numbers
from scorewell.services.inputs.table import column_type

# A band as pandas.cut and R's cut write it, such as (18, 30].
_BAND = re.compile(r"[\[(]\s*([-+]?(?:[0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?|inf))\s*,[^,]+[\])]", re.IGNORECASE)
_AMOUNTS = "To slice by an amount, put it into bands first, or ask for bins or n_bins."


def _in_order(values: list[Any]) -> list[Any]:
    bands = [_BAND.fullmatch(value) if isinstance(value, str) else None for value in values]
    if all(bands):
        return [band[0] for band in sorted(filter(None, bands), key=lambda band: (float(band[1]), band[0]))]
    return sorted(values)


def array_categories(array: Array) -> Coded:
    array = array.without_single_column()
    if array.kind == "number" and array.dictionary is None and array.values.dtype.kind == "f" and not array.is_matrix:
        return column_categories(pl.Series(array.values), array.place)
    labels = array.labels(_AMOUNTS)
    values = _in_order(labels.values)
    return Coded(labels.positions_in(values), values, labels.kind)


def column_categories(series: pl.Series, place: Place) -> Coded:
    kind = column_type(series.dtype)
    if kind in ("list", "other"):
        raise place.invalid(f"Values of type {series.dtype.base_type()} are neither labels nor numbers.")
    if kind == "float":
        series = _whole_if_possible(series, place)
    if series.dtype in (pl.Int32, pl.Int64) and not series.null_count():
        return code_numbers(series.to_numpy())
    if kind == "date" or series.dtype == pl.Categorical:
        series = series.cast(pl.String)
    distinct = series.drop_nulls().unique().sort()
    values = distinct.to_list() if series.dtype == pl.Enum else _in_order(distinct.to_list())
    ordered = pl.Series(values, dtype=series.dtype)
    codes = series.replace_strict(ordered, range(len(values)), default=len(values), return_dtype=pl.UInt32)
    if series.null_count():
        values.append(None)
    return Coded(codes.to_numpy().astype(np.min_scalar_type(len(values))), values, "string")


def crossed(
    columns: Sequence[Coded], check_count: Callable[[int], None] = lambda _: None
) -> tuple[Indices, list[tuple[Any, ...]]]:
    """Each row's position among the combinations of values that occur, and those, ordered by the first column first."""
    first, *others = columns
    codes, combinations = first.codes, [(value,) for value in first.values]
    for column in checked(others):
        width = len(column.values)
        pairs = code_numbers(codes.astype(np.int64) * width + column.codes)
        check_count(len(pairs.values))
        codes = pairs.codes
        combinations = [(*combinations[pair // width], column.values[pair % width]) for pair in pairs.values]
    return codes.astype(np.min_scalar_type(len(combinations)), copy=False), combinations


def _whole_if_possible(series: pl.Series, place: Place) -> pl.Series:
    """Whole numbers become floats as soon as one of them is missing."""
    numbers = series.cast(pl.Float64).fill_nan(None)
    place.refuse(numbers.is_infinite().fill_null(False).to_numpy(), "Expected a finite number.")
    is_fraction = (numbers % 1 != 0).fill_null(False)
    if not is_fraction.any():
        place.refuse((numbers.abs() >= 2**53).fill_null(False).to_numpy(), "Write a value this large as an integer.")
        return numbers.cast(pl.Int64)
    # Rates such as 0.05 and 0.1 are categories; measurements, which never repeat, are not.
    if series.dtype.is_float() and not numbers.null_count() and numbers.n_unique() == len(numbers):
        place.refuse(is_fraction.to_numpy(), f"No value of this column repeats. {_AMOUNTS}")
    return numbers
