"""A search's `y`, read as its estimators' role demands."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scorewell.schemas.search import SearchRequest
from scorewell.services.errors import Invalid, listed
from scorewell.services.families.classification.classes import given_labels, need_scale
from scorewell.services.files.amounts import read_amounts, spelling_of, written_amounts
from scorewell.services.inputs.arrays import Array, Coded, Floats
from scorewell.services.inputs.label_checks import read_target_classes, refuse_gap_marks
from scorewell.services.inputs.source import Source
from scorewell.services.inputs.spelling import note_similar


@dataclass(frozen=True)
class Target:
    # Positions in `labels`, a boolean matrix, or regression targets.
    y: NDArray[Any]
    labels: list[Any] | None = None
    # Where each row has one class.
    classes: Coded | None = None

    @property
    def is_multilabel(self) -> bool:
        return self.labels is not None and self.classes is None


def as_one_target(target: Array) -> Array:
    """A single column, or lists that each hold one label, as a vector."""
    if target.naming != "members" or not target.has_one_label_a_row:
        return target.without_single_column()
    classes = target.labels()
    return replace(target, kind=classes.kind, values=classes.codes, dictionary=classes.values, names=(), naming="order")


def read_target(request: SearchRequest, target: Array, role: str, source: Source) -> Target:
    is_matrix_of_numbers = target.is_matrix and target.naming != "members"
    if request.labels and (role == "regressor" or is_matrix_of_numbers):
        raise Invalid.at("/labels", "labels has no effect on this target, whose values are no names of classes.")
    if role == "regressor":
        return Target(_numbers(target, source))
    if target.is_matrix and role == "classifier":
        indicators = target.indicators()
        if is_matrix_of_numbers:
            return Target(indicators, list(range(indicators.shape[1])))
        refuse_gap_marks(target, target.names, request.labels or ())
        if len(target.names) < 2:
            raise Invalid.at("/y", "Multilabel rows need two labels or more. Send a single label as true and false.")
        return Target(indicators, list(target.names))
    classes = read_target_classes(target, request.labels, "For a continuous target, choose a regressor.")
    source.limits.check("max_classes", len(classes.values), "/y", "classes")
    if len(classes.values) < 2:
        raise Invalid.at("/y", f"y holds only the class {listed(classes.values)}, so there is nothing to learn.")
    if np.array(classes.values).tolist() != classes.values or np.array(classes.values).dtype.kind == "f":
        raise Invalid.at("/y", "scikit-learn cannot hold these labels exactly. Number or name the classes anew.")
    note_similar(classes.values, source.notes)
    labels = _all_classes(request, classes, source)
    return Target(classes.positions_in(labels), labels, classes)


def _numbers(target: Array, source: Source) -> Floats:
    """A column of prices may be written as the features are, such as $1,200."""
    if source.table and target.kind == "string" and target.dictionary is not None and not target.is_matrix:
        written = written_amounts(pl.Series(target.dictionary, dtype=pl.String))
        if not written.has_nulls() and (spelling := spelling_of(written, source.table, target.place)):
            target = replace(
                target, kind="number", values=read_amounts(written, spelling).to_numpy()[target.values], dictionary=None
            )
    return target.numbers(matrix=True)


def _all_classes(request: SearchRequest, classes: Coded, source: Source) -> list[Any]:
    """Always sorted, as a model's are. A grade that no row has matters only to weighted kappa."""
    given = request.labels and given_labels(request.labels, classes.values, classes.kind, source)
    if not request.scoring_params.kappa_weights:
        return classes.values
    if classes.kind == "string" and (not given or given != sorted(given)):
        detail = "Weighted kappa needs the order of the classes, and a search sorts them. Number the grades in y."
        raise Invalid.at("/scoring_params/kappa_weights", detail)
    if not given:
        need_scale(classes.values, "/scoring_params/kappa_weights")
    return sorted(given or classes.values)
