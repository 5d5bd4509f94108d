"""Each kind of reply as text, as Markdown and as a page."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from services.plots.kinds import Drawing
from services.reports import figures
from services.reports.bundles import bundle_report
from services.reports.decisions import comparison_report, gate_report
from services.reports.pages import as_html
from services.reports.search import search_report
from services.reports.sections import Report
from services.reports.splits import splits_report
from services.reports.text import as_markdown, as_text
from services.reports.thresholds import thresholds_report


@dataclass(frozen=True)
class Formats:
    report: Callable[[Any], Report]
    drawings: Callable[[Any], Iterable[Drawing]] = lambda _: ()

    def render(self, reply: Any, wanted: str) -> str:
        if wanted == "html":
            return as_html(self.report(reply), self.drawings(reply))
        return (as_markdown if wanted == "markdown" else as_text)(self.report(reply))


BUNDLE = Formats(bundle_report, figures.of_bundle)
COMPARISON = Formats(comparison_report, figures.of_models)
GATE = Formats(gate_report, figures.of_models)
THRESHOLDS = Formats(thresholds_report)
SEARCH = Formats(search_report, figures.of_search)
SPLITS = Formats(splits_report)
