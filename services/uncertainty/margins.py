"""A method's margins around a value, which can be read at any confidence, and Wilson's for a proportion."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from scipy.special import betaincinv, ndtri, stdtrit

from scorewell.services.inputs.arrays import Mask
from scorewell.services.metrics.rows import dot
from scorewell.services.uncertainty.interval import Bounds, Method
from scorewell.services.uncertainty.sample import MIN_UNITS, Sample

WILSON = Method("wilson", "Wilson")


@dataclass(frozen=True)
class Margins:
    method: Method
    # The two-sided interval that leaves this probability in each tail.
    bounds: Callable[[float], Bounds]
    # For a difference: the two-sided p-value of its being zero.
    p_value: float | None = None
    # Bounds that hold even far out in the tails, where the method has such.
    exact_bounds: Callable[[float], Bounds] | None = None
    # The margins from so many times as many such rows, where a formula gives them.
    grown: Callable[[float], "Margins"] | None = None


def critical_value(tail: float, degrees: float = math.inf) -> float:
    return -float(ndtri(tail) if math.isinf(degrees) else stdtrit(max(degrees, 1), tail))


def wilson(sample: Sample, hits: Mask, among: Mask) -> Margins:
    """With weights or groups, on the number of plain rows that would be as informative (Korn and Graubard)."""
    sample.need_units(1 if sample.groups is None else MIN_UNITS, among, " that the metric counts")
    size, degrees = float(sample.rows.count(among)), math.inf
    if sample.is_simple:
        share = sample.rows.count(hits) / size
    else:
        weights = sample.relative_weights * among
        weights /= weights.sum()
        share, units = min(float(dot(weights, hits)), 1), sample.effective_units(among)
        variance = sample.sum_of_squares(weights * (hits - share)) * units / max(units - 1, 1)
        has_hits_and_misses = hits.any() and (hits != among).any()
        if has_hits_and_misses and variance:
            # Never more than the weights alone allow: a sample with few misses understates their variance.
            size = min(replace(sample, groups=None).effective_units(among), share * (1 - share) / variance)
        else:
            size = units
        degrees = math.inf if sample.groups is None else units - 1
    # Under extreme weights the share rounds to 0 or 1, and the size that follows from it to 0.
    return of_proportion(share, size or 1, degrees)


def wilson_bounds(share: float, pull: float) -> Bounds:
    """`pull` is the squared critical value over the number of rows."""
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)


def of_proportion(share: float, size: float, degrees: float) -> Margins:
    def bounds(tail: float) -> Bounds:
        return wilson_bounds(share, critical_value(tail, degrees) ** 2 / size)

    def clopper_pearson(tail: float) -> Bounds:
        n = size * (critical_value(tail) / critical_value(tail, degrees)) ** 2
        n_hits, n_misses = n * share, n * (1 - share)
        low = float(betaincinv(n_hits, n_misses + 1, tail)) if n_hits else 0.0
        high = float(betaincinv(n_hits + 1, n_misses, 1 - tail)) if n_misses else 1.0
        return low, high

    def grown(times: float) -> Margins:
        return of_proportion(share, times * size, times * (degrees + 1) - 1)

    return Margins(WILSON, bounds, exact_bounds=clopper_pearson, grown=grown)
