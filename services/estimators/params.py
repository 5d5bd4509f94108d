"""Parameters as JSON spells them, checked before a job queues."""

from dataclasses import dataclass
from typing import Any

from scorewell.schemas.search import Step
from scorewell.services.errors import Invalid, listed, pointer_to, shown, unknown
from scorewell.services.estimators.entry import REQUIRED, RESERVED, Entry, Params, Spec
from scorewell.services.estimators.private import Constraints
from scorewell.services.estimators.table import ESTIMATORS
from scorewell.services.inputs.body import validate

_INNER = "estimator__"


@dataclass(frozen=True)
class Given:
    """A parameter's value as the caller wrote it, and where."""

    value: Any
    pointer: str
    # Its neighbours in the grid are larger whole numbers, so a 1 is a count.
    among_counts: bool = False


GivenParams = dict[str, Given]


def given_params(step: Step, pointer: str) -> GivenParams:
    return {name: Given(value, pointer_to(pointer, "params", name)) for name, value in step.params.items()}


def entry_of(name: str, table: dict[str, Entry], pointer: str) -> Entry:
    if name not in table:
        raise Invalid.at(f"{pointer}/name", unknown("name", name, table))
    if error := table[name].load_error():
        raise Invalid.at(f"{pointer}/name", error)
    return table[name]


class Checker:
    """Turns given parameters into specs. A grid repeats its values, so each is checked once."""

    def __init__(self, seed: int, labels: list[Any] | None) -> None:
        self._seed, self._labels = seed, labels
        self._checked: dict[tuple[str, str, str], Any] = {}

    def spec(self, entry: Entry, given: GivenParams, pointer: str) -> Spec:
        params: Params = {}
        of_inner = {name.removeprefix(_INNER): each for name, each in given.items() if name.startswith(_INNER)}
        for name, each in given.items():
            if name.startswith(_INNER) and "estimator" in entry.defaults:
                continue
            if name in RESERVED:
                raise Invalid.at(each.pointer, f"{shown(name)} is set by the service. Leave it out.")
            if name not in entry.defaults:
                raise Invalid.at(each.pointer, unknown(f"parameter of {entry.name}", name, entry.defaults))
            if name == "estimator" and each.value is not None:
                params[name] = self._inner(entry, each, of_inner)
                continue
            key = each.pointer, entry.name, repr(each.value)
            if key not in self._checked:
                self._checked[key] = self._value(entry, name, each)
            params[name] = self._checked[key]
        if params.get("estimator") is None and (of_inner or entry.defaults.get("estimator") is REQUIRED):
            detail = f'{entry.name} needs an estimator: {{"name": ..., "params": ...}}.'
            raise Invalid.at(f"{pointer}/params/estimator", detail)
        if "random_state" in entry.defaults and params.get("random_state") is None:
            params["random_state"] = self._seed
        if conflict := entry.conflict(params, self._labels):
            raise Invalid.at(given[conflict.parameter].pointer, conflict.detail)
        return {"name": entry.name, "params": params}

    def _inner(self, outer: Entry, given: Given, from_grid: GivenParams) -> Spec:
        if not isinstance(given.value, dict):
            raise Invalid.at(given.pointer, 'Expected an estimator: {"name": ..., "params": ...}.')
        step = validate(given.value, Step, given.pointer)
        of_same_role = {name: entry for name, entry in ESTIMATORS.items() if entry.role == outer.role}
        entry = entry_of(step.name, of_same_role, given.pointer)
        labels = outer.inner_classes(self._labels)
        checker = self if labels is self._labels else Checker(self._seed, labels)
        inner = given_params(step, given.pointer) | from_grid
        spec = checker.spec(entry, inner, given.pointer)
        if conflict := entry.conflict_inside_another(spec["params"]):
            raise Invalid.at(inner[conflict.parameter].pointer, conflict.detail)
        return spec

    def _value(self, entry: Entry, name: str, given: Given) -> Any:
        rules, value, labels = entry.rules(name), given.value, self._labels or []
        if rules is None:
            return value
        constraints = Constraints(rules)
        if name == "class_weight" and isinstance(value, dict):
            return _class_weights(value, given.pointer, labels, entry.weighted_classes(labels))
        if name == "class_weight" and isinstance(value, list) and constraints.allow(value):
            # One for each label of a multilabel target.
            return [_class_weights(each, pointer_to(given.pointer, i), [0, 1], [0, 1]) for i, each in enumerate(value)]
        if value == "precomputed":
            raise Invalid.at(given.pointer, "X holds features, so a precomputed matrix cannot be used.")
        if name == "random_state" and value is not None and not (type(value) is int and 0 <= value < 2**32):
            raise Invalid.at(given.pointer, "A seed is a whole number from 0 to 2^32 - 1.")
        is_misplaced_list = name == "class_weight" and isinstance(value, list)
        if not is_misplaced_list:
            for meaning in _meanings(given, constraints):
                if constraints.allow(entry.python_value(name, meaning)):
                    return meaning
        raise Invalid.at(given.pointer, f"{name} of {entry.name} must be {constraints}; it is {shown(value)}.")


def class_key(label: Any) -> str:
    """JSON keys are strings, so a label is spelt as JSON would write it."""
    return label if isinstance(label, str) else str(label).lower()


def _class_weights(weights: Any, pointer: str, labels: list[Any], classes: list[Any]) -> dict[str, Any]:
    """Each class is paired with its weight."""
    class_of = dict(zip(map(class_key, labels), classes, strict=True))
    if not isinstance(weights, dict):
        raise Invalid.at(pointer, 'Expected weights by class, such as {"0": 1, "1": 5}.')
    for key, weight in weights.items():
        if key not in class_of:
            raise Invalid.at(pointer_to(pointer, key), f"The classes are {listed(class_of)}.")
        if type(weight) not in (int, float) or weight < 0:
            raise Invalid.at(pointer_to(pointer, key), "A class weight is a number, 0 or more.")
    return {"pairs": [[class_of[key], weight] for key, weight in weights.items()]}


def _meanings(given: Given, constraints: Constraints) -> list[Any]:
    """What a value may mean, best first. JSON has one kind of number, where scikit-learn tells 1 from 1.0."""
    value = given.value
    if constraints.take_counts_and_fractions and isinstance(value, dict) and len(value) == 1:
        ((kind, number),) = value.items()
        if kind == "fraction" and type(number) in (int, float):
            return [float(number)]
        if kind == "count" and type(number) in (int, float):
            return [int(number)] if number == int(number) else []
    if type(value) is int:
        if not constraints.take_counts_and_fractions:
            return [value, float(value)]
        if value == 1 and not given.among_counts and constraints.allow(1) and constraints.allow(1.0):
            detail = 'A bare 1 could mean one or all. Write {"count": 1} for one, or {"fraction": 1} for all.'
            raise Invalid.at(given.pointer, detail)
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        return [value, int(value)]
    return [value]
