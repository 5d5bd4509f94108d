"""A request's grid as a list of candidates, in `GridSearchCV`'s or `RandomizedSearchCV`'s order."""

import math
from typing import Any

from scipy import stats
from sklearn.model_selection import ParameterGrid, ParameterSampler

from scorewell.schemas.search import Distribution
from scorewell.services.checkpoints import checkpoint, reserve
from scorewell.services.errors import Invalid, pointer_to, unknown
from scorewell.services.estimators.params import Checker, Given, GivenParams, entry_of, given_params
from scorewell.services.estimators.table import PREPROCESSORS
from scorewell.services.limits import Limits
from scorewell.services.search.entrants import Entrant
from scorewell.services.search.trials import Candidate
from scorewell.services.training.pipeline import step_names

# A parameter or a step of one candidate, as objects and as stored.
_BYTES_PER_VALUE = 500
_COUNTLESS = 2**62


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


def _points(entrant: Entrant, seed: int, limits: Limits, n_earlier: int) -> list[GivenParams]:
    """`n_earlier` is the number of the other estimators' candidates so far."""
    grid, n_iter, pointer = entrant.param_grid or {}, entrant.n_iter, f"{entrant.pointer}/param_grid"
    if n_iter is not None and not grid:
        raise Invalid.at(f"{entrant.pointer}/n_iter", "n_iter has no effect without param_grid.")
    by_pointer = {f"{pointer}/{i}": each for i, each in enumerate(grid)} if isinstance(grid, list) else {pointer: grid}
    grids = [
        {key: _axis(values, pointer_to(place, key), n_iter is not None) for key, values in axes.items()}
        for place, axes in by_pointer.items()
    ]
    size = sum(
        math.prod(len(axis) if isinstance(axis, list) else _COUNTLESS for axis in axes.values()) for axes in grids
    )
    n_points = min(size, n_iter or size)
    limits.check("max_candidates", n_earlier + n_points, pointer, "candidates")
    reserve(_BYTES_PER_VALUE * n_points * max(map(len, grids)))
    if n_iter is None:
        return list(ParameterGrid(grids))
    if size >= _COUNTLESS and all(isinstance(axis, list) for axes in grids for axis in axes.values()):
        raise Invalid.at(pointer, "The grid has too many points to number. Use distributions.")
    return list(ParameterSampler(grids, n_points, random_state=seed))


def expand(entrant: Entrant, seed: int, labels: list[Any] | None, limits: Limits, n_earlier: int) -> list[Candidate]:
    places, steps = list(entrant.steps), list(entrant.steps.values())
    entries = [entry_of(entrant.steps[place].name, PREPROCESSORS, place) for place in places[:-1]] + [entrant.entry]
    names, checker = step_names([step.name for step in steps]), Checker(seed, labels)
    fixed = [given_params(step, place) for place, step in entrant.steps.items()]
    candidates = []
    for point in _points(entrant, seed, limits, n_earlier):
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
