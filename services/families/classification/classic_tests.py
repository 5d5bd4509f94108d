"""Intervals and tests that need no resampling: McNemar's for two accuracies, and DeLong's for AUCs."""

import math

import numpy as np
from scipy.special import betainc, expit, logit, ndtr, stdtr

from scorewell.services.families.classification.rows import Classification
from scorewell.services.inputs.arrays import Mask
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows
from scorewell.services.uncertainty.interval import Bounds, Method
from scorewell.services.uncertainty.margins import Margins, critical_value
from scorewell.services.uncertainty.sample import MIN_UNITS, Sample

MCNEMAR = Method("mcnemar", "McNemar, exact")
DELONG = Method("delong", "DeLong")
DELONG_LOGIT = Method("delong_logit", "DeLong, logit scale")


def mcnemar(rows: Rows, right: Mask, baseline_right: Mask) -> Margins:
    """The exact test on the rows where two models differ, with Bonett and Price's interval."""
    gained, lost = rows.count(right & ~baseline_right), rows.count(~right & baseline_right)
    size = rows.n_observations + 2
    centre = (gained - lost) / size
    error = math.sqrt(((gained + lost + 2) / size - centre**2) / size)
    # The binomial tail as a beta integral, which also takes billions of observations.
    one_sided = float(betainc(max(gained, lost), min(gained, lost) + 1, 0.5))
    p_value = 1.0 if gained == lost else min(1.0, 2 * one_sided)
    return Margins(MCNEMAR, lambda tail: _around(centre, critical_value(tail) * error), p_value)


def _around(centre: float, reach: float) -> Bounds:
    return centre - reach, centre + reach


def delong(sample: Sample[Classification], metric: Metric, value: float) -> Margins | None:
    """For one AUC or the difference of two; with groups, Obuchowski's form. None where the rows show no spread."""
    rows = sample.rows
    positive = rows.is_class(rows.scored_class)
    for members in (positive, ~positive):
        sample.need_units(2 if sample.groups is None else MIN_UNITS, members, " of each class")
    # DeLong's placement values are the AUC's influence values.
    own, *baselines = (sample.pulls(model, metric) for model in sample.models)
    pulls = own - baselines[0] if baselines else own
    sizes = sample.effective_units(~positive), sample.effective_units(positive)
    for_negatives, for_positives = (math.sqrt(size / max(size - 1, 1)) for size in sizes)
    corrected = np.multiply(positive, for_positives - for_negatives, dtype=np.float64)
    corrected += for_negatives
    corrected *= pulls.by_row
    error = math.sqrt(sample.sum_of_squares(corrected))
    if not 1e-14 <= error < math.inf:
        return None
    # The textbook interval under-covers when the variance rests on few rows: a rare class, or few misranked rows.
    # A class is rare below a fifth of the rows, unless 50 rows' worth of pairs are misranked. A difference has no
    # such count of its own, so it takes that of an AUC of 0.75.
    room = min(value, 1 - value)
    misranked = min(sizes) * (0.25 if sample.is_paired else room)
    rare = min(sizes) < 0.2 * rows.n_observations and misranked < 50
    textbook = sample.is_simple and not rare
    degrees = math.inf if textbook else min(sizes) - 1
    if sample.is_paired:
        p_value = 2 * float(ndtr(-abs(value) / error) if textbook else stdtr(max(degrees, 1), -abs(value) / error))
        return Margins(DELONG, lambda tail: _around(value, critical_value(tail, degrees) * error), p_value)
    # Within four standard errors of 0 or 1 an AUC is skewed, and a symmetric interval misses on one side.
    if textbook and 4 * error < room:
        return Margins(DELONG, lambda tail: _around(value, critical_value(tail) * error))

    def on_logit_scale(tail: float) -> Bounds:
        low, high = _around(logit(value), critical_value(tail, min(sizes) - 1) * error / (value * (1 - value)))
        return float(expit(low)), float(expit(high))

    return Margins(DELONG_LOGIT, on_logit_scale)
