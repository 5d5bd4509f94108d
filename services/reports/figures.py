"""Which plots go with each kind of reply."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from scorewell.schemas.base import Reply
from scorewell.services.evaluation.plotting import CURVES, KINDS, drawing
from scorewell.services.families.classification.curves import calibration_curve
from scorewell.services.families.classification.details import Bundle
from scorewell.services.families.classification.rows import Classification
from scorewell.services.plots.drawing import Drawing

_MAX_PARAMETER_PLOTS = 12


def _with_calibration(bundle: Bundle) -> Bundle:
    rows = bundle.rows
    if isinstance(rows, Classification) and rows.probabilities and bundle["curves"]:
        with np.errstate(all="ignore"):
            return Bundle(rows, bundle | {"curves": bundle["curves"] | {"calibration": calibration_curve(rows)}})
    return bundle


def of_models(reply: Reply) -> Iterable[Drawing]:
    bundles = {name: _with_calibration(bundle) for name, bundle in reply["models"].items()}
    # Only curves show several models in one plot.
    kinds = KINDS if len(bundles) == 1 else CURVES
    asked = [name.removesuffix("_micro") for name in next(iter(bundles.values())).get("curves", ())]
    return filter(None, (drawing(kind, bundles) for kind in dict.fromkeys([*asked, *kinds]) if kind in kinds))


def of_bundle(bundle: Bundle) -> Iterable[Drawing]:
    return of_models({"models": {"": bundle}})


def of_search(job: Reply) -> Iterable[Drawing]:
    from scorewell.services.plots.search import draw_parameter

    result = job["result"] if job["finished_at"] else None
    candidates = [candidate for candidate in (result or {}).get("candidates", ()) if candidate["rank"]]
    names = dict.fromkeys(name for candidate in candidates for name in candidate["params"])
    varied = [name for name in names if len({repr(c["params"][name]) for c in candidates if name in c["params"]}) > 1]
    draw = partial(draw_parameter, candidates=candidates, score=job["scoring"][0])
    return (partial(draw, parameter=name) for name in varied[:_MAX_PARAMETER_PLOTS])
