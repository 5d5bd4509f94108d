"""Reports as self-contained HTML pages: nothing is fetched, and only an unfinished search has a script."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2

from scorewell.services.plots.drawing import Drawing, Panels
from scorewell.services.reports import layout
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
    script = files("scorewell.services.reports").joinpath("templates/live.js").read_text()
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    shared = {"layout": layout, "script": script, "script_hash": script_hash, "version": version("scorewell")}
    return environment.get_template("page.html", globals=shared)


def _pictures(draw: Drawing) -> list[layout.Picture]:
    """The plot, and if it has panels side by side, its form for a phone."""
    from scorewell.services.plots.canvas import render

    forms: list[Drawing] = [draw, draw.stacked] if isinstance(draw, Panels) else [draw]
    # matplotlib escapes every text that it writes.
    return [layout.Picture.of(render(form, "svg").decode()) for form in forms]


def as_html(report: Report, drawings: Iterable[Drawing]) -> str:
    return _template().render(report=report, plots=list(map(_pictures, drawings)))
