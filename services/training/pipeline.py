"""A candidate as scikit-learn objects, with the step in front that turns a table into numbers."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from scorewell.services.estimators.entry import Entry, Spec
from scorewell.services.estimators.inputs import Columns
from scorewell.services.estimators.table import ESTIMATORS, STEPS, build
from scorewell.services.training.data import SearchData, Setup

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
        entry = ESTIMATORS[steps[-1]["name"]]
        has_categories = any(column.kind != "number" for column in setup.columns or ())
        imputes = setup.has_gaps and needs_imputer(steps)
        if not has_categories or len(steps) > 1:
            return cls(imputes, 0, False)
        return cls(imputes, entry.native_categories(steps[-1]["params"]), entry.takes_sparse)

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
        numbers, categories = setup.number_columns, setup.category_columns
        parts = [("numbers", imputer or "passthrough", numbers), ("categories", encoder, categories)]
        return [("columns", ColumnTransformer([part for part in parts if part[2]]))]


def refit(steps: list[Spec], data: SearchData) -> Pipeline:
    """A candidate fitted on all rows, ready for rows that differ from these."""
    setup, encoding = data.setup, Encoding.choose(steps, data.setup)
    if setup.columns is not None:
        # New rows may have gaps where these had none.
        holds_objects = any(c.kind == "string" or (c.kind == "boolean" and c.n_missing) for c in setup.columns)
        encoding = replace(encoding, imputes=needs_imputer(steps), takes_nan_categories=holds_objects)
    fitted = transformers(steps, encoding, setup)
    features = fit_transformers(fitted, data.features, data.targets)
    if encoding.takes_nan_categories:
        # As a fill_value, None would ask for the default one.
        fitted[0][1].named_transformers_["categories"][0].statistics_[:] = None
    model = ESTIMATORS[steps[-1]["name"]].fit_final(
        estimator(steps, encoding, setup), data.training_set(features, slice(None))
    )
    return Pipeline([*fitted, (steps[-1]["name"].lower(), model)])


def entry_of_model(model: Pipeline) -> Entry:
    """A refitted pipeline's last step is named after its estimator."""
    return next(entry for name, entry in ESTIMATORS.items() if name.lower() == model.steps[-1][0])


def known_categories(model: Pipeline) -> dict[str, list[Any]]:
    for name, part, columns in getattr(model[0], "transformers_", ()):
        if name == "categories":
            encoder = part[-1] if isinstance(part, Pipeline) else part
            return {column: values.tolist() for column, values in zip(columns, encoder.categories_, strict=True)}
    return {}


def needs_imputer(steps: list[Spec]) -> bool:
    for spec in steps:
        if STEPS[spec["name"]].fills_gaps:
            return False
        if not get_tags(build(spec)).input_tags.allow_nan:
            return True
    return False


def step_names(class_names: list[str]) -> list[str]:
    """Lower-case class names, numbered where one repeats, as `make_pipeline` does."""
    total, seen, names = Counter(class_names), Counter[str](), []
    for name in class_names:
        seen[name] += 1
        names.append(name.lower() + (f"-{seen[name]}" if total[name] > 1 else ""))
    return names


def transformers(steps: list[Spec], encoding: Encoding, setup: Setup) -> NamedSteps:
    names = step_names([spec["name"] for spec in steps[:-1]])
    return encoding.steps(setup) + [
        (name, build(spec, setup.seed)) for name, spec in zip(names, steps[:-1], strict=True)
    ]


def estimator(steps: list[Spec], encoding: Encoding, setup: Setup) -> Any:
    """The last step, unfitted."""
    spec = steps[-1]
    model = build(spec)
    if setup.columns:
        numbers, categories = setup.number_columns, setup.category_columns
        arrive_whole = len(steps) == 1 and (not categories or encoding.native_categories > 0)
        columns = Columns([column.name for column in setup.columns], numbers, categories, arrive_whole)
        ESTIMATORS[spec["name"]].fit_to_columns(model, spec["params"], columns)
    return model


def takes_weights(model: Any) -> bool:
    return bool(has_fit_parameter(model, "sample_weight"))


def fit_transformers(steps: NamedSteps, features: Any, targets: Any) -> Any:
    # As in a scikit-learn pipeline, weights go to the estimator only.
    for _, step in steps:
        features = step.fit_transform(features, targets)
    return features
