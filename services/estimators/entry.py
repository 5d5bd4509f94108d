"""What the table of estimators knows of each one. The defaults suit most; the others override what differs."""

import inspect
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar, Literal, NamedTuple

from scorewell.services.estimators import private
from scorewell.services.estimators.inputs import Columns, TrainingSet

Params = dict[str, Any]
# A step as plain data, with checked parameters: {"name": ..., "params": ...}.
Spec = dict[str, Any]
Role = Literal["classifier", "regressor", "clusterer", "preprocessor"]

REQUIRED = inspect.Parameter.empty
# Parameters about the machine rather than the model, or that JSON cannot hold.
RESERVED = frozenset(
    {"n_jobs", "verbose", "warm_start", "copy", "copy_X", "copy_x", "cache_size", "metric_params", "missing_values"}
    | {"covariance_estimator", "categorical_features", "verbosity"}
)
INFINITY = ("inf", "Infinity")


class Parameter(NamedTuple):
    default: Any
    # As in scikit-learn's own tables: intervals, options, types and None.
    rules: list[Any]


class Conflict(NamedTuple):
    """Why a parameter cannot have its value, although the value itself is valid."""

    parameter: str
    detail: str


class FitSize(NamedTuple):
    """What a step is fitted on."""

    # Of the smallest training fold.
    n_rows: int
    # At most this many; None where only the fit can tell.
    n_features: int | None
    # The most in any training fold; 0 without classes.
    n_classes: int


@dataclass(eq=False)
class Entry:
    # Its module is imported when the entry is first used.
    module: str
    name: str
    role: Role
    # Sparse one-hot input makes it faster and leaves its algorithm the same.
    takes_sparse: bool = False
    # It takes a matrix of targets, although its tags do not say so.
    takes_several_targets: bool = False
    fills_gaps: bool = False
    # Its fit fails on rows of a single class.
    needs_two_classes: bool = False
    # Parameters that cannot exceed the number of training rows.
    at_most_rows: tuple[str, ...] = ()
    # Parameters whose lists mean tuples.
    tuples: tuple[str, ...] = ()
    # For `select`: its kind's place from 0, a constant, to 6, a neural network, and what makes it more or less complex.
    flexibility: int = 1
    more_complex: tuple[str, ...] = ()
    less_complex: tuple[str, ...] = ()

    # Parameters whose default and rules are ours rather than the library's.
    own_parameters: ClassVar[Mapping[str, Parameter]] = {}
    # Parameters that may be "inf", which JSON cannot write as a number.
    unbounded: ClassVar[tuple[str, ...]] = ()
    # Parameters that change which targets, weights and gaps it takes, or which outputs it gives.
    ability_parameters: ClassVar[tuple[str, ...]] = ()
    how_to_get_probabilities: ClassVar[str] = "Choose one that does"
    # As a classifier, it predicts the class with the highest probability, and asking for both would double the work.
    predicts_likeliest: ClassVar[bool] = False
    # A fit's time grows with this power of the rows.
    cost_growth: ClassVar[float] = 1.15

    @property
    def is_linear(self) -> bool:
        """Or as simple as that, like naive Bayes."""
        return self.flexibility <= 1

    @cached_property
    def cls(self) -> Any:
        return getattr(import_module(self.module), self.name)

    def load_error(self) -> str | None:
        """Why it cannot be used on this machine, with the remedy."""
        return None

    @property
    def library_version(self) -> str | None:
        """Of its library, if that is not scikit-learn."""
        return None

    # Parameters

    @cached_property
    def defaults(self) -> Params:
        parameters = inspect.signature(self.cls).parameters
        defaults = {name: parameter.default for name, parameter in parameters.items() if name not in RESERVED}
        defaults |= {name: parameter.default for name, parameter in self.own_parameters.items()}
        return {name: value for name, value in defaults.items() if value not in ("deprecated", "warn")}

    def rules(self, parameter: str) -> list[Any] | None:
        """None if any value will do."""
        if parameter in self.own_parameters:
            return self.own_parameters[parameter].rules
        return private.declared_rules(self.cls, parameter)

    def python_value(self, parameter: str, value: Any) -> Any:
        """What a checked JSON value stands for."""
        if parameter in self.tuples and isinstance(value, list):
            return tuple(value)
        if parameter in self.unbounded and value in INFINITY:
            return math.inf
        if parameter == "class_weight" and isinstance(value, list):
            return [dict(weights["pairs"]) for weights in value]
        if parameter == "class_weight" and isinstance(value, dict):
            return dict(value["pairs"])
        return value

    def weighted_classes(self, labels: list[Any]) -> list[Any]:
        """What `class_weight` calls each of the classes."""
        return labels

    def inner_classes(self, labels: list[Any] | None) -> list[Any] | None:
        """The classes that an estimator inside this one is fitted on."""
        return labels

    def conflict(self, params: Params, labels: list[Any] | None) -> Conflict | None:
        return None

    def conflict_inside_another(self, params: Params) -> Conflict | None:
        return None

    def obstacle(self, params: Params, size: FitSize) -> Conflict | None:
        """Why a fit is sure to fail. Unlike a conflict, it spares a grid's other candidates."""
        params = self.defaults | params
        for name in self.at_most_rows:
            if isinstance(params[name], int) and params[name] > size.n_rows:
                detail = (
                    f"{name} of {self.name} is {params[name]:,}, but a training fold has only {size.n_rows:,} rows."
                )
                return Conflict(name, detail)
        return None

    def n_outputs(self, params: Params, n_features: int) -> int | None:
        """The most features that a preprocessor passes on, if known. `params` include the defaults."""
        return n_features

    def for_dependent_rows(self, params: Params, n_rows: int) -> Params:
        """The parameters to add where rows come in groups or in time, so that none is validated on its own kin."""
        return {}

    # Building and fitting

    def build(self, params: Params, seed: int) -> Any:
        return self.cls(**params)

    def native_categories(self, params: Params) -> int:
        """The most values of a category that it takes as such; 0 if it needs them one-hot encoded."""
        return 0

    def fit_to_columns(self, model: Any, params: Params, columns: Columns) -> None:
        """Tells a new model about a table's columns. Raises ValueError if its parameters do not suit them."""

    def fit(self, model: Any, training: TrainingSet) -> Any:
        if training.weight is None:
            return model.fit(training.features, training.targets)
        return model.fit(training.features, training.targets, sample_weight=training.weight)

    def fit_fold(self, model: Any, training: TrainingSet) -> Any:
        """For a model that only predicts. It may use what earlier candidates derived from the same rows."""
        return self.fit(model, training)

    def fit_final(self, model: Any, training: TrainingSet) -> Any:
        """For the model that callers download, which may hold only the libraries' own classes."""
        return self.fit(model, training)

    def n_final_fits(self, params: Params) -> int:
        return 1

    def cost(self, params: Params) -> float:
        """In arbitrary units: it only compares candidates of this estimator. `params` include the defaults."""
        return 1.0

    # Shared fits

    def shared_parameters(self, params: Params) -> tuple[str, ...]:
        """Those in which candidates may differ, and still get their exact models from one fit."""
        return ()

    def can_share_on(self, training: TrainingSet) -> bool:
        return True

    def fit_shared(self, models: list[Any], training: TrainingSet) -> Iterator[Any]:
        """One fitted model for each of `models`, in order."""
        return (self.fit_fold(model, training) for model in models)

    # Predicting

    def row_width(self, model: Any, n_classes: int) -> int:
        """The most values that a fitted model holds for one row, beside its features and its outputs."""
        return 1

    def n_kept_rows(self, model: Any) -> int:
        """How many training rows a fitted model compares each new row with."""
        return 0


def pair(kind: type[Entry], module: str, stem: str, **facts: Any) -> list[Entry]:
    """A classifier and the regressor of the same name."""
    return [
        kind(module, f"{stem}Classifier", "classifier", **facts),
        kind(module, f"{stem}Regressor", "regressor", **facts),
    ]


def cost_of_c(params: Params) -> float:
    """A weaker penalty takes more steps to converge."""
    return 1 + math.log1p(min(float(params["C"]), 1e9))
