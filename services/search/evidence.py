"""What the test rows say of some candidates, block by block.

A merit is the first score, signed so that more is better.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scorewell.services.inputs.arrays import Floats
from scorewell.services.search.trials import Trial
from scorewell.services.training.blocks import BLOCK_SCORES, N_BLOCKS
from scorewell.services.training.orders import Fit


@dataclass(frozen=True)
class Evidence:
    # For each candidate, its merit on each fold, and on each block.
    by_fold: Floats
    by_block: Floats
    # Each block's weight. They add up to the number of folds, and are 0 for a block that those do not test.
    weights: Floats

    @classmethod
    def of(cls, trials: Sequence[Trial], splits: Sequence[int], sign: int) -> "Evidence":
        """Every one of the trials must have a score on every one of the splits."""
        return cls.of_fits([[trial.fit_on(split) for trial in trials] for split in splits], sign)

    @classmethod
    def of_fits(cls, by_split: Sequence[Sequence[Fit]], sign: int) -> "Evidence":
        n_candidates = len(by_split[0])
        by_fold = np.empty((n_candidates, len(by_split)))
        totals, weights = np.zeros((n_candidates, N_BLOCKS)), np.zeros(N_BLOCKS)
        with np.errstate(all="ignore"):
            for position, fits in enumerate(by_split):
                by_fold[:, position] = [fit.scores[0] for fit in fits]
                scores = np.frombuffer(b"".join(fit.blocks for fit in fits), BLOCK_SCORES).reshape(n_candidates, -1)
                blocks, shares = scores["block"][0], scores["share"][0].astype(np.float64)
                totals[:, blocks] += shares * (by_fold[:, position, None] + scores["offset"])
                weights[blocks] += shares
            return cls(sign * by_fold, sign * totals / np.where(weights > 0, weights, 1), weights)

    @property
    def n_blocks(self) -> int:
        return int(np.count_nonzero(self.weights))

    @property
    def means(self) -> Floats:
        return self.by_fold.mean(axis=1)

    def minus(self, position: int) -> "Evidence":
        """Each candidate's difference from one of them, on the same rows."""
        return Evidence(self.by_fold - self.by_fold[position], self.by_block - self.by_block[position], self.weights)

    @property
    def standard_errors(self) -> Floats:
        """Of the means. The folds' spread also shows what the rows cannot: the noise of training, and drift."""
        return np.sqrt(self._variances_from_rows + np.square(self.training_noise) / self.by_fold.shape[1])

    @property
    def training_noise(self) -> Floats:
        """The standard deviation of one fold's merit that its test rows do not explain."""
        n_folds = self.by_fold.shape[1]
        if n_folds == 1:
            return np.zeros(len(self.by_fold))
        return np.sqrt(np.maximum(self.by_fold.var(axis=1, ddof=1) - n_folds * self._variances_from_rows, 0))

    @property
    def _variances_from_rows(self) -> Floats:
        shares = self.weights / self.weights.sum()
        squares = np.square(self.by_block - self.means[:, None]) @ np.square(shares)
        # The blocks are measured against their own mean, which costs one degree of freedom.
        return squares * self.n_blocks / max(self.n_blocks - 1, 1)
