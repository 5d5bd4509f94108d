"""Intervals and p-values from resamples."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from scorewell.services.checkpoints import borrowed, checked
from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.metric import Direction, Metric
from scorewell.services.metrics.rows import Undefined
from scorewell.services.notes import Remark
from scorewell.services.uncertainty.interval import Bounds, Method
from scorewell.services.uncertainty.margins import Margins, critical_value
from scorewell.services.uncertainty.resampling import Replicates, resample
from scorewell.services.uncertainty.sample import Sample

# A percentile needs this many resamples beyond it; further out, the tail is extended like a normal one.
_TAIL_RESAMPLES = 10
# Heavy tails alone never widen an interval more than this few units would. The kurtosis of the resamples is
# itself noisy, and without a floor one wild resample could multiply the width. At 8, a 95% interval is 18% wider.
_FEWEST_DEGREES = 8
_BYTES_PER_COPIED_VALUE = 88

BOOTSTRAP = Method("bootstrap", "Bayesian bootstrap", is_random=True)
PAIRED_BOOTSTRAP = Method("paired_bootstrap", "paired Bayesian bootstrap", is_random=True)
NO_VARIATION = Remark("no_variation", "Every resample gives the same value, which says nothing of other rows.")


def is_constant(values: Floats, centre: float) -> bool:
    return bool(np.ptp(values) <= 1e-13 * abs(centre))


class Spread(Protocol):
    """What resamples say about one quantity."""

    def bounds(self, tail: float) -> Bounds: ...

    def p_value(self) -> float:
        """Of its being zero."""


class Percentiles:
    """Resampled values by normal score: 0 is their median, and 1.96 their 97.5th percentile."""

    def __init__(self, values: Floats, centre: float, units: float, term_size: float, *, smooth: bool) -> None:
        self._values = values = np.sort(values[np.isfinite(values)])
        if len(values) < 5 * _TAIL_RESAMPLES or not math.isfinite(centre):
            raise Undefined("too_little_data", "The metric has no value on most resamples.")
        if is_constant(values, centre):
            raise Undefined(*NO_VARIATION)
        offsets = (values - centre) / (values[-1] - values[0])
        bias, standard = offsets.mean() / offsets.std(), (offsets - offsets.mean()) / offsets.std()
        cubes = standard * standard * standard
        skew, kurtosis = (cubes.mean(), (cubes * standard).mean() - 3) if smooth else (0, 0)
        # The second-order correction that BCa makes, from moments instead of a jackknife.
        self._shift = skew / 4 - 2 * bias if smooth else 0
        # The spread is itself an estimate, and a poor one from few units or heavy tails: widen as Student did.
        # The variance of n units of kurtosis k has about 2n / k degrees of freedom. Exponential weights give their
        # mean an excess kurtosis of 6k / n, so that is 12 over the kurtosis of the resamples.
        self._degrees = max(min(units - 1, 12 / max(kurtosis, 1e-9)), min(units - 1, _FEWEST_DEGREES), 2)
        # Reweighting n units gives only (n - 1) / (n + 1) of their mean's variance.
        self._stretch = math.sqrt(1 + 2 / max(min(units, term_size) - 1, 2))
        self._deepest = -float(ndtri(_TAIL_RESAMPLES / len(values)))
        self._median = self._within(0)

    def _within(self, score: float) -> float:
        return float(np.interp(ndtr(score) * (len(self._values) - 1), np.arange(len(self._values)), self._values))

    def _at(self, score: float) -> float:
        beyond = max(abs(score) / self._deepest, 1)
        return self._median + (self._within(score / beyond) - self._median) * beyond

    def bounds(self, tail: float) -> Bounds:
        depth = self._stretch * critical_value(tail, self._degrees)
        # The correction is noisy too, so it only ever moves a bound outwards.
        return self._at(min(self._shift, 0) - depth), self._at(max(self._shift, 0) + depth)

    def p_value(self) -> float:
        """Twice the tail at which the interval would reach zero; never below what the resamples can show."""
        low, high = self._at(-self._deepest), self._at(self._deepest)
        if low <= 0 <= high:
            below = np.searchsorted(self._values, 0, "left") + np.searchsorted(self._values, 0, "right")
            score = float(ndtri(below / (2 * len(self._values))))
        else:
            reach = abs((low if low > 0 else high) - self._median)
            score = -self._deepest * self._median / reach if reach else math.inf
        # This undoes `bounds`: the depth at which one of them would stand at this score.
        depth = max(min(self._shift, 0) - score, score - max(self._shift, 0), 0)
        tail = float(stdtr(self._degrees, -depth / self._stretch))
        return max(2 * tail, 1 / (len(self._values) + 1))


def percentiles_of(sample: Sample, metric: Metric) -> Callable[[Floats, float], Spread]:
    """What takes the metric's resampled values and their centre. Raises `Undefined` if the units are too few."""
    units = sample.once(("resampled units", metric.needs), lambda: sample.methods.effective_units(sample, metric))
    term_size = sample.methods.term_size(sample.rows, metric)
    return partial(Percentiles, units=units, term_size=term_size, smooth=metric.smooth)


def bootstrap_margins(sample: Sample, spread: Spread, value: float) -> Margins:
    if sample.is_paired:
        return Margins(PAIRED_BOOTSTRAP, spread.bounds, spread.p_value() if value else 1.0)
    return Margins(BOOTSTRAP, spread.bounds)


def bootstrap(
    sample: Sample, metrics: Sequence[Metric], values: dict[str, float], prior_scale: float
) -> dict[str, Margins | Undefined]:
    """`metrics` all read predictions, or none does. `values` are their point values, or differences."""
    formulas = [metric.formula for metric in metrics]
    noise_positions = {}
    for metric in metrics:
        if metric.noise is not None and not sample.is_paired:
            noise_positions[metric.name] = len(formulas)
            formulas.append(metric.noise(sample.rows))
    # Each model's rows are copied, and what is sorted or derived for the resamples goes with the copy.
    with borrowed(_BYTES_PER_COPIED_VALUE * len(sample.models) * sample.rows.n_values):
        replicates = resample(sample, sample.methods.resampling(sample, metrics, prior_scale), formulas)

    found: dict[str, Margins | Undefined] = {}
    for position, metric in enumerate(checked(metrics)):
        try:
            percentiles, own = percentiles_of(sample, metric), replicates[0]
            if sample.is_paired:
                spread = spread_of_difference(metric, position, replicates, percentiles)
            else:
                spread = percentiles(own.values[position], own.centre[position])
            margins = bootstrap_margins(sample, spread, values[metric.name])
            if metric.name in noise_positions:
                margins = _down_to_noise(margins, values[metric.name], own.values[noise_positions[metric.name]])
            found[metric.name] = margins
        except Undefined as reason:
            found[metric.name] = reason
    return found


def spread_of_difference(
    metric: Metric, position: int, replicates: Sequence[Replicates], spread: Callable[[Floats, float], Spread]
) -> Spread:
    """`spread` takes a quantity's resampled values and their centre."""
    own, baseline = replicates

    def combined(operation: np.ufunc) -> tuple[Floats, float]:
        with np.errstate(all="ignore"):
            values = operation(own.values[position] - metric.target, baseline.values[position] - metric.target)
            return values, operation(own.centre[position] - metric.target, baseline.centre[position] - metric.target)

    if metric.better is Direction.NEAREST_ZERO:
        return SizeDifference.of([combined(np.subtract), combined(np.add)], spread)
    return spread(*combined(np.subtract))


@dataclass(frozen=True)
class _Constant:
    """A quantity that every resample agrees on, such as the difference in bias of a model and its shifted copy."""

    value: float

    def bounds(self, tail: float) -> Bounds:
        return self.value, self.value

    def p_value(self) -> float:
        return 0.0 if self.value else 1.0


@dataclass(frozen=True)
class SizeDifference:
    """|a| - |b|, for a metric that is best at zero.

    A size cannot fall below zero, so its resamples are too large on average, most of all for a good baseline. But
    a - b and a + b have no such bias, and they determine |a| - |b|. Each of the two gets half of the tail.
    """

    difference: Spread
    total: Spread

    @classmethod
    def of(cls, parts: Sequence[tuple[Floats, float]], spread: Callable[[Floats, float], Spread]) -> "SizeDifference":
        # Where both are constant, `spread` says that there is no interval.
        some_vary = not all(is_constant(*part) for part in parts)
        difference, total = (
            _Constant(float(centre)) if some_vary and is_constant(values, centre) else spread(values, centre)
            for values, centre in parts
        )
        return cls(difference, total)

    def bounds(self, tail: float) -> Bounds:
        corners = [
            (abs(total + difference) - abs(total - difference)) / 2
            for difference in self.difference.bounds(tail / 2)
            for total in self.total.bounds(tail / 2)
        ]
        return min(corners), max(corners)

    def p_value(self) -> float:
        """The sizes differ only if neither a - b nor a + b is zero."""
        return min(2 * max(self.difference.p_value(), self.total.p_value()), 1.0)


def _down_to_noise(margins: Margins, value: float, noise: Floats) -> Margins:
    """Noise alone raises the value, so only what exceeds the noise is sure to be real."""

    def bounds(tail: float) -> Bounds:
        _, high = margins.bounds(tail)
        return value - float(np.quantile(noise, 1 - tail)), high

    return Margins(margins.method, bounds)
