"""The rows on which a model is most wrong, with what else their table says of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from scorewell.schemas.base import Reply
from scorewell.services.checkpoints import borrowed, checked, reserve
from scorewell.services.inputs.arrays import Indices
from scorewell.services.inputs.gathering import Gathering
from scorewell.services.inputs.source import BYTES_PER_CELL, Source
from scorewell.services.inputs.table import column_type
from scorewell.services.inputs.unused_columns import is_flat, readable
from scorewell.services.metrics.losses import RowLosses, largest
from scorewell.services.reports.sections import Section
from scorewell.services.wording import number, spelt

_OUTCOME_FIELDS = ("y_true", "y_pred", "y_score", "query", "item")
# Columns are read whole, so a long table gives few of them at a time.
_CELLS_AT_ONCE = 2**22
_BYTES_PER_SHOWN_CELL = 200
_COLUMNS_IN_A_REPORT = 12
_CELL_CHARACTERS = 60


@dataclass(frozen=True)
class WorstRow:
    row: int
    outcome: Reply
    loss: float
    columns: dict[str, Any]


@dataclass(frozen=True)
class WorstRows:
    meaning_of_loss: str
    rows: list[WorstRow]

    def reply(self) -> list[Reply]:
        return [{"row": each.row, **each.outcome, "loss": each.loss, "columns": each.columns} for each in self.rows]

    def section(self, title: str = "Worst rows") -> Section:
        caption = f"The loss is {self.meaning_of_loss}. Rows count from 0."
        if not self.rows:
            return Section(title, ["row", "loss"], [], caption=f"No row has a loss. {caption}")
        first = self.rows[0]
        names = list(first.columns)[:_COLUMNS_IN_A_REPORT]
        if n_more := len(first.columns) - len(names):
            caption += f" The JSON reply has {n_more:,} more columns."
        lines = [
            [str(each.row), *map(_cell, [*map(each.columns.get, names), *each.outcome.values()]), number(each.loss)]
            for each in self.rows
        ]
        header = ["row", *names, *first.outcome, "loss"]
        return Section(title, header, lines, len(header) - 1, caption)


def _cell(value: Any) -> str:
    text = "" if value is None else spelt(value)
    return text if len(text) <= _CELL_CHARACTERS else text[: _CELL_CHARACTERS - 3] + "..."


def find_worst_rows(losses: RowLosses, n_rows: int, source: Source) -> WorstRows:
    worst = largest(losses.values, n_rows)
    if source.gathering is None:
        in_table = worst if source.kept is None else source.kept[worst]
        columns = _other_columns(source, len(worst), lambda column: column.gather(in_table))
    else:
        members = _Members(source.gathering, worst)
        in_table, columns = members.first_rows(), _other_columns(source, len(worst), members.shared_cells)
    rows = [
        WorstRow(
            int(in_table[rank]),
            losses.outcome(position),
            float(losses.values[position]),
            {name: cells[rank] for name, cells in columns.items()},
        )
        for rank, position in enumerate(worst.tolist())
    ]
    return WorstRows(losses.meaning, rows)


class _Members:
    """The table's rows that make up some of a family's rows."""

    def __init__(self, gathering: Gathering, chosen: Indices) -> None:
        position = np.full(len(gathering) + 1, -1, np.int32)
        position[chosen] = np.arange(len(chosen))
        positions = position.take(gathering.owners)
        self._rows = np.flatnonzero(positions >= 0)
        self._positions = positions[self._rows]

    def first_rows(self) -> Indices:
        return self._rows[np.unique(self._positions, return_index=True)[1]]

    def shared_cells(self, column: pl.Series) -> pl.Series | None:
        """None if the column varies within any of them."""
        cells = pl.DataFrame({"position": self._positions, "cell": column.gather(self._rows)})
        filled = pl.col("cell").drop_nulls()
        shared = cells.group_by("position").agg(filled.first(), varies=filled.n_unique() > 1).sort("position")
        return None if shared.get_column("varies").any() else shared.get_column("cell")


def _other_columns(
    source: Source, n_rows: int, cells_of: Callable[[pl.Series], pl.Series | None]
) -> dict[str, list[Any]]:
    table = source.table
    if table is None or not n_rows:
        return {}
    # The client sends large arrays as columns whose names start with a slash. The caller's table has none such.
    names = [name for name in table.names if source.roles.get(name) not in _OUTCOME_FIELDS and name[:1] != "/"]
    reserve(_BYTES_PER_SHOWN_CELL * len(names) * n_rows)
    found: dict[str, list[Any]] = {}
    step = max(_CELLS_AT_ONCE // table.n_rows, 1)
    for first in checked(range(0, len(names), step)):
        batch = names[first : first + step]
        with borrowed(BYTES_PER_CELL * table.n_rows * len(batch)):
            shown = {each.name: cells_of(each) for each in filter(is_flat, readable(table, batch))}
            found |= {name: _json_cells(cells) for name, cells in shown.items() if cells is not None}
    return found


def _json_cells(column: pl.Series) -> list[Any]:
    kind = column_type(column.dtype)
    if kind == "float":
        numbers = column.cast(pl.Float64)
        return numbers.set(~numbers.is_finite().fill_null(False), None).to_list()
    is_too_long_for_json = column.dtype in (pl.Int128, pl.UInt128)
    return (column.cast(pl.String) if kind == "date" or is_too_long_for_json else column).to_list()
