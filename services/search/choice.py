"""Which candidate wins."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from scorewell.services.inputs.arrays import Floats, Indices, Mask
from scorewell.services.search.plan import Plan
from scorewell.services.search.simplicity import simplest_first
from scorewell.services.search.trials import Trial

# From the candidates' merits, on the last axis, to the position of the chosen one.
Rule = Callable[[Floats], Indices]


def rule_of_choice(plan: Plan, trials: Sequence[Trial], by_fold: Floats) -> Rule:
    """`by_fold` holds each candidate's merit on each fold. Of equal ones the first wins, as in `GridSearchCV`."""
    if plan.select == "best" or by_fold.shape[1] < 2:
        return lambda merits: merits.argmax(axis=-1)
    best = by_fold[by_fold.mean(axis=1).argmax()]
    error = best.std(ddof=1) / math.sqrt(len(best))
    if plan.select == "prefer_nonlinear":
        handicaps = error * _is_linear(trials)
        return lambda merits: (merits - handicaps).argmax(axis=-1)
    order = np.array(simplest_first(trials))

    def simplest_within_reach(merits: Floats) -> Indices:
        is_close = merits[..., order] >= merits.max(axis=-1, keepdims=True) - error
        return order[is_close.argmax(axis=-1)]

    return simplest_within_reach


def preferred_to(plan: Plan, trials: Sequence[Trial], leader: int) -> Mask:
    """The candidates that would win over the one at this position, even from a standard error behind it."""
    if plan.select == "one_standard_error":
        places = np.argsort(simplest_first(trials))
        is_simpler: Mask = places < places[leader]
        return is_simpler
    if plan.select == "prefer_nonlinear" and trials[leader].candidate.entry.is_linear:
        return ~_is_linear(trials)
    return np.zeros(len(trials), bool)


def _is_linear(trials: Sequence[Trial]) -> Mask:
    return np.array([trial.candidate.entry.is_linear for trial in trials])


def choose_winner(plan: Plan, trials: Sequence[Trial]) -> Trial | None:
    finished = [trial for trial in trials if trial.status == "finished"]
    if not finished:
        return None
    scores = np.array([[trial.fits[fold].scores[0] for fold in range(plan.n_splits)] for trial in finished])
    merits = plan.sign * scores
    with np.errstate(all="ignore"):
        return finished[int(rule_of_choice(plan, finished, merits)(merits.mean(axis=1)))]
