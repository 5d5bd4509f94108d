"""Which plots go with a search."""

from collections.abc import Iterable
from functools import partial

from scorewell.schemas.base import Reply
from scorewell.services.plots.drawing import Drawing

_MAX_PARAMETER_PLOTS = 12


def of_search(job: Reply) -> Iterable[Drawing]:
    from scorewell.services.plots.search import draw_importance, draw_parameter, draw_race

    if not job["finished_at"] or job["result"] is None:
        return ()
    candidates = [candidate for candidate in job["result"]["candidates"] if candidate["rank"]]
    names = dict.fromkeys(name for candidate in candidates for name in candidate["params"])
    varied = [name for name in names if len({repr(c["params"][name]) for c in candidates if name in c["params"]}) > 1]
    draw = partial(draw_parameter, candidates=candidates, score=job["scoring"][0])
    drawings: list[Drawing] = [partial(draw, parameter=name) for name in varied[:_MAX_PARAMETER_PLOTS]]
    if job["strategy"] == "race" and candidates:
        everyone = job["result"]["candidates"]
        winner = everyone[job["result"]["best_index"]]
        drawings.insert(0, partial(draw_race, candidates=everyone, winner=winner, score=job["scoring"][0]))
    if importance := job["result"].get("importance"):
        drawings.insert(0, partial(draw_importance, importance=importance, score=job["scoring"][0]))
    return drawings
