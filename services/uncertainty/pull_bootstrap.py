"""The bootstrap on many rows, where a few of them pull too hard for a normal interval.

One y_true near zero does that to a percentage error, and a model with few mistakes to an AUC. As long as the metric
moves in step with its pulls, a resample is their randomly weighted sum, which takes no pass over the rows.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from scorewell.services.checkpoints import borrowed, checked
from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.metric import Direction, Metric
from scorewell.services.metrics.rows import Undefined, dot
from scorewell.services.metrics.traced import NoDerivative
from scorewell.services.uncertainty.bootstrap import bootstrap_margins, percentiles_of
from scorewell.services.uncertainty.influence import has_many_units, is_measurable
from scorewell.services.uncertainty.margins import Margins
from scorewell.services.uncertainty.pulls import Pulls, TracedModel
from scorewell.services.uncertainty.resampling import Resampling
from scorewell.services.uncertainty.sample import Sample

# So many units get a random weight of their own. The sum of the rest is normal, since none of them can hold more
# than one part in this many of the variance.
_LARGEST_UNITS = 200
# Few resamples give a unit more than so many times its weight, or a prior row more than this weight of a real one.
# An exponential weight exceeds 4 in 1.8% of them, which is about as far out as a bound of a 95% interval lies.
_HEAVY_DRAW, _HEAVY_PRIOR_DRAW = 4, 2
# The share of its predicted move by which a metric may stray from it. A bound is then off by about as much as
# the noise of 1,000 real resamples would move it.
_NEARLY_LINEAR = 0.05
# A copy of the rows, and what a formula and its derivative make of it.
_BYTES_PER_VALUE = 200


class _Resampler:
    def __init__(self, sample: Sample, plan: Resampling) -> None:
        self._sample, self._plan, self._n_real = sample, plan, len(sample.rows)
        self._weights = np.append(plan.mean_weights, plan.prior_shape * plan.prior_weights)
        self._traced = [TracedModel(model.reweighted(self._weights), self._weights) for model in plan.models]

    def margins(self, metric: Metric, value: float) -> Margins | None:
        """None if the metric needs real resamples."""
        sample, by_model = self._sample, [model.pulls(metric) for model in self._traced]
        pulls = by_model[0] - by_model[1] if sample.is_paired else by_model[0]
        totals = sample.by_unit(pulls.by_row[: self._n_real])
        # Each model draws its own weights for the prior rows.
        of_prior = [each.by_row[self._n_real :] for each in by_model]
        error = math.sqrt(dot(totals, totals) + sum(dot(part, part) for part in of_prior) / self._plan.prior_shape)
        if not is_measurable(error, by_model):
            return None
        if not all(self._is_linear(metric, pulls, heavy, error) for heavy in self._heavy_draws(totals, of_prior[0])):
            return None
        signed_prior = np.append(of_prior[0], -of_prior[1]) if sample.is_paired else of_prior[0]
        resampled = pulls.value + self._moves(totals, signed_prior)
        return bootstrap_margins(sample, percentiles_of(sample, metric)(resampled, pulls.value), value)

    def _heavy_draws(self, totals: Floats, of_prior: Floats) -> list[Floats]:
        """Factors for the weights, by which the unit or the prior row that pulls hardest is drawn heavily."""
        groups, unit = self._sample.groups, np.abs(totals).argmax()
        real = np.ones(len(self._weights))
        real[unit if groups is None else np.flatnonzero(groups == unit)] = _HEAVY_DRAW
        if not len(of_prior):
            return [real]
        prior = np.ones(len(self._weights))
        prior[self._n_real + np.abs(of_prior).argmax()] = _HEAVY_PRIOR_DRAW / self._plan.prior_shape
        return [real, prior]

    def _is_linear(self, metric: Metric, pulls: Pulls, factors: Floats, error: float) -> bool:
        weights = (self._weights * factors)[None]
        own, *baselines = (float(metric.formula(model.reweighted(weights))[0]) for model in self._plan.models)
        predicted = float(dot(factors - 1, pulls.by_row))
        # Straying matters only beside the reach of the interval, which is about two standard errors.
        return abs(own - sum(baselines) - pulls.value - predicted) <= _NEARLY_LINEAR * (abs(predicted) + 2 * error)

    def _moves(self, totals: Floats, of_prior: Floats) -> Floats:
        """How far each resample lies from the value."""
        size, shape = self._sample.n_resamples, self._plan.prior_shape
        order = np.argpartition(np.abs(totals), max(len(totals) - _LARGEST_UNITS, 0))
        rest, largest = totals[order[:-_LARGEST_UNITS]], np.sort(totals[order[-_LARGEST_UNITS:]])
        rng = np.random.default_rng(np.random.SeedSequence(self._sample.seed, spawn_key=(0,)))
        moves: Floats = dot(rng.standard_exponential((size, len(largest))) - 1, largest)
        moves += dot(rng.standard_gamma(shape, (size, len(of_prior))) / shape - 1, of_prior)
        return moves + rng.normal(0, math.sqrt(dot(rest, rest)), size)


def bootstrap_of_pulls(
    sample: Sample, metrics: Sequence[Metric], values: dict[str, float], prior_scale: float
) -> dict[str, Margins]:
    """Takes what `bootstrap` does, and gives the margins of those metrics that need no real resamples."""
    found: dict[str, Margins] = {}
    if not sample.may_skip_resampling or sample.unit_repeats is not None:
        return found
    with np.errstate(all="ignore"), borrowed(_BYTES_PER_VALUE * len(sample.models) * sample.rows.n_values):
        eligible = [metric for metric in metrics if _is_eligible(sample, metric)]
        if not eligible:
            return found
        plan = sample.methods.resampling(sample, eligible, prior_scale)
        if len(plan.mean_weights) < len(sample.rows):
            # The plan has merged the rows, which makes real resamples quick.
            return found
        resampler = _Resampler(sample, plan)
        for metric in checked(eligible):
            with suppress(NoDerivative, Undefined):
                if margins := resampler.margins(metric, values[metric.name]):
                    found[metric.name] = margins
    return found


def _is_eligible(sample: Sample, metric: Metric) -> bool:
    # A quantile jumps, a count depends on the total weight, and a distance from zero has a kink.
    is_plain = metric.smooth and not metric.is_total and metric.better is not Direction.NEAREST_ZERO
    return is_plain and has_many_units(sample, metric)
