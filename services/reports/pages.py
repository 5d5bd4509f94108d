"""Reports as self-contained HTML pages: no script, and nothing fetched."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2

from scorewell.services.plots.drawing import Drawing
from scorewell.services.reports.sections import Report
from scorewell.services.wording import printable


@cache
def _template() -> jinja2.Template:
    def finalize(value: Any) -> Any:
        return printable(value) if type(value) is str else value

    loader = jinja2.PackageLoader("scorewell.services.reports")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, finalize=finalize
    )
    return environment.get_template("page.html")


def as_html(report: Report, drawings: Iterable[Drawing]) -> str:
    from scorewell.services.plots.canvas import render

    # matplotlib escapes every text that it writes.
    images = (render(draw, "svg").decode() for draw in drawings)
    plots = [(svg[svg.index("<svg") :], float(svg.split('width="')[1].split("pt")[0])) for svg in images]
    return _template().render(report=report, plots=plots, version=version("scorewell"))
