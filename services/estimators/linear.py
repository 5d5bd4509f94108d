"""Linear models."""

import copy
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_X_y
from sklearn.utils.multiclass import check_classification_targets

from scorewell.services.errors import listed, shown
from scorewell.services.estimators.elastic_net import ElasticNet
from scorewell.services.estimators.entry import Conflict, Entry, FitSize, Parameter, Params, cost_of_c, pair
from scorewell.services.estimators.inputs import TrainingSet
from scorewell.services.estimators.private import StrOptions, logistic_coefficients

_MODULE = "sklearn.linear_model"
_FULL_BATCH_SOLVERS = ("lbfgs", "newton-cg", "newton-cholesky")
_SMOOTH_SOLVERS = (*_FULL_BATCH_SOLVERS, "sag", "saga")
_SOLVERS_OF_PENALTY = {
    None: _SMOOTH_SOLVERS,
    "l2": (*_SMOOTH_SOLVERS, "liblinear"),
    "l1": ("saga", "liblinear"),
    "elasticnet": ("saga",),
}


def _penalty_of(model: Any) -> str | None:
    if math.isinf(model.C):
        return None
    return {0: "l2", 1: "l1"}.get(model.l1_ratio or 0, "elasticnet")


@dataclass(frozen=True)
class _Checked:
    """A training set as `LogisticRegression.fit` checks it."""

    features: Any
    targets: Any
    classes: Any
    n_bytes: int

    @classmethod
    def of(cls, model: Any, training: TrainingSet) -> "_Checked":
        features, targets = check_X_y(
            training.features, training.targets, "csr", dtype=[np.float64, np.float32], order="C", estimator=model
        )
        check_classification_targets(targets)
        n_copied_bytes = 0 if features is training.features else features.size * features.dtype.itemsize
        return cls(features, targets, np.unique(targets), n_copied_bytes)


class Logistic(Entry):
    own_parameters: ClassVar[Mapping[str, Parameter]] = {
        "penalty": Parameter("l2", [StrOptions({"l1", "l2", "elasticnet"}), None])
    }
    unbounded = ("C",)
    ability_parameters = ("penalty",)

    def build(self, params: Params, seed: int) -> Any:
        """`penalty`, which scikit-learn is retiring, becomes `l1_ratio` and `C`."""
        if "penalty" not in params:
            return self.cls(**params)
        params = dict(params)
        penalty = params.pop("penalty")
        if penalty is None:
            params["C"] = math.inf
        elif penalty != "elasticnet":
            params["l1_ratio"] = 1.0 if penalty == "l1" else 0.0
        elif params.get("l1_ratio") is None:
            raise ValueError('The penalty "elasticnet" needs l1_ratio.')
        return self.cls(**params)

    def obstacle(self, params: Params, size: FitSize) -> Conflict | None:
        model = self.build({name: self.python_value(name, value) for name, value in params.items()}, 0)
        penalty = _penalty_of(model)
        solvers = _SOLVERS_OF_PENALTY[penalty]
        if model.solver not in solvers:
            detail = f"The solver {shown(model.solver)} cannot fit the penalty {shown(penalty)}."
            return Conflict("solver", f"{detail} Set solver to one that can: {listed(solvers)}.")
        if model.solver == "liblinear" and size.n_classes > 2:
            return Conflict("solver", 'The solver "liblinear" takes two classes only. Use "saga".')
        if model.dual and (model.solver, penalty) != ("liblinear", "l2"):
            return Conflict("dual", 'dual needs the solver "liblinear" and the penalty "l2".')
        return None

    def fit_fold(self, model: Any, training: TrainingSet) -> Any:
        """The rows are checked once. The other solvers take so long that the checks do not count."""
        if model.solver not in _FULL_BATCH_SOLVERS or _penalty_of(model) not in ("l2", None) or model.dual:
            return self.fit(model, training)
        rows = training.derived(self.name, lambda: _Checked.of(model, training))
        if len(rows.classes) < 2:
            return self.fit(model, training)
        model.classes_, model.n_features_in_ = rows.classes, rows.features.shape[1]
        solved = logistic_coefficients(model, rows.features, rows.targets, training.weight)
        model.coef_ = solved[:, : model.n_features_in_]
        model.intercept_ = solved[:, -1] if model.fit_intercept else np.zeros(len(solved), solved.dtype)
        return model

    def cost(self, params: Params) -> float:
        return cost_of_c(params)


class Ridge(Entry):
    def shared_parameters(self, params: Params) -> tuple[str, ...]:
        # Iterative solvers stop by a tolerance, and near alpha 0 a singular matrix changes the solver for all targets.
        is_direct = params["solver"] in ("auto", "cholesky", "svd") and not params["positive"]
        has_plain_alpha = not isinstance(params["alpha"], list) and params["alpha"] >= 1e-8
        return ("alpha",) if is_direct and has_plain_alpha else ()

    def can_share_on(self, training: TrainingSet) -> bool:
        return training.is_dense and training.targets.ndim == 1

    def fit_shared(self, models: list[Any], training: TrainingSet) -> Iterator[Any]:
        """Ridge takes one alpha for each target and factors X once, so repeat the target."""
        joint = copy.copy(models[0])
        joint.alpha = np.array([model.alpha for model in models], np.float64)
        self.fit(joint, replace(training, targets=np.repeat(training.targets[:, None], len(models), 1)))
        intercepts = np.broadcast_to(joint.intercept_, len(models))
        for model, coefficients, intercept in zip(models, joint.coef_, intercepts, strict=True):
            model.coef_, model.intercept_, model.n_features_in_ = coefficients, intercept, joint.n_features_in_
            yield model


class Sgd(Entry):
    ability_parameters = ("loss", "penalty")


LINEAR = [
    Entry(_MODULE, "LinearRegression", "regressor"),
    Logistic(
        _MODULE, "LogisticRegression", "classifier", takes_sparse=True, needs_two_classes=True, more_complex=("C",)
    ),
    Entry(_MODULE, "RidgeClassifier", "classifier", less_complex=("alpha",)),
    Ridge(_MODULE, "Ridge", "regressor", less_complex=("alpha",)),
    ElasticNet(_MODULE, "Lasso", "regressor", less_complex=("alpha",)),
    ElasticNet(_MODULE, "ElasticNet", "regressor", less_complex=("alpha", "l1_ratio")),
    *pair(Sgd, _MODULE, "SGD", needs_two_classes=True, less_complex=("alpha",)),
]
