"""The Bayesian bootstrap: a resample is a new random weight for each independent unit.

No row is moved, so whatever was sorted stays sorted, and no resample loses a class. A family may add made-up rows,
the prior rows, to keep a small flawless sample from looking certain.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import joblib
import numpy as np

from scorewell.services.checkpoints import borrowed, checked, map_in_threads
from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.metric import Formula
from scorewell.services.metrics.rows import Rows
from scorewell.services.uncertainty.sample import Sample

# Weights in one batch: few enough to stay in the cache, and so that memory does not grow with the resamples.
_BATCH_WEIGHTS = 2**19
# A weight, and what the formulas derive from it at one time.
_BYTES_PER_WEIGHT = 48
# On millions of rows one resample is large, and then fewer threads work at once.
_BYTES_IN_THREADS = 2**28
_THREADS = min(joblib.cpu_count(), 8)

# Gives the weights of so many resamples.
Draw = Callable[[np.random.Generator, int], Floats]


@dataclass(frozen=True)
class Resampling:
    """The rows that the formulas are applied to, and how their weights are drawn."""

    # For each model, a copy of its real rows and then any prior rows.
    models: Sequence[Rows]
    # Of the real rows.
    mean_weights: Floats
    draw: Draw
    # A prior row's weight is one of these times a gamma variable of this shape.
    prior_weights: Floats = field(default_factory=lambda: np.empty(0))
    prior_shape: float = 1
    # What the weights of each resample must add up to, where a formula depends on that.
    total: float | None = None
    # The largest number of values that a statistic keeps for one resample, beside its weights.
    width: int = 0


@dataclass(frozen=True)
class Replicates:
    """For each formula (first axis) of one model: its value on every resample, and at the mean weights."""

    values: Floats
    centre: Floats


def row_draw(sample: Sample) -> Draw:
    """Draws a weight for each of the sample's rows. The rows of a group share their luck."""
    weights, groups, repeats = sample.relative_weights, sample.groups, sample.unit_repeats
    n_units = sample.n_groups or len(weights)

    def draw(rng: np.random.Generator, size: int) -> Floats:
        if repeats is not None:
            # A row's observations each get an exponential weight, and the sum of those is a gamma variable.
            return rng.standard_gamma(repeats, (size, len(repeats)))
        drawn = rng.standard_exponential((size, n_units))
        if groups is not None:
            drawn = drawn.take(groups, axis=1)
        if sample.rows.weight is not None:
            drawn *= weights
        return drawn

    return draw


def resample(sample: Sample, plan: Resampling, formulas: Sequence[Formula]) -> list[Replicates]:
    """Every model gets the same weights on the real rows, and its own on the prior rows."""
    n_prior = len(plan.prior_weights)

    def apply_formulas(model: Rows, real: Floats, prior: Floats) -> Floats:
        weight = np.concatenate([real, prior * plan.prior_weights], 1) if n_prior else real
        if plan.total is not None:
            weight = weight * (plan.total / weight.sum(1, keepdims=True))
        batch = model.reweighted(weight)
        with np.errstate(all="ignore"):
            return np.array([formula(batch) for formula in checked(formulas)])

    def run(number: int) -> list[Floats]:
        rng = np.random.Generator(np.random.SFC64(np.random.SeedSequence(sample.seed, spawn_key=(number,))))
        size = min(per_batch, sample.n_resamples - number * per_batch)
        real = plan.draw(rng, size)
        return [
            apply_formulas(model, real, rng.standard_gamma(plan.prior_shape, (size, n_prior))) for model in plan.models
        ]

    widest = max(plan.models[0].true.size, plan.width, sample.n_groups)
    per_batch = min(max(_BATCH_WEIGHTS // widest, 1), sample.n_resamples)
    n_batches = math.ceil(sample.n_resamples / per_batch)
    batch_bytes = _BYTES_PER_WEIGHT * per_batch * widest
    n_threads = min(_THREADS, n_batches, max(_BYTES_IN_THREADS // batch_bytes, 1))
    result_bytes = 24 * sample.n_resamples * len(formulas) * len(plan.models)
    with borrowed(n_threads * batch_bytes + result_bytes):
        # This first pass also does the sorting, which the batches then share.
        mean_prior = np.full((1, n_prior), plan.prior_shape)
        centres = [apply_formulas(model, plan.mean_weights[None], mean_prior)[:, 0] for model in plan.models]
        batches = map_in_threads(run, n_batches, n_threads)
    return [
        Replicates(np.concatenate([batch[position] for batch in batches], 1), centre)
        for position, centre in enumerate(centres)
    ]
