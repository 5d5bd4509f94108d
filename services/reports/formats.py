"""Each kind of reply as text, as Markdown and as a page."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from scorewell.schemas.base import Reply
from scorewell.services.decisions.reports import comparison_report, gate_report
from scorewell.services.decisions.threshold_report import thresholds_report
from scorewell.services.evaluation.report import bundle_report
from scorewell.services.plots.drawing import Drawing
from scorewell.services.reports import figures
from scorewell.services.reports.pages import as_html
from scorewell.services.reports.search import search_report
from scorewell.services.reports.sections import Report
from scorewell.services.reports.splits import splits_report
from scorewell.services.reports.text import as_markdown, as_text


@dataclass(frozen=True)
class Answer:
    """A reply, with the ways to show it to people. Those are made only when they are asked for."""

    reply: Reply
    report: Callable[[], Report]
    drawings: Callable[[], Iterable[Drawing]]

    def render(self, wanted: str) -> str:
        if wanted == "html":
            return as_html(self.report(), self.drawings())
        return (as_markdown if wanted == "markdown" else as_text)(self.report())


@dataclass(frozen=True)
class Formats:
    report: Callable[[Any], Report]
    drawings: Callable[[Any], Iterable[Drawing]] = lambda _: ()

    def of(self, reply: Any) -> Answer:
        return Answer(reply, partial(self.report, reply), partial(self.drawings, reply))


BUNDLE = Formats(bundle_report, figures.of_bundle)
COMPARISON = Formats(comparison_report, figures.of_models)
GATE = Formats(gate_report, figures.of_models)
THRESHOLDS = Formats(thresholds_report)
SEARCH = Formats(search_report, figures.of_search)
SPLITS = Formats(splits_report)
