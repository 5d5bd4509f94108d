"""How the errors hang together: from one time to the next, and across the series at one time."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from scorewell.services.families.forecast.rows import Forecasts
from scorewell.services.inputs.arrays import Floats, Indices
from scorewell.services.metrics.rows import dot


@dataclass(frozen=True)
class Dependence:
    # The correlation of an error with the next one of its series.
    persistence: float
    # The variance of the series' total at one time, over what independent series would give.
    togetherness: float
    # The chance of so much togetherness among independent series.
    p_value: float

    @classmethod
    def of(cls, errors: Floats, rows: Forecasts, times: Indices, units: Indices) -> "Dependence":
        """`times` and `units` number each row's time and its unit of resampling from 0."""
        # Each series counts alike, whatever its scale.
        sizes = rows.by_series(np.abs(errors)) / rows.lengths
        scaled = errors / np.repeat(np.where(sizes > 0, sizes, 1), rows.lengths)
        centred = scaled - np.repeat(rows.by_series(scaled) / rows.lengths, rows.lengths)
        follows = rows.series[1:] == rows.series[:-1]
        seen = dot(centred[1:] * follows, centred[:-1]) / (dot(centred, centred) or 1)
        # Around a series' own mean, the correlation comes out too low by about this much (Kendall).
        persistence = seen + (1 + 3 * seen) / rows.lengths.mean()
        return cls(float(persistence), *_togetherness(np.diff(scaled)[follows], times[1:][follows], units[1:][follows]))


def _togetherness(changes: Floats, times: Indices, units: Indices) -> tuple[float, float]:
    """From the changes of the errors, which are nearly independent over time even where the errors are not."""
    if not len(changes):
        return 1, 1
    _, cells = np.unique(units.astype(np.int64) * (int(times.max()) + 1) + times, return_inverse=True)
    apart = np.square(np.bincount(cells, changes))
    apart_by_time = np.bincount(times, changes * np.bincount(cells, changes)[cells])
    if not 0 < apart.sum() < math.inf:
        return 1, 1
    ratio = float(np.square(np.bincount(times, changes)).sum() / apart.sum())
    # Times with more or larger errors count for more, and the changes of independent errors overlap by a third.
    degrees = max(2 / 3 * apart_by_time.sum() ** 2 / np.square(apart_by_time).sum(), 1)
    return ratio, float(chdtrc(degrees, degrees * ratio))
