"""Which candidate wins."""

from collections.abc import Sequence

import numpy as np

from scorewell.services.inputs.arrays import Floats
from scorewell.services.search.plan import Plan
from scorewell.services.search.trials import Trial


def winner_among(plan: Plan, finished: Sequence[Trial], means: Floats) -> Trial:
    """The candidate with the best mean of the first score; of equal ones the first, as in `GridSearchCV`."""
    return finished[int((plan.sign * means).argmax())]


def choose_winner(plan: Plan, trials: Sequence[Trial]) -> Trial | None:
    finished = [trial for trial in trials if trial.status == "finished"]
    if not finished:
        return None
    scores = np.array([[trial.fits[fold].scores[0] for fold in range(plan.n_splits)] for trial in finished])
    with np.errstate(all="ignore"):
        return winner_among(plan, finished, scores.mean(axis=1))
