"""A request's grid as a list of candidates, in `GridSearchCV`'s or `RandomizedSearchCV`'s order."""

import math
from typing import Any

from scipy import stats
from sklearn.model_selection import ParameterGrid, ParameterSampler

from scorewell.schemas.search import Distribution, SearchRequest
from scorewell.services.checkpoints import checkpoint, reserve
from scorewell.services.errors import Invalid, pointer_to, unknown
from scorewell.services.estimators.params import Checker, Given, GivenParams, entry_of, given_params
from scorewell.services.estimators.table import ESTIMATORS, PREPROCESSORS
from scorewell.services.limits import Limits
from scorewell.services.search.trials import Candidate
from scorewell.services.training.pipeline import step_names

# A parameter or a step of one candidate, as objects and as stored.
_BYTES_PER_VALUE = 500


class _Draws:
    """A distribution whose draws remember their place in the request."""

    def __init__(self, spec: Distribution, pointer: str) -> None:
        self._pointer, self._whole = pointer, spec.distribution == "randint"
        if spec.low >= spec.high or (spec.distribution == "loguniform" and spec.low <= 0):
            raise Invalid.at(pointer, "low must be below high, and for loguniform above 0.")
        if self._whole and (spec.low % 1 or spec.high % 1):
            raise Invalid.at(pointer, "The bounds of randint are whole numbers.")
        second = spec.high - spec.low if spec.distribution == "uniform" else spec.high
        self._distribution = getattr(stats, spec.distribution)(spec.low, second)

    def rvs(self, random_state: Any) -> Given:
        checkpoint()
        value = self._distribution.rvs(random_state=random_state)
        return Given(int(value) if self._whole else float(value), self._pointer, among_counts=self._whole)


def _axis(values: list[Any] | Distribution, pointer: str, sampled: bool) -> list[Given] | _Draws:
    if isinstance(values, Distribution):
        if not sampled:
            raise Invalid.at(pointer, "A distribution needs n_iter, the number of candidates to draw.")
        return _Draws(values, pointer)
    counts = any(type(value) is int and value > 1 for value in values)
    return [Given(value, pointer_to(pointer, index), counts) for index, value in enumerate(values)]


def _points(request: SearchRequest, seed: int, limits: Limits) -> list[GivenParams]:
    grid, sampled = request.param_grid or {}, request.n_iter is not None
    if sampled and not grid:
        raise Invalid.at("/n_iter", "n_iter has no effect without param_grid.")
    given = {f"/param_grid/{i}": g for i, g in enumerate(grid)} if isinstance(grid, list) else {"/param_grid": grid}
    grids = [{k: _axis(v, pointer_to(pointer, k), sampled) for k, v in axes.items()} for pointer, axes in given.items()]
    size = sum(math.prod(len(a) if isinstance(a, list) else 2**62 for a in axes.values()) for axes in grids)
    limits.check("max_candidates", min(size, request.n_iter or size), "/param_grid", "candidates")
    reserve(_BYTES_PER_VALUE * min(size, request.n_iter or size) * max(map(len, grids)))
    if request.n_iter is None:
        return list(ParameterGrid(grids))
    if size >= 2**62 and all(isinstance(axis, list) for axes in grids for axis in axes.values()):
        raise Invalid.at("/param_grid", "The grid has too many points to number. Use distributions.")
    return list(ParameterSampler(grids, min(request.n_iter, size), random_state=seed))


def expand(request: SearchRequest, seed: int, labels: list[Any] | None, limits: Limits) -> list[Candidate]:
    places = [f"/preprocessing/{index}" for index in range(len(request.preprocessing))] + ["/estimator"]
    steps = [*request.preprocessing, request.estimator]
    tables = [PREPROCESSORS] * len(request.preprocessing) + [ESTIMATORS]
    entries = [entry_of(step.name, table, place) for step, table, place in zip(steps, tables, places, strict=True)]
    names, checker = step_names([step.name for step in steps]), Checker(seed, labels)
    fixed = [given_params(step, place) for step, place in zip(steps, places, strict=True)]
    candidates = []
    for point in _points(request, seed, limits):
        reserve(_BYTES_PER_VALUE * (len(steps) + sum(map(len, fixed))))
        varied: list[GivenParams] = [{} for _ in steps]
        for key, given in point.items():
            prefix, _, rest = key.partition("__")
            if rest and prefix not in (*names, "estimator"):
                raise Invalid.at(given.pointer, unknown("step", prefix, names))
            if key in names:
                raise Invalid.at(given.pointer, f"A grid varies a step's parameters, as {key}__NAME, not the step.")
            position, name = (names.index(prefix), rest) if rest and prefix in names else (-1, key)
            if name in varied[position]:
                raise Invalid.at(given.pointer, "The grid sets this parameter twice.")
            varied[position][name] = given
        specs = [checker.spec(e, f | v, p) for e, f, v, p in zip(entries, fixed, varied, places, strict=True)]
        candidates.append(Candidate({key: given.value for key, given in point.items()}, specs))
    return candidates
