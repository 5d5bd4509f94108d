"""What every family of tasks shares: weighted rows, and the way a formula says that it has no value.

`Rows.weight` is None, a vector with one weight for each row, or a matrix with one such vector for each resample.
Formulas sum over the last axis only. So the same code gives one value for a vector, and a value for each resample
for a matrix, which is called a batch.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from scorewell.services.inputs.arrays import Floats, Indices, Mask
from scorewell.services.notes import Remark

T = TypeVar("T")
# One number, or one for each member of a batch.
Value = Any
# Up to this many multiplications, making a sparse matrix takes longer than using a dense one.
_SMALL_PRODUCT = 2**17


class Undefined(Exception):
    """A formula has no value on these rows; the arguments are a note's code and message."""

    @property
    def remark(self) -> Remark:
        return Remark(*self.args)


def only_if(defined: Any, value: Value, code: str, message: str) -> Value:
    """`value` where it is defined. Elsewhere a batch gets NaN, and a single value gives its reason."""
    if isinstance(defined, np.ndarray) and defined.ndim:
        return np.where(defined, value, np.nan)
    if not defined:
        raise Undefined(code, message)
    return value


def tally(bins: Indices, size: int, weight: Floats | None) -> Floats:
    """The total weight in each bin."""
    if weight is None or weight.ndim == 1:
        return np.bincount(bins, weight, size).astype(np.float64, copy=False)
    if weight.size * size <= _SMALL_PRODUCT:
        membership = bins[:, None] == np.arange(size)
    else:
        membership = sparse.csr_array((np.ones(len(bins)), bins, np.arange(len(bins) + 1)), (len(bins), size))
    totals: Floats = weight @ membership
    return totals


def dot(left: NDArray[Any], right: NDArray[Any]) -> Value:
    # On long vectors BLAS starts threads, which stall for milliseconds when the cores are busy with fits.
    if left.ndim == 1 and len(left) < 8192:
        return np.vecdot(left, right)
    return np.einsum("...i,...i->...", left, right)


def total(values: NDArray[Any]) -> Value:
    """The sum over the last axis, at half the overhead of the method."""
    return np.add.reduce(values, -1)


@dataclass(kw_only=True)
class Rows:
    true: NDArray[Any]
    weight: Floats | None = None
    # Whether a weight of 10 is 10 observations. Otherwise a row is one observation, whatever it weighs.
    weights_are_counts: bool = False
    # How far the model's having been chosen on these rows flatters it, in standard errors.
    selection_bias: float = 0
    # Work that no weight changes, such as sorting. Reweighted copies share it.
    memo: dict[Hashable, Any] = field(default_factory=dict)

    # The arrays that have an entry for each row.
    row_fields: ClassVar[tuple[str, ...]] = ("true", "pred", "weight")

    def __len__(self) -> int:
        return len(self.true)

    @property
    def task(self) -> str:
        """Which of its family's tasks these rows are, such as binary."""
        raise NotImplementedError

    @property
    def n_values(self) -> int:
        """The size of the largest array, by which the memory for a copy is reckoned."""
        return int(self.true.size)

    @property
    def is_batch(self) -> bool:
        return self.weight is not None and self.weight.ndim == 2

    @cached_property
    def total(self) -> Value:
        return np.float64(len(self)) if self.weight is None else self.weight.sum(-1)

    @property
    def repeats(self) -> Floats | None:
        """How many observations each row stands for; None where that is always one."""
        return self.weight if self.weights_are_counts else None

    @property
    def has_sampling_weights(self) -> bool:
        return self.weight is not None and not self.weights_are_counts

    @property
    def n_observations(self) -> int:
        return int(self.total) if self.weights_are_counts else len(self)

    def count(self, members: Mask) -> int:
        """The number of observations in these rows."""
        return int(np.count_nonzero(members) if self.repeats is None else dot(self.repeats, members))

    @property
    def each_weight(self) -> Floats:
        return np.ones(len(self)) if self.weight is None else self.weight

    def mean(self, values: NDArray[Any]) -> Value:
        if self.weight is not None:
            return dot(self.weight, values) / self.total
        if values.dtype == bool:
            return np.count_nonzero(values) / self.total
        return values.sum() / self.total

    def once(self, key: Hashable, build: Callable[[], T]) -> T:
        if key not in self.memo:
            self.memo[key] = build()
        result: T = self.memo[key]
        return result

    def mean_of(self, key: Hashable, per_row: Callable[[], NDArray[Any]]) -> Value:
        """The mean of a per-row loss, which is kept only when further resamples will need it."""
        return self.mean(self.once(key, per_row) if self.is_batch else per_row())

    def reweighted(self, weight: Floats | None) -> Self:
        return replace(self, weight=weight)

    def take(self, rows: Indices) -> Self:
        arrays = {name: getattr(self, name) for name in self.row_fields}
        taken = {name: array.take(rows, axis=0) for name, array in arrays.items() if array is not None}
        return replace(self, memo={}, **taken)
