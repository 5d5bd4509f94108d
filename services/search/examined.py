"""A search's rows as the checks for leaks look at them: a sample of every column, and a whole one on demand.

The sample clears nearly every column at once, so that large tables are checked quickly.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scorewell.services.checkpoints import borrowed, checked, reserve
from scorewell.services.inputs.arrays import Floats, Indices

# With fewer rows, no pattern can be told from luck.
FEWEST_ROWS = 20
# With this many values, a column may be an id whatever its name. With fewer, it is a category.
MANY_VALUES = 20
# A pattern counts once luck would make it, in any of the columns, in fewer than one of about 150,000 tables.
_BEYOND_CHANCE = 12.0
_SAMPLE_ROWS = 4000
_FEWEST_SAMPLE_ROWS = 50
_CELLS_AT_ONCE = 2**20
# The sample, its sorted copies and their masks.
_BYTES_PER_SAMPLE_CELL = 48
# A column, and the codes and orders that are derived from it.
_BYTES_PER_ROW = 96
# 2**64 over the golden ratio, whose bits have no pattern.
_ODD_FACTOR = np.uint64(0x9E3779B97F4A7C15)


def as_numbers(series: pl.Series) -> Floats:
    """Other values become their ranks. A gap is NaN."""
    numbers = series if series.dtype.is_numeric() else series.rank("dense")
    return numbers.cast(pl.Float64).to_numpy()


def codes_of(values: NDArray[Any]) -> Indices:
    """Equal values, or equal rows of a matrix, get the same code from 0 up. All NaN count as equal."""
    return np.unique(values if values.ndim == 1 else row_hashes(values), return_inverse=True)[1]


def row_hashes(values: NDArray[Any] | pl.DataFrame) -> NDArray[np.uint64]:
    """Equal for equal rows, wherever they stand."""
    if isinstance(values, pl.DataFrame):
        return values.hash_rows().to_numpy()
    matrix = values.reshape(len(values), -1)
    step, hashes = max(_CELLS_AT_ONCE // matrix.shape[1], 1), []
    for first in checked(range(0, len(matrix), step)):
        block = matrix[first : first + step].astype(np.float64)
        with borrowed(3 * block.nbytes):
            # Adding zero makes -0.0 and 0.0 one value, as np.nan does for every kind of NaN.
            cells = _scrambled(np.where(np.isnan(block), np.nan, block + 0.0).view(np.uint64))
            # An odd factor for each column keeps rows apart whose cells are only swapped.
            hashes.append(cells @ (2 * _scrambled(np.arange(block.shape[1], dtype=np.uint64)) + np.uint64(1)))
    return np.concatenate(hashes)


def _scrambled(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Not by polars, which hangs in a forked process, where a search on a matrix must still work."""
    for _ in range(3):
        bits = (bits ^ (bits >> np.uint64(32))) * _ODD_FACTOR + np.uint64(1)
    return bits


def is_beyond_chance(values: Indices, y: Indices, n_columns: int) -> bool:
    """Whether luck cannot explain how often a row has the target of an earlier row with its value."""
    surprise = -np.log(np.bincount(y)[y] / len(y))
    first_of_each_pair = np.unique(pairs(values, y), return_index=True)[1]
    return bool(surprise.sum() - surprise[first_of_each_pair].sum() >= _BEYOND_CHANCE + math.log(n_columns))


def pairs(values: Indices, y: Indices) -> Indices:
    """A code for each row's value and target together."""
    return values.astype(np.int64) * (int(y.max()) + 1) + y


def n_distinct(values: NDArray[Any]) -> int:
    return len(np.unique(values, return_counts=True)[1])


class Examined:
    def __init__(self, features: Floats | pl.DataFrame, y: NDArray[Any]) -> None:
        self.features, self.y = features, y
        self.n_rows, self.n_columns = features.shape
        n_sampled = min(max(_CELLS_AT_ONCE // self.n_columns, _FEWEST_SAMPLE_ROWS), _SAMPLE_ROWS, self.n_rows)
        reserve(_BYTES_PER_SAMPLE_CELL * n_sampled * self.n_columns + _BYTES_PER_ROW * self.n_rows)
        # A fixed seed, so that a table is refused always or never.
        self.sampled = np.sort(np.random.default_rng(0).choice(self.n_rows, n_sampled, replace=False))

    @cached_property
    def sample(self) -> Floats:
        if isinstance(self.features, np.ndarray):
            return self.features[self.sampled]
        return np.column_stack([as_numbers(series) for series in checked(self.features[self.sampled])])

    def column(self, position: int) -> Floats:
        if isinstance(self.features, np.ndarray):
            return self.features[:, position]
        return as_numbers(self.features.to_series(position))

    def is_numeric(self, position: int) -> bool:
        return isinstance(self.features, np.ndarray) or self.features.to_series(position).dtype.is_numeric()

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """Of each row's features and target."""
        return row_hashes(self.features) + np.uint64(3) * row_hashes(self.y)

    @cached_property
    def distinct_rows(self) -> Indices:
        """The first of each set of equal rows."""
        return np.sort(np.unique(self.hashes, return_index=True)[1])
