"""`auto`: a request that names only its task, spelt out as a race of the estimators in auto.toml."""

import math
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from scorewell.schemas.search import SearchedEstimator, SearchRequest
from scorewell.services.errors import Invalid
from scorewell.services.estimators.table import ESTIMATORS
from scorewell.services.inputs.arrays import Array

_TIME_BUDGET_S = 60.0
# Of `timeout_s`, where that leaves less.
_SHARE_OF_TIMEOUT = 0.8
_MANY_ROWS = 10_000


class _Listed(msgspec.Struct, forbid_unknown_fields=True):
    classification: str | None = None
    regression: str | None = None
    least_rows: int = 0
    most_rows: float = math.inf
    several_targets: bool = False
    instead_of: str | None = None
    preprocessing: list[Any] = []
    params: dict[str, Any] = {}
    param_grid: Any = None

    def suits(self, target: Array) -> bool:
        is_needed = self.instead_of is None or not _can_load(self.instead_of)
        takes_target = self.several_targets or not target.is_matrix
        return is_needed and takes_target and self.least_rows <= len(target) <= self.most_rows


@cache
def _built_in() -> list[_Listed]:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return msgspec.convert(listed["estimators"], list[_Listed])


def _can_load(name: str) -> bool:
    return ESTIMATORS[name].load_error() is None


def spelt_out(request: SearchRequest, target: Array) -> SearchRequest:
    """With the estimators that suit the target. What the caller has set stays."""
    if request.auto is None:
        return request
    for name in ("estimator", "estimators", "param_grid", "n_iter"):
        if request.given(name):
            raise Invalid.at(f"/{name}", f"auto brings its own estimators and grids. Leave out {name}, or auto.")
    # Values that are no classes are refused later, with advice.
    n_classes = np.unique(target.values).size if request.auto == "classification" else 0
    defaults = {
        "estimators": _estimators(request.auto, target),
        "strategy": "race",
        "time_budget_s": min(_TIME_BUDGET_S, _SHARE_OF_TIMEOUT * (request.timeout_s or math.inf)),
        "scoring": _score(request.auto, target, n_classes),
        "cv": _n_folds(len(target), n_classes),
        # One unusual row can send a linear regression far off, and the folds seldom hold such a row.
        "select": "prefer_nonlinear" if request.auto == "regression" else "best",
    }
    return request.model_copy(update={name: value for name, value in defaults.items() if not request.given(name)})


def _estimators(task: str, target: Array) -> list[SearchedEstimator]:
    return [
        SearchedEstimator(name=name, preprocessing=each.preprocessing, params=each.params, param_grid=each.param_grid)
        for each in _built_in()
        if (name := getattr(each, task)) and each.suits(target) and _can_load(name)
    ]


def _n_folds(n_rows: int, n_classes: int) -> int:
    """Where fits are slow, the time is better spent on more candidates. Boosting grows a tree for each class."""
    return 3 if n_rows * (n_classes if n_classes > 2 else 1) >= _MANY_ROWS else 5


def _score(task: str, target: Array, n_classes: int) -> str:
    """Accuracy tells candidates apart poorly, and praises a model that never finds a rare class."""
    if task == "regression":
        return "r2"
    if target.is_matrix:
        return "f1_micro"
    return "roc_auc" if n_classes == 2 else "neg_log_loss"
