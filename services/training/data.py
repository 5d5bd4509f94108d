"""What every fit of a job needs: the rows, the folds and how to score. Stored once, loaded once a worker."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from scorewell.services.checkpoints import reserve
from scorewell.services.estimators.inputs import TrainingSet
from scorewell.services.inputs.arrays import Floats, Indices
from scorewell.services.inputs.table import read_parquet
from scorewell.services.training.column import Column, Kind, as_feature

_OPTIONAL_ARRAYS = ("weight", "groups", "times", "blocks")


class Setup(msgspec.Struct):
    """The small facts of a job, stored with its record."""

    role: str
    # The classes, or the column names of a multilabel target; None in regression.
    labels: list[Any] | None
    multilabel: bool
    positive: int | None
    scoring: list[str]
    scoring_params: dict[str, Any]
    return_train_score: bool
    seed: int
    # A table's feature columns; None for a matrix.
    columns: list[Column] | None
    n_features: int
    has_gaps: bool
    # The marks of a gap in the file that was searched on. New rows are read with them too.
    na_values: list[str]
    has_several_targets: bool = False

    def names_of(self, *kinds: Kind) -> list[str]:
        return [column.name for column in self.columns or () if column.kind in kinds]


@dataclass(frozen=True)
class Folds:
    """All splits, end to end. A training set that is simply the other rows is left empty."""

    n_rows: int
    train: Indices
    train_ends: Indices
    test: Indices
    test_ends: Indices

    @classmethod
    def collect(cls, splits: Iterable[tuple[Indices, Indices]], n_rows: int, n_splits: int) -> "Folds":
        trains, tests = [], []
        for train, test in splits:
            is_rest = len(train) + len(test) == n_rows and bool((train[1:] > train[:-1]).all())
            trains.append((train[:0] if is_rest else train).astype(np.int32))
            tests.append(test.astype(np.int32))
            if len(tests) == 1:
                # Four bytes an index: for the splits, for their copy end to end, and for that copy as it is stored.
                reserve(3 * 4 * n_splits * (len(test) if is_rest else n_rows))
        ends = [np.cumsum([0, *map(len, parts)]) for parts in (trains, tests)]
        return cls(n_rows, np.concatenate(trains), ends[0], np.concatenate(tests), ends[1])

    def extended(self, train: Indices, test: Indices) -> "Folds":
        """With one more split."""
        trains, tests = np.append(self.train, train.astype(np.int32)), np.append(self.test, test)
        return Folds(
            self.n_rows, trains, np.append(self.train_ends, len(trains)), tests, np.append(self.test_ends, len(tests))
        )

    def n_train_rows(self, fold: int) -> int:
        return int(self.train_ends[fold + 1] - self.train_ends[fold]) or self.n_rows - len(self.test_rows(fold))

    def __len__(self) -> int:
        return len(self.test_ends) - 1

    def test_rows(self, fold: int) -> Indices:
        return self.test[self.test_ends[fold] : self.test_ends[fold + 1]]

    def train_rows(self, fold: int) -> Indices:
        rows = self.train[self.train_ends[fold] : self.train_ends[fold + 1]]
        return rows if len(rows) else np.delete(np.arange(self.n_rows), self.test_rows(fold))

    def first_pass(self) -> int:
        """How many leading folds test no row twice."""
        seen = np.zeros(self.n_rows, bool)
        for fold in range(len(self)):
            if seen[self.test_rows(fold)].any():
                return fold
            seen[self.test_rows(fold)] = True
        return len(self)


@dataclass
class SearchData:
    setup: Setup
    features: Floats | pl.DataFrame | None
    # Positions in `setup.labels`, a boolean matrix, or regression targets.
    y: NDArray[Any]
    weight: Floats | None
    # A race's screens follow the folds.
    folds: Folds
    # Each row's group and its place in time, where the search has such.
    groups: Indices | None = None
    times: Indices | None = None
    # Each row's block. A job that an older version began has none.
    blocks: Indices | None = None

    def training_set(self, features: Any, rows: Indices | slice) -> TrainingSet:
        """`features` are those of these rows, after preprocessing."""
        weight, groups, times = (
            None if part is None else part[rows] for part in (self.weight, self.groups, self.times)
        )
        return TrainingSet(features, self.targets[rows], weight, groups, times)

    @cached_property
    def classes(self) -> NDArray[Any]:
        return np.array(self.setup.labels)

    @cached_property
    def targets(self) -> NDArray[Any]:
        """`y` as the model sees it: the caller's own labels, so that a downloaded model predicts them."""
        if self.setup.multilabel:
            return self.y.astype(np.int64)
        return self.y if self.setup.labels is None else self.classes[self.y]

    @property
    def n_bytes(self) -> int:
        arrays = self.features, self.y, self.targets, self.weight, self.folds.train, self.folds.test
        table = int(self.features.estimated_size()) if isinstance(self.features, pl.DataFrame) else 0
        return table + sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))

    def pack(self) -> bytes:
        """Everything but a table, which is stored as Parquet."""
        arrays = {"y": self.y, **{name: getattr(self, name) for name in _OPTIONAL_ARRAYS}, **vars(self.folds)}
        arrays["matrix"] = self.features if isinstance(self.features, np.ndarray) else None
        return pack_arrays(arrays)

    @classmethod
    def unpack(cls, setup: Setup, packed: bytes, table: bytes | None = None) -> "SearchData":
        arrays = unpack_arrays(packed)
        features = arrays.pop("matrix", None)
        if table is not None and setup.columns is not None:
            stored = read_parquet(io.BytesIO(table), [column.name for column in setup.columns])
            features = pl.DataFrame(list(map(as_feature, stored, setup.columns)))
        y, optional = arrays.pop("y"), {name: arrays.pop(name, None) for name in _OPTIONAL_ARRAYS}
        return cls(setup, features, y, folds=Folds(int(arrays.pop("n_rows")), **arrays), **optional)


def pack_arrays(arrays: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **{name: array for name, array in arrays.items() if array is not None})
    return buffer.getvalue()


def unpack_arrays(packed: bytes) -> dict[str, Any]:
    return dict(np.load(io.BytesIO(packed), allow_pickle=False))
