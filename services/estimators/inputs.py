"""What an estimator is fitted on, once a table is encoded and preprocessed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scorewell.services.errors import listed
from scorewell.services.inputs.arrays import Floats, Indices


@dataclass(frozen=True)
class TrainingSet:
    features: Any
    targets: Any
    weight: Floats | None
    # Each row's group, and its place in time, where the search has such.
    groups: Indices | None = None
    times: Indices | None = None

    def take(self, rows: Indices) -> "TrainingSet":
        return TrainingSet(*(None if part is None else part[rows] for part in vars(self).values()))

    @property
    def is_dense(self) -> bool:
        return isinstance(self.features, np.ndarray)


@dataclass(frozen=True)
class Columns:
    """A table's features. The estimator gets the numbers first, and then the categories."""

    in_table_order: list[str]
    # None for a part of a date or of a text.
    numbers: list[str | None]
    categories: list[str]
    # Whether each column reaches the estimator as one feature: neither one-hot encoded nor preprocessed.
    arrive_whole: bool

    @property
    def is_category(self) -> list[bool]:
        return [False] * len(self.numbers) + [True] * len(self.categories)

    def directions(self, parameter: str, given: dict[str, int] | list[int]) -> list[int]:
        """Monotonic constraints, from the table's names or order to the order of the estimator's features."""
        if not self.arrive_whole:
            raise ValueError(f"{parameter} cannot follow columns through one-hot encoding or preprocessing.")
        by_name = given if isinstance(given, dict) else dict(zip(self.in_table_order, given, strict=True))
        if unknown := by_name.keys() - set(self.in_table_order):
            raise ValueError(
                f"{parameter} names {listed(sorted(unknown))}, which is no column of numbers or categories."
            )
        return [0 if name is None else by_name.get(name, 0) for name in (*self.numbers, *self.categories)]
