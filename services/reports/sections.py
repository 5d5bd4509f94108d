"""What a report is made of: titled tables of text. The plain-text, Markdown and HTML reports all render these."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from scorewell.schemas.base import Reply
from scorewell.services.notes import Note
from scorewell.services.reports.provenance import Provenance

_NAMES_IN_A_NOTE = 4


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
    # A terminal shows only this many rows.
    most_text_rows: int | None = None


@dataclass
class Report:
    title: str
    summary: str
    # What a reader needs first; notes and plots follow, and then `sections`.
    leads: list[Section] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    verdict: str | None = None
    # A name, its value and its interval.
    headlines: list[tuple[str, str, str]] = field(default_factory=list)
    # Of a search that is still going on.
    progress: Reply | None = None
    # The three parts of the opening sentence: what was done on how many rows, whose rows they were, and the outcome.
    subject: str = ""
    provenance: Provenance | None = None
    finding: str = ""
    # Further sentences on what follows from it all.
    conclusions: list[str] = field(default_factory=list)
    # Of a search: what to do next, and the request that does it.
    actions: list[tuple[str, str]] = field(default_factory=list)

    @property
    def setting(self) -> str:
        return f"{self.subject} {self.provenance.phrase()}" if self.provenance else self.subject

    @property
    def opening(self) -> str:
        return f"{self.setting}: {self.finding}."

    @property
    def small_print(self) -> list[str]:
        return [self.summary, *(self.provenance.option_lines() if self.provenance else ())]


def join_sections(reply: Reply) -> list[Section]:
    joins = enumerate(reply.get("join") or (), 1)
    rows = [[str(number), *(f"{count:,}" for count in counts.values())] for number, counts in joins]
    header = ["join", "matched", "only in the request's table", "only in the joined table"]
    return [Section("Joined rows", header, rows)] if rows else []


def some_names(names: Sequence[str]) -> str:
    shown, n_more = ", ".join(names[:_NAMES_IN_A_NOTE]), len(names) - _NAMES_IN_A_NOTE
    return f"{shown} and {n_more:,} more" if n_more > 0 else shown


def note_line(note: Note) -> str:
    return f"{note.message} ({some_names(note.metrics)})" if note.metrics else note.message


def note_lines(notes: Iterable[Reply]) -> list[str]:
    """For notes in the form of a reply, as a stored job has them."""
    return [note_line(Note(**note)) for note in notes]


def merged_note_lines(notes_by_place: Iterable[tuple[str, Iterable[Note]]]) -> list[str]:
    """A note that several slices or models have stands once, after their names."""
    places: dict[str, dict[str, None]] = defaultdict(dict)
    for place, notes in notes_by_place:
        for note in notes:
            places[note_line(note)][place] = None
    return [f"{some_names(list(names))}: {line}" for line, names in places.items()]
