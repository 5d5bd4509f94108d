"""A search as scikit-learn's objects describe it: into the request's fields, and its result back."""

import re
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .errors import Problem
from .fields import Body, given
from .grids import distribution_form, is_distribution, is_listing, one_grid_a_candidate
from .sklearn_objects import exact_count, is_estimator, is_pipeline, named_steps, parameter_form, step_form
from .values import columns_or_matrix, is_frame, plain


@dataclass
class Translation:
    """What the caller wrote, by what the service calls it."""

    steps: dict[str, str] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)
    # By the caller's key and the text of the JSON form.
    values: dict[tuple[str, str], Any] = field(default_factory=dict)
    # The caller gave an object, so arguments mean what they mean to scikit-learn.
    follows_sklearn: bool = False

    def request(self, arguments: Mapping[str, Any]) -> Body:
        fields = dict(arguments)
        self.follows_sklearn = is_estimator(fields.get("estimator"))
        if fields.get("cv") is None:
            fields.pop("cv", None)
        _check_scoring(fields.get("scoring"))
        if isinstance(fields.get("estimators"), list | tuple):
            return self._with_several(fields)
        fields |= self._steps(fields)
        return fields | self._grid(fields)

    def _with_several(self, fields: Body) -> Body:
        """Each is a JSON form, an object, or a dict of `estimator`, `param_grid` and `n_iter`."""
        forms = []
        for position, item in enumerate(fields["estimators"]):
            if isinstance(item, Mapping) and "estimator" not in item:
                own = {key: value for key, value in item.items() if key in ("preprocessing", "param_grid", "n_iter")}
                own["estimator"] = {key: value for key, value in item.items() if key not in own}
            else:
                own = dict(item) if isinstance(item, Mapping) else {"estimator": item}
            self.follows_sklearn |= is_estimator(own["estimator"])
            with _inside(f"/estimators/{position}"):
                own |= self._steps(own)
                own |= self._grid(own | given(random_state=fields.get("random_state")))
            fields |= given(random_state=own.pop("random_state", None))
            estimator = own.pop("estimator")
            forms.append({**estimator, **own} if isinstance(estimator, Mapping) else estimator)
            # The winner may be any of them, so its steps keep the service's names.
            self.steps = {}
        common = [step_form(step, f"/preprocessing/{i}") for i, step in enumerate(fields.get("preprocessing", []))]
        return fields | {"estimators": forms, "preprocessing": common}

    def new_rows(self, X: Any) -> Body:
        """The arguments that give these rows to the winner."""
        X = self.features(X)
        return {"data": X} if is_frame(X) else given(X=X)

    def features(self, X: Any) -> Any:
        """To scikit-learn, booleans such as those of `get_dummies` are numbers, and numbered columns are a matrix."""
        if not (self.follows_sklearn and is_frame(X)):
            return X
        flags = [name for name, dtype in zip(X.columns, X.dtypes, strict=True) if str(dtype).lower().startswith("bool")]
        as_floats = dict.fromkeys(flags, float)
        X = X.cast(as_floats) if hasattr(type(X), "cast") else X.astype(as_floats)
        matrix = columns_or_matrix(X)
        return X if isinstance(matrix, dict) or matrix.dtype.kind not in "iuf" else matrix

    def _steps(self, fields: Body) -> Body:
        estimator, preprocessing = fields.get("estimator"), fields.get("preprocessing", [])
        if estimator is None or not isinstance(preprocessing, list | tuple):
            return {}
        names: list[str] = []
        if is_pipeline(estimator):
            if preprocessing:
                raise Problem.at("/preprocessing", "The estimator is a pipeline, so put these steps into it.")
            steps = dict(named_steps(estimator))
            if not steps:
                raise Problem.at("/estimator", "The pipeline has no steps.")
            names = list(steps)
            *preprocessing, estimator = steps.values()
        forms = [step_form(step, f"/preprocessing/{index}") for index, step in enumerate(preprocessing)]
        last = step_form(estimator, "/estimator")
        if names:
            classes = [type(step).__name__ for step in (*preprocessing, estimator)]
            self.steps = dict(zip(_service_names(classes), names, strict=True))
        return {"preprocessing": forms, "estimator": last}

    def _grid(self, fields: Body) -> Body:
        param_grid: Any = fields.get("param_grid")
        grids = list(param_grid) if isinstance(param_grid, list | tuple) else [param_grid]
        if not grids or not all(isinstance(grid, Mapping) for grid in grids):
            return {}
        grids = [{key: list(axis) if is_listing(axis) else axis for key, axis in grid.items()} for grid in grids]
        if any(map(self._needs_listing, grids)):
            seed = fields.get("random_state")
            seed = secrets.randbelow(2**31) if seed is None else parameter_form("random_state", seed, "/random_state")
            if points := one_grid_a_candidate(grids, fields.get("n_iter"), seed):
                forms = [self._grid_form(point, "/param_grid") for point in points]
                return {"param_grid": forms, "n_iter": None, "random_state": seed}
        if isinstance(param_grid, Mapping):
            return {"param_grid": self._grid_form(grids[0], "/param_grid")}
        return {"param_grid": [self._grid_form(grid, f"/param_grid/{index}") for index, grid in enumerate(grids)]}

    def _needs_listing(self, grid: Body) -> bool:
        """Candidates are listed and drawn in the order of the sorted keys, which other names of steps can change."""
        keys = [self._service_key(key) for key in sorted(grid)]
        lacks_form = any(is_distribution(axis) and distribution_form(axis) is None for axis in grid.values())
        return lacks_form or keys != sorted(keys)

    def _service_key(self, key: str) -> str:
        for service_name, name in self.steps.items():
            if key == name or key.startswith(f"{name}__"):
                return service_name + key.removeprefix(name)
        if self.steps:
            detail = f"A key starts with the name of a step, and those are {', '.join(self.steps.values())}."
            raise Problem.at(f"/param_grid/{key}", detail)
        return key

    def _grid_form(self, grid: Body, pointer: str) -> Body:
        form = {}
        for key, axis in grid.items():
            service_key, place = self._service_key(key), f"{pointer}/{key}"
            if service_key in self.steps:
                raise Problem.at(place, f"A grid varies a step's parameters, as {key}__NAME, not the step.")
            if service_key != key:
                self.keys[service_key] = key
            if isinstance(axis, list):
                axis = [self._value_form(key, value, f"{place}/{index}") for index, value in enumerate(axis)]
            elif is_distribution(axis):
                axis = distribution_form(axis)
                if axis is None:
                    raise Problem.at(place, "This distribution needs n_iter, and lists or scipy's objects beside it.")
            form[service_key] = axis
        return form

    def _value_form(self, key: str, value: Any, pointer: str) -> Any:
        name = key.rpartition("__")[2]
        form = parameter_form(name, exact_count(name, value) if self.follows_sklearn else value, pointer)
        self.values[key, repr(form)] = value
        return form

    def own_value(self, key: str, form: Any) -> Any:
        return self.values.get((key, repr(form)), form)

    def text(self, text: str, escape: Callable[[str], str] = str) -> str:
        """A message or a report, with the caller's keys."""
        if not self.keys:
            return text
        any_key = rf"(?<![\w-])({'|'.join(map(re.escape, self.keys))})(?!\w)"
        return re.sub(any_key, lambda found: escape(self.keys[found[0]]), text)

    def job(self, job: Body) -> Body:
        result = job.get("result")
        if not result or not (self.keys or self.follows_sklearn):
            return job
        changed = {
            "best_params": result["best_params"] and self._params(result["best_params"]),
            "candidates": [each | {"params": self._params(each["params"])} for each in result["candidates"]],
            "notes": [note | {"message": self.text(note["message"])} for note in result["notes"]],
        }
        return job | {"result": result | changed}

    def _params(self, params: Body) -> Body:
        renamed = {self.keys.get(key, key): form for key, form in params.items()}
        counts = {key: plain(self.own_value(key, form)) for key, form in renamed.items() if form == {"count": 1}}
        return renamed | counts

    @contextmanager
    def problems(self) -> Iterator[None]:
        """A refusal names the caller's keys."""
        try:
            yield
        except Problem as problem:
            errors = [{name: self.text(text) for name, text in error.items()} for error in problem.errors]
            raise Problem(problem.status, self.text(problem.detail), errors) from None


@contextmanager
def _inside(pointer: str) -> Iterator[None]:
    """A refusal's place is one of `estimators`."""
    try:
        yield
    except Problem as problem:
        error = problem.errors[0]
        raise Problem.at(pointer + error["pointer"].removeprefix("/estimator"), error["detail"]) from None


def _service_names(classes: list[str]) -> list[str]:
    """As `make_pipeline` names steps: by their class, and with a number where that repeats."""
    total = Counter(classes)
    return [
        name.lower() if total[name] == 1 else f"{name.lower()}-{classes[: position + 1].count(name)}"
        for position, name in enumerate(classes)
    ]


def _check_scoring(scoring: Any) -> None:
    scores = scoring if isinstance(scoring, list | tuple) else [scoring]
    if isinstance(scoring, Mapping) or any(map(callable, scores)):
        detail = 'Name the scores, as in "f1_macro" or ["roc_auc", "fbeta"]. Their options go in scoring_params.'
        raise Problem.at("/scoring", detail)
