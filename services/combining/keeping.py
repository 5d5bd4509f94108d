"""The two sides of a join that keeps every row: the left rows, and below them the right rows without a partner."""

from dataclasses import replace

import numpy as np
import polars as pl

from scorewell.services.checkpoints import reserve
from scorewell.services.combining.keys import Side
from scorewell.services.combining.matching import NO_PARTNER
from scorewell.services.inputs.arrays import Indices
from scorewell.services.inputs.table import Origin, Table

_BYTES_PER_ROW = 24


def with_gaps(left: Side, right: Side, partners: Indices, alone: Indices, keys: pl.DataFrame) -> tuple[Table, Table]:
    """Both tables with the rows of the result. `alone` are the right rows without a partner; `keys` are of all rows."""
    n_left, n_rows = left.table.n_rows, keys.height
    reserve(_BYTES_PER_ROW * n_rows * keys.width)
    key_columns = dict(zip(left.on, keys, strict=True))
    right_rows = np.concatenate([partners, alone], dtype=partners.dtype)
    # NO_PARTNER is negative, and so becomes null.
    positions = pl.Series(right_rows).cast(pl.UInt32, strict=False)

    def left_column(name: str) -> pl.Series:
        if name in key_columns:
            return key_columns[name]
        column = left.table.select([name]).to_series()
        return pl.concat([column, column.clear(len(alone))])

    def left_origin(column: str, row: int) -> Origin:
        if row < n_left:
            return left.table.origin(column, row)
        found = right.table.origin(right.on[0], int(right_rows[row]))
        return Origin(found.row, found.title or right.title)

    def right_origin(column: str, row: int) -> Origin:
        if right_rows[row] != NO_PARTNER:
            return right.table.origin(column, int(right_rows[row]))
        found = left.table.origin(left.on[0], row)
        return Origin(found.row, found.title or left.title)

    def select_right(names: list[str]) -> pl.DataFrame:
        return right.table.select(names).rechunk()[positions]

    select_left = Table.by_column(left.table.names, n_rows, left_column).select
    return (
        replace(left.table, n_rows=n_rows, select=select_left, origin=left_origin),
        replace(right.table, n_rows=n_rows, select=select_right, origin=right_origin),
    )
