"""Where the table starts in the first rows of a text file or a sheet, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass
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


def _extent(row: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(row) if cell), default=0)


def find_header(head: list[list[str]], has_header: bool | None, gap_marks: list[str]) -> Header:
    rows = [(position, row) for position, row in enumerate(head) if any(row)]
    if not rows:
        raise Invalid.at("/data", "The file holds no rows.")
    gaps = {"", "?", *GAP_MARKS, *gap_marks}
    extents = Counter(_extent(row) for _, row in rows[-HEAD_ROWS // 2 :] if not row[0].startswith("# "))
    width = max(extents, key=lambda extent: (extents[extent], extent), default=1)
    start = 0 if has_header is False else _after_title([row for _, row in rows], width, gaps)
    position, first = rows[start]
    if has_header is None:
        has_header = _is_header(first, [row for _, row in rows[start + 1 :]], gaps)
    return Header(position + has_header, start, first if has_header else None)


def _after_title(rows: list[list[str]], width: int, gaps: set[str]) -> int:
    """A title is narrower than the table. If it has several cells, a header must follow, or the rows are ragged."""
    n_filled = [sum(map(bool, row)) for row in rows]
    # A header such as "# of rooms,price" is no comment, since data follows it.
    is_comment = [
        row[0].startswith("#") and _is_header(below, rows[i + 2 :], gaps, guess=False)
        for i, (row, below) in enumerate(pairwise(rows))
    ] + [False]
    full = (
        i
        for i, row in enumerate(rows)
        if _extent(row) >= width and (width < 3 or n_filled[i] > 1) and not is_comment[i]
    )
    first_full = next(full, 0)
    for index, row in enumerate(rows[:first_full]):
        if not is_comment[index] and (n_filled[index] > 1 or is_number(row[0])):
            return first_full if _is_header(rows[first_full], rows[first_full + 1 :], gaps, guess=False) else index
    return first_full


def _is_header(first: list[str], rest: list[list[str]], gaps: set[str], *, guess: bool = True) -> bool:
    if any(cell.casefold() == "y_true" for cell in first):
        return True
    numbers, recurring, over_fractions = [], [], False
    for position, cell in enumerate(first):
        below = [row[position] for row in rest if position < len(row) and row[position] not in gaps]
        if is_number(cell):
            numbers.append(cell)
            over_fractions |= not all(value.lstrip("-").isdecimal() for value in below)
        elif cell not in gaps:
            if below and 2 * sum(map(is_number, below)) > len(below):
                return True
            recurring.append(cell in below)
    if not numbers:
        return not (any(recurring) if not guess else recurring and all(recurring))
    counting = all(re.fullmatch(r"\d{1,9}", cell) for cell in numbers) and all(
        int(b) == int(a) + 1 for a, b in pairwise(numbers)
    )
    if guess and counting and not any(recurring) and len(numbers) > (1 if over_fractions else 3):
        if not first[0]:
            return True
        raise Invalid.at(
            "header", f"The first row ({listed(first)}) could be names or data. Set header to true or false."
        )
    return False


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
