"""The gap between the highest and the lowest of several values, with bounds that allow for their number.

Noise alone opens a gap, and a wider one the more values there are. So the lower bound is the largest difference
that some pair shows when the level is shared among all pairs (Bonferroni). The upper bound needs no such sharing: it
is the largest of the pairs' own upper bounds, one of which is that of the true extremes.
"""

import math
from collections.abc import Sequence

import numpy as np

from scorewell.services.checkpoints import checked
from scorewell.services.inputs.arrays import Floats, Indices
from scorewell.services.uncertainty.interval import Bounds, Method
from scorewell.services.uncertainty.margins import Margins, critical_value
from scorewell.services.uncertainty.reach import Reach, distance_at
from scorewell.services.uncertainty.uncertain import Uncertain


def _unbeaten(values: Floats, merits: Floats) -> Indices:
    """The positions that can be the upper one of the best pair. Two others beat each of the rest in both respects."""
    left, kept = np.lexsort((-merits, -values)), []
    # The best of all may be needed as the lower one, so the runners-up stay too.
    for _ in range(2):
        best_so_far = np.maximum.accumulate(merits[left])
        is_record = np.r_[True, merits[left][1:] > best_so_far[:-1]][: len(left)]
        kept.append(left[is_record])
        left = left[~is_record]
    return np.concatenate(kept)


def _largest_bound(values: Floats, of_upper: Floats, of_lower: Floats, side: int) -> float:
    """Over all pairs, of their difference's upper bound (`side` 1) or lower bound (-1), as in Newcombe's method."""
    lowers, largest = _unbeaten(-values, side * of_lower), -math.inf
    for upper in checked(_unbeaten(values, side * of_upper)):
        others = lowers[lowers != upper]
        bounds = values[upper] - values[others] + side * np.hypot(of_upper[upper], of_lower[others])
        largest = max(largest, float(bounds.max()))
    return largest


def uncertain_gap(reaches: Sequence[Reach], value_range: Bounds, *, is_random: bool) -> Uncertain:
    """Takes two or more values of separate sets of rows."""
    values = np.array([reach.value for reach in reaches])
    n_pairs = math.comb(len(reaches), 2)
    method = Method("all_pairs", "all pairs of slices", is_random)

    def distances(tail: float, times: float) -> tuple[Floats, Floats]:
        depth = critical_value(tail)
        below = np.array([distance_at(reach.below, depth) for reach in reaches])
        above = np.array([distance_at(reach.above, depth) for reach in reaches])
        return below / math.sqrt(times), above / math.sqrt(times)

    def margins(times: float) -> Margins:
        def bounds(tail: float) -> Bounds:
            below, above = distances(tail / n_pairs, times)
            low = _largest_bound(values, below, above, -1)
            below, above = distances(tail, times)
            return low, _largest_bound(values, above, below, 1)

        return Margins(method, bounds, grown=margins)

    least, most = value_range
    return Uncertain(float(values.max()) - float(values.min()), margins(1), (0, most - least))
