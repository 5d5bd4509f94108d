"""Test rows in blocks, and what each block says of a score.

Racing and the estimate both need to know how a score would vary with other rows. Keeping every candidate's
predictions would take too much room, so the test rows are divided into about a hundred blocks, the same for all
candidates. A fit keeps one number for each block of its fold: the jackknife's pseudo-value, which for a mean is
simply the block's own mean. Any score has such values, and they average to the score.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewell.services.checkpoints import checked
from scorewell.services.inputs.arrays import Floats, Indices, Mask
from scorewell.services.training.data import Folds

N_BLOCKS = 100
_MOST_IN_A_FOLD = 40
# Errors that are close in time are alike, so blocks of time are longer.
_N_BLOCKS_OF_TIME = 25
_VALUES_AT_ONCE = 2**20
# As stored with a fit: a block's share of the fold's weight, and its pseudo-value less the fold's score.
BLOCK_SCORES = np.dtype([("block", "u1"), ("share", "<f4"), ("offset", "<f8")])


def assign_blocks(folds: Folds, groups: Indices | None, times: Indices | None, seed: int) -> NDArray[np.uint8]:
    """Each row's block. A group, or a time, is never divided."""
    rng = np.random.default_rng(seed)

    def divided(rows: Indices, n_blocks: int) -> Indices:
        if times is not None:
            distinct, place = np.unique(times[rows], return_inverse=True)
            return place * n_blocks // len(distinct)
        if groups is not None:
            distinct, place = np.unique(groups[rows], return_inverse=True)
            return rng.permutation(len(distinct))[place] % n_blocks
        return rng.permutation(len(rows)) % n_blocks

    n_blocks = N_BLOCKS if times is None else _N_BLOCKS_OF_TIME
    if folds.first_pass() < len(folds):
        # A row is tested more than once, so every fold has a part of every block.
        return divided(np.arange(folds.n_rows), min(n_blocks, _MOST_IN_A_FOLD)).astype(np.uint8)
    blocks, per_fold = np.zeros(folds.n_rows, np.uint8), min(n_blocks // len(folds), _MOST_IN_A_FOLD)
    for fold in checked(range(len(folds))):
        rows = folds.test_rows(fold)
        blocks[rows] = fold * per_fold + divided(rows, per_fold) if per_fold > 1 else fold * N_BLOCKS // len(folds)
    return blocks


@dataclass(frozen=True)
class FoldBlocks:
    """The blocks of one fold's test rows of non-zero weight."""

    numbers: Indices
    # Each row's position in `numbers`.
    of_row: Indices
    shares: Floats
    row_weights: Floats | None

    @classmethod
    def of(cls, blocks: Indices, weight: Floats | None) -> "FoldBlocks":
        if weight is not None:
            blocks, weight = blocks[weight > 0], weight[weight > 0]
        numbers, of_row = np.unique(blocks, return_inverse=True)
        totals = np.bincount(of_row, weight)
        return cls(numbers, of_row.astype(np.uint8), totals / totals.sum(), weight)

    def totals_without_each(self, counted: Mask) -> Floats:
        """The weight of the counted rows, leaving out each block in turn."""
        totals = np.bincount(self.of_row, counted if self.row_weights is None else counted * self.row_weights)
        return np.asarray(totals.sum() - totals)

    def weights_without_each(self, n_values: int) -> Iterable[Floats]:
        """In batches: the rows' weights, with each block's set to 0 in turn. A formula holds `n_values` for each."""
        n_blocks, per_batch = len(self.numbers), max(_VALUES_AT_ONCE // n_values, 1)
        if per_batch >= n_blocks:
            return [self._all_weights]
        return (
            self._weights(np.arange(n_blocks)[first : first + per_batch]) for first in range(0, n_blocks, per_batch)
        )

    @cached_property
    def _all_weights(self) -> Floats:
        return self._weights(np.arange(len(self.numbers)))

    def _weights(self, positions: Indices) -> Floats:
        is_kept = self.of_row != positions[:, None]
        return is_kept.astype(np.float64) if self.row_weights is None else is_kept * self.row_weights

    def packed(self, score: float, without_each: Floats | None) -> bytes:
        """`without_each` holds the score without each block in turn. It is None for a single block."""
        scores: Any = np.zeros(len(self.numbers), BLOCK_SCORES)
        scores["block"], scores["share"] = self.numbers, self.shares
        if without_each is not None:
            offsets = (score - without_each) * (1 - self.shares) / self.shares
            # Without some block the score may have no value, as an AUC has none without its only positive row.
            offsets[~np.isfinite(offsets)] = 0
            scores["offset"] = offsets - offsets @ self.shares
        return bytes(scores.tobytes())
