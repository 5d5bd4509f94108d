"""What a reply says was done to each column of a table."""

from scorewell.services.errors import listed
from scorewell.services.estimators.entry import Spec
from scorewell.services.training.column import Column
from scorewell.services.training.data import Setup
from scorewell.services.training.encoders import FEW, MOST_TERMS, encodes_by_target, learns_from_target
from scorewell.services.training.features import Features
from scorewell.services.training.pipeline import Encoding


def column_uses(features: Features, pipelines: list[list[Spec]], setup: Setup) -> list[dict[str, str]] | None:
    """`pipelines` holds the steps of each estimator. Where they encode a column differently, the detail says so."""
    if features.columns is None:
        return None
    encodings, uses = [(steps[-1]["name"], Encoding.choose(steps, setup)) for steps in pipelines], []
    for column in features.columns:
        estimators: dict[tuple[str, str], list[str]] = {}
        for name, encoding in encodings:
            estimators.setdefault(_use(column, encoding, setup), []).append(name)
        # Of "category" and "one_hot", the first is true of both.
        treatment, detail = min(estimators)
        if len(estimators) > 1:
            detail = " ".join(f"{', '.join(dict.fromkeys(names))}: {how}" for (_, how), names in estimators.items())
        uses.append({"name": column.name, "treatment": treatment, "detail": detail + _on_gap_words(column)})
    return uses + [{"name": name, "treatment": "dropped", "detail": why} for name, why in features.dropped.items()]


def _use(column: Column, encoding: Encoding, setup: Setup) -> tuple[str, str]:
    gaps = "filled with the training fold's median" if encoding.imputes else "left for the steps to handle"
    if column.kind == "number":
        treatment, detail = "number", "Used as it is."
    elif column.kind == "date":
        treatment, detail = "date", "Split into elapsed time, month, day, weekday, hour and their cycles."
    elif column.kind == "text":
        treatment, detail, gaps = "text", _on_terms(encoding, setup), "a term of their own"
    else:
        treatment, detail = _as_category(column, encoding, setup)
        gaps = "a category of their own"
    if column.n_missing:
        detail += f" Its {column.n_missing:,} gaps are {gaps}."
    return treatment, detail


def _as_category(column: Column, encoding: Encoding, setup: Setup) -> tuple[str, str]:
    if column.kind == "many_valued" and encodes_by_target(setup):
        return "target_encoded", "Each value becomes its mean target, cross-fitted in each training fold."
    if column.kind == "many_valued":
        return "one_hot", f"The {FEW - 1} most frequent values of each training fold, and one column for the rest."
    if encoding.native_categories:
        return "category", f"{column.n_categories:,} categories, learnt in each training fold."
    return "one_hot", f"{column.n_categories:,} categories, one-hot encoded in each training fold."


def _on_terms(encoding: Encoding, setup: Setup) -> str:
    if encoding.all_terms:
        which = f"up to {MOST_TERMS:,}"
    else:
        which = f"the {FEW} most telling" if learns_from_target(setup) else f"the {FEW} most frequent"
    return f"TF-IDF of {which} words and pairs of words in each training fold."


def _on_gap_words(column: Column) -> str:
    if len(column.gap_words) + bool(column.n_missing) < 2:
        return ""
    merged = listed(column.gap_words) + (" and gaps" if column.n_missing else "")
    return f" The refitted model takes {merged} for one category, since pandas reads them all as NaN."
