"""Every private name of scikit-learn that searches use. The contract suite shows whether a new version keeps them."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Hidden, Interval, StrOptions, make_constraint

__all__ = ["Interval", "StrOptions"]

# The list of a histogram boosting model's trees.
HISTOGRAM_TREES = "_predictors"


def declared_rules(cls: type, parameter: str) -> list[Any] | None:
    """What a class allows for one of its parameters; None if it allows anything."""
    rules = getattr(cls, "_parameter_constraints", {}).get(parameter, "no_validation")
    return None if rules == "no_validation" else list(rules)


class Constraints:
    """A parameter's rules, of which a value must meet one."""

    def __init__(self, rules: list[Any]) -> None:
        made = [make_constraint(rule) for rule in rules if not isinstance(rule, Hidden)]
        self._constraints = [part for constraint in made for part in getattr(constraint, "_constraints", [constraint])]

    def allow(self, value: Any) -> bool:
        constraints = self._constraints
        if isinstance(value, bool):
            # To Python a boolean is an integer; to a caller it is not.
            constraints = [constraint for constraint in constraints if not isinstance(constraint, Interval)]
        return any(constraint.is_satisfied_by(value) for constraint in constraints)

    @property
    def take_counts_and_fractions(self) -> bool:
        intervals = [constraint for constraint in self._constraints if isinstance(constraint, Interval)]
        return {interval.type is Integral for interval in intervals} == {True, False}

    def __str__(self) -> str:
        """Only what JSON can hold."""
        texts = map(str, self._constraints)
        return ", or ".join(text for text in texts if "callable" not in text and "implementing" not in text)


def calibrated(classifier: Any, method: str, scores: Any, targets: Any, weight: Any) -> Any:
    """What `CalibratedClassifierCV(ensemble=False).fit` makes, from a fitted classifier and its out-of-fold scores."""
    from sklearn.calibration import CalibratedClassifierCV, _fit_calibrator

    model = CalibratedClassifierCV(classifier, method=method, ensemble=False)
    model.classes_ = np.asarray(classifier.classes_)
    model.calibrated_classifiers_ = [_fit_calibrator(classifier, scores, targets, model.classes_, method, np, weight)]
    if hasattr(classifier, "n_features_in_"):
        model.n_features_in_ = classifier.n_features_in_
    return model


def searches_by_brute_force(neighbours: Any) -> bool:
    return bool(neighbours._fit_method == "brute")


def predict_through_kneighbors(neighbours: Any) -> None:
    """With brute force, `predict` would take a shortcut that does not call `kneighbors`."""
    neighbours._fit_method = "shared"


class Bins:
    """The rows that one histogram boosting model has binned, for the next ones that would bin them alike."""

    def __init__(self) -> None:
        self._mapper: Any = None
        # The training rows under True, and those held out for early stopping under False.
        self._binned: dict[bool, Any] = {}

    @property
    def n_bytes(self) -> int:
        return sum(rows.nbytes for rows in self._binned.values())

    @contextmanager
    def lent_to(self, model: Any) -> Iterator[None]:
        bin_anew = model._bin_data

        def bin_once(rows: Any, weight: Any, is_training_data: bool) -> Any:
            if is_training_data not in self._binned:
                self._binned[is_training_data] = bin_anew(rows, weight, is_training_data)
                self._mapper = model._bin_mapper
            model._bin_mapper = self._mapper
            return self._binned[is_training_data]

        model._bin_data = bin_once
        try:
            yield
        finally:
            del model._bin_data


def centre(features: Any, targets: Any, weight: Any, *, fit_intercept: bool) -> tuple[Any, Any, Any, float]:
    """As a linear model does before it solves: the features, in place, the targets, and the means of both."""
    from sklearn.linear_model._base import _preprocess_data

    features, targets, feature_means, target_mean, *_ = _preprocess_data(
        features, targets, fit_intercept=fit_intercept, copy=False, sample_weight=weight, check_input=False
    )
    return features, targets, feature_means, target_mean


def logistic_coefficients(model: Any, features: Any, targets: Any, weight: Any) -> Any:
    """What `LogisticRegression.fit` solves for after its checks, with an L2 penalty. The intercepts come last."""
    from sklearn.linear_model._logistic import _logistic_regression_path

    settings = {name: getattr(model, name) for name in ("fit_intercept", "tol", "solver", "max_iter", "class_weight")}
    path, _, _ = _logistic_regression_path(
        features, targets, classes=model.classes_, Cs=[model.C], sample_weight=weight, check_input=False, **settings
    )
    return np.atleast_2d(path[0])
