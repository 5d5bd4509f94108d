"""The tables that go into a request's own, before any row is left out."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from scorewell.services.combining.joining import Joined
from scorewell.services.inputs.table import Table


def _renamed(joined: Joined) -> Table:
    table, own_names = joined.right.table, dict(zip(joined.left_on, joined.right.on, strict=True)) | joined.added

    def read(name: str) -> pl.Series:
        return table.select([own_names[name]]).to_series()

    return replace(table, names=list(own_names), select=Table.by_column(list(own_names), table.n_rows, read).select)


def whole_tables(first: Table, joins: Sequence[Joined]) -> list[Table]:
    """With the names that their columns have once they are joined."""
    return [first, *map(_renamed, joins)]
