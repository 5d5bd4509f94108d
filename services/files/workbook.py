"""One sheet of an xlsx workbook."""

import string
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from scorewell.schemas.queries import ReadingOptions
from scorewell.services.checkpoints import checked, checkpoint, reserve
from scorewell.services.errors import Invalid, Unsupported, listed, unknown
from scorewell.services.files.grid import stripped, table_from_cells
from scorewell.services.files.header import HEAD_ROWS, find_header
from scorewell.services.inputs.table import Table
from scorewell.services.limits import Limits

# Cells are Python objects here, at some twenty times the size of a number.
_CELL_WEIGHT = 20
_BYTES_PER_NUMBER = 8
_CHUNK = 2**23
_LIKE_THOUSANDS = r"^-?[0-9]{1,3}\.[0-9]{3}$"


def read_workbook(file: IO[bytes], options: ReadingOptions, limits: Limits, check_size: Callable[[int], None]) -> Table:
    try:
        _check_archive(file, limits, check_size)
        file.seek(0)
        sheet = _sheet(CalamineWorkbook.from_filelike(file), options.sheet)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except (CalamineError, pl.exceptions.PanicException, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise Invalid.at("/data", "The workbook is damaged or cut short.") from None
    head = [[_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    header = find_header(head, options.header, options.na_values)
    _fill_merged_cells(rows, sheet, header.n_rows)
    if len(rows) == header.n_rows:
        raise Invalid.at("/data", "The file holds a header, but no rows.")
    del rows[: header.n_rows]
    columns = ([row[position] for row in rows] for position in range(len(rows[0])))
    cells = [_column(column, options.decimal or ".") for column in checked(columns)]
    return table_from_cells(stripped(cells), header, options, commas_separate=False)


def _check_archive(file: IO[bytes], limits: Limits, check_size: Callable[[int], None]) -> None:
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise Unsupported("This is a zip archive, but not an xlsx workbook. Send the file itself, or gzip it.")
        n_bytes = sum(member.file_size for member in archive.infolist())
        check_size(n_bytes)
        reserve(n_bytes)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as sheet:
                    n_cells = _CELL_WEIGHT * _area(sheet)
                limits.check("max_cells", n_cells, "/data", "cells (a workbook's count twenty-fold)")
                reserve(_BYTES_PER_NUMBER * n_cells)


def _area(sheet: IO[bytes]) -> int:
    """Up to the last filled row and column. calamine holds all of it, so one far-off cell is costly."""
    height = width = 0
    while chunk := sheet.read(_CHUNK):
        checkpoint()
        # A cell that only has a style closes itself.
        text = pl.Series([chunk.decode(errors="replace")])
        tags = text.str.extract_all(r' r="[A-Z]{1,3}[0-9]{1,9}"[^<>/]*>').explode()
        if tags.count():
            places = tags.str.split_exact('"', 1).struct[1]
            row_numbers = places.str.strip_chars_start(string.ascii_uppercase).cast(pl.Int64)
            height = max(height, row_numbers.to_numpy().max())
            width = max(width, *map(_column_number, places.str.strip_chars_end(string.digits).unique()))
    return int(height * width)


def _column_number(letters: str) -> int:
    return sum(26**place * (ord(letter) - ord("A") + 1) for place, letter in enumerate(reversed(letters)))


class _Standing(NamedTuple):
    """A hidden sheet, or a single column of words such as a read-me, is no rival to a table in plain sight."""

    holds_data: bool
    is_visible: bool


def _sheet(workbook: CalamineWorkbook, name: str | None) -> CalamineSheet:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if name is not None:
        if name not in (sheet.name for sheet in sheets):
            raise Invalid.at("sheet", unknown("sheet", name, (sheet.name for sheet in sheets)))
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    best, best_standing = None, _Standing(holds_data=False, is_visible=False)
    rivals: list[str] = []
    for each in sheets:
        sheet = workbook.get_sheet_by_name(each.name, load_merged_cells=True)
        standing = _Standing(_holds_data(sheet), each.visible == SheetVisibleEnum.Visible)
        is_empty = sheet.start is None
        if is_empty or standing < best_standing:
            continue
        if standing > best_standing:
            rivals.clear()
        rivals.append(each.name)
        best, best_standing = sheet, standing
    if best is None:
        raise Invalid.at("sheet", "The workbook is empty.")
    if len(rivals) > 1:
        raise Invalid.at("sheet", f"The workbook has the sheets {listed(rivals)}. Name one in sheet.")
    return best


def _holds_data(sheet: CalamineSheet) -> bool:
    for row in sheet.to_python(nrows=HEAD_ROWS):
        filled = [cell for cell in row if cell != ""]
        if len(filled) > 1 or any(not isinstance(cell, str) for cell in filled):
            return True
    return False


def _fill_merged_cells(rows: list[list[Any]], sheet: CalamineSheet, first_row: int) -> None:
    """A merged cell shows its value beside every row that it spans, and stores it only in the first."""
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if first_row <= top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    return cell.value if isinstance(cell, CellError) else str(cell).strip()


def _column(cells: list[Any], decimal: str) -> pl.Series:
    """A column is typed by the same rules as one of a text file, so its numbers are written as that file's would be."""
    numbers = pl.Series([cell if type(cell) is float else None for cell in cells], dtype=pl.Float64)
    whole = numbers.cast(pl.Int128, strict=False)
    is_whole = (numbers == numbers.floor()) & whole.is_not_null()
    # 1.234 could be thousands, while 1.2340 can only be a fraction.
    fractions = numbers.cast(pl.String).str.replace(_LIKE_THOUSANDS, "${0}0").str.replace(".", decimal, literal=True)
    text = whole.cast(pl.String).zip_with(is_whole.fill_null(False), fractions)
    if not numbers.has_nulls():
        return text
    return text.fill_null(pl.Series([None if type(cell) is float else _text(cell) for cell in cells], dtype=pl.String))
