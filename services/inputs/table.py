"""A table's columns as arrays."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import polars as pl

from services.errors import Invalid, listed, shown, unknown
from services.inputs.arrays import Array, Place, factorize


def column_type(dtype: pl.DataType) -> str:
    if dtype.is_integer():
        return "integer"
    if dtype.is_numeric() or dtype == pl.Null:
        return "float"
    if dtype.is_temporal() and dtype != pl.Duration:
        return "date"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "string"
    return "boolean" if dtype == pl.Boolean else "list" if dtype in (pl.List, pl.Array) else "other"


def is_row_index(name: str) -> bool:
    """Whether a column's name is one that pandas, R or our reader gives an index without a name."""
    return re.fullmatch(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__", name) is not None


def _loosely(name: str) -> str:
    return name.casefold().replace(" ", "_")


@dataclass
class Table:
    names: list[str]
    n_rows: int
    # Reads some columns; a large file is never loaded whole.
    select: Callable[[list[str]], pl.DataFrame]
    # What the reader did that the caller should know, as note codes and messages.
    remarks: list[tuple[str, str]] = field(default_factory=list)
    # How a file of text was read: the columns kept as text, the marks of a gap, and the decimal mark.
    text_columns: Sequence[str] = ()
    na_values: Sequence[str] = ()
    decimal: str | None = None
    dataset_id: str | None = None

    def __post_init__(self) -> None:
        # polars takes such a name for a pattern, even in a column's own methods.
        for name in (name for name in self.names if name.startswith("^") and name.endswith("$")):
            raise Invalid(f"A column's name cannot start with ^ and end with $. Rename {shown(name)}.")

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Table":
        return cls(frame.columns, frame.height, lambda names: pl.DataFrame([frame.get_column(name) for name in names]))

    def lookup(self, name: str, pointer: str) -> str | None:
        """The column of this name, or else the one that differs only in letter case or by spaces for underscores."""
        if name in self.names:
            return name
        matches = [column for column in self.names if _loosely(column) == _loosely(name)]
        if len(matches) > 1:
            raise Invalid.at(pointer, f"{shown(name)} could be any of the columns {listed(matches)}. Name one exactly.")
        return matches[0] if matches else None

    def find(self, name: str, pointer: str) -> str:
        column = self.lookup(name, pointer)
        if column is None:
            raise Invalid.at(pointer, f"{unknown('column', name, self.names)} {self.describe()}")
        return column

    def describe(self) -> str:
        return f"The table has the columns {listed(self.names)}."

    def array(self, names: Sequence[str], pointer: str, *, matrix: bool, gaps: bool = False) -> Array:
        place = Place(pointer, names)
        if len(set(names)) < len(names):
            raise Invalid.at(pointer, "A column is named twice.")
        frame = self.select(list(names))
        if not matrix:
            return series_array(frame.to_series(), place, gaps=gaps)
        columns = [series_array(series, Place(pointer, [series.name])) for series in frame]
        if all(column.kind == "boolean" for column in columns):
            return Array(place, "boolean", np.column_stack([column.values for column in columns]))
        return Array(place, "number", np.column_stack([column.numbers() for column in columns]))


def series_array(series: pl.Series, place: Place, *, gaps: bool = False) -> Array:
    """With `gaps`, a missing value is a label of its own, None."""
    kind = column_type(series.dtype)
    if series.null_count():
        if not gaps or kind in ("list", "other"):
            place.refuse(series.is_null().to_numpy(), "The value is missing.")
        distinct = series.drop_nulls().unique()
        codes = series.replace_strict(distinct, range(len(distinct)), default=len(distinct), return_dtype=pl.Int64)
        words = distinct.cast(pl.String) if kind == "date" else distinct
        return Array(place, "string", codes.to_numpy(), [*words.to_list(), None])
    if kind in ("string", "date"):
        return Array(place, "string", *factorize(series.cast(pl.String)))
    if kind == "boolean":
        return Array(place, "boolean", series.to_numpy())
    if kind == "list":
        lengths = series.cast(pl.List(series.dtype.inner)).list.len().to_numpy()  # type: ignore[attr-defined]
        place.refuse((lengths != lengths[0]) | (lengths == 0), "Every row needs the same number of values.")
        items, width = series.explode(), int(lengths[0])
        if column_type(items.dtype) not in ("integer", "float", "boolean"):
            raise place.invalid("A column of lists holds numbers or booleans.")
        cells = series_array(items.cast(pl.Float64).fill_null(np.nan) if items.null_count() else items, place)
        return Array(Place(place.pointer, [*place.columns] * width), cells.kind, cells.values.reshape(-1, width))
    if kind == "other":
        raise place.invalid(f"Values of type {series.dtype.base_type()} are neither labels nor numbers.")
    exact = series.dtype.is_integer() and series.dtype not in (pl.Int128, pl.UInt128)
    return Array(place, "number", (series if exact else series.cast(pl.Float64)).to_numpy())


def read_parquet(file: IO[bytes], names: list[str]) -> pl.DataFrame:
    # By position: polars would take the name "*" for a pattern.
    file.seek(0)
    scan = pl.scan_parquet(file)
    position = {name: index for index, name in enumerate(scan.collect_schema())}
    return scan.select(pl.nth([position[name] for name in names])).collect()
