"""Parameters as JSON spells them: checking them before a job queues, and building the step that they describe."""

import math
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

from sklearn import feature_selection
from sklearn.utils._param_validation import Hidden, Interval, make_constraint

from scorewell.schemas.search import Step
from scorewell.services.errors import Invalid, listed, pointer_to, shown, unknown
from scorewell.services.inputs.body import validate
from scorewell.services.search.estimators import ESTIMATORS, REQUIRED, RESERVED, STEPS, Entry, Params, Spec

_INFINITY = ("inf", "Infinity")
_TUPLES = ("hidden_layer_sizes", "feature_range", "quantile_range", "degree")


@dataclass(frozen=True)
class Setting:
    """A parameter's value as the caller wrote it, and where."""

    value: Any
    pointer: str
    # Its neighbours in the grid are larger whole numbers, so a 1 is a count.
    among_counts: bool = False


Settings = dict[str, Setting]


def settings_of(step: Step, pointer: str) -> Settings:
    return {name: Setting(value, pointer_to(pointer, "params", name)) for name, value in step.params.items()}


def entry_of(name: str, table: dict[str, Entry], pointer: str) -> Entry:
    if name not in table:
        raise Invalid.at(f"{pointer}/name", unknown("name", name, table))
    return table[name]


class Checker:
    """Turns settings into specs. A grid repeats its values, so each is checked once."""

    def __init__(self, seed: int, labels: list[Any] | None) -> None:
        self._seed, self._labels = seed, labels
        self._checked: dict[tuple[str, str, str], Any] = {}

    def spec(self, entry: Entry, settings: Settings, pointer: str) -> Spec:
        params: Params = {}
        nested = {key.removeprefix("estimator__"): s for key, s in settings.items() if key.startswith("estimator__")}
        for name, setting in settings.items():
            if name.startswith("estimator__") and "estimator" in entry.defaults:
                continue
            if name in RESERVED:
                raise Invalid.at(setting.pointer, f"{shown(name)} is set by the service. Leave it out.")
            if name not in entry.defaults:
                raise Invalid.at(setting.pointer, unknown(f"parameter of {entry.name}", name, entry.defaults))
            if name == "estimator" and setting.value is not None:
                params[name] = self._inner(entry, setting, nested)
                continue
            key = setting.pointer, entry.name, repr(setting.value)
            if key not in self._checked:
                self._checked[key] = self._value(entry, name, setting)
            params[name] = self._checked[key]
        if params.get("estimator") is None and (nested or entry.defaults.get("estimator") is REQUIRED):
            raise Invalid.at(
                f"{pointer}/params/estimator", f'{entry.name} needs an estimator: {{"name": ..., "params": ...}}.'
            )
        if "random_state" in entry.defaults and params.get("random_state") is None:
            params["random_state"] = self._seed
        if params.get("probability") and isinstance(params.get("class_weight"), dict) and not self._are_numbered:
            # The calibration fits on class numbers, and the final model on the labels themselves.
            detail = 'With probability, class_weight must be "balanced" unless the classes are 0, 1, 2 and so on.'
            raise Invalid.at(settings["class_weight"].pointer, detail)
        return {"name": entry.name, "params": params}

    @property
    def _are_numbered(self) -> bool:
        return self._labels == list(range(len(self._labels or ())))

    def _inner(self, outer: Entry, setting: Setting, nested: Settings) -> Spec:
        if not isinstance(setting.value, dict):
            raise Invalid.at(setting.pointer, 'Expected an estimator: {"name": ..., "params": ...}.')
        step = validate(setting.value, Step, setting.pointer)
        entry = entry_of(step.name, {n: e for n, e in ESTIMATORS.items() if e.role == outer.role}, setting.pointer)
        # One-vs-rest fits each class as 1 against 0.
        checker = Checker(self._seed, [0, 1]) if outer.name == "OneVsRestClassifier" else self
        return checker.spec(entry, settings_of(step, setting.pointer) | nested, setting.pointer)

    def _value(self, entry: Entry, name: str, setting: Setting) -> Any:
        rules = entry.constraints(name)
        if rules == "no_validation":
            return setting.value
        constraints = [constraint for rule in rules if not isinstance(rule, Hidden) for constraint in _parts(rule)]
        value = setting.value
        if name == "class_weight" and isinstance(value, dict):
            return _class_weights(setting, self._labels or [], by_number=entry.weighs_class_numbers)
        if name == "class_weight" and isinstance(value, list) and _allowed(value, constraints):
            return [_class_weights(Setting(v, pointer_to(setting.pointer, i)), [0, 1]) for i, v in enumerate(value)]
        if value == "precomputed":
            raise Invalid.at(setting.pointer, "X holds features, so a precomputed matrix cannot be used.")
        if name == "random_state" and value is not None and not (type(value) is int and 0 <= value < 2**32):
            raise Invalid.at(setting.pointer, "A seed is a whole number from 0 to 2^32 - 1.")
        for reading in _readings(setting, constraints):
            if _allowed(_python_value(name, reading), constraints):
                return reading
        accepted = ", or ".join(
            text for text in map(str, constraints) if "callable" not in text and "implementing" not in text
        )
        raise Invalid.at(setting.pointer, f"{name} of {entry.name} must be {accepted}; it is {shown(value)}.")


def _class_weights(setting: Setting, labels: list[Any], *, by_number: bool = False) -> dict[str, Any]:
    """JSON keys are strings, so a class is spelt as JSON would write it, and kept as a pair with its weight."""
    by_key = {
        label if isinstance(label, str) else str(label).lower(): number if by_number else label
        for number, label in enumerate(labels)
    }
    if not isinstance(setting.value, dict):
        raise Invalid.at(setting.pointer, 'Expected weights by class, such as {"0": 1, "1": 5}.')
    for key, weight in setting.value.items():
        if key not in by_key:
            raise Invalid.at(pointer_to(setting.pointer, key), f"The classes are {listed(by_key)}.")
        if type(weight) not in (int, float) or weight < 0:
            raise Invalid.at(pointer_to(setting.pointer, key), "A class weight is a number, 0 or more.")
    return {"pairs": [[by_key[key], weight] for key, weight in setting.value.items()]}


def _parts(rule: Any) -> list[Any]:
    constraint = make_constraint(rule)
    return list(getattr(constraint, "_constraints", [constraint]))


def _allowed(value: Any, constraints: list[Any]) -> bool:
    # To Python a boolean is an integer; to a caller it is not.
    return any(
        c.is_satisfied_by(value) and not (isinstance(value, bool) and isinstance(c, Interval)) for c in constraints
    )


def _readings(setting: Setting, constraints: list[Any]) -> list[Any]:
    """What a value may mean, best first. JSON has one kind of number, where scikit-learn tells 1 from 1.0."""
    value = setting.value
    kinds = {constraint.type is Integral for constraint in constraints if isinstance(constraint, Interval)}
    count_or_fraction = kinds == {True, False}
    if count_or_fraction and isinstance(value, dict) and len(value) == 1:
        ((kind, number),) = value.items()
        if kind in ("count", "fraction") and type(number) in (int, float):
            return [float(number)] if kind == "fraction" else [int(number)] if number == int(number) else []
    if type(value) is int:
        if not count_or_fraction:
            return [value, float(value)]
        if value == 1 and not setting.among_counts and _allowed(1, constraints) and _allowed(1.0, constraints):
            raise Invalid.at(
                setting.pointer,
                'A bare 1 could mean one or all. Write {"count": 1} for one, or {"fraction": 1} for all.',
            )
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        return [value, int(value)]
    return [value]


def _python_value(name: str, value: Any) -> Any:
    if isinstance(value, list) and name in _TUPLES:
        return tuple(
            int(n) if name == "hidden_layer_sizes" and type(n) is float and n.is_integer() else n for n in value
        )
    if name == "class_weight" and isinstance(value, list):
        return [_python_value(name, each) for each in value]
    if name == "class_weight" and isinstance(value, dict):
        return dict(value["pairs"])
    return math.inf if name in ("C", "p") and value in _INFINITY else value


def build(spec: Spec, seed: int = 0) -> Any:
    params = {name: _python_value(name, value) for name, value in spec["params"].items()}
    if params.get("estimator") is not None:
        params["estimator"] = build(params["estimator"])
    if "score_func" in params:
        function = getattr(feature_selection, params["score_func"])
        params["score_func"] = partial(function, random_state=seed) if "mutual" in params["score_func"] else function
    return STEPS[spec["name"]].build(params)
