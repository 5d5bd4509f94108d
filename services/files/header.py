"""Where the table starts in the first rows of a text file or a sheet, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from scorewell.services.errors import Invalid, listed, shown
from scorewell.services.inputs.label_checks import GAP_MARKS

# How many rows are looked at.
HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+| ?%)?|[-+]?inf|true|false", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    # Rows before the first row of data, of which `n_title_rows` held text that is not part of the table.
    n_rows: int
    n_title_rows: int
    # None for a file without a header.
    names: list[str] | None


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def extent(row: list[str]) -> int:
    """The number of cells up to the last filled one."""
    return max((position + 1 for position, cell in enumerate(row) if cell), default=0)


def find_header(head: list[list[str]], has_header: bool | None, gap_marks: list[str]) -> Header:
    positions = [position for position, row in enumerate(head) if any(row)]
    rows = [head[position] for position in positions]
    if not rows:
        raise Invalid.at("/data", "The file holds no rows.")
    gaps = {"", "?", *GAP_MARKS, *gap_marks}
    n_title_rows = 0 if has_header is False else _count_title_rows(rows, gaps)
    first, position = rows[n_title_rows], positions[n_title_rows]
    if has_header is None:
        has_header = _guess_header(first, rows[n_title_rows + 1 :], gaps)
    if has_header:
        return Header(position + 1, n_title_rows, first)
    return Header(position, n_title_rows, None)


def _table_width(rows: list[list[str]]) -> int:
    """The most frequent extent of the later rows, and the largest of several."""
    extents = Counter(extent(row) for row in rows[-HEAD_ROWS // 2 :] if not row[0].startswith("# "))
    return max(extents, key=lambda width: (extents[width], width), default=1)


def _count_title_rows(rows: list[list[str]], gaps: set[str]) -> int:
    """A title is narrower than the table. If it has several cells, a header must follow, or the rows are ragged."""
    width = _table_width(rows)

    def is_header(index: int) -> bool:
        return index < len(rows) and _is_clearly_header(rows[index], rows[index + 1 :], gaps)

    def is_comment(index: int) -> bool:
        # A header such as "# of rooms,price" is no comment, since data follows it.
        return rows[index][0].startswith("#") and is_header(index + 1)

    def has_several_cells(index: int) -> bool:
        return sum(cell != "" for cell in rows[index]) > 1

    def is_full(index: int) -> bool:
        is_wide = extent(rows[index]) >= width and (width < 3 or has_several_cells(index))
        return is_wide and not is_comment(index)

    first_full = next(filter(is_full, range(len(rows))), 0)
    for index in range(first_full):
        may_be_data = has_several_cells(index) or is_number(rows[index][0])
        if may_be_data and not is_comment(index):
            return first_full if is_header(first_full) else index
    return first_full


@dataclass
class _Signs:
    """What a row's cells show, each beside the cells below it."""

    # It has "y_true", or a word above a column of numbers.
    has_column_name: bool = False
    numbers: list[str] = field(default_factory=list)
    has_number_above_fractions: bool = False
    # For each of its words, whether that also stands below it, as a label would.
    recurs: list[bool] = field(default_factory=list)


def _signs(first: list[str], rest: list[list[str]], gaps: set[str]) -> _Signs:
    if any(cell.casefold() == "y_true" for cell in first):
        return _Signs(has_column_name=True)
    signs = _Signs()
    for position, cell in enumerate(first):
        below = [row[position] for row in rest if position < len(row) and row[position] not in gaps]
        if is_number(cell):
            signs.numbers.append(cell)
            if not all(value.lstrip("-").isdecimal() for value in below):
                signs.has_number_above_fractions = True
        elif cell not in gaps:
            if sum(map(is_number, below)) > len(below) / 2:
                return _Signs(has_column_name=True)
            signs.recurs.append(cell in below)
    return signs


def _is_clearly_header(first: list[str], rest: list[list[str]], gaps: set[str]) -> bool:
    signs = _signs(first, rest, gaps)
    looks_like_data = bool(signs.numbers) or any(signs.recurs)
    return signs.has_column_name or not looks_like_data


def _guess_header(first: list[str], rest: list[list[str]], gaps: set[str]) -> bool:
    signs = _signs(first, rest, gaps)
    if signs.has_column_name:
        return True
    if not signs.numbers:
        are_labels = bool(signs.recurs) and all(signs.recurs)
        return not are_labels
    # pandas names columns 0, 1, 2 and so on. Among whole numbers, a short run of that kind may well be data.
    shortest_run = 2 if signs.has_number_above_fractions else 4
    may_be_names = len(signs.numbers) >= shortest_run and _count_up(signs.numbers) and not any(signs.recurs)
    if not may_be_names:
        return False
    # An empty first cell stands above pandas' index.
    if first[0] == "":
        return True
    raise Invalid.at("header", f"The first row ({listed(first)}) could be names or data. Set header to true or false.")


def _count_up(numbers: list[str]) -> bool:
    if not all(re.fullmatch(r"\d{1,9}", number) for number in numbers):
        return False
    return all(int(later) == int(earlier) + 1 for earlier, later in pairwise(numbers))


def column_names(header: Header, width: int) -> list[str]:
    if header.names is None:
        return [f"column_{position + 1}" for position in range(width)]
    padded = (header.names + [""] * width)[:width]
    names = [name or f"Unnamed: {position}" for position, name in enumerate(padded)]
    for name, count in Counter(names).items():
        if count > 1:
            raise Invalid.at(
                "/data",
                f"{count} columns are called {shown(name)}. Rename them; without a header, set header to false.",
            )
    return names
