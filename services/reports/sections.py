"""What a report is made of: titled tables of text. The plain-text, Markdown and HTML reports all render these."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from scorewell.schemas.base import Reply
from scorewell.services.wording import number, spelt

_METHODS = {
    "wilson": "Wilson",
    "delong": "DeLong",
    "delong_logit": "DeLong, logit scale",
    "mcnemar": "McNemar, exact",
    "bootstrap": "Bayesian bootstrap",
    "paired_bootstrap": "paired Bayesian bootstrap",
    "identical": "identical models",
    "observed_maximum": "observed maximum",
}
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


def span(interval: Reply | None, written: Callable[[float], str] = number) -> str:
    if interval is None or interval["method"] is None:
        return "n/a"
    low, high = interval["low"], interval["high"]
    if low is None:
        return "unbounded" if high is None else f"at most {written(high)}"
    return f"at least {written(low)}" if high is None else f"{written(low)} to {written(high)}"


def method_name(interval: Reply | None) -> str:
    return _METHODS[interval["method"]] if interval and interval["method"] else ""


def seed_caption(reply: Reply, intervals: Iterable[Reply | None]) -> str:
    resampled = any("bootstrap" in method_name(interval) for interval in intervals)
    return f"The bootstrap's seed is {reply['random_state']}." if resampled else ""


def interval_title(reply: Reply) -> str:
    return f"{100 * reply['confidence']:g}% interval"


def slice_name(entry: Reply) -> str:
    return f"{entry['by']} = {spelt(entry['value'])}"


def class_names(bundle: Reply) -> list[str]:
    return [entry.get("name", spelt(entry["label"])) for entry in bundle["per_class"]]


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_IN_A_NOTE
    return ", ".join(names[:_NAMES_IN_A_NOTE]) + (f" and {more:,} more" if more > 0 else "")


def note_lines(notes: Iterable[Reply]) -> list[str]:
    return [note["message"] + (f" ({_some(note['metrics'])})" if note["metrics"] else "") for note in notes]


def merged_note_lines(notes_by_place: Iterable[tuple[str, list[Reply]]]) -> list[str]:
    """A note that several slices or models have stands once, after their names."""
    places: dict[str, dict[str, None]] = defaultdict(dict)
    for place, notes in notes_by_place:
        for line in note_lines(notes):
            places[line][place] = None
    return [f"{_some(list(names))}: {line}" for line, names in places.items()]
