"""A matrix of scores, with its columns in the order of the classes."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from scorewell.services.errors import listed, shown
from scorewell.services.families.classification.rows import are_probabilities
from scorewell.services.families.classification.sent_outputs import Matched, SentOutputs
from scorewell.services.inputs.arrays import Array, Floats, Indices
from scorewell.services.inputs.names import column_order, columns_of, numbering, stems
from scorewell.services.inputs.source import Source

# This many rows show a wrong order, and looking at more would slow every request.
_ROWS_LOOKED_AT = 1000
# Chance gives a class this many standard errors on some column less than once in a million times.
_BEYOND_CHANCE = 5


def without_other_columns(output: SentOutputs, classes: list[Any]) -> SentOutputs:
    """The pattern prob_* also finds prob_max. The classes' own columns add up to 1 without it."""
    score = output.score
    if score is None or score.naming != "keys" or not len(score.names) > len(classes) > 1:
        return output
    own = [column for column in columns_of(classes, score.names) if column is not None]
    if len(own) < len(classes) or are_probabilities(score.values, rows_sum_to_one=True):
        return output
    if not are_probabilities(score.values[:, own], rows_sum_to_one=True):
        return output
    return replace(output, score=replace(score, values=score.values[:, own], names=[score.names[at] for at in own]))


def classes_of_columns(score: Array, occurring: list[Any]) -> list[Any] | None:
    """All the classes, where named columns of probabilities show some that no row has."""
    if len(score.names) <= len(occurring) or not isinstance(occurring[0], str):
        return None
    names = set(stems(score.names))
    is_complete = names.issuperset(occurring) and are_probabilities(score.values, rows_sum_to_one=True)
    return sorted(names) if is_complete else None


def score_matrix(score: Array, pred: Indices | None, matched: Matched, source: Source, *, settled: bool) -> Floats:
    """`settled` says that the request has `labels`."""
    labels, values = matched.labels, source.keep(score.values)
    if values.shape[1] != len(labels):
        names = f" ({listed(score.names)})" if score.names else ""
        counts = f"There are {values.shape[1]} score columns{names} for {len(labels)} classes ({listed(labels)})."
        advice = "Name every column's class in labels." if values.shape[1] > len(labels) else "Each class needs one."
        raise score.place.invalid(f"{counts} {advice}")
    # The class that a request never names stands as None, and takes whichever column is left.
    order = column_order(score, labels, settled=settled or None in labels)
    if order is not None and order != sorted(order):
        values = values.take(order, axis=1)
    is_named_after_classes = order is not None and None not in columns_of(labels, score.names)
    is_by_class_number = not score.names and labels == list(range(len(labels)))
    if not (settled or is_named_after_classes or is_by_class_number):
        _refuse_other_order(score, values, matched.true if pred is None else pred, labels)
    return values


def _refuse_other_order(score: Array, values: Floats, classes: Indices, labels: list[Any]) -> None:
    """A poor model scores a class no higher than others. Only swapped columns score two classes as each other."""
    step = math.ceil(len(values) / _ROWS_LOOKED_AT)
    values, classes = values[::step], classes[::step]
    with np.errstate(all="ignore"):
        means, sizes = values.mean(0), np.bincount(classes, minlength=len(labels))
        own_means = np.bincount(classes, values[np.arange(len(values)), classes], len(labels)) / sizes
        favourites = {}
        for position in np.flatnonzero(own_means < means):
            errors = values.std(0) * np.sqrt(1 / sizes[position] - 1 / len(values))
            leads = np.nan_to_num((values[classes == position].mean(0) - means) / errors)
            if leads.max() > _BEYOND_CHANCE:
                favourites[position] = int(leads.argmax())
    is_numbered = score.naming == "keys" and bool(score.names) and numbering(score.names) is not None
    for position, column in favourites.items():
        if column in favourites:
            order = "the order of the columns' numbers" if is_numbered else "the columns' order"
            raise score.place.invalid(
                f"The columns were taken to be for {listed(labels)}, but the rows of {shown(labels[position])} score "
                f"highest in that of {shown(labels[column])}. List the classes in labels, in {order}."
            )
