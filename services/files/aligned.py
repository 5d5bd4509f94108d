"""Tables whose cells stand between spaces, as numpy.savetxt, R's write.table and a printed data frame have them."""

import re
from functools import partial
from typing import IO

import polars as pl

from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import Invalid
from scorewell.services.files.grid import BYTES_PER_TEXT_CELL
from scorewell.services.files.header import is_number
from scorewell.services.limits import Limits

_QUOTED = r'"(?:[^"\\]|\\.|"")*"'
# What a cell is. Where every column is set off by several spaces, a cell may hold single ones.
_CELLS = (rf"{_QUOTED}|\S+", rf"{_QUOTED}|\S+(?: \S+)*")
_BATCH_BYTES = 2**23


def cell_pattern(lines: list[str]) -> str | None:
    """What a cell is, if spaces divide these first lines of a file into a table."""
    filled = [line for line in lines if line.strip() and not line.startswith("#")]
    for pattern in _CELLS:
        rows = [re.findall(pattern, line) for line in filled]
        # A title and the header come before the rows that show the width.
        last_rows = rows[len(rows) // 2 :]
        widths = {len(row) for row in last_rows}
        if len(widths) != 1 or min(widths) < 2:
            continue
        # One column of phrases, such as "true label" above "class a", has none of these signs of a table.
        is_numeric = [is_number(cell) for cell in last_rows[0]]
        has_numbers = all(is_numeric) or (any(is_numeric) and len(rows[0]) > 1)
        if has_numbers or any(sign in "".join(lines) for sign in ("  ", '" "', "y_true ")):
            return pattern
    return None


def split_head(lines: list[str], pattern: str) -> list[list[str]]:
    plain = [line[1:].replace(", ", " ") if line.startswith("#") else line for line in lines]
    rows = [[_unquoted(cell) for cell in re.findall(pattern, line)] for line in plain]
    # A comment stays one cell, unless it is the last one and has a name for each column, as numpy writes its header.
    for position, line in enumerate(lines):
        if not line.startswith("#"):
            continue
        is_above_data = position + 1 < len(lines) and not lines[position + 1].startswith("#")
        is_header = is_above_data and len(rows[position]) == len(rows[position + 1])
        if not is_header:
            rows[position] = [line.strip()]
    return rows


def _unquoted(cell: str) -> str:
    return re.sub(r'\\"|""', '"', cell[1:-1]) if re.fullmatch(_QUOTED, cell) else cell


def split_lines(file: IO[bytes], pattern: str, width: int, n_skipped: int, limits: Limits) -> list[pl.Series]:
    batches, n_lines = [], 0
    for lines in checked(iter(partial(file.readlines, _BATCH_BYTES), [])):
        cells = pl.Series(lines, dtype=pl.Binary).cast(pl.String).str.replace("^# .*", "").str.extract_all(pattern)
        counts = cells.list.len()
        ragged = ((counts != width) & (counts > 0)).arg_true()
        if not ragged.is_empty():
            line, found = n_skipped + n_lines + ragged[0] + 1, counts[ragged[0]]
            detail = f"Line {line:,} has {found} cells between spaces, but the table has {width} columns."
            raise Invalid.at("/data", f"{detail} Put quotes around a cell that is empty or holds spaces.")
        n_lines += len(lines)
        limits.check("max_cells", n_lines * width, "/data", "cells or more")
        reserve(2 * BYTES_PER_TEXT_CELL * len(lines) * width)
        batches.append(cells)
    rows = pl.concat(batches)
    columns = (rows.list.get(position, null_on_oob=True) for position in range(width))
    return [column.str.replace(r'^"(.*)"$', "$1").str.replace_all(r'\\"|""', '"') for column in columns]
