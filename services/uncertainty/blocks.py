"""Intervals for rows that follow each other in time: the jackknife over a few long blocks.

Long blocks are nearly independent, and Student's t allows for their being few. What they still share makes their
spread too small, by a factor that is known for an AR(1) process. A short run cannot tell how persistent it is, so
some persistence is always assumed.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import stdtr

from scorewell.services.checkpoints import checked
from scorewell.services.inputs.arrays import Floats, Indices
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows, Undefined
from scorewell.services.uncertainty.bootstrap import NO_VARIATION, is_constant, spread_of_difference
from scorewell.services.uncertainty.interval import Bounds, Method
from scorewell.services.uncertainty.margins import Margins, critical_value, wilson_bounds
from scorewell.services.uncertainty.resampling import Replicates
from scorewell.services.uncertainty.sample import Sample

BLOCKS = Method("time_blocks", "blocks of time", rests_on_groups=False)
PAIRED_BLOCKS = Method("paired_time_blocks", "paired blocks of time", rests_on_groups=False)
# The correlation of neighbouring errors that is assumed at the least, and at the most. docs/forecasts.md has the
# reasons for these and for the numbers of blocks.
_PERSISTENCE = (0.7, 0.98)
# How lopsided the interval of a loss is. Without it, 48 very persistent errors passed a gate at its limit in 8%.
_LEAN = 0.5
_FEWEST_BLOCKS, _MOST_BLOCKS = 3, 40
# Beyond this exponent a float overflows.
_LARGEST_LOG = 700


def variance_of_mean(length: float, rho: float) -> float:
    """Of so many successive values of an AR(1) process with a variance of 1."""
    return ((1 + rho) / (1 - rho) - 2 * rho * (1 - rho**length) / (length * (1 - rho) ** 2)) / length


@dataclass(frozen=True)
class Blocks:
    # The block of each row.
    codes: Indices
    n_blocks: int
    n_times: int
    persistence: float
    # Of a loss at one time. The size of a normal error has about 1.
    skew: float = 1

    @classmethod
    def of(cls, times: Indices, n_times: int, correlation: float) -> "Blocks":
        """`times` number the rows' times from 0. `correlation` is the one seen between neighbouring errors."""
        # The degrees of freedom that Lazarus, Lewis, Stock and Watson recommend for long-run variances.
        n_blocks = min(max(round(0.4 * n_times ** (2 / 3)) + 1, _FEWEST_BLOCKS), _MOST_BLOCKS)
        least, most = _PERSISTENCE
        return cls(times.astype(np.int64) * n_blocks // n_times, n_blocks, n_times, min(max(correlation, least), most))

    @cached_property
    def inflation(self) -> float:
        """The variance of a mean over all the times, over what the spread of the blocks' means takes it to be."""
        whole = variance_of_mean(self.n_times, self.persistence)
        block = variance_of_mean(self.n_times / self.n_blocks, self.persistence)
        return whole * (self.n_blocks - 1) / (block - whole)

    def standard_error(self, values: Floats) -> float:
        """`values` are a quantity without each block in turn."""
        if not np.isfinite(values).all():
            raise Undefined("too_little_data", "The metric has no value without one of the blocks of time.")
        # Scaled first, so that the squares of huge values do not overflow.
        size = float(np.abs(values).max()) or 1
        return size * float(np.std(values / size)) * math.sqrt((self.n_blocks - 1) * self.inflation)

    def replicates(self, model: Rows, metric: Metric) -> Replicates:
        weight = model.each_weight
        without_each = [
            metric.formula(model.reweighted((weight * (self.codes != block))[None]))[0]
            for block in checked(range(self.n_blocks))
        ]
        return Replicates(np.array([without_each]), np.array([metric.formula(model)]))


@dataclass(frozen=True)
class _Student:
    centre: float
    standard_error: float
    degrees: int

    @classmethod
    def of(cls, blocks: Blocks, values: Floats, centre: float) -> "_Student":
        if is_constant(values, centre):
            raise Undefined(*NO_VARIATION)
        return cls(float(centre), blocks.standard_error(values), blocks.n_blocks - 1)

    def bounds(self, tail: float) -> Bounds:
        reach = critical_value(tail, self.degrees) * self.standard_error
        return self.centre - reach, self.centre + reach

    def p_value(self) -> float:
        return 2 * float(stdtr(self.degrees, -abs(self.centre) / self.standard_error))


def _of_proportion(blocks: Blocks, values: Floats, share: float, n_rows: int) -> Margins:
    """Wilson's interval, on the number of independent rows that would be as informative."""
    if is_constant(values, share):
        # Nothing shows how the misses cluster.
        size = float(blocks.n_blocks) if share in (0, 1) else n_rows
    else:
        size = min(share * (1 - share) / blocks.standard_error(values) ** 2, n_rows) or 1
    return Margins(BLOCKS, lambda tail: wilson_bounds(share, critical_value(tail, blocks.n_blocks - 1) ** 2 / size))


def _of_distance(spread: _Student, perfect: float, blocks: Blocks) -> Margins:
    """A loss is skewed, so its interval is one for the logarithm of its distance from a perfect score."""
    distance = spread.centre - perfect
    # A calm stretch looks both better and steadier than the long run, so a short one leans further to the worse side.
    lean = 1 + _LEAN * blocks.skew * math.sqrt(variance_of_mean(blocks.n_times, blocks.persistence))

    def bounds(tail: float) -> Bounds:
        reach = critical_value(tail, spread.degrees) * spread.standard_error / abs(distance)
        better, worse = math.exp(-reach / lean), math.exp(min(reach * lean, _LARGEST_LOG))
        low, high = sorted((perfect + distance * better, perfect + distance * worse))
        return low, high

    return Margins(BLOCKS, bounds if distance else spread.bounds)


def block_margins(sample: Sample, metric: Metric, value: float, blocks: Blocks) -> Margins:
    """Of one model's value, or of the difference of two."""
    replicates = [blocks.replicates(model, metric) for model in sample.models]
    if sample.is_paired:
        # Equal counts of rare misses in a few blocks are chance, and do not show that two models are alike.
        if metric.proportion is not None and is_constant(replicates[0].values - replicates[1].values, 1):
            raise Undefined(*NO_VARIATION)
        difference = spread_of_difference(metric, 0, replicates, partial(_Student.of, blocks))
        return Margins(PAIRED_BLOCKS, difference.bounds, difference.p_value() if value else 1.0)
    values = replicates[0].values[0]
    if metric.proportion is not None:
        return _of_proportion(blocks, values, value, len(sample.rows))
    spread = _Student.of(blocks, values, value)
    perfect = min(metric.range, key=metric.badness)
    return _of_distance(spread, perfect, blocks) if math.isfinite(perfect) else Margins(BLOCKS, spread.bounds)
