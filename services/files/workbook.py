"""One sheet of an xlsx workbook."""

import zipfile
from collections.abc import Callable
from itertools import zip_longest
from typing import IO, Any

import openpyxl
import polars as pl

from schemas.queries import ReadingOptions
from services.errors import Invalid, Refusal, Unsupported, listed, unknown
from services.files.grid import table_from_cells
from services.files.header import HEAD_ROWS, find_header
from services.inputs.table import Table
from services.limits import Limits


def read_workbook(file: IO[bytes], options: ReadingOptions, limits: Limits, check_size: Callable[[int], None]) -> Table:
    try:
        with zipfile.ZipFile(file) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise Unsupported("This is a zip archive, but not an xlsx workbook. Send the file itself, or gzip it.")
            check_size(sum(member.file_size for member in archive.infolist()))
        # Read-only mode streams the rows, so that one far-off cell cannot ask for a billion empty ones.
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        rows = _rows(_sheet(workbook, options.sheet), options, limits)
    except (Refusal, MemoryError):
        raise
    except Exception:
        # openpyxl passes on whatever its zip, XML and number parsers raise.
        raise Invalid.at("/data", "The workbook is damaged or cut short.") from None
    header = find_header(rows[:HEAD_ROWS], options.header, options.na_values)
    # The header's row gives the table its full width, even where the last columns are empty.
    columns = zip_longest(header.names or [], *rows[header.n_rows :], fillvalue="")
    cells = [pl.Series(values=column[1:], dtype=pl.String) for column in columns]
    return table_from_cells(cells, header, options, commas_separate=False)


def _sheet(workbook: Any, name: str | None) -> Any:
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    for sheet in sheets.values():
        # Some writers state a wrong size, which would cut rows off.
        sheet.reset_dimensions()
    if name is not None:
        if name not in sheets:
            raise Invalid.at("sheet", unknown("sheet", name, sheets))
        return sheets[name]
    used = [title for title, sheet in sheets.items() if any(cell is not None for row in sheet.values for cell in row)]
    # A single column of words, such as a read-me, is no rival to a table.
    used = [title for title in used if _holds_data(sheets[title])] or used
    if len(used) != 1:
        detail = f"The workbook has the sheets {listed(used)}. Name one in sheet." if used else "The workbook is empty."
        raise Invalid.at("sheet", detail)
    return sheets[used[0]]


def _holds_data(sheet: Any) -> bool:
    filled = ([cell for cell in row if cell is not None] for row in sheet.values)
    return any(len(cells) > 1 or (cells and not isinstance(cells[0], str)) for cells in filled)


def _rows(sheet: Any, options: ReadingOptions, limits: Limits) -> list[list[str]]:
    def text(cell: Any) -> str:
        if type(cell) is not float:
            return "" if cell is None else str(cell).strip()
        # Seventeen decimals in scientific form are exact, and cannot be taken for thousands.
        return f"{cell:.17e}".replace(".", options.decimal or ".") if cell % 1 else str(int(cell))

    rows, width = [], 0
    for cells in sheet.values:
        row = [text(cell) for cell in cells]
        while row and not row[-1]:
            row.pop()
        rows.append(row)
        width = max(width, len(row))
        # Cells are Python strings here, at some twenty times the size of a number.
        limits.check("max_cells", 20 * width * len(rows), "/data", "cells (a workbook's count twenty-fold)")
    return rows
