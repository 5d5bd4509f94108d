"""A bundle as a plain-text report."""

import io
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from services.reports.sections import Report, Section, bundle_report


def _printable(text: str) -> Text:
    # A label must not move the cursor or start a line of its own.
    return Text("".join(character if character.isprintable() else repr(character)[1:-1] for character in text))


def _table(section: Section) -> Table:
    table = Table(box=None, pad_edge=False, header_style=None)
    for position, name in enumerate(section.header):
        table.add_column(_printable(name), justify="left" if position < section.n_text_columns else "right")
    for row in section.rows:
        table.add_row(*map(_printable, row))
    return table


def as_text(report: Report) -> str:
    console = Console(file=io.StringIO(), width=10_000, color_system=None, highlight=False)
    console.print(_printable(f"{report.title}: {report.summary}"))
    for section in report.sections:
        console.print(_printable(""), _printable(section.title), _table(section), sep="\n")
    if report.notes:
        console.print("\nNotes", *(_printable(f"- {note}") for note in report.notes), sep="\n")
    return "".join(line.rstrip() + "\n" for line in console.file.getvalue().splitlines())  # type: ignore[attr-defined]


def bundle_text(bundle: dict[str, Any]) -> str:
    return as_text(bundle_report(bundle))
