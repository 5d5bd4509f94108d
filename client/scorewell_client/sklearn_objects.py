"""scikit-learn's estimators, pipelines and splitters in their JSON forms. What has no exact form is refused."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .errors import Problem
from .fields import Body, given
from .values import plain, plain_key

STRATEGIES = {
    "KFold": "kfold",
    "RepeatedKFold": "repeated_kfold",
    "StratifiedKFold": "stratified_kfold",
    "RepeatedStratifiedKFold": "repeated_stratified_kfold",
    "GroupKFold": "group_kfold",
    "StratifiedGroupKFold": "stratified_group_kfold",
    "ShuffleSplit": "shuffle_split",
    "StratifiedShuffleSplit": "stratified_shuffle_split",
    "GroupShuffleSplit": "group_shuffle_split",
    "LeaveOneOut": "leave_one_out",
    "LeavePOut": "leave_p_out",
    "LeaveOneGroupOut": "leave_one_group_out",
    "LeavePGroupsOut": "leave_p_groups_out",
    "TimeSeriesSplit": "time_series",
    "PredefinedSplit": "predefined",
}
# They say how to use the machine, and change no model that is fitted afresh.
MACHINE_PARAMETERS = frozenset(
    {"n_jobs", "verbose", "warm_start", "copy", "copy_X", "copy_x", "cache_size", "verbosity"}
)
# Here 1 means one and 1.0 means all, which JSON cannot tell apart.
COUNT_OR_FRACTION = ("max_features", "max_samples")


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params")


def _is_from_sklearn(class_or_function: Any) -> bool:
    return str(getattr(class_or_function, "__module__", "")).startswith(("sklearn.", "lightgbm.", "xgboost."))


def _class_name(value: Any, pointer: str) -> str:
    if isinstance(value, type):
        raise Problem.at(pointer, f"This is a class. Give an object of it, as in {value.__name__}().")
    name = type(value).__name__
    if not _is_from_sklearn(type(value)):
        detail = f"{name} of {type(value).__module__} is not one of scikit-learn's own classes."
        raise Problem.at(pointer, f"{detail} Only the listed classes are built, and a subclass may behave differently.")
    return name


def splitter_form(cv: Any) -> Any:
    if isinstance(cv, Mapping):
        return dict(cv)
    if isinstance(cv, str):
        return cv
    if not hasattr(cv, "split"):
        if isinstance(cv, Iterable):
            raise Problem.at("/cv", "Give a splitter instead of its splits. For your own folds, use PredefinedSplit.")
        return cv
    name = _class_name(cv, "/cv")
    if name not in STRATEGIES:
        raise Problem.at("/cv", f"{name} is not one of the splitters {', '.join(STRATEGIES)}.")
    # A repeated splitter keeps n_splits apart, for the splitter that it repeats.
    settings = vars(cv) | getattr(cv, "cvargs", {})
    parameters = given(**{key: settings[key] for key in inspect.signature(type(cv)).parameters})
    if "random_state" in parameters:
        parameters["random_state"] = parameter_form("random_state", cv.random_state, "/cv/random_state")
    return {"strategy": STRATEGIES[name]} | parameters


def is_pipeline(value: Any) -> bool:
    return type(value).__name__ == "Pipeline" and _is_from_sklearn(type(value))


def named_steps(pipeline: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The steps that do something, each under the name that a grid would use. Inner pipelines are opened."""
    for name, step in pipeline.steps:
        if is_pipeline(step):
            yield from named_steps(step, f"{prefix}{name}__")
        elif step not in (None, "passthrough"):
            yield prefix + name, step


def step_form(step: Any, pointer: str) -> Any:
    """A step that is given as a dict may hold objects among its parameters too."""
    if is_estimator(step):
        step = {"name": _class_name(step, pointer), "params": _changed_parameters(step)}
    if not isinstance(step, Mapping) or not isinstance(step.get("params"), Mapping):
        return step
    params = {name: parameter_form(name, value, f"{pointer}/params/{name}") for name, value in step["params"].items()}
    return {**step, "params": params}


def _changed_parameters(estimator: Any) -> Body:
    if type(estimator).__module__.startswith("sklearn."):
        defaults = {name: each.default for name, each in inspect.signature(type(estimator)).parameters.items()}
    else:
        # LightGBM and XGBoost take any keyword, so their signatures do not hold every default.
        defaults = type(estimator)().get_params(deep=False)
    # The texts also tell 1 from 1.0, and take NaN for itself.
    return {
        name: exact_count(name, value)
        for name, value in estimator.get_params(deep=False).items()
        if name not in MACHINE_PARAMETERS and repr(value) != repr(defaults.get(name))
    }


def exact_count(name: str, value: Any) -> Any:
    is_integer_one = hasattr(value, "denominator") and value == 1
    return {"count": 1} if name in COUNT_OR_FRACTION and is_integer_one else value


def parameter_form(name: str, value: Any, pointer: str) -> Any:
    if is_pipeline(value):
        raise Problem.at(pointer, "A pipeline cannot be a parameter. Put its first steps in front of the estimator.")
    if is_estimator(value) or (name == "estimator" and isinstance(value, Mapping)):
        return step_form(value, pointer)
    if name == "score_func" and inspect.isfunction(value) and _is_from_sklearn(value):
        return value.__name__
    if callable(value):
        raise Problem.at(pointer, "A function cannot be a parameter, since no code of the caller's is ever run.")
    if type(value).__name__ in ("RandomState", "Generator"):
        raise Problem.at(pointer, "Give a whole number as the seed, and not a generator.")
    if name == "class_weight" and isinstance(value, Mapping):
        return {_class_key(label): plain(weight) for label, weight in value.items()}
    try:
        return plain(value)
    except TypeError as error:
        raise Problem.at(pointer, str(error)) from None


def _class_key(label: Any) -> str:
    is_whole_float = isinstance(label, float) and label.is_integer()
    return plain_key(int(label) if is_whole_float else label)
