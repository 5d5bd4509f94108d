"""What the winner's first score will be on new rows, allowing for its having been chosen on these.

This is the bootstrap bias correction of Tsamardinos, Greasidou and Borboudakis (2018), on blocks of rows. Each resample
chooses a winner on the blocks that it drew, and scores it on those that it did not draw, so no fit is repeated.

In a race, who ran the later folds depends on the earlier ones. So each stage's blocks are scored by a choice among all
who ran that stage, made on the folds up to its end. A grid has a single stage.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from scorewell.services.checkpoints import checked
from scorewell.services.inputs.arrays import Floats
from scorewell.services.search.choice import rule_of_choice
from scorewell.services.search.evidence import Evidence
from scorewell.services.search.plan import Plan
from scorewell.services.search.trials import Trial
from scorewell.services.training.blocks import N_BLOCKS

# This leaves about a dozen resamples beyond each bound of the interval, and is quick.
_N_RESAMPLES = 500
# Bounds the memory that a large grid takes, and has no effect on the result.
_MERITS_AT_ONCE = 2**22
# Each side of a 95% interval.
_TAIL = 0.025
# With fewer, a resample leaves out only a block or so, which shows no spread worth reporting.
_FEWEST_BLOCKS = 5
# A smaller shift of a bound, in standard errors, is the resamples' own noise.
_NEGLIGIBLE = 0.1
# The bias is divided by a standard error that may be next to zero. The cap keeps it valid in a request.
_LARGEST_BIAS = 100


@dataclass(frozen=True)
class Estimate:
    """In the units of the score. The bounds are None where there are too few rows or groups."""

    value: float
    low: float | None
    high: float | None
    method: str
    # How far the choice flatters the winner's out-of-fold predictions, in standard errors; 0 for a clear winner.
    selection_bias: float

    def reply(self) -> dict[str, float | str | None]:
        return {"value": self.value, "low": self.low, "high": self.high, "method": self.method}


def estimate(plan: Plan, trials: Sequence[Trial], winner: Trial) -> Estimate | None:
    """None for a job that an older version began, whose fits have no blocks."""
    rivals = [trial for trial in trials if trial.status in ("finished", "dropped") and trial.n_counted]
    if not all(trial.fits[0].blocks for trial in rivals):
        return None
    own = Evidence.of([winner], range(plan.n_splits), plan.sign)
    draws = _draws(own.weights, plan.setup.seed)
    # The weight that each resample leaves to each block for scoring.
    left_out = (draws == 0) & (own.weights > 0)
    draws, left_out = draws[left_out.any(axis=1)], left_out[left_out.any(axis=1)].astype(np.float64)
    method, merit = "bootstrap" if len(rivals) == 1 else "bias_corrected_bootstrap", float(own.means[0])
    if not len(draws):
        return Estimate(plan.sign * merit, None, None, method, 0.0)
    with np.errstate(all="ignore"):
        totals = left_out @ own.weights
        as_if_fixed = left_out @ (own.weights * own.by_block[0]) / totals
        chosen = as_if_fixed if len(rivals) == 1 else _chosen_totals(plan, rivals, draws, left_out) / totals
        # Choosing the best can only flatter, so a correction upwards would be noise.
        value = merit - max(float(np.mean(as_if_fixed - chosen)), 0)
        low, high = _bounds(plan, own, chosen, value)
        shift = _bounds(plan, own, as_if_fixed, merit)[0] - low
        error = float(own.standard_errors[0])
    if not all(map(math.isfinite, (value, low, high))):
        return Estimate(plan.sign * merit, None, None, method, 0.0)
    bias = round(min(max(shift, merit - value) / error, _LARGEST_BIAS), 2) if error else 0.0
    return _in_score_units(plan, value, (low, high), own.n_blocks, method, bias if bias >= _NEGLIGIBLE else 0.0)


def _draws(weights: Floats, seed: int) -> Floats:
    """How often each resample draws each block."""
    blocks = np.flatnonzero(weights)
    drawn = blocks[np.random.default_rng(seed).integers(len(blocks), size=(_N_RESAMPLES, len(blocks)))]
    cells = drawn + N_BLOCKS * np.arange(_N_RESAMPLES)[:, None]
    return np.bincount(cells.ravel(), minlength=_N_RESAMPLES * N_BLOCKS).reshape(-1, N_BLOCKS).astype(np.float64)


def _chosen_totals(plan: Plan, rivals: list[Trial], draws: Floats, left_out: Floats) -> Floats:
    """For each resample, the weighted sum of its chosen candidates' merits on the blocks that it left out."""
    totals, start = np.zeros(len(draws)), 0
    for end in sorted({trial.n_counted for trial in rivals}):
        runners = [trial for trial in rivals if trial.n_counted >= end]
        so_far = Evidence.of(runners, range(end), plan.sign)
        stage = Evidence.of(runners, range(start, end), plan.sign) if start else so_far
        choose, step = rule_of_choice(plan, runners, so_far.by_fold), max(_MERITS_AT_ONCE // len(runners), 1)
        # A score that overflows must not win.
        merits = np.nan_to_num(so_far.by_block, nan=-1e300, posinf=-1e300, neginf=-1e300)
        for first in checked(range(0, len(draws), step)):
            part = slice(first, first + step)
            drawn = draws[part] * so_far.weights
            chosen = choose(drawn @ merits.T / np.maximum(drawn.sum(axis=1, keepdims=True), 1e-300))
            totals[part] += (left_out[part] * stage.by_block[chosen]) @ stage.weights
        start = end
    return totals


def _bounds(plan: Plan, own: Evidence, merits: Floats, centre: float) -> tuple[float, float]:
    low, high = np.quantile(merits - merits.mean(), [_TAIL, 1 - _TAIL])
    # Few blocks measure their own spread poorly.
    stretch = float(stdtrit(max(own.n_blocks - 1, 1), _TAIL) / ndtri(_TAIL))
    # The resamples see only the test rows. The standard error also holds the noise of training, so it is a floor.
    least = -float(ndtri(_TAIL) * own.standard_errors[0])
    # A flawless score has no spread, but by the rule of three a few mistakes may have been missed.
    span = plan.first_metric.range[1] - plan.first_metric.range[0]
    unseen = -math.log(_TAIL) * span / plan.n_telling_rows if math.isfinite(span) else 0
    below, above = (math.hypot(stretch * max(reach, least), unseen) for reach in (-low, high))
    # The final model learns from more rows than a fold's did, and an unstable model gains most from them.
    gain = -float(ndtri(_TAIL) * own.training_noise[0])
    return centre - below, centre + math.hypot(above, gain)


def _in_score_units(
    plan: Plan, merit: float, bounds: tuple[float, float], n_blocks: int, method: str, bias: float
) -> Estimate:
    least, most = plan.score_range
    value, *ends = (min(max(plan.sign * each, least), most) + 0.0 for each in (merit, *bounds))
    if n_blocks < _FEWEST_BLOCKS:
        return Estimate(value, None, None, method, bias)
    return Estimate(value, min(ends), max(ends), method, bias)
