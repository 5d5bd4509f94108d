"""What a reply says was done to each column of a table."""

import polars as pl

from scorewell.services.errors import listed
from scorewell.services.estimators.entry import Spec
from scorewell.services.files.amounts import Spelling, read_amounts
from scorewell.services.training.column import Column
from scorewell.services.training.data import Setup
from scorewell.services.training.encoders import FEW, MOST_TERMS, encodes_by_target, learns_from_target
from scorewell.services.training.features import Features
from scorewell.services.training.pipeline import Encoding


def column_uses(features: Features, pipelines: list[list[Spec]], setup: Setup) -> list[dict[str, str]] | None:
    """`pipelines` holds the steps of each estimator. Where they encode a column differently, the detail says so."""
    if features.columns is None:
        return None
    encodings, uses = [Encoding.choose(steps, setup) for steps in pipelines], []
    for column in features.columns:
        treatment, detail = _use(column, encodings, setup)
        detail += _on_gaps(column, encodings) + _on_gap_words(column)
        uses.append({"name": column.name, "treatment": treatment, "detail": detail})
    return uses + [{"name": name, "treatment": "dropped", "detail": why} for name, why in features.dropped.items()]


def _use(column: Column, encodings: list[Encoding], setup: Setup) -> tuple[str, str]:
    if column.kind == "number":
        return "number", _on_spelling(column.spelling) if column.spelling else "Used as it is."
    if column.kind == "date":
        return "date", "Split into elapsed time, month, day, weekday, hour and their cycles."
    if column.kind == "text":
        return "text", _on_terms(encodings, setup)
    return _as_category(column, encodings, setup)


def _on_spelling(spelling: Spelling) -> str:
    (number,) = read_amounts(pl.Series([spelling.example]), spelling)
    return f"Read from text: {spelling.example} is {number}."


def _as_category(column: Column, encodings: list[Encoding], setup: Setup) -> tuple[str, str]:
    if column.kind == "many_valued" and encodes_by_target(setup):
        return "target_encoded", "Each value becomes its mean target, cross-fitted in each training fold."
    if column.kind == "many_valued":
        return "one_hot", f"The {FEW - 1} most frequent values of each training fold, and one column for the rest."
    if all(encoding.native_categories for encoding in encodings):
        return "category", f"{column.n_categories:,} categories, learnt in each training fold."
    if any(encoding.native_categories for encoding in encodings):
        return "category", f"{column.n_categories:,} categories, one-hot encoded where an estimator needs that."
    return "one_hot", f"{column.n_categories:,} categories, one-hot encoded in each training fold."


def _on_terms(encodings: list[Encoding], setup: Setup) -> str:
    few = f"the {FEW} most telling" if learns_from_target(setup) else f"the {FEW} most frequent"
    which = f"up to {MOST_TERMS:,}" if all(encoding.all_terms for encoding in encodings) else few
    detail = f"TF-IDF of {which} words and pairs of words in each training fold."
    if which == few and any(encoding.all_terms for encoding in encodings):
        detail += f" Linear models get up to {MOST_TERMS:,}."
    return detail


def _on_gaps(column: Column, encodings: list[Encoding]) -> str:
    if not column.n_missing:
        return ""
    if column.kind == "text":
        fate = "a term of their own"
    elif column.kind not in ("number", "date"):
        fate = "a category of their own"
    elif all(encoding.imputes for encoding in encodings):
        fate = "filled with the training fold's median"
    elif any(encoding.imputes for encoding in encodings):
        fate = "filled with the training fold's median where an estimator needs that"
    else:
        fate = "left for the steps to handle"
    return f" Its {column.n_missing:,} gaps are {fate}."


def _on_gap_words(column: Column) -> str:
    if len(column.gap_words) + bool(column.n_missing) < 2:
        return ""
    merged = listed(column.gap_words) + (" and gaps" if column.n_missing else "")
    return f" The refitted model takes {merged} for one category, since pandas reads them all as NaN."
