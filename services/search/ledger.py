"""A running search's trials, and what of them the store has yet to get."""

from collections.abc import Callable
from statistics import fmean

from scorewell.services.search.plan import Plan
from scorewell.services.search.trials import Drop, Trial, has_score
from scorewell.services.training.orders import Fit


class Ledger:
    def __init__(self, plan: Plan, trials: list[Trial]) -> None:
        self.plan, self.trials = plan, trials
        self.n_settled = sum(trial.n_settled for trial in trials)
        self.new_fits: list[Fit] = []
        # The numbers of the candidates whose state has changed.
        self.changed: list[int] = []

    def add(self, fit: Fit) -> None:
        trial = self.trials[fit.candidate]
        if not trial.has_run(fit.fold):
            self.n_settled -= trial.n_settled
            trial.add(fit)
            self.n_settled += trial.n_settled
            self.new_fits.append(fit)

    def set_drop(self, trial: Trial, drop: Drop | None) -> None:
        if drop != trial.candidate.drop:
            self.n_settled -= trial.n_settled
            trial.candidate.drop = drop
            self.n_settled += trial.n_settled
            self.changed.append(trial.number)

    def runners(self) -> list[Trial]:
        """The candidates that have a score, and have neither failed nor been dropped."""
        return list(filter(_is_in_the_running, self.trials))

    def leader(self, may_lead: Callable[[Trial], bool] = lambda _: True) -> Trial | None:
        """The best of the candidates that have come furthest. Only scores on the same splits can be compared."""

        def standing(trial: Trial) -> tuple[int, int, float]:
            folds = [trial.fits[fold] for fold in range(trial.n_leading_folds)]
            fits = folds or [trial.screens[max(trial.screens)]]
            return (
                len(folds),
                max(trial.screens, default=0),
                fmean(self.plan.sign * (fit.scores[0] or 0) for fit in fits),
            )

        return max(filter(may_lead, self.runners()), key=standing, default=None)


def _is_in_the_running(trial: Trial) -> bool:
    if trial.is_dropped or not all(map(has_score, trial.fits.values())):
        return False
    return 0 in trial.fits or (bool(trial.screens) and has_score(trial.screens[max(trial.screens)]))
