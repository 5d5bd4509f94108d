"""The splitter table. scikit-learn makes every split."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import model_selection as sk

from scorewell.services.checkpoints import checkpoint
from scorewell.services.inputs.arrays import Indices


class StratifiedGroupKFold(sk.StratifiedGroupKFold):  # type: ignore[misc]
    """scikit-learn places every group before it gives the first split, which takes minutes for a million of them.

    It calls nothing public meanwhile, so the checkpoint is in the private method that it calls for each group.
    """

    def _find_best_fold(self, *arguments: Any, **options: Any) -> Any:
        checkpoint()
        return super()._find_best_fold(*arguments, **options)


class TrainTest:
    """`train_test_split` as a splitter."""

    def __init__(
        self,
        test_size: float | None = None,
        train_size: float | None = None,
        random_state: int | None = None,
        shuffle: bool = True,
        stratify: bool = False,
    ) -> None:
        self._stratify = stratify
        self._options = {
            "test_size": test_size,
            "train_size": train_size,
            "random_state": random_state,
            "shuffle": shuffle,
        }

    def get_n_splits(self, *_: Any) -> int:
        return 1

    def split(self, rows: Indices, y: Indices | None, _: None) -> Iterator[Any]:
        yield sk.train_test_split(np.arange(len(rows)), stratify=y if self._stratify else None, **self._options)


@dataclass(frozen=True)
class SplitterKind:
    splitter: type
    summary: str
    stratified: bool = False
    grouped: bool = False

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """scikit-learn's parameters, and `n_bins` wherever a numeric target may be stratified."""
        defaults = {name: parameter.default for name, parameter in inspect.signature(self.splitter).parameters.items()}
        return defaults | {"n_bins": None} if self.stratified or "stratify" in defaults else defaults


SPLITTERS = {
    "train_test": SplitterKind(TrainTest, "One hold-out split."),
    "kfold": SplitterKind(sk.KFold, "Consecutive or shuffled folds."),
    "repeated_kfold": SplitterKind(sk.RepeatedKFold, "Shuffled folds, several times over."),
    "stratified_kfold": SplitterKind(sk.StratifiedKFold, "Folds that keep the shares of `y`.", stratified=True),
    "repeated_stratified_kfold": SplitterKind(
        sk.RepeatedStratifiedKFold, "The same, several times over.", stratified=True
    ),
    "group_kfold": SplitterKind(sk.GroupKFold, "Folds that never divide a group.", grouped=True),
    "stratified_group_kfold": SplitterKind(
        StratifiedGroupKFold, "Whole groups, and class shares.", stratified=True, grouped=True
    ),
    "shuffle_split": SplitterKind(sk.ShuffleSplit, "Independent random hold-outs."),
    "stratified_shuffle_split": SplitterKind(
        sk.StratifiedShuffleSplit, "Hold-outs that keep class shares.", stratified=True
    ),
    "group_shuffle_split": SplitterKind(sk.GroupShuffleSplit, "Hold-outs of whole groups.", grouped=True),
    "leave_one_out": SplitterKind(sk.LeaveOneOut, "Each row in turn."),
    "leave_p_out": SplitterKind(sk.LeavePOut, "Every set of `p` rows."),
    "leave_one_group_out": SplitterKind(sk.LeaveOneGroupOut, "Each group in turn.", grouped=True),
    "leave_p_groups_out": SplitterKind(sk.LeavePGroupsOut, "Every set of `n_groups` groups.", grouped=True),
    "time_series": SplitterKind(sk.TimeSeriesSplit, "Train on the past, test on what follows."),
    "predefined": SplitterKind(sk.PredefinedSplit, "The folds given in `test_fold`."),
}
