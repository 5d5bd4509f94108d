"""A candidate as scikit-learn objects, with the step in front that turns a table into numbers."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from scorewell.services.estimators.entry import Entry, Spec
from scorewell.services.estimators.inputs import Columns
from scorewell.services.estimators.table import ESTIMATORS, STEPS, build
from scorewell.services.training.column import CATEGORIES, with_one_gap_word
from scorewell.services.training.data import SearchData, Setup
from scorewell.services.training.encoders import date_encoder, many_valued_encoder, text_encoder
from scorewell.services.training.model_file import add_readers, with_room_for_reader

NamedSteps = list[tuple[str, Any]]


@dataclass(frozen=True)
class Encoding:
    """How a candidate gets its input. It depends on the steps, because estimators differ in what they take."""

    # Whether gaps would reach a step that cannot take them.
    imputes: bool
    # The most categories that a column keeps as native categories; 0 for one-hot.
    native_categories: int
    sparse: bool
    # Whether it gets all the terms of a text, which only a linear model on sparse input can afford.
    all_terms: bool = False
    for_download: bool = False

    @classmethod
    def choose(cls, steps: list[Spec], setup: Setup) -> "Encoding":
        entry = ESTIMATORS[steps[-1]["name"]]
        only_numbers = all(column.kind == "number" for column in setup.columns or ())
        imputes = setup.has_gaps and needs_imputer(steps)
        if only_numbers or len(steps) > 1:
            return cls(imputes, 0, False)
        all_terms = entry.takes_sparse and entry.is_linear and bool(setup.names_of("text"))
        return cls(imputes, entry.native_categories(steps[-1]["params"]), entry.takes_sparse, all_terms)

    def steps(self, setup: Setup) -> NamedSteps:
        imputer = _median_imputer() if self.imputes else None
        if setup.columns is None:
            return [("gaps", imputer)] if imputer else []
        parts = [("numbers", imputer or "passthrough", setup.names_of("number"))]
        for position, column in enumerate(setup.columns):
            if column.kind == "date":
                parts.append((f"date-{position}", date_encoder(column, setup, imputer), [column.name]))
            elif column.kind == "text":
                parts.append((f"text-{position}", text_encoder(setup, all_terms=self.all_terms), [column.name]))
        parts.append(("many_valued", many_valued_encoder(setup, sparse=self.sparse), setup.names_of("many_valued")))
        parts.append(("categories", self._category_encoder(), setup.names_of(*CATEGORIES)))
        parts = [(name, encoder, names) for name, encoder, names in parts if names]
        if self.for_download:
            parts = [(name, with_room_for_reader(name, encoder), names) for name, encoder, names in parts]
        table_step = ColumnTransformer(parts) if self.sparse else ColumnTransformer(parts, sparse_threshold=0)
        return [("columns", table_step)]

    def _category_encoder(self) -> Any:
        if not self.native_categories:
            return OneHotEncoder(handle_unknown="ignore", sparse_output=self.sparse)
        return OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=float("nan"), max_categories=self.native_categories
        )


def _median_imputer() -> SimpleImputer:
    return SimpleImputer(strategy="median", keep_empty_features=True)


def refit(steps: list[Spec], data: SearchData) -> Pipeline:
    """A candidate fitted on all rows, ready for rows that differ from these."""
    setup, encoding, rows = data.setup, Encoding.choose(steps, data.setup), data.features
    if isinstance(rows, pl.DataFrame):
        # New rows may have gaps where these had none.
        encoding = replace(encoding, imputes=needs_imputer(steps), for_download=True)
        rows = pl.DataFrame(list(map(with_one_gap_word, rows, setup.columns or ())))
    fitted = transformers(steps, encoding, setup)
    if isinstance(rows, pl.DataFrame) and encoding.imputes and (numbers := setup.names_of("number")):
        # The imputer's own median takes several copies of the table, so it learns from one row of medians.
        imputer = _median_imputer().fit(rows.select(numbers).median().to_numpy())
        fitted[0][1].set_params(numbers__encode=FrozenEstimator(imputer))
    features = fit_transformers(fitted, rows, data.targets)
    if encoding.for_download:
        add_readers(fitted[0][1], setup)
    model = ESTIMATORS[steps[-1]["name"]].fit_final(
        estimator(steps, encoding, setup, features.shape[1]), data.training_set(features, slice(None))
    )
    return Pipeline([*fitted, (steps[-1]["name"].lower(), model)])


def entry_of_model(model: Pipeline) -> Entry:
    """A refitted pipeline's last step is named after its estimator."""
    return next(entry for name, entry in ESTIMATORS.items() if name.lower() == model.steps[-1][0])


def known_categories(model: Pipeline) -> dict[str, list[Any]]:
    known: dict[str, list[Any]] = {}
    for name, part, columns in getattr(model[0], "transformers_", ()):
        if name in ("categories", "many_valued"):
            encoder = part[-1] if isinstance(part, Pipeline) else part
            known |= {column: values.tolist() for column, values in zip(columns, encoder.categories_, strict=True)}
    return known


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


def estimator(steps: list[Spec], encoding: Encoding, setup: Setup, n_features: int) -> Any:
    """The last step, unfitted. `n_features` is the width of its input, which for text depends on the fold."""
    spec = steps[-1]
    model = build(spec)
    if setup.columns:
        numbers, categories = setup.names_of("number"), setup.names_of(*CATEGORIES)
        arrive_whole = len(steps) == 1 and (not categories or encoding.native_categories > 0)
        # Dates, text and many-valued categories arrive between the two, as numbers that no name can reach.
        unnamed = [None] * (n_features - len(numbers) - len(categories))
        columns = Columns(setup.names_of("number", *CATEGORIES), [*numbers, *unnamed], categories, arrive_whole)
        ESTIMATORS[spec["name"]].fit_to_columns(model, spec["params"], columns)
    return model


def takes_weights(model: Any) -> bool:
    return bool(has_fit_parameter(model, "sample_weight"))


def fit_transformers(steps: NamedSteps, features: Any, targets: Any) -> Any:
    # As in a scikit-learn pipeline, weights go to the estimator only.
    for _, step in steps:
        features = step.fit_transform(features, targets)
    return features
