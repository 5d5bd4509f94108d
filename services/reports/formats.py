"""Each kind of reply as text, as Markdown and as a page."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from scorewell.schemas.base import Reply
from scorewell.services.plots.drawing import Drawing
from scorewell.services.reports import figures
from scorewell.services.reports.pages import as_html
from scorewell.services.reports.provenance import Provenance
from scorewell.services.reports.search import search_report, served_search_report
from scorewell.services.reports.sections import Report, join_sections
from scorewell.services.reports.splits import splits_report
from scorewell.services.reports.text import as_markdown, as_text


@dataclass(frozen=True)
class Answer:
    """A reply, with the ways to show it to people. Those are made only when they are asked for."""

    reply: Reply
    report: Callable[[], Report]
    drawings: Callable[[], Iterable[Drawing]]
    # What all three are made from.
    findings: Any

    def render(self, wanted: str) -> str:
        if wanted == "html":
            return as_html(self.report(), self.drawings())
        if wanted == "markdown":
            return as_markdown(self.report())
        return as_text(self.report())


def with_provenance(answer: Answer, provenance: Provenance) -> Answer:
    return replace(answer, report=lambda: replace(answer.report(), provenance=provenance))


def with_joins(answer: Answer, counts: Reply) -> Answer:
    if not counts:
        return answer

    def report() -> Report:
        plain = answer.report()
        return replace(plain, sections=[*plain.sections, *join_sections(counts)])

    return replace(answer, reply=answer.reply | counts, report=report)


@dataclass(frozen=True)
class Formats:
    """How one kind of findings is shown. A search and a split have no other findings than their replies."""

    report: Callable[[Any], Report]
    drawings: Callable[[Any], Iterable[Drawing]] = lambda findings: ()
    reply: Callable[[Any], Reply] = lambda findings: findings

    def of(self, findings: Any) -> Answer:
        return Answer(self.reply(findings), partial(self.report, findings), partial(self.drawings, findings), findings)


SEARCH = Formats(search_report, figures.of_search)
SERVED_SEARCH = Formats(served_search_report, figures.of_search)
SPLITS = Formats(splits_report)
