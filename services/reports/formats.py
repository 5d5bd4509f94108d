"""Each kind of reply as text and as a page."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from services.reports import decisions, pages
from services.reports.bundles import bundle_report
from services.reports.search import search_report
from services.reports.sections import Report
from services.reports.text import as_text


@dataclass(frozen=True)
class Formats:
    report: Callable[[Any], Report]
    html: Callable[[Any], str]

    def text(self, reply: Any) -> str:
        return as_text(self.report(reply))


BUNDLE = Formats(bundle_report, pages.bundle_page)
COMPARISON = Formats(decisions.comparison_report, pages.comparison_page)
GATE = Formats(decisions.gate_report, pages.gate_page)
SEARCH = Formats(search_report, pages.search_page)
