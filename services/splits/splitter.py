"""A `cv` on some rows: checked before it runs, and noting what is odd about its splits."""

import inspect
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewell.schemas.splits import Cv
from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import Invalid, listed, shown, unknown
from scorewell.services.files.times import Times
from scorewell.services.inputs.arrays import Coded, Indices
from scorewell.services.inputs.source import Source, seed_or_new
from scorewell.services.splits.kinds import SPLITTERS, SplitterKind
from scorewell.services.splits.strata import looks_like_classes, strata_of


@dataclass(frozen=True)
class SplitBy:
    """What is known of the rows."""

    n_rows: int | None
    # Classes, numbers, or a boolean matrix of labels.
    y: Coded | NDArray[Any] | None
    groups: Coded | None
    times: Times | None


def is_stratified(cv: Cv) -> bool:
    return bool(cv.stratify) or (cv.strategy in SPLITTERS and SPLITTERS[cv.strategy].stratified)


def fold_count(cv: Cv) -> int:
    """How many folds the rows are dealt into. A hold-out counts as one."""
    if cv.strategy not in SPLITTERS or not cv.strategy.endswith("kfold"):
        return 1
    return int(cv.n_splits or SPLITTERS[cv.strategy].defaults["n_splits"])


def as_cv(cv: Cv | int, *, has_classes: bool, has_groups: bool, has_times: bool) -> Cv:
    """What a fold count means for such rows."""
    if isinstance(cv, Cv):
        return cv
    if has_times:
        return Cv(strategy="time_series", n_splits=cv)
    if has_groups:
        return Cv(strategy="stratified_group_kfold" if has_classes else "group_kfold", n_splits=cv)
    return Cv(strategy="stratified_kfold" if has_classes else "kfold", n_splits=cv)


class Splitter:
    """A checked `cv` on some rows."""

    def __init__(self, cv: Cv, source: Source, rows: SplitBy, seed: int | None) -> None:
        if cv.strategy not in SPLITTERS:
            raise Invalid.at("/cv/strategy", unknown("strategy", cv.strategy, SPLITTERS))
        kind, self._notes, self.times = SPLITTERS[cv.strategy], source.notes, rows.times
        parameters = _parameters(cv, kind, seed)
        self.resolved = {"strategy": cv.strategy, **parameters}
        self.resolved.pop("test_fold", None)
        self._n_folds, self._stratified = fold_count(cv), is_stratified(cv)
        self._classes = rows.y if isinstance(rows.y, Coded) else None
        _check_times(cv, rows)
        _check_groups(cv, kind, rows.groups)
        n_rows = rows.n_rows
        if "test_fold" in parameters:
            parameters["test_fold"] = _test_fold(cv, source)
            n_rows = len(parameters["test_fold"])
        strata = strata_of(rows.y, cv.n_bins, self._n_folds) if self._stratified else None
        if strata and strata.n_bins:
            self.resolved["n_bins"] = strata.n_bins
        if n_rows is None:
            raise Invalid.at("/n_samples", "Give n_samples, or y.")
        self.n_rows = n_rows
        source.limits.check("max_cells", n_rows, "/n_samples", "rows")
        self._arrays = (
            np.empty((n_rows, 0)),
            None if strata is None else strata.codes,
            None if rows.groups is None else rows.groups.codes,
        )
        try:
            self._splitter = kind.splitter(**parameters)
            self.n_splits = self._count(cv, rows.groups)
        except ValueError as error:
            raise Invalid.at("/cv", str(error)) from None
        if self.n_splits == 0:
            raise Invalid.at("/cv", "This gives no splits: it leaves out more rows or groups than there are.")
        source.limits.check("max_splits", self.n_splits, "/cv", "splits")
        source.limits.check("max_cells", self.n_splits * n_rows, "/cv", "rows over all splits")

    def _count(self, cv: Cv, groups: Coded | None) -> int:
        n_left_out = cv.p or cv.n_groups
        n_units = self.n_rows if groups is None else len(groups.values)
        if n_left_out and n_left_out <= n_units:
            # The exact number can have a million digits; past 64 on each side it is over any limit.
            return math.comb(n_units, min(n_left_out, n_units - n_left_out, 64))
        return int(self._splitter.get_n_splits(*self._arrays))

    def __iter__(self) -> Iterator[tuple[Indices, Indices]]:
        reserve(self._working_bytes())
        classes = self._classes
        if classes is not None and not self._stratified and not looks_like_classes(classes):
            classes = None
        splits = self.times.splits(self._splitter) if self.times else self._splitter.split(*self._arrays)
        n_classes = 0 if classes is None else int(classes.codes.max(initial=0)) + 1
        untrained: set[int] = set()
        try:
            for train, test in checked(splits):
                if not len(train) or not len(test):
                    raise ValueError("This leaves a training or test set empty. Ask for fewer splits.")
                if classes is not None:
                    sizes_in_train = np.bincount(classes.codes.take(train), minlength=n_classes)
                    untrained.update(np.flatnonzero(sizes_in_train == 0).tolist())
                yield train, test
        except ValueError as error:
            raise Invalid.at("/cv", self._explained(error)) from None
        if classes is not None:
            self._note_rare_classes(classes)
            self._note_untrained_classes(classes, untrained)

    def _explained(self, error: ValueError) -> str:
        """scikit-learn speaks of samples and classes, whatever it was given."""
        message = str(error)[:400].rstrip(".")
        if self.times:
            return f"{message}. With time, sizes count the {len(self.times.distinct):,} distinct times, not the rows."
        if "n_bins" in self.resolved:
            return f"{message}. Here the classes are the bins of y, so a lower n_bins may help."
        return f"{message}."

    def _note_rare_classes(self, classes: Coded) -> None:
        sizes = np.bincount(classes.codes)
        rare = [classes.values[code] for code in np.flatnonzero(sizes < self._n_folds)]
        if rare and self._n_folds > 1:
            message = f"Class {listed(rare)} has fewer rows than the {self._n_folds} folds, so some test sets lack it."
            advice = "" if looks_like_classes(classes) else " If y holds amounts, stratify by bins with n_bins."
            self._notes.add("rare_class", message + advice)

    def _note_untrained_classes(self, classes: Coded, untrained: set[int]) -> None:
        if untrained:
            advice = "" if self._stratified or self.times else " If the rows are sorted by class, stratify or shuffle."
            names = listed(classes.values[code] for code in sorted(untrained))
            self._notes.add("class_missing_from_train", f"A training set lacks class {names}.{advice}")

    def _working_bytes(self) -> int:
        """A splitter's index arrays and masks. To stratify, it also counts each class in each fold, or each group."""
        _, classes, groups = self._arrays
        if classes is None:
            return 40 * self.n_rows
        n_classes = int(classes.max()) + 1
        n_groups = 0 if groups is None else int(groups.max()) + 1
        return int(40 * self.n_rows + 24 * n_classes * (self._n_folds + n_groups))


def _parameters(cv: Cv, kind: SplitterKind, seed: int | None) -> dict[str, Any]:
    given = {name: getattr(cv, name) for name in Cv.model_fields if name != "strategy" and cv.given(name)}
    unwanted = [name for name in given if name not in kind.defaults]
    if unwanted:
        name = unwanted[0]
        takes = listed(kind.defaults) or "no parameters"
        raise Invalid.at(f"/cv/{name}", f"{shown(name)} has no effect on {cv.strategy}, which takes {takes}.")
    if cv.n_bins and not is_stratified(cv):
        raise Invalid.at("/cv/n_bins", "n_bins has no effect unless stratify is true.")
    parameters = kind.defaults | given
    parameters.pop("n_bins", None)
    for name, value in parameters.items():
        if value is inspect.Parameter.empty:
            raise Invalid.at(f"/cv/{name}", f"{cv.strategy} needs {name}.")
    if "gap" in parameters and isinstance(cv.test_size, float):
        raise Invalid.at("/cv/test_size", f"{cv.strategy} takes a number of rows or times here, not a fraction.")
    if parameters.get("shuffle") is False:
        if cv.random_state is not None:
            detail = "random_state has no effect without shuffling. Set shuffle to true, or leave out random_state."
            raise Invalid.at("/cv/random_state", detail)
    elif "random_state" in parameters and cv.random_state is None:
        parameters["random_state"] = seed_or_new(seed)
    return parameters


def _check_times(cv: Cv, rows: SplitBy) -> None:
    if rows.times is None:
        return
    is_last_part = cv.strategy == "train_test" and cv.shuffle is False and not cv.stratify
    if cv.strategy != "time_series" and not is_last_part:
        raise Invalid.at(
            "/time",
            f"{cv.strategy} ignores time, so it would train on the future. "
            "Use a fold count, time_series, or train_test with shuffle set to false.",
        )
    if rows.groups is not None:
        raise Invalid.at(
            "/groups", "With time, all series are cut at the same times, so each is on both sides. Set groups to null."
        )


def _check_groups(cv: Cv, kind: SplitterKind, groups: Coded | None) -> None:
    if groups is not None and not kind.grouped:
        grouped = listed(name for name, other in SPLITTERS.items() if other.grouped)
        raise Invalid.at(
            "/groups",
            f"{cv.strategy} ignores groups, so they would leak into the test sets. Use {grouped}. "
            "If the rows are independent, set groups to null.",
        )
    if groups is None and kind.grouped:
        raise Invalid.at("/groups", f"{cv.strategy} needs groups.")


def _test_fold(cv: Cv, source: Source) -> Indices:
    array = source.required(cv, "test_fold", "/cv")
    folds = array.numbers()
    array.place.refuse((folds != np.trunc(folds)) | (folds < -1) | (folds > 2**53), "Expected a fold's number, or -1.")
    return folds.astype(np.int64)
