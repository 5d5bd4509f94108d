"""A candidate in the words of a request, so that it can be sent again."""

from typing import Any

from scorewell.schemas.base import Reply
from scorewell.services.estimators.entry import Entry, Spec
from scorewell.services.estimators.params import class_key
from scorewell.services.estimators.private import Constraints
from scorewell.services.estimators.table import STEPS
from scorewell.services.search.trials import Candidate

Labels = list[Any] | None


def as_request(candidate: Candidate, labels: Labels) -> Reply:
    *preprocessing, estimator = (_step(spec, labels) for spec in candidate.steps)
    return {"preprocessing": preprocessing, "estimator": estimator}


def _step(spec: Spec, labels: Labels) -> Reply:
    entry = STEPS[spec["name"]]
    params = {name: _value(entry, name, value, labels) for name, value in spec["params"].items()}
    return {"name": entry.name, "params": params}


def _value(entry: Entry, name: str, value: Any, labels: Labels) -> Any:
    if name == "estimator" and value is not None:
        return _step(value, entry.inner_classes(labels))
    if name == "class_weight" and isinstance(value, dict):
        return _class_weights(value, labels or [], entry.weighted_classes(labels or []))
    if name == "class_weight" and isinstance(value, list):
        return [_class_weights(each, [0, 1], [0, 1]) for each in value]
    rules = entry.rules(name) if type(value) in (int, float) and value == 1 else None
    if rules is not None and Constraints(rules).take_counts_and_fractions:
        return {"count" if type(value) is int else "fraction": 1}
    return value


def _class_weights(stored: dict[str, Any], labels: list[Any], classes: list[Any]) -> dict[str, float]:
    label_of = dict(zip(classes, labels, strict=True))
    return {class_key(label_of[each]): weight for each, weight in stored["pairs"]}
