"""How a page fits its tables and plots to the width of a screen."""

import re
from dataclasses import dataclass
from typing import Self

from rich.cells import cell_len

from scorewell.services.reports.sections import Section

# A table of up to so many characters across fits a screen from this many pixels up. On a narrower one, each of its rows
# becomes a card, so that no column is out of sight.
SCREEN_FOR_CHARACTERS = {44: 0, 80: 700, 104: 900, 128: 1080}
_GAP_CHARACTERS = 2
# Longer words than this are broken over lines.
_WRAPPED_CHARACTERS = 26
_SMALLEST_TEXT_PX = 9
_LARGEST_SCALE = 1.4
_HALF_PAGE_PX = 514


def longest_cells(section: Section) -> list[int]:
    # A column's title can be broken at its spaces.
    title_words = [max(title.split(" "), key=len) for title in section.header]
    return [max(map(cell_len, column)) for column in zip(title_words, *section.rows, strict=True)]


def screen_needed(section: Section) -> int | None:
    """None if no screen is wide enough."""
    widths = [min(longest, _WRAPPED_CHARACTERS) + _GAP_CHARACTERS for longest in longest_cells(section)]
    return next((screen for most, screen in SCREEN_FOR_CHARACTERS.items() if sum(widths) <= most), None)


@dataclass(frozen=True)
class Picture:
    svg: str
    # In pixels. Below the least width its text would be too small to read, so it scrolls instead.
    least_width: int
    most_width: int

    @classmethod
    def of(cls, document: str) -> Self:
        svg = document[document.index("<svg") :]
        width = float(svg.split('width="')[1].split("pt")[0])
        text_sizes = re.findall(r'<text style="[^"]*?font(?:-size)?: (?:\d+ )?([\d.]+)px', svg)
        smallest = min(map(float, text_sizes), default=_SMALLEST_TEXT_PX)
        return cls(svg, round(width * _SMALLEST_TEXT_PX / smallest), round(width * _LARGEST_SCALE))

    @property
    def is_wide(self) -> bool:
        return self.least_width > _HALF_PAGE_PX
