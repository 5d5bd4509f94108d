"""How a classifier's rows are resampled.

They get a few prior rows, worth two real ones together, half of them mistakes. As in Jeffreys' interval for a
proportion, these keep a small perfect sample from looking certain, and fade as the sample grows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from scorewell.services.families.classification.rows import Classification
from scorewell.services.inputs.arrays import Floats, Indices, code_numbers
from scorewell.services.metrics.rows import Rows
from scorewell.services.uncertainty.resampling import Draw, Resampling, row_draw
from scorewell.services.uncertainty.sample import Sample

# Many light rows, so that their worth is spread over the classes and over the range of the scores.
_PRIOR_ROWS = 32
# Half a row in each cell of a binary confusion matrix, which is Jeffreys' prior.
_PRIOR_WORTH = 2


def _distinct_rows(models: Sequence[Classification]) -> tuple[Indices, Indices]:
    """One row for each combination of true and predicted labels, and every row's combination."""
    combination = code_numbers(models[0].true)
    for model in models:
        combination = code_numbers(combination.codes.astype(np.int64) * len(model.labels) + model.predictions)
    examples = np.empty(len(combination.values), np.intp)
    examples[combination.codes] = np.arange(len(combination))
    return examples, combination.codes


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
        if model.score is None or model.sampled_class is None:
            return self.scored_like
        sampled = model.sampled_class
        score = model.class_score(model.scored_class) * (-1 if sampled == model.scored_class else 1)
        members, places = model.is_class(sampled), np.flatnonzero((self.true == sampled) & (self.pred != sampled))
        beyond = np.flatnonzero(score >= min(score[members].max(), score[~members].max()))
        # Squared, since most unseen rows lie just past the seen ones. In simulations, cubes cover too little.
        heights = ((np.arange(len(places)) + 0.5) / len(places)) ** 2
        donors = self.scored_like.copy()
        donors[places] = beyond[np.argsort(score[beyond])][(heights * len(beyond)).astype(np.intp)]
        return donors

    def added_to(self, model: Classification, examples: Indices, labels_only: bool) -> Classification:
        # Averages keep the classes of the sample, so that every resample estimates the same thing.
        averaged = np.arange(len(model.labels))[model.covered] if labels_only else model.averaged
        model = replace(model, score=None if labels_only else model.score, averaged=averaged)
        extended = model.take(np.append(examples, self._score_donors(model)))
        extended.true[len(examples) :] = self.true
        if extended.pred is not None:
            extended.pred[len(examples) :] = self.pred
        return extended


def _merged_rows(sample: Sample[Classification]) -> tuple[Indices, Floats, Draw]:
    """Rows with the same labels count as one. Gives an example of each, their mean weights, and a way to draw them."""
    weights, groups, n_groups = sample.relative_weights, sample.groups, sample.n_groups
    examples, cell = _distinct_rows(sample.models)
    totals = np.bincount(cell, weights).astype(np.float64)
    if groups is not None:
        by_group = sparse.csr_array((weights, (cell, groups)))
        return examples, totals, lambda rng, size: (by_group @ rng.standard_exponential((n_groups, size))).T
    # A sum of exponential weights is a gamma variable; with unequal rows, one of the same mean and variance.
    scale = np.maximum(np.bincount(cell, weights * sample.observation_weights) / totals, 1e-300)
    return examples, totals, lambda rng, size: rng.gamma(totals / scale, scale, (size, len(totals)))


def with_prior_rows(sample: Sample[Classification], prior_scale: float, *, labels_only: bool) -> Resampling:
    """`labels_only` says that no formula reads the scores."""
    rows = sample.rows
    if labels_only and rows.true.ndim == 1:
        examples, mean_weights, draw = _merged_rows(sample)
    else:
        examples, mean_weights, draw = np.arange(len(rows)), sample.relative_weights, row_draw(sample)
    prior = _Prior.draw(rows, np.random.default_rng(np.random.SeedSequence(sample.seed)))
    models = [prior.added_to(model, examples, labels_only) for model in sample.models]
    # Two models share the prior's worth, except that each has unseen top rows of its own.
    n_sharing = len(models) if labels_only or rows.sampled_class is None else 1
    n_cells = min(len(rows.labels) ** 2, 1024)
    return Resampling(
        models,
        mean_weights,
        draw,
        prior_weights=sample.observation_weights[prior.weighted_like] * prior_scale,
        prior_shape=_PRIOR_WORTH / _PRIOR_ROWS / n_sharing,
        # Counts such as n_correct are of a sample of the same size.
        total=rows.total if labels_only else None,
        width=max(n_cells, len(rows.labels), models[0].n_values, rows.options.n_bins),
    )
