"""The Bayesian bootstrap: a resample is a new random weight for each independent unit.

No row is moved, so whatever was sorted stays sorted, and no resample loses a class. A classifier also gets a
few prior rows, worth two real ones together, half of them mistakes. As in Jeffreys' interval for a proportion,
they keep a small perfect sample from looking certain, and fade as the sample grows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import joblib
import numpy as np
from scipy import sparse

from scorewell.services.checkpoints import borrowed, checked, map_in_threads
from scorewell.services.families.classification.rows import Classification
from scorewell.services.inputs.arrays import Floats, Indices, code_numbers
from scorewell.services.metrics.rows import Rows, Value
from scorewell.services.uncertainty.sample import Sample

# Weights in one batch: few enough to stay in the cache, and so that memory does not grow with the resamples.
_BATCH_WEIGHTS = 2**19
# A weight, and what the formulas derive from it at one time.
_BYTES_PER_WEIGHT = 48
_BYTES_PER_COPIED_VALUE = 88
# On millions of rows one resample is large, and then fewer threads work at once.
_BYTES_IN_THREADS = 2**28
_PRIOR_ROWS = 32
_PRIOR_WORTH = 2
_THREADS = min(joblib.cpu_count(), 8)

Draw = Callable[[np.random.Generator, int], Floats]
Formula = Callable[[Rows], Value]


@dataclass(frozen=True)
class Replicates:
    """For each formula (first axis) of one model: its value on every resample, and at the mean weights."""

    values: Floats
    centre: Floats


def _distinct_rows(models: Sequence[Rows]) -> tuple[Indices, Indices]:
    """One row for each combination of true and predicted labels, and every row's combination."""
    combination = code_numbers(models[0].true)
    for model in models:
        assert isinstance(model, Classification)
        combination = code_numbers(combination.codes.astype(np.int64) * len(model.labels) + model.predictions)
    examples = np.empty(len(combination.values), np.intp)
    examples[combination.codes] = np.arange(len(combination))
    return examples, combination.codes


def _units(sample: Sample, merge: bool) -> tuple[Indices, Floats, Draw]:
    """The rows to evaluate, their mean weights, and a way to draw weights for them."""
    weights, groups, n_groups = sample.relative_weights, sample.groups, sample.n_groups
    if not merge and (repeats := sample.unit_repeats) is not None:
        # A row's observations each get an exponential weight, and the sum of those is a gamma variable.
        return np.arange(len(weights)), weights, lambda rng, size: rng.standard_gamma(repeats, (size, len(repeats)))
    if not merge:

        def draw_rows(rng: np.random.Generator, size: int) -> Floats:
            drawn = rng.standard_exponential((size, n_groups or len(weights)))
            drawn = drawn if groups is None else drawn.take(groups, axis=1)
            return drawn if sample.rows.weight is None else np.multiply(drawn, weights, out=drawn)

        return np.arange(len(weights)), weights, draw_rows
    examples, cell = _distinct_rows(sample.models)
    totals = np.bincount(cell, weights).astype(np.float64)
    if groups is not None:
        by_group = sparse.csr_array((weights, (cell, groups)))
        return examples, totals, lambda rng, size: (by_group @ rng.standard_exponential((n_groups, size))).T
    # A sum of exponential weights is a gamma variable; with unequal rows, one of the same mean and variance.
    scale = np.maximum(np.bincount(cell, weights * sample.observation_weights) / totals, 1e-300)
    return examples, totals, lambda rng, size: rng.gamma(totals / scale, scale, (size, len(totals)))


def _pick(rows: Rows, pool: Indices, rng: np.random.Generator, size: int) -> Indices:
    """The rows of so many random observations from the pool."""
    if rows.repeats is None:
        return rng.choice(pool, size)
    ends = rows.repeats[pool].cumsum()
    return pool[np.searchsorted(ends, rng.integers(int(ends[-1]), size=size), "right")]


@dataclass(frozen=True)
class _Prior:
    true: Indices
    pred: Indices
    # The rows that lend their scores, and those that lend their weights.
    scored_like: Indices
    weighted_like: Indices

    @classmethod
    def draw(cls, rows: Classification, rng: np.random.Generator) -> "_Prior":
        """Every class is predicted equally often, and every second row is a mistake."""
        mistaken = np.arange(_PRIOR_ROWS) % 2
        if rows.true.ndim == 2:
            donors = _pick(rows, np.arange(len(rows)), rng, _PRIOR_ROWS)
            pred = rows.true[donors]
            return cls(pred ^ (rng.random(pred.shape) < 0.5 * mistaken[:, None]), pred, donors, donors)
        present = np.flatnonzero(rows.support)
        pred = np.resize(rng.permutation(present), _PRIOR_ROWS // 2).repeat(2)
        rivals = present if len(present) > 1 else np.arange(len(rows.labels))
        shift = rng.integers(1, max(len(rivals), 2), _PRIOR_ROWS) * mistaken
        true = rivals[(np.searchsorted(rivals, pred) + shift) % len(rivals)]
        members = {position: np.flatnonzero(rows.true == position) for position in {*pred, *true}}

        def one_of_each(classes: Indices) -> Indices:
            pools = (members[c] if len(members[c]) else np.arange(len(rows)) for c in classes)
            return np.concatenate([_pick(rows, pool, rng, 1) for pool in pools])

        # A missed fraud weighs as a fraud does, although it is scored like an honest row that may weigh far more.
        return cls(true.astype(rows.true.dtype), pred.astype(rows.true.dtype), one_of_each(pred), one_of_each(true))

    def _score_donors(self, model: Classification) -> Indices:
        """Of a thinly sampled class, the sample lacks the highest-scoring rows, which flatters average precision.

        So its mistakes are scored like the rows of the other class that outrank all of it.
        """
        if model.score is None or (sampled := model.sampled_class) is None:
            return self.scored_like
        score = model.class_score(model.scored_class) * (-1 if sampled == model.scored_class else 1)
        members, places = model.is_class(sampled), np.flatnonzero((self.true == sampled) & (self.pred != sampled))
        beyond = np.flatnonzero(score >= min(score[members].max(), score[~members].max()))
        # Squared, since most unseen rows lie just past the seen ones. In simulations, cubes cover too little.
        donors, heights = self.scored_like.copy(), ((np.arange(len(places)) + 0.5) / len(places)) ** 2
        donors[places] = beyond[np.argsort(score[beyond])][(heights * len(beyond)).astype(np.intp)]
        return donors

    def added_to(self, model: Rows, examples: Indices, labels_only: bool) -> Rows:
        assert isinstance(model, Classification)
        # Averages keep the classes of the sample, so that every resample estimates the same thing.
        averaged = np.arange(len(model.labels))[model.covered] if labels_only else model.averaged
        model = replace(model, score=None if labels_only else model.score, averaged=averaged)
        extended = model.take(np.append(examples, self._score_donors(model)))
        extended.true[len(examples) :] = self.true
        if extended.pred is not None:
            extended.pred[len(examples) :] = self.pred
        return extended


def resample(
    sample: Sample, formulas: Sequence[Formula], *, labels_only: bool, prior_scale: float = 1
) -> list[Replicates]:
    """Every model gets the same weights on the real rows, and its own on the prior rows."""
    # Each model's rows are copied, and what is sorted or derived for the resamples goes with the copy.
    with borrowed(_BYTES_PER_COPIED_VALUE * len(sample.models) * _n_values(sample.rows)):
        return _resample(sample, formulas, labels_only, prior_scale)


def _resample(sample: Sample, formulas: Sequence[Formula], labels_only: bool, prior_scale: float) -> list[Replicates]:
    rows, root = sample.rows, np.random.SeedSequence(sample.seed)
    examples, mean_weights, draw = _units(sample, merge=labels_only and rows.true.ndim == 1)
    if isinstance(rows, Classification):
        prior = _Prior.draw(rows, np.random.default_rng(root))
        prior_weights = sample.observation_weights[prior.weighted_like] * prior_scale
        batches = [prior.added_to(model, examples, labels_only) for model in sample.models]
        # Two models share the prior's worth, except that each has unseen top rows of its own.
        n_sharing = len(sample.models) if labels_only or rows.sampled_class is None else 1
    else:
        prior_weights, batches, n_sharing = np.empty(0), [model.take(examples) for model in sample.models], 1
    del examples
    shape, total = _PRIOR_WORTH / _PRIOR_ROWS / n_sharing, rows.total

    def evaluate(model: Rows, real: Floats, prior: Floats) -> Floats:
        weight = np.concatenate([real, prior * prior_weights], 1) if len(prior_weights) else real
        if labels_only:
            # Counts such as n_correct are of a sample of the same size.
            weight *= total / weight.sum(1, keepdims=True)
        batch = model.reweighted(weight)
        with np.errstate(all="ignore"):
            return np.array([formula(batch) for formula in checked(formulas)])

    def run(number: int) -> list[Floats]:
        rng = np.random.Generator(np.random.SFC64(np.random.SeedSequence(sample.seed, spawn_key=(number,))))
        size = min(per_batch, sample.n_resamples - number * per_batch)
        real = draw(rng, size)
        return [evaluate(model, real, rng.standard_gamma(shape, (size, len(prior_weights)))) for model in batches]

    widest = max(batches[0].true.size, _width(batches[0]), sample.n_groups)
    per_batch = min(max(_BATCH_WEIGHTS // widest, 1), sample.n_resamples)
    n_batches, batch_bytes = -(-sample.n_resamples // per_batch), _BYTES_PER_WEIGHT * per_batch * widest
    n_threads = min(_THREADS, n_batches, max(_BYTES_IN_THREADS // batch_bytes, 1))
    result_bytes = 24 * sample.n_resamples * len(formulas) * len(batches)
    with borrowed(n_threads * batch_bytes + result_bytes):
        # This first pass also does the sorting, which the batches then share.
        at_the_mean = mean_weights[None], np.full((1, len(prior_weights)), shape)
        centres = [evaluate(model, *at_the_mean)[:, 0] for model in batches]
        results = map_in_threads(run, n_batches, n_threads)
    return [
        Replicates(np.concatenate(parts, 1), centre)
        for parts, centre in zip(zip(*results, strict=True), centres, strict=True)
    ]


def _width(rows: Rows) -> int:
    """The largest number of values that a statistic keeps for one resample, beside its weights."""
    if not isinstance(rows, Classification):
        return 0
    n_cells = min(len(rows.labels) ** 2, 1024)
    return max(n_cells, len(rows.labels), _n_values(rows), rows.options.n_bins)


def _n_values(rows: Rows) -> int:
    score = rows.score if isinstance(rows, Classification) else None
    return int(rows.true.size if score is None else score.size)
