"""Columns that are only passed on. No field names them, so they may hold anything."""

from contextlib import suppress

import polars as pl

from scorewell.services.checkpoints import checked
from scorewell.services.errors import Invalid
from scorewell.services.inputs.table import Table, column_type

# From our readers, and from pyarrow and polars, which convert a caller's data frame.
_UNREADABLE = (Invalid, TypeError, ValueError, OverflowError, NotImplementedError, pl.exceptions.PolarsError)


def is_flat(column: pl.Series) -> bool:
    """Whether a CSV file can hold it."""
    return column_type(column.dtype) not in ("list", "other")


def readable(table: Table, names: list[str]) -> list[pl.Series]:
    """Those of these columns that can be read."""
    with suppress(*_UNREADABLE):
        return table.select(names).get_columns() if names else []
    columns = []
    for name in checked(names):
        with suppress(*_UNREADABLE):
            columns.append(table.select([name]).to_series())
    return columns
