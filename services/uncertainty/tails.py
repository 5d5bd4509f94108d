"""How heavy the upper tail of some values is, judged from the largest of them."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.rows import Value

# The tail is the largest quarter of the values, but no more than this many: further ones only describe the bulk.
_MAX_TAIL = 1000
# So many of the largest values, with their ties, hold the middle rank of every tie that reaches into the tail.
_MOST_SORTED = 2 * _MAX_TAIL + 2
_MIN_VALUES = 8


@dataclass(frozen=True)
class UpperTail:
    # Hill's estimate of the tail index from the largest value, from the largest two, and so on.
    estimates: Floats
    n_values: int

    @classmethod
    def of(cls, values: Floats, repeats: Floats | None) -> "UpperTail | None":
        """Of the positive values; None if they are too few to have a tail."""
        kept = values > 0
        n_values = int(np.count_nonzero(kept) if repeats is None else repeats[kept].sum())
        if len(values) > _MOST_SORTED:
            kept &= values >= (1 - 1e-8) * np.partition(values, -_MOST_SORTED)[-_MOST_SORTED]
        # Rounded, so that 0.3 - 0.2 and 0.2 - 0.1 are a tie.
        logs = np.log(values[kept]).round(9)
        if repeats is None:
            distinct, counts = np.unique(logs, return_counts=True)
        else:
            distinct, places = np.unique(logs, return_inverse=True)
            counts = np.bincount(places, repeats[kept])
        if n_values < _MIN_VALUES:
            return None
        # Tied values are spread out around their middle rank, or a step from 1 to 2 stars would look like a tail.
        middle_ranks = counts[::-1].cumsum() - (counts[::-1] + 1) / 2
        size = min(max(n_values // 4, _hill_size(n_values)), _MAX_TAIL)
        return cls(_hill(np.interp(np.arange(size + 1), middle_ranks, distinct[::-1])), n_values)

    @property
    def size(self) -> int:
        """How many of the largest values `index` rests on."""
        return _hill_size(self.n_values)

    @property
    def index(self) -> float:
        """The tail index. From 0.5 up the values have no variance, and from 1 up no mean."""
        return float(self.estimates[self.size - 1])

    @property
    def upper_index(self) -> float:
        """Its one-sided 95% limit."""
        return self.index * (1 + 1.64 / math.sqrt(self.size))

    def evidence_above(self, index: float) -> float:
        """By how many standard errors the index exceeds this one."""
        return float(_normal_scores(self.index / index, self.size))

    def evidence_against_normal_errors(self, degree: int) -> float:
        """By how many standard errors the tail is heavier than that of normal errors' sizes to this power.

        A few outliers show only at the very top, and a slow decay only lower down, so the depth is halved down to 2.
        """
        n_depths = int(math.log2(len(self.estimates)))
        depths = len(self.estimates) // 2 ** np.arange(n_depths)
        normal = degree * _normal_estimates(self.n_values, len(self.estimates))
        return float(_normal_scores(self.estimates[depths - 1] / normal[depths - 1], depths).max())


def _hill_size(n_values: int) -> int:
    # The usual compromise, near the root: fewer values are noisy, and more are no longer in the tail.
    return int(min(1.5 * math.sqrt(n_values), n_values / 2, _MAX_TAIL))


def _hill(logs: Floats) -> Floats:
    """For logarithms sorted from the top: how far the first k lie above the next one on average, for each k."""
    return np.maximum(logs[:-1].cumsum() / np.arange(1, len(logs)) - logs[1:], 0)


@lru_cache(maxsize=64)
def _normal_estimates(n_values: int, size: int) -> Floats:
    """What Hill's estimates would be for the sizes of so many normal errors."""
    return _hill(np.log(-ndtri((np.arange(size + 1) + 0.5) / (2 * n_values))))


def _normal_scores(ratios: Value, sizes: Value) -> Value:
    """Hill's estimate over the true index is a mean of exponentials, whose cube root is nearly normal."""
    return 3 * np.sqrt(sizes) * (np.cbrt(ratios) - 1 + 1 / (9 * sizes))
