"""One score column, sorted once. Every AUC, curve and threshold is read off it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scorewell.services.checkpoints import checkpoint
from scorewell.services.inputs.arrays import Floats, Indices, Mask
from scorewell.services.metrics.rows import Value, dot


@dataclass(frozen=True)
class Steps:
    """For each distinct score that a positive row has, from the top: what lies above it and what reaches it."""

    positives_above: Indices
    positives: Indices
    negatives_above: Indices
    negatives: Indices


class SortedScores:
    """Rows from the highest score down. A cut is a number of top rows that does not split a tie."""

    def __init__(self, score: Floats, positive: Mask, *, keep_order: bool) -> None:
        checkpoint()
        if keep_order and (score[1:] <= score[:-1]).all():
            self.order: Indices = np.arange(len(score))
            self.scores, self.positive = score, positive
        elif keep_order:
            self.order = np.argsort(score)[::-1]
            self.scores, self.positive = score.take(self.order), positive.take(self.order)
        else:
            self.scores, self.positive = _sort_with_class(score, positive)
        self.positions = np.flatnonzero(self.positive)

    @cached_property
    def _drops(self) -> Mask:
        drops: Mask = self.scores[1:] != self.scores[:-1]
        return drops

    @cached_property
    def n_thresholds(self) -> int:
        return int(np.count_nonzero(self._drops)) + 1

    @cached_property
    def cuts(self) -> Indices:
        """Every cut, from the empty one to all rows."""
        return np.flatnonzero(np.concatenate([[True], self._drops, [True]]))

    @cached_property
    def steps(self) -> Steps:
        if self.n_thresholds == len(self.scores):
            counts = np.arange(len(self.positions) + 1)
            negatives = self.positions - counts[:-1]
            return Steps(counts[:-1], counts[1:], negatives, negatives)
        counts = self.positives_in(self.cuts)
        steps = np.flatnonzero(counts[1:] != counts[:-1])
        above, reached = counts[:-1].take(steps), counts[1:].take(steps)
        return Steps(above, reached, self.cuts[:-1].take(steps) - above, self.cuts[1:].take(steps) - reached)

    def positives_in(self, cuts: Indices) -> Indices:
        if 16 * len(cuts) < len(self.scores):
            return np.searchsorted(self.positions, cuts)
        counts: Indices = np.cumulative_sum(self.positive, include_initial=True).take(cuts)
        return counts

    @cached_property
    def rows_by_class(self) -> tuple[Indices, Indices]:
        """The positive and the negative rows, each from the top."""
        return self.order.take(self.positions), self.order.compress(~self.positive)

    def thresholds(self, cuts: Indices) -> Floats:
        """The lowest score inside each cut; infinity for the empty one."""
        return np.where(cuts > 0, self.scores.take(cuts - 1), np.inf)


def _sort_with_class(score: Floats, positive: Mask) -> tuple[Floats, Mask]:
    """Sorts values rather than indices, which is three times as fast.

    Magnitudes order like their bit patterns. Shifting out the sign frees the lowest bit to carry the class,
    so no bit of a score is lost.
    """
    keys = score.view(np.uint64) << np.uint64(1)
    keys |= positive
    negative = score < 0
    split = len(keys) - np.count_nonzero(negative)
    if split < len(keys):
        keys = np.concatenate([keys.compress(~negative), keys.compress(negative)])
    # Complemented keys sort from the largest down.
    upper = keys[:split]
    np.invert(upper, out=upper)
    upper.sort()
    np.invert(upper, out=upper)
    keys[split:].sort()
    classes = keys.astype(np.uint8)
    classes &= 1
    keys >>= np.uint64(1)
    scores = keys.view(np.float64)
    scores[split:] *= -1
    return scores, classes.view(np.bool_)


def _running_total(weight: Floats, rows: Indices) -> Floats:
    return np.cumulative_sum(weight.take(rows, axis=-1), axis=-1, include_initial=True)


class Sweep:
    """Sorted scores with weights: how much positive and negative weight lies above each threshold."""

    def __init__(self, sorted_scores: SortedScores, weight: Floats | None) -> None:
        checkpoint()
        self.sorted_scores = sorted_scores
        self._totals = (
            None if weight is None else [_running_total(weight, rows) for rows in sorted_scores.rows_by_class]
        )
        n_positive = len(sorted_scores.positions)
        n_negative = len(sorted_scores.scores) - n_positive
        # As numpy floats, so that dividing by an empty class gives NaN rather than an exception.
        self.positives: Value = np.float64(n_positive) if weight is None else self.tp(n_positive)
        self.negatives: Value = np.float64(n_negative) if weight is None else self.fp(n_negative)
        self.has_both = (self.positives > 0) & (self.negatives > 0)

    def tp(self, top_positives: Value) -> Value:
        return top_positives if self._totals is None else self._totals[0].take(top_positives, axis=-1)

    def fp(self, top_negatives: Value) -> Value:
        return top_negatives if self._totals is None else self._totals[1].take(top_negatives, axis=-1)

    def tpr(self, top_positives: Indices) -> Value:
        return self.tp(top_positives) / self.positives[..., None]

    def fpr(self, top_negatives: Indices) -> Value:
        return self.fp(top_negatives) / self.negatives[..., None]

    def at(self, cuts: Indices) -> tuple[Value, Value]:
        """True and false positives at each cut."""
        positives = self.sorted_scores.positives_in(cuts)
        return self.tp(positives), self.fp(cuts - positives)

    @cached_property
    def step_tp(self) -> Value:
        return self.tp(self.sorted_scores.steps.positives)

    @cached_property
    def step_fp(self) -> Value:
        return self.fp(self.sorted_scores.steps.negatives)

    def _over_positives(self, per_step: Value) -> Value:
        """The mean, over positive rows, of a value of their step."""
        if self._totals is None and per_step.shape[-1] == self.positives:
            return per_step.sum() / self.positives
        gains = np.diff(self.step_tp, prepend=0)
        if self._totals is None:
            return dot(gains, per_step) / self.positives
        return dot(gains, per_step) / gains.sum(-1)

    @cached_property
    def auc(self) -> Value:
        steps = self.sorted_scores.steps
        outranking = self.step_fp
        has_ties = self.sorted_scores.n_thresholds < len(self.sorted_scores.scores)
        if has_ties:
            outranking = (outranking + self.fp(steps.negatives_above)) / 2
        if self._totals is None:
            return 1 - self._over_positives(outranking) / self.negatives
        return 1 - self._over_positives(outranking / self.negatives[..., None])

    def partial_auc(self, max_fpr: float) -> Value:
        """The area left of `max_fpr`, standardised (McClish) so that chance is 0.5 and perfect is 1."""
        start, end = self.fpr(self.sorted_scores.steps.negatives_above), self.fpr(self.sorted_scores.steps.negatives)
        ramp = np.where(start < max_fpr, (max_fpr - start) ** 2 / (2 * (end - start)), 0)
        area = self._over_positives(np.where(end <= max_fpr, max_fpr - (start + end) / 2, ramp))
        chance = max_fpr**2 / 2
        return (1 + (area - chance) / (max_fpr - chance)) / 2

    @cached_property
    def average_precision(self) -> Value:
        flagged = np.add(self.step_tp, self.step_fp, dtype=np.float64)
        # A resample may give the top rows no weight; their steps then gain nothing.
        np.divide(self.step_tp, flagged, out=flagged, where=True if self._totals is None else flagged > 0)
        return self._over_positives(flagged)

    @property
    def ks(self) -> Value:
        steps = self.sorted_scores.steps
        ahead = self.tpr(steps.positives) - self.fpr(steps.negatives)
        behind = self.fpr(steps.negatives_above) - self.tpr(steps.positives_above)
        return np.maximum(ahead.max(-1, initial=0), behind.max(-1, initial=0))
