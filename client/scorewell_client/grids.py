"""Grids with scipy's distributions, such that the candidates are scikit-learn's own, in the same order."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

from .errors import Problem
from .fields import Body

# No service takes more by default, and it refuses such a grid without listing it.
_MOST_LISTED = 100_000
_ARGUMENTS = {
    "uniform": ("loc", "scale"),
    "loguniform": ("a", "b", "loc", "scale"),
    "reciprocal": ("a", "b", "loc", "scale"),
    "randint": ("low", "high", "loc"),
}


def is_distribution(values: Any) -> bool:
    return hasattr(values, "rvs")


def is_listing(values: Any) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str | Mapping)


def distribution_form(frozen: Any) -> Body | None:
    """None where the service would not draw exactly the same numbers."""
    family = getattr(frozen, "dist", None)
    name = getattr(family, "name", "")
    if name not in _ARGUMENTS or not type(family).__module__.startswith("scipy."):
        return None
    arguments = dict(zip(_ARGUMENTS[name], frozen.args, strict=False)) | frozen.kwds
    loc, scale = arguments.get("loc", 0), arguments.get("scale", 1)
    if name == "uniform":
        high = loc + scale
        return {"distribution": name, "low": loc, "high": high} if high - loc == scale else None
    if loc != 0 or scale != 1:
        return None
    low, high = (arguments[bound] for bound in _ARGUMENTS[name][:2])
    return {"distribution": "randint" if name == "randint" else "loguniform", "low": low, "high": high}


def one_grid_a_candidate(grids: list[Body], n_iter: int | None, seed: int) -> list[Body] | None:
    """scikit-learn's candidates, each as a grid of one point. None for grids that it cannot list."""
    axes = [values for grid in grids for values in grid.values()]
    if not all(is_distribution(values) or (isinstance(values, list) and values) for values in axes):
        return None
    selection = import_module("sklearn.model_selection")
    if any(map(is_distribution, axes)):
        if n_iter is None:
            raise Problem.at("/param_grid", "A distribution needs n_iter, the number of candidates to draw.")
        size = n_iter
    else:
        points = selection.ParameterGrid(grids)
        # len() overflows for a huge grid.
        size = points.__len__() if n_iter is None else min(n_iter, points.__len__())
    if not 0 < size <= _MOST_LISTED:
        return None
    if n_iter is not None:
        points = selection.ParameterSampler(grids, size, random_state=seed)
    return [{key: [value] for key, value in point.items()} for point in points]
