"""The table of search strategies. Each is a pure function from the fits so far to the next ones.

It is asked again once all the fits that it wanted are there, and after a restart. So it must come to the same
decision however often it is asked, and whatever other fits have run ahead of it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from scorewell.services.search.plan import Plan
from scorewell.services.search.trials import Drop, Trial


@dataclass(frozen=True)
class Decision:
    # For each fold, the candidates that are still to be fitted on it. Without any, the search is over.
    wanted: dict[int, list[int]]
    # All the candidates that it has dropped so far.
    drops: dict[int, Drop] = field(default_factory=dict)


Strategy = Callable[[Plan, Sequence[Trial]], Decision]


def missing_fits(trials: Sequence[Trial], folds: Sequence[int]) -> dict[int, list[int]]:
    missing = {fold: [trial.number for trial in trials if fold not in trial.fits] for fold in folds}
    return {fold: numbers for fold, numbers in missing.items() if numbers}


def grid(plan: Plan, trials: Sequence[Trial]) -> Decision:
    """Every candidate on every fold."""
    return Decision(missing_fits([trial for trial in trials if not trial.is_dropped], range(plan.n_splits)))


STRATEGIES: dict[str, Strategy] = {"grid": grid}
