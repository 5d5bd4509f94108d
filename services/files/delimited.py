"""CSV and its relatives: finding the delimiter, the header and the width from the first lines."""

import csv
import re
from collections import Counter
from dataclasses import replace
from itertools import groupby, islice
from typing import IO

from scorewell.schemas.queries import ReadingOptions
from scorewell.services.checkpoints import reserve
from scorewell.services.errors import Invalid, NoRows, shown
from scorewell.services.files import aligned
from scorewell.services.files.grid import stripped, table_from_cells
from scorewell.services.files.header import HEAD_ROWS, Header, find_header, is_number
from scorewell.services.files.splitting import ADVICE, LONGEST_LINE, Splitter
from scorewell.services.inputs.table import Table
from scorewell.services.limits import Limits

_HEAD_BYTES = 2**22
# Arrow and polars keep this much for a column, however short.
_BYTES_PER_COLUMN = 12_000
# Of two that fit equally well the comma loses, since it may be a decimal mark.
_DELIMITERS = ";\t|,"
_QUOTED_CELL = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*+"')
_ID_NAME = re.compile(r"(^|[_ .-])(id|index|row)$", re.IGNORECASE)


def _delimiter(lines: list[str], given: str | None) -> str | None:
    """None where none of the usual ones divides the lines."""
    if given is not None:
        given = "\t" if given in ("tab", "\\t") else given
        if len(given) != 1 or not given.isascii() or given in '"\r\n\0':
            raise Invalid.at("delimiter", f"{shown(given)} is not one plain character, or tab.")
        return given
    unquoted = _QUOTED_CELL.sub("text", "".join(lines)).split("\n")
    filled = [line for line in unquoted if line.strip() and not line.startswith("# ")]

    def longest_run(delimiter: str) -> int:
        # Commas also stand in titles and in numbers, so only lines with equally many of them count as a table.
        counts = [line.count(delimiter) for line in filled]
        if delimiter != ",":
            counts = [min(count, 1) for count in counts]
        return max((len(list(run)) for count, run in groupby(counts) if count), default=0)

    # No library gets this right alone. csv.Sniffer fails on a short table under a title, DuckDB splits at decimal
    # commas, and CleverCSV splits a plain CSV inside cells such as a|b|c|d.
    best = max(_DELIMITERS, key=longest_run)
    n_divided = longest_run(best)
    # A comma in a title, or in a few cells, does not make a delimiter.
    is_incidental = 2 * n_divided < len(filled) and aligned.cell_pattern(lines) is not None
    return None if n_divided == 0 or is_incidental else best


def _head(file: IO[bytes]) -> list[str]:
    lines: list[str] = []
    while len(lines) < HEAD_ROWS and file.tell() < _HEAD_BYTES:
        line = file.readline(LONGEST_LINE)
        if not line:
            break
        if len(line) == LONGEST_LINE:
            raise Invalid.at("/data", f"Line {len(lines) + 1} is longer than 8 MB.")
        lines.append(line.decode())
    return lines


def read_delimited(file: IO[bytes], options: ReadingOptions, limits: Limits) -> Table:
    lines = _head(file)
    if any("\0" in line for line in lines):
        raise Invalid.at("encoding", "The file holds NUL bytes. If it is UTF-16 text, set encoding to utf-16-le.")
    if not any(map(str.strip, lines)):
        raise NoRows.at("/data", "The file holds no rows.")
    delimiter = _delimiter(lines, options.delimiter)
    spaced_cell = aligned.cell_pattern(lines) if delimiter in (None, " ") else None
    if spaced_cell:
        delimiter = " "
        head, line_ends = aligned.split_head(lines, spaced_cell), list(range(len(lines) + 1))
    else:
        delimiter = delimiter or ","
        head, line_ends = _split_head(lines, delimiter)
    reserve(_BYTES_PER_COLUMN * max(map(len, head)))
    header = find_header(head, options.header, options.na_values)
    n_lines_above = line_ends[header.n_rows]
    rows = [row for row in head[header.n_rows :] if any(row)]
    if not rows:
        raise NoRows.at("/data", "The file holds a header, but no rows.")
    if header.names and _has_row_names(rows, header.names, delimiter, lines[n_lines_above]):
        header = replace(header, names=["", *header.names])
    width = _width(rows, header)
    file.seek(sum(len(line.encode()) for line in lines[:n_lines_above]))
    if spaced_cell:
        cells = stripped(aligned.split_lines(file, spaced_cell, width, header.n_rows, limits))
    else:
        cells = Splitter(delimiter, width, header.n_rows, limits).cells(file)
    return table_from_cells(cells, header, options, commas_separate=delimiter == ",")


def _width(rows: list[list[str]], header: Header) -> int:
    """Rows may all end in a delimiter that the header lacks, or the other way round."""
    names = header.names or []
    widths = Counter(len(row) for row in rows)
    width = len(names) if len(names) in widths else max(widths, key=lambda width: widths[width])
    if any(names[width:]):
        detail = f"Line {header.n_rows + 1} has {width} cells, but the header has {len(names)}."
        raise Invalid.at("/data", f"{detail} {ADVICE}")
    return width


def _split_head(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and how many lines stand before each."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    head, line_ends = [], [0]
    try:
        for row in islice(reader, HEAD_ROWS):
            head.append([cell.strip() for cell in row])
            line_ends.append(reader.line_num)
    except csv.Error:
        raise Invalid.at("/data", f"Line {reader.line_num:,} has a cell of over 128 KB. {ADVICE}") from None
    return head, line_ends


def _has_row_names(rows: list[list[str]], column_names: list[str], delimiter: str, first_line: str) -> bool:
    """R's write.table starts each row with its name, and has no cell for those in the header."""
    if any(len(row) != len(column_names) + 1 for row in rows):
        return False
    names = [row[0] for row in rows]
    if len(set(names)) < len(names) or not any(row[-1] for row in rows):
        return False
    if first_line.startswith('"'):
        return True
    # A header that names the ids lacks some other name, and fractions are no names of rows.
    if _ID_NAME.search(column_names[0]) or all(is_number(name) and not name.isdecimal() for name in names):
        return False
    # Between commas, a decimal comma also makes one cell too many.
    counts_rows = len(names) > 2 and names == [str(number + 1) for number in range(len(names))]
    return delimiter != "," or counts_rows
