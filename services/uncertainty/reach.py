"""A value's interval at every level, in a few numbers. Thousands of slices cannot each keep their resamples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from scipy.special import ndtr

from scorewell.services.uncertainty.uncertain import Uncertain

# Levels as normal scores: a 95% interval has a depth of 1.96.
DEPTHS = (0.0, 2.0, 3.0, 4.0, 6.0)
_TAILS = ndtr(-np.array(DEPTHS[1:])).tolist()
# Further out than this, Wilson's interval is too narrow, and a proportion needs its exact bounds.
_SMALLEST_PLAIN_TAIL = 0.01

# A distance from a value at each of the depths. Infinite where a bound is open.
Distances = Sequence[float]


@dataclass(frozen=True, slots=True)
class Reach:
    value: float
    below: Distances
    above: Distances

    @classmethod
    def of(cls, found: Uncertain) -> "Reach":
        bounds = [found.bounds(tail, exact=tail < _SMALLEST_PLAIN_TAIL) for tail in _TAILS]
        below = accumulate((found.value - low for low, _ in bounds), max, initial=0.0)
        above = accumulate((high - found.value for _, high in bounds), max, initial=0.0)
        return cls(found.value, tuple(below), tuple(above))


def distance_at(distances: Distances, depth: float) -> float:
    if depth >= DEPTHS[-1]:
        return distances[-1] * depth / DEPTHS[-1]
    outer = next(step for step, known in enumerate(DEPTHS) if known > depth)
    if math.isinf(distances[outer]):
        return math.inf
    share = (depth - DEPTHS[outer - 1]) / (DEPTHS[outer] - DEPTHS[outer - 1])
    return distances[outer - 1] + share * (distances[outer] - distances[outer - 1])


def depth_of(distances: Distances, distance: float) -> float:
    """The depth at which the interval reaches so far from its value."""
    if distance <= 0:
        return 0.0
    if distance > distances[-1]:
        return DEPTHS[-1] * distance / distances[-1] if distances[-1] else math.inf
    outer = next(step for step, known in enumerate(distances) if known >= distance)
    share = (distance - distances[outer - 1]) / (distances[outer] - distances[outer - 1])
    return DEPTHS[outer - 1] + share * (DEPTHS[outer] - DEPTHS[outer - 1])


def two_sided_p(depth: float) -> float:
    return math.erfc(depth / math.sqrt(2))
