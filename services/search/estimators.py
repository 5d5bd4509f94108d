"""The table of estimators and preprocessors that a search may name. Nothing else is ever built."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from sklearn import (
    cluster,
    decomposition,
    discriminant_analysis,
    dummy,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.calibration import CalibratedClassifierCV
from sklearn.utils._param_validation import StrOptions

Params = dict[str, Any]
# A step as plain data, with checked parameters: {"name": ..., "params": ...}.
Spec = dict[str, Any]

REQUIRED = inspect.Parameter.empty
# Parameters about the machine rather than the model, or that JSON cannot hold.
RESERVED = frozenset(
    {"n_jobs", "verbose", "warm_start", "copy", "copy_X", "copy_x", "cache_size", "metric_params", "missing_values"}
    | {"covariance_estimator", "categorical_features"}
)
SCORE_FUNCTIONS = ("f_classif", "f_regression", "chi2", "r_regression", "mutual_info_classif", "mutual_info_regression")


def _retire_penalty(params: Params) -> Params:
    """`penalty`, which scikit-learn is retiring, as `l1_ratio` and `C`."""
    if "penalty" not in params:
        return params
    params = dict(params)
    penalty = params.pop("penalty")
    if penalty is None:
        return params | {"C": math.inf}
    if penalty == "elasticnet":
        if params.get("l1_ratio") is None:
            raise ValueError('The penalty "elasticnet" needs l1_ratio.')
        return params
    return params | {"l1_ratio": float(penalty == "l1")}


def _logistic_regression(params: Params) -> Any:
    return linear_model.LogisticRegression(**_retire_penalty(params))


def _svc(params: Params) -> Any:
    """`probability`, which scikit-learn is retiring, as the replacement that it recommends."""
    model = svm.SVC(**{name: value for name, value in params.items() if name != "probability"})
    return CalibratedClassifierCV(model, ensemble=False) if params.get("probability") else model


@dataclass(frozen=True)
class Entry:
    cls: Any
    role: Literal["classifier", "regressor", "clusterer", "preprocessor"]
    # Sparse one-hot input makes it faster and leaves its algorithm the same.
    sparse: bool = False
    native_categories: bool = False
    # It takes a matrix of targets, although its tags do not say so.
    several_targets: bool = False
    # It numbers the classes before it reads `class_weight`.
    weighs_class_numbers: bool = False
    # Parameters whose default and constraints are ours rather than scikit-learn's.
    overrides: dict[str, tuple[Any, list[Any]]] = field(default_factory=dict)
    make: Callable[[Params], Any] | None = None

    @property
    def name(self) -> str:
        return str(self.cls.__name__)

    @cached_property
    def defaults(self) -> Params:
        parameters = inspect.signature(self.cls).parameters
        defaults = {name: parameter.default for name, parameter in parameters.items() if name not in RESERVED}
        defaults |= {name: default for name, (default, _) in self.overrides.items()}
        return {name: value for name, value in defaults.items() if value not in ("deprecated", "warn")}

    def constraints(self, parameter: str) -> Any:
        if parameter in self.overrides:
            return self.overrides[parameter][1]
        return self.cls._parameter_constraints.get(parameter, "no_validation")

    def build(self, params: Params) -> Any:
        return self.make(params) if self.make else self.cls(**params)


def _pair(classifier: Any, regressor: Any, **facts: Any) -> list[Entry]:
    return [Entry(classifier, "classifier", **facts), Entry(regressor, "regressor", **facts)]


ESTIMATORS = {
    entry.name: entry
    for entry in (
        *_pair(dummy.DummyClassifier, dummy.DummyRegressor, sparse=True, several_targets=True),
        Entry(linear_model.LinearRegression, "regressor"),
        Entry(
            linear_model.LogisticRegression,
            "classifier",
            sparse=True,
            overrides={"penalty": ("l2", [StrOptions({"l1", "l2", "elasticnet"}), None])},
            make=_logistic_regression,
        ),
        *_pair(linear_model.RidgeClassifier, linear_model.Ridge),
        Entry(linear_model.Lasso, "regressor"),
        Entry(linear_model.ElasticNet, "regressor"),
        *_pair(linear_model.SGDClassifier, linear_model.SGDRegressor),
        Entry(
            svm.SVC,
            "classifier",
            # "ovo" gives a column for each pair of classes, which no metric can read.
            overrides={"probability": (False, ["boolean"]), "decision_function_shape": ("ovr", [StrOptions({"ovr"})])},
            make=_svc,
        ),
        Entry(svm.SVR, "regressor"),
        *_pair(svm.LinearSVC, svm.LinearSVR, sparse=True),
        *_pair(neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor),
        Entry(naive_bayes.GaussianNB, "classifier"),
        Entry(naive_bayes.MultinomialNB, "classifier", sparse=True),
        Entry(naive_bayes.ComplementNB, "classifier", sparse=True),
        Entry(naive_bayes.BernoulliNB, "classifier"),
        Entry(discriminant_analysis.LinearDiscriminantAnalysis, "classifier"),
        *_pair(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor),
        *_pair(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
        *_pair(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
        *_pair(ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor, sparse=True),
        *_pair(
            ensemble.HistGradientBoostingClassifier,
            ensemble.HistGradientBoostingRegressor,
            native_categories=True,
            weighs_class_numbers=True,
        ),
        *_pair(ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor),
        *_pair(neural_network.MLPClassifier, neural_network.MLPRegressor, several_targets=True),
        Entry(multiclass.OneVsRestClassifier, "classifier", several_targets=True),
        Entry(cluster.KMeans, "clusterer"),
    )
}

PREPROCESSORS = {
    entry.name: entry
    for entry in (
        Entry(preprocessing.StandardScaler, "preprocessor"),
        Entry(preprocessing.MinMaxScaler, "preprocessor"),
        Entry(preprocessing.MaxAbsScaler, "preprocessor"),
        Entry(preprocessing.RobustScaler, "preprocessor"),
        Entry(impute.SimpleImputer, "preprocessor"),
        Entry(preprocessing.Normalizer, "preprocessor"),
        Entry(preprocessing.Binarizer, "preprocessor"),
        Entry(decomposition.PCA, "preprocessor"),
        Entry(preprocessing.PolynomialFeatures, "preprocessor"),
        Entry(
            feature_selection.SelectKBest,
            "preprocessor",
            overrides={"score_func": ("f_classif", [StrOptions(set(SCORE_FUNCTIONS))])},
        ),
    )
}
STEPS = ESTIMATORS | PREPROCESSORS
