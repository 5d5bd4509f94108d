"""Which classes there are, which one is positive, and which ones an average covers."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from scorewell.schemas.metrics import Classes, LabelChoices
from scorewell.services.errors import Invalid, listed, pointer_to, shown
from scorewell.services.inputs.arrays import KINDS, Coded, Indices
from scorewell.services.inputs.source import Source


def occurring(arrays: dict[str, Coded]) -> list[Any]:
    return sorted({value for coded in arrays.values() for value in coded.values})


def check_names(names: Sequence[Any], pointer: str, kind: str, *, indexed: bool = True) -> None:
    seen = set()
    for index, name in enumerate(names):
        place = pointer_to(pointer, index) if indexed else pointer
        if KINDS[type(name)] != kind:
            raise Invalid.at(place, f"{shown(name)} is a {KINDS[type(name)]}, but the labels are {kind}s.")
        if name in seen:
            raise Invalid.at(place, f"{shown(name)} stands twice.")
        seen.add(name)


def given_labels(labels: list[Any], found: Sequence[Any], kind: str, source: Source) -> list[Any]:
    source.limits.check("max_classes", len(labels), "/labels", "classes")
    check_names(labels, "/labels", kind)
    if left_out := sorted(set(found) - set(labels)):
        raise Invalid.at(
            "/labels",
            f"labels leaves out {listed(left_out)}, which the rows hold. List all the classes there; to average over "
            "fewer, name those in average_over.",
        )
    return labels


def need_scale(labels: Sequence[Any], pointer: str) -> None:
    """Weighted kappa counts the steps between two classes, so it must know every grade, and their order."""
    if isinstance(labels[0], str):
        raise Invalid.at(pointer, "Weighted kappa needs the order of the classes. Give it in labels.")
    if len({higher - lower for lower, higher in pairwise(labels)}) > 1:
        detail = f"The grades {listed(labels)} are not evenly spaced, and weighted kappa counts the steps between them."
        raise Invalid.at(pointer, f"{detail} List every grade of the scale in labels, also those that no row has.")


def check_column_labels(labels: list[Any], width: int) -> None:
    """For a `y_true` that has a column for each label."""
    check_names(labels, "/labels", KINDS[type(labels[0])])
    if len(labels) != width:
        raise Invalid.at("/labels", f"y_true has {width} columns, so labels needs {width} names.")


def complete_pair(labels: list[Any], pos_label: Any) -> list[Any]:
    """Rows of one class are still a binary problem, so give them the class that is missing."""
    if len(labels) != 1:
        return labels
    only = labels[0]
    if pos_label not in (None, only):
        return sorted([only, pos_label])
    if isinstance(only, bool):
        return [False, True]
    if only in (0, 1):
        return [0, 1]
    if only == -1:
        return [-1, 1]
    # The class that the request never names stands as None.
    return [only] if pos_label is None else [None, only]


def positive_class(labels: list[Any], pos_label: Any) -> int | None:
    if pos_label is None:
        return labels.index(1) if set(labels) in ({0, 1}, {-1, 1}) else None
    if len(labels) > 2:
        raise Invalid.at("/pos_label", f"pos_label has no effect on {len(labels)} classes: {listed(labels)}.")
    if pos_label not in labels or type(pos_label) is not type(labels[-1]):
        raise Invalid.at("/pos_label", f"{shown(pos_label)} is not one of the labels {listed(labels)}.")
    return labels.index(pos_label)


def averaged_classes(request: LabelChoices, labels: list[Any]) -> Indices | None:
    if not isinstance(request, Classes) or not request.average_over:
        return None
    check_names(request.average_over, "/average_over", KINDS[type(labels[-1])])
    position = {label: index for index, label in enumerate(labels)}
    for index, label in enumerate(request.average_over):
        if label not in position:
            detail = (
                f"{shown(label)} is not one of the labels {listed(labels)}. A class without rows must be in labels."
            )
            raise Invalid.at(pointer_to("/average_over", index), detail)
    return np.array(sorted(position[label] for label in request.average_over))
