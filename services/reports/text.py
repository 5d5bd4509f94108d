"""Reports for a terminal and as Markdown."""

import re

from rich.cells import cell_len

from scorewell.services.reports.sections import Report, Section
from scorewell.services.wording import printable


def _heading(report: Report) -> str:
    return f"{report.title}: {report.verdict.upper()}" if report.verdict else report.title


def _aligned(section: Section) -> list[str]:
    shown = section.rows[: section.most_text_rows]
    rows = [list(map(printable, row)) for row in (section.header, *shown)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(position: int, cell: str) -> str:
        space = " " * (widths[position] - cell_len(cell))
        return cell + space if position < section.n_text_columns else space + cell

    lines = ["  " + "  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows]
    if n_more := len(section.rows) - len(shown):
        lines.append(f"  The HTML and Markdown reports list {n_more:,} more.")
    return lines


def as_text(report: Report) -> str:
    lines = list(map(printable, [_heading(report), report.opening, *report.conclusions, *report.small_print]))
    for section in (*report.leads, *report.sections):
        lines += ["", printable(section.title), *_aligned(section)]
        if section.caption:
            lines.append(f"  {printable(section.caption)}")
    if report.notes:
        lines += ["", "Notes", *(f"  - {printable(note)}" for note in report.notes)]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    # An underscore inside a word is not emphasis, and metric names are full of them.
    return re.sub(r"[\\`*\[\]<>|&$~#!@]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def as_markdown(report: Report) -> str:
    lines = [f"## {_escaped(_heading(report))}"]
    for paragraph in (report.opening, *report.conclusions, *report.small_print):
        lines += ["", _escaped(paragraph)]
    for section in (*report.leads, *report.sections):
        rule = ["---" if position < section.n_text_columns else "---:" for position in range(len(section.header))]
        rows = [map(_escaped, section.header), rule, *(map(_escaped, row) for row in section.rows)]
        lines += ["", f"### {_escaped(section.title)}", "", *(f"| {' | '.join(row)} |" for row in rows)]
        if section.caption:
            lines += ["", _escaped(section.caption)]
    if report.notes:
        lines += ["", "### Notes", "", *(f"- {_escaped(note)}" for note in report.notes)]
    return "\n".join(lines) + "\n"
