"""A value with its uncertainty, from which an interval can be read at any confidence."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc, betaincinv, expit, logit, ndtr, ndtri, stdtr, stdtrit

from scorewell.services.families.classification.rows import Classification
from scorewell.services.families.classification.sweep import SortedScores, Sweep
from scorewell.services.inputs.arrays import Floats, Mask
from scorewell.services.metrics.rows import Rows, dot
from scorewell.services.uncertainty.sample import MIN_UNITS, Sample

Bounds = tuple[float, float]


@dataclass(frozen=True)
class Margins:
    method: str
    # The two-sided interval that leaves this probability in each tail.
    bounds: Callable[[float], Bounds]
    # For a difference: the two-sided p-value of its being zero.
    p_value: float | None = None
    # Bounds that hold even far out in the tails, where the method has such.
    exact_bounds: Callable[[float], Bounds] | None = None
    # The estimate from so many times as many such rows, where a formula gives it.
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
        size = replace(sample, groups=None).effective_units(among)
        # Never more than the weights alone allow: a sample with few misses understates their variance.
        size = min(size, share * (1 - share) / variance) if hits.any() and (hits != among).any() and variance else units
        degrees = math.inf if sample.groups is None else units - 1
    return _proportion(share, size, degrees)


def wilson_bounds(share: float, pull: float) -> Bounds:
    """`pull` is the squared critical value over the number of rows."""
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)


def _proportion(share: float, size: float, degrees: float) -> Margins:
    def bounds(tail: float) -> Bounds:
        return wilson_bounds(share, critical_value(tail, degrees) ** 2 / size)

    def clopper_pearson(tail: float) -> Bounds:
        n = size * (critical_value(tail) / critical_value(tail, degrees)) ** 2
        n_hits, n_misses = n * share, n * (1 - share)
        low = float(betaincinv(n_hits, n_misses + 1, tail)) if n_hits else 0.0
        return low, float(betaincinv(n_hits + 1, n_misses, 1 - tail)) if n_misses else 1.0

    def grown(times: float) -> Margins:
        return _proportion(share, times * size, times * (degrees + 1) - 1)

    return Margins("wilson", bounds, exact_bounds=clopper_pearson, grown=grown)


def mcnemar(rows: Rows, right: Mask, baseline_right: Mask) -> Margins:
    """The exact test on the rows where two models differ, with Bonett and Price's interval."""
    gained, lost = rows.count(right & ~baseline_right), rows.count(~right & baseline_right)
    size = rows.n_observations + 2
    centre = (gained - lost) / size
    error = math.sqrt(((gained + lost + 2) / size - centre**2) / size)
    # The binomial tail as a beta integral, which also takes billions of observations.
    one_sided = float(betainc(max(gained, lost), min(gained, lost) + 1, 0.5))
    p_value = 1.0 if gained == lost else min(1.0, 2 * one_sided)
    return Margins("mcnemar", lambda tail: _around(centre, critical_value(tail) * error), p_value)


def _around(centre: float, reach: float) -> Bounds:
    return centre - reach, centre + reach


def _auc_influence(sample: Sample, model: Classification, positive: Mask) -> tuple[float, Floats]:
    """The AUC, and how far each row pulls it."""

    def placed() -> tuple[float, Floats]:
        # Only the placements are kept for the model's other comparisons. The sorted rows are five times as large.
        sweep = Sweep(SortedScores(model.class_score(model.scored_class), positive, keep_order=True), model.weight)
        return float(sweep.auc), sweep.placements()

    (auc, placements), weights = model.once("placements", placed), sample.relative_weights
    class_weight = np.array([dot(weights, ~positive), dot(weights, positive)]).take(positive)
    return auc, (placements - auc) * weights / class_weight


def delong(sample: Sample) -> Margins | None:
    """For one AUC or the difference of two; with groups, Obuchowski's form. None where the rows show no spread."""
    rows = sample.rows
    assert isinstance(rows, Classification)
    positive = rows.is_class(rows.scored_class)
    for members in (positive, ~positive):
        sample.need_units(2 if sample.groups is None else MIN_UNITS, members, " of each class")
    (value, influence), *baseline = (_auc_influence(sample, model, positive) for model in sample.models)  # type: ignore[arg-type]
    for other, other_influence in baseline:
        value, influence = value - other, influence - other_influence
    sizes = sample.effective_units(~positive), sample.effective_units(positive)
    influence *= np.sqrt([size / max(size - 1, 1) for size in sizes]).take(positive)
    error = math.sqrt(sample.sum_of_squares(influence))
    if error < 1e-14:
        return None
    # The textbook interval under-covers when the variance rests on few rows: a rare class, or few misranked rows.
    room = min(value, 1 - value)
    rare = min(sizes) < 0.2 * rows.n_observations and min(sizes) * (0.25 if baseline else room) < 50
    textbook = sample.is_simple and not rare
    degrees = math.inf if textbook else min(sizes) - 1
    if baseline:
        p_value = 2 * float(ndtr(-abs(value) / error) if textbook else stdtr(max(degrees, 1), -abs(value) / error))
        return Margins("delong", lambda tail: _around(value, critical_value(tail, degrees) * error), p_value)
    if textbook and 4 * error < room:
        return Margins("delong", lambda tail: _around(value, critical_value(tail) * error))

    def on_logit_scale(tail: float) -> Bounds:
        low, high = _around(logit(value), critical_value(tail, min(sizes) - 1) * error / (value * (1 - value)))
        return float(expit(low)), float(expit(high))

    return Margins("delong_logit", on_logit_scale)
