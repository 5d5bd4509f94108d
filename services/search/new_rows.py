"""Rows to predict, in the form that a model was fitted on."""

from typing import Any

import numpy as np
import polars as pl

from schemas.search import PredictRequest
from services.errors import Invalid
from services.inputs.arrays import Array, Place, factorize
from services.inputs.source import Source
from services.inputs.table import Table, column_type, is_row_index
from services.search.features import Column, table_or_matrix


def read_new_rows(request: PredictRequest, source: Source, columns: list[Column] | None, width: int) -> Any:
    table = table_or_matrix(request.X, source)
    named = source.table is not None and request.X is not None
    if isinstance(table, Table) and columns is None:
        names = source.column_names(request.X, "/X") if named else [n for n in table.names if not is_row_index(n)]
        table = np.column_stack([_as_kind(series, "number").to_numpy() for series in table.select(names)])
    if not isinstance(table, Table):
        if table.shape[1] != width:
            raise Invalid.at("/X", f"The model takes {width} features a row, and this has {table.shape[1]}.")
        if columns is None:
            return table
        table = Table.of(pl.DataFrame(table, [column.name for column in columns], orient="row"))
    elif named and table is source.table:
        raise Invalid.at("/X", "X has no effect: the model finds its columns by name.")
    assert columns is not None
    frame = table.select([table.find(column.name, "/X") for column in columns])
    return pl.DataFrame([_as_kind(s, column.kind).alias(column.name) for s, column in zip(frame, columns, strict=True)])


def _as_kind(series: pl.Series, kind: str) -> pl.Series:
    place, found = Place("/X", [series.name]), column_type(series.dtype)
    dtype = {"number": pl.Float64, "string": pl.String, "boolean": pl.Boolean}[kind]
    if series.null_count() == len(series):
        return pl.Series(series.name, [None] * len(series), dtype)
    if kind == "number" and found == "string":
        Array(place, "string", *factorize(series.cast(pl.String).fill_null("0"))).numbers()
    # A few rows of a text column may happen to hold only digits.
    if found not in {"number": ("integer", "float"), "string": ("string", "integer"), "boolean": ("boolean",)}[kind]:
        hint = " To read it as text, name it in text_columns." if kind == "string" else ""
        raise place.invalid(f"The model was fitted on {kind}s here, and these are of type {found}.{hint}")
    series = series.cast(dtype)
    if kind == "number":
        place.refuse(series.is_infinite().fill_null(False).to_numpy(), "Expected a finite number.")
    return series
