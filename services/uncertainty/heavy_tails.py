"""The allowance for losses larger than any in the sample.

With a heavy tail, much of the true mean comes from rows so rare that most samples hold none. A resample can repeat
the largest loss, but never exceed it. By the rule of three, up to -ln(tail) rows beyond the largest could have been
missed by chance: 3.7 for a 95% interval. Under a Pareto tail of index g, such rows exceed it by g / (1 - g) times its
size on average. The interval makes room for that excess.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scorewell.services.checkpoints import checked
from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.metric import Loss, Metric
from scorewell.services.metrics.rows import Rows, dot
from scorewell.services.notes import Remark
from scorewell.services.uncertainty.allowance import moved_out, shortfall
from scorewell.services.uncertainty.interval import Bounds
from scorewell.services.uncertainty.sample import Sample
from scorewell.services.uncertainty.tails import UpperTail

# Evidence of a heavy tail, in standard errors or for log loss in nats. The allowance phases in between these two, so
# that a verdict does not jump. Starting earlier costs ordinary errors their power; later, it misses Student's t.
_SUSPECTED, _LIKELY = 1.25, 2.25
# Normal errors get this far about once in 1,000 samples. Only from here on does the reply speak of a heavy tail.
_PLAIN = 3
# The excess has a pole at an index of 1, near which an estimate from a few dozen values cannot be taken at its word.
_MAX_INDEX = 0.85
# An index of 1 or more leaves the bound open only if one unit holds this share of the loss. Otherwise the large
# losses are a cluster of many outliers, which the sample has measured. The allowance was developed on
# the hard data of docs/interval-methods.md, which also shows how it does on other distributions.
_DOMINANT_SHARE = 0.1
# From this index up, values have no variance.
_NO_VARIANCE = 0.5

_WIDENED = Remark(
    "heavy_tail",
    "A few rows make up much of the loss. The interval is widened for larger losses that the sample may have missed.",
)
_OPEN = Remark(
    "heavy_tail",
    "The largest errors grow so fast that these rows put no limit on the mean loss, so one side of the interval is "
    "open. Check those rows, or judge a metric that they sway less, such as median_absolute_error.",
)


@dataclass(frozen=True)
class _Unseen:
    """The rows that one output of one model may have missed."""

    shortfall: float
    # How far each of them would exceed the largest seen loss, as a share of the total loss.
    excess: float
    index: float
    evidence: float

    def worsening(self, power: float, tail: float) -> float:
        return self.shortfall * ((1 - math.log(tail) * self.excess) ** power - 1)

    def grown(self, times: float) -> "_Unseen":
        # The total grows with the rows, and the largest loss with their power of the index.
        return replace(self, excess=self.excess * times ** (self.index - 1))


@dataclass(frozen=True)
class HeavyTail:
    metric: Metric
    power: float
    n_outputs: int
    # For the model, and then for any baseline, whose unseen losses would favour the model.
    unseen: list[list[_Unseen]]

    @property
    def remark(self) -> Remark | None:
        plain = [part for model in self.unseen for part in model if part.evidence >= _PLAIN]
        if any(math.isinf(part.excess) for part in plain):
            return _OPEN
        return _WIDENED if plain else None

    def grown(self, times: float) -> "HeavyTail":
        return replace(self, unseen=[[part.grown(times) for part in model] for model in self.unseen])

    def widen(self, value: float, bounds: Bounds, tail: float) -> Bounds:
        doubts = [sum(part.worsening(self.power, tail) for part in model) / self.n_outputs for model in self.unseen]
        return moved_out(self.metric, value, bounds, *doubts)


@dataclass(frozen=True)
class _Heaviness:
    evidence: float
    index: float
    # The samples that flatter are those whose tail looks light, so the excess is worked out from this higher index.
    upper_index: float

    def excess(self, largest: float) -> float:
        """How far a missed loss would exceed the largest one. Both are shares of the total loss."""
        if self.index >= 1 and self.evidence >= _PLAIN and largest >= _DOMINANT_SHARE:
            return math.inf
        index = min(self.upper_index, _MAX_INDEX)
        phase = min((self.evidence - _SUSPECTED) / (_LIKELY - _SUSPECTED), 1)
        return phase * largest * index / (1 - index)


def _of_log_losses(losses: Floats, rows: Rows) -> _Heaviness:
    """Clipping cuts this tail short, so it has no index. It is heavy if the model was far too sure of a mistake."""
    # Honest probabilities give a loss above ln(n) + x in about one of e^x samples.
    overconfidence = float(losses.max()) - math.log(rows.n_observations)
    return _Heaviness(overconfidence, 0, _NO_VARIANCE)


def _of_losses(losses: Floats, differences: Floats | None, degree: int, repeats: Floats | None) -> _Heaviness:
    upper = UpperTail.of(losses, repeats)
    if upper is None:
        return _Heaviness(0, 0, 0)
    evidence = upper.evidence_against_normal_errors(degree)
    # A model that is worse on only a few rows has no tail of differences, and is judged by its own.
    if differences is not None and (of_differences := UpperTail.of(differences, repeats)):
        # Both must be heavy: an outlier that two models share cancels, and ordinary differences can look heavy.
        upper = of_differences
        evidence = min(evidence, of_differences.evidence_against_normal_errors(degree))
    return _Heaviness(evidence, upper.index, upper.upper_index)


def _by_rows_and_groups(sample: Sample, losses: Floats, differences: Floats | None, degree: int) -> list[_Heaviness]:
    # A loss that every row has would hide the tail above it. What rounding leaves of that loss is no part of a tail.
    above_least = losses - losses.min()
    above_least[above_least <= 1e-9 * losses] = 0
    found = [_of_losses(above_least, differences, degree, sample.rows.repeats)]
    if sample.groups is not None:
        # Rows that repeat within their groups hide a tail too, which the groups' mean losses still show.
        weights = sample.relative_weights

        def means(values: Floats) -> Floats:
            return sample.by_unit(weights * values) / sample.by_unit(weights)

        found.append(_of_losses(means(losses), None if differences is None else means(differences), degree, None))
    return found


def _with_weights(heaviness: _Heaviness, sample: Sample) -> _Heaviness:
    """Sampling weights without a variance give even ordinary losses a heavy tail."""
    if not sample.rows.has_sampling_weights:
        return heaviness
    upper = UpperTail.of(sample.relative_weights, None)
    if upper is None:
        return heaviness
    evidence = upper.evidence_above(_NO_VARIANCE)
    if evidence <= heaviness.evidence:
        return heaviness
    return _Heaviness(evidence, heaviness.index, max(heaviness.upper_index, _NO_VARIANCE))


def _largest_pull(sample: Sample, losses: Floats) -> float:
    """The most that one unit adds to the total, beyond what an average unit of its weight would."""
    weights, repeats = sample.relative_weights, sample.unit_repeats
    pulls = sample.by_unit(weights * (losses - dot(weights, losses) / weights.sum()))
    return max(float((pulls if repeats is None else pulls / repeats).max()), 0)


def _unseen(sample: Sample, loss: Loss, losses: Floats, rival_losses: Floats | None) -> _Unseen | None:
    """Its shortfall is still to be set."""
    differences = None if rival_losses is None else losses - rival_losses
    judged = losses if differences is None else differences
    total = float(dot(sample.relative_weights, losses))
    if not (0 < total < math.inf and np.isfinite(judged).all()):
        return None
    if judged.max() <= 0:
        # The model is never the worse one, so nothing suggests that its larger losses would be its own.
        return None
    if loss.is_logarithmic:
        views = [_of_log_losses(losses, sample.rows)]
    else:
        views = _by_rows_and_groups(sample, losses, differences, loss.degree)
    views = [_with_weights(view, sample) for view in views]
    heavy = [view for view in views if view.evidence > _SUSPECTED]
    if not heavy:
        return None
    largest = _largest_pull(sample, judged) / total
    heaviest = max(heavy, key=lambda view: view.excess(largest))
    return _Unseen(0, heaviest.excess(largest), min(heaviest.index, _MAX_INDEX), max(view.evidence for view in heavy))


def _unseen_by_model(sample: Sample, loss: Loss, outputs: Sequence[Rows]) -> list[_Unseen | None]:
    losses = [loss.per_row(output) for output in outputs]
    rivals = losses[::-1] if len(losses) == 2 else [None]
    return [_unseen(sample, loss, own, rival) for own, rival in zip(losses, rivals, strict=True)]


def heavy_tail(sample: Sample, metric: Metric) -> HeavyTail | None:
    loss = metric.loss
    if loss is None:
        return None
    by_model = [sample.methods.targets(model) for model in sample.models]
    unseen: list[list[_Unseen]] = [[] for _ in sample.models]
    for target, outputs in enumerate(checked(zip(*by_model, strict=True))):
        # Several metrics have the same loss, such as the squared error.
        parts = sample.once(("unseen", loss.per_row, target), partial(_unseen_by_model, sample, loss, outputs))
        for of_model, output, part in zip(unseen, outputs, parts, strict=True):
            if part and (gap := shortfall(metric, output)) > 0:
                of_model.append(replace(part, shortfall=gap))
    return HeavyTail(metric, loss.power, len(by_model[0]), unseen) if any(unseen) else None
