"""The table of search strategies. Each is a pure function from the fits so far to the next ones.

It is asked again once all the fits that it wanted are there, and after a restart. So it must come to the same
decision however often it is asked, and whatever other fits have run ahead of it.
"""

from collections.abc import Callable, Sequence

from scorewell.services.search.decision import Decision, missing_fits
from scorewell.services.search.plan import Plan
from scorewell.services.search.race import race
from scorewell.services.search.trials import Trial


def grid(plan: Plan, trials: Sequence[Trial]) -> Decision:
    """Every candidate on every fold."""
    return Decision(missing_fits([trial for trial in trials if not trial.is_out_of_time], range(plan.n_splits)))


STRATEGIES: dict[str, Callable[[Plan, Sequence[Trial]], Decision]] = {"grid": grid, "race": race}
