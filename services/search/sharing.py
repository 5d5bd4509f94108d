"""Work that several candidates can share. Each entry says when that is exact; elsewhere they are fitted apart.

An entry yields one fitted model for each candidate, in order. scikit-learn does all the fitting.
"""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from sklearn import config_context
from sklearn.metrics.pairwise import rbf_kernel

from scorewell.services.inputs.arrays import Floats
from scorewell.services.search.estimators import Params
from scorewell.services.search.grid import Candidate
from scorewell.services.search.neighbours import shared_neighbours
from scorewell.services.search.pipeline import fit

# A larger kernel matrix would crowd out the other workers.
MAX_KERNEL_BYTES = 2**30


@dataclass(frozen=True)
class Training:
    features: Any
    targets: Any
    weight: Floats | None

    @property
    def is_dense(self) -> bool:
        return isinstance(self.features, np.ndarray)

    def fit(self, model: Any) -> Any:
        return fit(model, self.features, self.targets, self.weight)


@dataclass(frozen=True)
class Sharing:
    estimators: tuple[str, ...]
    # The parameters in which candidates may differ.
    varying: tuple[str, ...]
    fit: Callable[[list[Any], Training], Iterator[Any]]
    exact_for: Callable[[Params], bool] = lambda params: True
    exact_on: Callable[[Training], bool] = lambda training: True


def _prefixes(size: str, *members: str) -> Callable[[list[Any], Training], Iterator[Any]]:
    """An ensemble's first members are the smaller ensemble: they draw the same random numbers.

    That holds with early stopping too, which stops at the same member whatever the limit.
    """

    def fit_largest(models: list[Any], training: Training) -> Iterator[Any]:
        largest = training.fit(copy.copy(max(models, key=lambda model: getattr(model, size))))
        for model in models:
            prefix = copy.copy(largest)
            setattr(prefix, size, getattr(model, size))
            for name in members:
                setattr(prefix, name, getattr(largest, name)[: getattr(model, size)])
            yield prefix

    return fit_largest


def _ridge_path(models: list[Any], training: Training) -> Iterator[Any]:
    """Ridge takes one alpha for each target and factors X once, so repeat the target."""
    joint = copy.copy(models[0])
    joint.alpha = np.array([model.alpha for model in models], np.float64)
    fit(joint, training.features, np.repeat(training.targets[:, None], len(models), 1), training.weight)
    intercepts = np.broadcast_to(joint.intercept_, len(models))
    for model, coefficients, intercept in zip(models, joint.coef_, intercepts, strict=True):
        model.coef_, model.intercept_, model.n_features_in_ = coefficients, intercept, joint.n_features_in_
        yield model


class _OnKernel:
    """A model fitted on a kernel matrix, taking plain rows."""

    def __init__(self, model: Any, kernel_of: Callable[[Any], Floats]) -> None:
        self._model, self._kernel_of = model, kernel_of

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model, name)
        return (lambda rows: attribute(self._kernel_of(rows))) if callable(attribute) else attribute


def _kernel_matrix(models: list[Any], training: Training) -> Iterator[Any]:
    train, gamma = np.ascontiguousarray(training.features, np.float64), models[0].gamma
    if gamma == "scale":
        gamma = 1 / (train.shape[1] * train.var()) if train.var() else 1.0
    gamma = 1 / train.shape[1] if gamma == "auto" else gamma
    kernels = {id(training.features): rbf_kernel(train, gamma=gamma)}

    def kernel_of(rows: Any) -> Floats:
        if id(rows) not in kernels:
            kernels[id(rows)] = rbf_kernel(rows, train, gamma=gamma)
        return kernels[id(rows)]

    for model in models:
        model.kernel = "precomputed"
        # rbf_kernel has checked its input, so each fit need not scan the matrix again.
        with config_context(assume_finite=True):
            fit(model, kernel_of(training.features), training.targets, training.weight)
        yield _OnKernel(model, kernel_of)


def _both(stem: str) -> tuple[str, str]:
    return f"{stem}Classifier", f"{stem}Regressor"


SHARINGS = {
    "forest": Sharing(
        (*_both("RandomForest"), *_both("ExtraTrees"), *_both("GradientBoosting")),
        ("n_estimators",),
        _prefixes("n_estimators", "estimators_"),
    ),
    "adaboost": Sharing(
        _both("AdaBoost"), ("n_estimators",), _prefixes("n_estimators", "estimators_", "estimator_weights_")
    ),
    "histogram boosting": Sharing(_both("HistGradientBoosting"), ("max_iter",), _prefixes("max_iter", "_predictors")),
    "neighbours": Sharing(
        _both("KNeighbors"),
        ("n_neighbors", "weights"),
        lambda models, training: shared_neighbours(models, training.features, training.targets),
        # The test for ties knows how these distances round.
        exact_for=lambda params: (
            params.get("n_neighbors", 5) is not None
            and params.get("metric", "minkowski") in ("minkowski", "euclidean", "l2", "manhattan", "l1", "chebyshev")
        ),
        exact_on=lambda training: training.is_dense,
    ),
    # Iterative solvers stop by a tolerance, and near alpha 0 a singular matrix changes the solver for all targets.
    "ridge": Sharing(
        ("Ridge",),
        ("alpha",),
        _ridge_path,
        exact_for=lambda params: (
            params.get("solver", "auto") in ("auto", "cholesky", "svd")
            and not params.get("positive")
            and not isinstance(params.get("alpha"), list)
            and params.get("alpha", 1) >= 1e-8
        ),
        exact_on=lambda training: training.is_dense and training.targets.ndim == 1,
    ),
    # Only the RBF kernel has an exact diagonal; a rounding there sends libsvm down another path.
    # libsvm also renumbers the rows when some have no weight, which a precomputed matrix does not follow.
    "kernel": Sharing(
        ("SVC", "SVR"),
        ("C", "epsilon"),
        _kernel_matrix,
        exact_for=lambda params: (
            params.get("kernel", "rbf") == "rbf"
            and not params.get("probability")
            and not isinstance(params.get("class_weight"), dict)
        ),
        exact_on=lambda training: (
            training.is_dense
            and 8 * len(training.targets) ** 2 <= MAX_KERNEL_BYTES
            and (training.weight is None or bool(training.weight.all()))
        ),
    ),
}
SHARING_OF = {name: sharing for sharing in SHARINGS.values() for name in sharing.estimators}


def group_candidates(candidates: Sequence[Candidate]) -> list[list[int]]:
    """Positions of the candidates that one fit can serve."""
    groups: dict[object, list[int]] = defaultdict(list)
    for index, candidate in enumerate(candidates):
        *preprocessing, spec = candidate.steps
        sharing = SHARING_OF.get(spec["name"])
        key: object = index
        if sharing and sharing.exact_for(spec["params"]):
            fixed = {name: value for name, value in spec["params"].items() if name not in sharing.varying}
            key = orjson.dumps([preprocessing, fixed], option=orjson.OPT_SORT_KEYS)
        groups[key].append(index)
    return list(groups.values())
