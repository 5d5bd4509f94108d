"""Rows that a caller in this process already holds as numpy or polars data.

They mean what the same values mean in JSON. Whatever the quick way cannot read, and every error, takes the way of
a decoded JSON array, so that the checks and their messages exist once.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scorewell.services.inputs.arrays import Array, Place, factorize


@dataclass(frozen=True, eq=False)
class InMemory:
    """A vector or matrix of booleans, integers or 64-bit floats; or a column of text or categories. Never empty."""

    values: NDArray[Any] | pl.Series

    def array(self, place: Place, *, gaps: bool = False) -> Array | None:
        """None where some value is missing or infinite. With `gaps`, NaN may stay."""
        values = self.values
        if isinstance(values, pl.Series):
            return None if values.has_nulls() else Array(place, "string", *factorize(values.cast(pl.String)))
        if values.dtype.kind == "b":
            return Array(place, "boolean", values)
        if values.dtype.kind == "f":
            is_usable = not np.isinf(values).any() if gaps else np.isfinite(values).all()
            if not is_usable:
                return None
        return Array(place, "number", values)

    def column(self) -> pl.Series | None:
        """As a column of records; None where the values need a closer look."""
        values = self.values
        if isinstance(values, pl.Series):
            return values.cast(pl.String)
        if values.ndim > 1 or values.dtype == np.uint64 or np.isinf(values).any():
            return None
        return pl.Series(values, nan_to_null=True)

    def items(self) -> list[Any]:
        values = self.values
        if isinstance(values, pl.Series):
            return values.to_list()
        if values.dtype.kind != "f":
            return list(values.tolist())
        cells = values.astype(object)
        cells[np.isnan(values)] = None
        cells[values == math.inf] = "inf"
        cells[values == -math.inf] = "-inf"
        return list(cells.tolist())


@dataclass(frozen=True, eq=False)
class InMemoryRecords:
    """A data frame where JSON has a list of records. It has rows and columns."""

    columns: dict[str, InMemory | list[Any]]
    n_rows: int
