"""What a report is made of: titled tables of text. The plain-text, Markdown and HTML reports all render these."""

from dataclasses import dataclass, field
from typing import Any

import orjson

from schemas.base import Reply


@dataclass
class Section:
    title: str
    header: list[str]
    rows: list[list[str]]
    # The leading columns that hold words; the others hold numbers.
    n_text_columns: int = 1
    caption: str = ""
    # A plot shows the same, so a page leaves the table out.
    is_plotted: bool = False


@dataclass
class Report:
    title: str
    summary: str
    # What a reader needs first; notes and plots follow it, and then `sections`.
    lead: Section | None = None
    sections: list[Section] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    verdict: str | None = None
    # A name, its value and its interval.
    headlines: list[tuple[str, str, str]] = field(default_factory=list)


def printable(text: str) -> str:
    """A label must not move a terminal's cursor, start a line of its own or break XML."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def number(value: float | None) -> str:
    if value is None:
        return "n/a"
    if isinstance(value, int):
        return f"{value:,}"
    size = abs(value)
    return (
        f"{value:.4f}" if size == 0 or 0.001 <= size < 100 else f"{value:,.1f}" if 100 <= size < 1e9 else f"{value:.2e}"
    )


def span(interval: Reply | None) -> str:
    if interval is None or interval["method"] is None:
        return "n/a"
    low, high = interval["low"], interval["high"]
    return f"at least {number(low)}" if high is None else f"{number(low)} to {number(high)}"


def interval_title(reply: Reply) -> str:
    return f"{100 * reply['confidence']:g}% interval"


def spelt(value: Any) -> str:
    """A label or a parameter, as a reader would write it."""
    return value if isinstance(value, str) else f"{value:.6g}" if type(value) is float else orjson.dumps(value).decode()


def slice_name(entry: Reply) -> str:
    return f"{entry['by']} = {spelt(entry['value'])}"


def class_names(bundle: Reply) -> list[str]:
    return [entry.get("name", spelt(entry["label"])) for entry in bundle["per_class"]]


def note_lines(notes: list[Reply], prefix: str = "") -> list[str]:
    def concerning(names: list[str]) -> str:
        return f" ({', '.join(names[:4])}{f' and {len(names) - 4} more' if len(names) > 4 else ''})" if names else ""

    return [prefix + note["message"] + concerning(note["metrics"]) for note in notes]
