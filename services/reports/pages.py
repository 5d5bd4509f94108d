"""Reports as self-contained HTML pages: no script, and nothing fetched."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import jinja2
import numpy as np

from schemas.base import Reply
from services.metrics.bundle import Bundle
from services.metrics.classification import Classification
from services.metrics.curves import calibration_curve
from services.plots.kinds import CURVES, KINDS, drawing
from services.reports.bundles import bundle_report
from services.reports.decisions import comparison_report, gate_report
from services.reports.search import search_report
from services.reports.sections import Report, printable

_MAX_PARAMETER_PLOTS = 12


@cache
def _template() -> jinja2.Template:
    def finalize(value: Any) -> Any:
        return printable(value) if type(value) is str else value

    loader = jinja2.PackageLoader("services.reports")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, finalize=finalize
    )
    return environment.get_template("page.html")


def _page(report: Report, drawings: Iterable[Callable[[Any], None] | None], progress: Reply | None = None) -> str:
    from services.plots.canvas import render

    # matplotlib escapes every text that it writes.
    images = (render(draw, "svg").decode() for draw in drawings if draw)
    plots = [(svg[svg.index("<svg") :], float(svg.split('width="')[1].split("pt")[0])) for svg in images]
    return _template().render(report=report, plots=plots, progress=progress)


def _with_calibration(bundle: Bundle) -> Bundle:
    rows = bundle.rows
    if isinstance(rows, Classification) and rows.probabilities and bundle["curves"]:
        with np.errstate(all="ignore"):
            return Bundle(rows, bundle | {"curves": bundle["curves"] | {"calibration": calibration_curve(rows)}})
    return bundle


def _drawings(bundles: dict[str, Bundle]) -> Iterable[Callable[[Any], None] | None]:
    bundles = {name: _with_calibration(bundle) for name, bundle in bundles.items()}
    # Only curves show several models in one plot.
    return (drawing(kind, bundles) for kind in (KINDS if len(bundles) == 1 else CURVES))


def bundle_page(bundle: Bundle) -> str:
    return _page(bundle_report(bundle), _drawings({"": bundle}))


def comparison_page(reply: Reply) -> str:
    return _page(comparison_report(reply), _drawings(reply["models"]))


def gate_page(reply: Reply) -> str:
    return _page(gate_report(reply), _drawings(reply["models"]))


def search_page(job: Reply) -> str:
    from services.plots.search import draw_parameter

    if job["finished_at"] is None:
        return _page(search_report(job), [], job["progress"])
    candidates = [candidate for candidate in (job["result"] or {}).get("candidates", ()) if candidate["rank"]]
    names = dict.fromkeys(name for candidate in candidates for name in candidate["params"])
    varied = [name for name in names if len({repr(c["params"][name]) for c in candidates if name in c["params"]}) > 1]
    draw = partial(draw_parameter, candidates=candidates, score=job["scoring"][0])
    return _page(search_report(job), (partial(draw, parameter=name) for name in varied[:_MAX_PARAMETER_PLOTS]))
