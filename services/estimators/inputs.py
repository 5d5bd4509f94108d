"""What an estimator is fitted on, once a table is encoded and preprocessed."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from scorewell.services.errors import listed
from scorewell.services.estimators.kept import Kept
from scorewell.services.inputs.arrays import Floats, Indices

# For what other candidates derived from a training set, beside what the present one needs.
_OTHER_DERIVED_BYTES = 2**24


class Derived(Protocol):
    @property
    def n_bytes(self) -> int: ...


D = TypeVar("D", bound=Derived)


@dataclass
class TrainingSet:
    features: Any
    targets: Any
    weight: Floats | None
    # Each row's group, and its place in time, where the search has such.
    groups: Indices | None = None
    times: Indices | None = None
    _derived: Kept[Derived] = field(default_factory=lambda: Kept(lambda value: value.n_bytes), init=False)
    deriving_seconds: float = field(default=0.0, init=False)

    def derived(self, key: Hashable, make: Callable[[], D]) -> D:
        """Work that is the same for many candidates, such as centring or binning, is done for the first one."""

        def timed() -> D:
            started, value = time.perf_counter(), make()
            self.deriving_seconds += time.perf_counter() - started
            return value

        return cast(D, self._derived.get(key, timed, _OTHER_DERIVED_BYTES))

    @property
    def n_derived_bytes(self) -> int:
        return self._derived.n_bytes

    def take(self, rows: Indices) -> "TrainingSet":
        optional = (None if part is None else part[rows] for part in (self.weight, self.groups, self.times))
        return TrainingSet(self.features[rows], self.targets[rows], *optional)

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
