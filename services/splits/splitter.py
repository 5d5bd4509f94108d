"""A `cv` on some rows: checked before it runs, and noting what is odd about its splits."""

import inspect
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from scorewell.schemas.splits import Cv
from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import Invalid, listed, shown, unknown
from scorewell.services.inputs.arrays import Coded, Indices
from scorewell.services.inputs.source import Source, seed_or_new
from scorewell.services.splits.strategies import STRATEGIES, Strategy

# More distinct whole numbers than this are probably amounts, not classes.
_MAX_NUMBERED_CLASSES = 100


def is_stratified(cv: Cv) -> bool:
    return bool(cv.stratify) or (cv.strategy in STRATEGIES and STRATEGIES[cv.strategy].stratified)


class Splitter:
    """A checked `cv` on some rows."""

    def __init__(
        self, cv: Cv, source: Source, n_rows: int | None, y: Coded | None, groups: Coded | None, seed: int | None
    ) -> None:
        if cv.strategy not in STRATEGIES:
            raise Invalid.at("/cv/strategy", unknown("strategy", cv.strategy, STRATEGIES))
        self._strategy, self._notes, self._y = STRATEGIES[cv.strategy], source.notes, y
        parameters = _parameters(cv, self._strategy, seed)
        self.resolved = {"strategy": cv.strategy, **{k: v for k, v in parameters.items() if k != "test_fold"}}
        self._stratified = is_stratified(cv)
        _check_arrays(cv, self._strategy, y, groups)
        if "test_fold" in parameters:
            parameters["test_fold"] = _test_fold(cv, source)
            n_rows = len(parameters["test_fold"])
        if n_rows is None:
            raise Invalid.at("/n_samples", "Give n_samples, or y.")
        self.n_rows = n_rows
        source.limits.check("max_cells", n_rows, "/n_samples", "rows")
        self._arrays = (
            np.empty((n_rows, 0)),
            y.codes if y is not None and self._stratified else None,
            None if groups is None else groups.codes,
        )
        try:
            self._splitter = self._strategy.splitter(**parameters)
            self.n_splits = self._count(cv, groups)
        except ValueError as error:
            raise Invalid.at("/cv", str(error)) from None
        if self.n_splits == 0:
            raise Invalid.at("/cv", "This gives no splits: it leaves out more rows or groups than there are.")
        source.limits.check("max_splits", self.n_splits, "/cv", "splits")
        source.limits.check("max_cells", self.n_splits * n_rows, "/cv", "rows over all splits")

    def _count(self, cv: Cv, groups: Coded | None) -> int:
        left_out, units = cv.p or cv.n_groups, self.n_rows if groups is None else len(groups.values)
        if left_out and left_out <= units:
            # The exact number can have a million digits; past 64 on each side it is over any limit.
            return math.comb(units, min(left_out, units - left_out, 64))
        return int(self._splitter.get_n_splits(*self._arrays))

    def __iter__(self) -> Iterator[tuple[Indices, Indices]]:
        reserve(self._working_bytes())
        y = self._y
        sizes = np.bincount(y.codes) if y is not None and self._looks_like_classes(y) else None
        lacking: set[int] = set()
        try:
            for train, test in checked(self._splitter.split(*self._arrays)):
                if not len(train) or not len(test):
                    raise ValueError("This leaves a training or test set empty. Ask for fewer splits.")
                if y is not None and sizes is not None:
                    lacking.update(np.flatnonzero(np.bincount(y.codes.take(train), minlength=len(sizes)) == 0).tolist())
                yield train, test
        except ValueError as error:
            raise Invalid.at("/cv", str(error)[:400]) from None
        if y is None or sizes is None:
            return
        folds = self.resolved["n_splits"] if self.resolved["strategy"].endswith("kfold") else 0
        if rare := [y.values[code] for code in np.flatnonzero(sizes < folds)]:
            message = f"Class {listed(rare)} has fewer rows than the {folds} folds, so some test sets lack it."
            self._notes.add("rare_class", message)
        if lacking:
            advice = "" if self._stratified else " If the rows are sorted by class, stratify or shuffle."
            names = listed(y.values[code] for code in sorted(lacking))
            self._notes.add("class_missing_from_train", f"A training set lacks class {names}.{advice}")

    def _working_bytes(self) -> int:
        """A splitter's index arrays and masks. To stratify, it also counts each class in each fold, or each group."""
        _, classes, groups = self._arrays
        if classes is None:
            return 40 * self.n_rows
        n_folds = self.resolved.get("n_splits", 1) if self.resolved["strategy"].endswith("kfold") else 1
        n_groups = 0 if groups is None else int(groups.max()) + 1
        return int(40 * self.n_rows + 24 * (int(classes.max()) + 1) * (n_folds + n_groups))

    def _looks_like_classes(self, y: Coded) -> bool:
        few = len(y.values) <= min(_MAX_NUMBERED_CLASSES, len(y) // 2)
        return self._stratified or y.kind != "number" or few


def _parameters(cv: Cv, strategy: Strategy, seed: int | None) -> dict[str, Any]:
    given = {name: getattr(cv, name) for name in Cv.model_fields if name != "strategy" and cv.given(name)}
    for name in given.keys() - strategy.defaults.keys():
        takes = listed(strategy.defaults) or "no parameters"
        raise Invalid.at(f"/cv/{name}", f"{shown(name)} has no effect on {cv.strategy}, which takes {takes}.")
    parameters = strategy.defaults | given
    for name, value in parameters.items():
        if value is inspect.Parameter.empty:
            raise Invalid.at(f"/cv/{name}", f"{cv.strategy} needs {name}.")
    if "gap" in parameters and isinstance(cv.test_size, float):
        raise Invalid.at("/cv/test_size", f"{cv.strategy} takes a number of rows here, not a fraction.")
    if parameters.get("shuffle") is False:
        if cv.random_state is not None:
            detail = "random_state has no effect without shuffling. Set shuffle to true, or leave out random_state."
            raise Invalid.at("/cv/random_state", detail)
    elif "random_state" in parameters and cv.random_state is None:
        parameters["random_state"] = seed_or_new(seed)
    return parameters


def _check_arrays(cv: Cv, strategy: Strategy, y: Coded | None, groups: Coded | None) -> None:
    if groups is not None and not strategy.grouped:
        grouped = listed(name for name, other in STRATEGIES.items() if other.grouped)
        raise Invalid.at(
            "/groups",
            f"{cv.strategy} ignores groups, so they would leak into the test sets. Use {grouped}. "
            "If the rows are independent, set groups to null.",
        )
    if groups is None and strategy.grouped:
        raise Invalid.at("/groups", f"{cv.strategy} needs groups.")
    if y is None and is_stratified(cv):
        raise Invalid.at("/y", "Stratifying needs y to hold one class label a row: integers, strings or booleans.")


def _test_fold(cv: Cv, source: Source) -> Indices:
    array = source.required(cv, "test_fold", "/cv")
    folds = array.numbers()
    array.place.refuse((folds != np.trunc(folds)) | (folds < -1) | (folds > 2**53), "Expected a fold's number, or -1.")
    return folds.astype(np.int64)
