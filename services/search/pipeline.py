"""A candidate as scikit-learn objects, with the step in front that turns a table into numbers."""

from dataclasses import dataclass, replace
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from scorewell.services.errors import listed
from scorewell.services.inputs.arrays import Floats
from scorewell.services.search.estimators import ESTIMATORS, Spec
from scorewell.services.search.features import Column
from scorewell.services.search.grid import step_names
from scorewell.services.search.params import build
from scorewell.services.search.problem import Problem, Setup

NamedSteps = list[tuple[str, Any]]


@dataclass(frozen=True)
class Encoding:
    """How a candidate gets its input. It depends on the steps, because estimators differ in what they take."""

    # Whether gaps would reach a step that cannot take them.
    imputes: bool
    # The most categories that a column keeps as native categories; 0 for one-hot.
    native_categories: int
    sparse: bool
    # The encoder learns a gap as None, as polars gives it. A caller's pandas frame has NaN, which must become None.
    takes_nan_categories: bool = False

    @classmethod
    def choose(cls, steps: list[Spec], setup: Setup) -> "Encoding":
        entry, direct = ESTIMATORS[steps[-1]["name"]], len(steps) == 1
        has_categories = any(column.kind != "number" for column in setup.columns or ())
        native = (
            steps[-1]["params"].get("max_bins", 255) if entry.native_categories and direct and has_categories else 0
        )
        return cls(setup.has_gaps and needs_imputer(steps), native, entry.sparse and direct and has_categories)

    def steps(self, setup: Setup) -> NamedSteps:
        imputer = SimpleImputer(strategy="median", keep_empty_features=True) if self.imputes else None
        if setup.columns is None:
            return [("gaps", imputer)] if imputer else []
        if self.native_categories:
            encoder = OrdinalEncoder(
                handle_unknown="use_encoded_value", unknown_value=float("nan"), max_categories=self.native_categories
            )
        else:
            encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=self.sparse)
        if self.takes_nan_categories:
            encoder = make_pipeline(SimpleImputer(strategy="constant", keep_empty_features=True), encoder)
        numbers = [column.name for column in setup.columns if column.kind == "number"]
        categories = [column.name for column in setup.columns if column.kind != "number"]
        parts = [("numbers", imputer or "passthrough", numbers), ("categories", encoder, categories)]
        return [("columns", ColumnTransformer([part for part in parts if part[2]]))]


def refit(steps: list[Spec], problem: Problem) -> Pipeline:
    """A candidate fitted on all rows, ready for rows that differ from these."""
    setup, encoding = problem.setup, Encoding.choose(steps, problem.setup)
    if setup.columns is not None:
        # New rows may have gaps where these had none.
        holds_objects = any(c.kind == "string" or (c.kind == "boolean" and c.n_missing) for c in setup.columns)
        encoding = replace(encoding, imputes=needs_imputer(steps), takes_nan_categories=holds_objects)
    fitted = transformers(steps, encoding, setup)
    features = fit_transformers(fitted, problem.features, problem.targets)
    if encoding.takes_nan_categories:
        # As a fill_value, None would ask for the default one.
        fitted[0][1].named_transformers_["categories"][0].statistics_[:] = None
    model = fit(estimator(steps[-1], encoding, setup), features, problem.targets, problem.weight)
    return Pipeline([*fitted, (steps[-1]["name"].lower(), model)])


def known_categories(model: Pipeline) -> dict[str, list[Any]]:
    for name, part, columns in getattr(model[0], "transformers_", ()):
        if name == "categories":
            encoder = part[-1] if isinstance(part, Pipeline) else part
            return {column: values.tolist() for column, values in zip(columns, encoder.categories_, strict=True)}
    return {}


def needs_imputer(steps: list[Spec]) -> bool:
    for spec in steps:
        if spec["name"] == "SimpleImputer":
            return False
        if not get_tags(build(spec)).input_tags.allow_nan:
            return True
    return False


def transformers(steps: list[Spec], encoding: Encoding, setup: Setup) -> NamedSteps:
    names = step_names([spec["name"] for spec in steps[:-1]])
    return encoding.steps(setup) + [
        (name, build(spec, setup.seed)) for name, spec in zip(names, steps[:-1], strict=True)
    ]


def estimator(spec: Spec, encoding: Encoding, setup: Setup) -> Any:
    model = build(spec)
    if encoding.native_categories and setup.columns:
        model.categorical_features = sorted(column.kind != "number" for column in setup.columns)
    if setup.columns and isinstance(spec["params"].get("monotonic_cst"), dict | list):
        model.monotonic_cst = monotonic_constraints(spec["params"]["monotonic_cst"], setup.columns)
    return model


def monotonic_constraints(given: dict[str, int] | list[int], columns: list[Column]) -> list[int]:
    """From the table's names or order to that of the encoded features, where numbers come first."""
    by_name = given if isinstance(given, dict) else dict(zip((column.name for column in columns), given, strict=True))
    if unknown := by_name.keys() - {column.name for column in columns}:
        raise ValueError(f"monotonic_cst names {listed(sorted(unknown))}, which is no feature.")
    return [by_name.get(column.name, 0) for column in sorted(columns, key=lambda column: column.kind != "number")]


def takes_weights(model: Any) -> bool:
    return bool(has_fit_parameter(model, "sample_weight"))


def fit_transformers(steps: NamedSteps, features: Any, targets: Any) -> Any:
    # As in a scikit-learn pipeline, weights go to the estimator only.
    for _, step in steps:
        features = step.fit_transform(features, targets)
    return features


def fit(model: Any, features: Any, targets: Any, weight: Floats | None) -> Any:
    return model.fit(features, targets) if weight is None else model.fit(features, targets, sample_weight=weight)
