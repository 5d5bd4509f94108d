"""The interval of a median error on many rows, read off the sorted errors (Woodruff's method)."""

import math

import numpy as np

from scorewell.services.families.regression.rows import Regression
from scorewell.services.metrics.rows import Undefined
from scorewell.services.uncertainty.bootstrap import NO_VARIATION
from scorewell.services.uncertainty.interval import Bounds, Method
from scorewell.services.uncertainty.margins import Margins, critical_value
from scorewell.services.uncertainty.sample import Sample

ORDER_STATISTICS = Method("order_statistics", "order statistics")
# The errors are kept at so many depths on each side of the median, which are in standard errors of its rank.
_DEPTHS = np.linspace(-8, 8, 321)
# About as far as a thousand resamples reach.
_RAREST_TAIL = 0.001


def median_margins(sample: Sample[Regression], median: float) -> Margins:
    """The share of the errors below the true median is a proportion. Its interval gives the ranks of the bounds.

    Unlike a standard error, this also holds where many errors are equal.
    """
    errors, units = sample.rows.absolute_error, sample.effective_units()
    weights = sample.relative_weights
    if sample.is_simple:
        rank_error = 0.5 / math.sqrt(units)
    else:
        # Errors at the median could count on either side, and the noisier one is taken.
        sides = (side - np.average(side, weights=weights) for side in (errors < median, errors <= median))
        squares = max(sample.sum_of_squares(weights * side) for side in sides)
        rank_error = math.sqrt(squares * units / (units - 1)) / weights.sum()
    levels = np.clip(0.5 + rank_error * _DEPTHS, 0, 1)
    if sample.rows.weight is None:
        ladder = np.sort(errors)[np.minimum((levels * len(errors)).astype(np.intp), len(errors) - 1)]
    else:
        ladder = np.quantile(errors, levels, method="inverted_cdf", weights=weights)

    def bounds(tail: float) -> Bounds:
        # Rounded outwards, to a depth that was kept.
        step = min(int(np.searchsorted(_DEPTHS, critical_value(tail, units - 1))), len(_DEPTHS) - 1)
        return float(ladder[-1 - step]), float(ladder[step])

    if bounds(_RAREST_TAIL) == (median, median):
        raise Undefined(*NO_VARIATION)
    return Margins(ORDER_STATISTICS, bounds)
