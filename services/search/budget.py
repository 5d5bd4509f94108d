"""`time_budget_s`: what can still be done, going by how long each candidate's fits have taken."""

from collections.abc import Sequence
from dataclasses import dataclass

from scorewell.services.search.plan import Plan
from scorewell.services.search.trials import Trial

# For storing the model, and for the pauses between tasks.
_CLOSING_S = 0.25
# Forecasts are rough, and a worker may first have to end another fit.
_MARGIN = 1.6


@dataclass(frozen=True)
class Clock:
    plan: Plan
    elapsed_s: float
    n_workers: int

    @property
    def left_s(self) -> float:
        budget_s = self.plan.time_budget_s or 0
        return budget_s - min(_CLOSING_S, budget_s / 10) - self.elapsed_s

    def _fit_seconds(self, trial: Trial, n_rows: int) -> float:
        largest = max(trial.all_fits, key=lambda fit: (fit.n_rows, fit.seconds))
        return float(largest.seconds * (n_rows / max(largest.n_rows, 1)) ** trial.candidate.entry.cost_growth)

    def _side_by_side(self, tasks: Sequence[float]) -> float:
        """How long the workers take for tasks of these lengths, the longest first."""
        workers = [0.0] * self.n_workers
        for seconds in sorted(tasks, reverse=True):
            workers[workers.index(min(workers))] += seconds
        return max(workers)

    def _shuffling_seconds(self, trial: Trial) -> float:
        """For the importance on one fold."""
        if (shuffles := self.plan.shuffles) is None:
            return 0
        n_rows = shuffles.n_rows * shuffles.n_repeats * self.plan.setup.n_features
        # Stacked copies are predicted faster than any single fold was.
        return n_rows * min(fit.row_microseconds for fit in trial.all_fits) / 1e6

    def seconds_to_predict(self, trial: Trial) -> float:
        one_fold = self._fit_seconds(trial, self.plan.n_train_rows) + self._shuffling_seconds(trial)
        return self._side_by_side([one_fold] * self.plan.prediction_folds)

    def seconds_to_win(self, trial: Trial, *, is_refitted: bool) -> float:
        """For all that a winner needs, and that this candidate lacks. It must have run some fit."""
        tasks = [self._fit_seconds(trial, self.plan.n_train_rows)] * (trial.n_folds - len(trial.fits))
        if self.plan.refit and not is_refitted:
            final_fits = trial.candidate.entry.n_final_fits(trial.candidate.steps[-1]["params"])
            tasks.append(final_fits * self._fit_seconds(trial, self.plan.n_samples))
        return self._side_by_side(tasks) + self.seconds_to_predict(trial)

    def is_last_call_for(self, trial: Trial) -> bool:
        return self.left_s <= _MARGIN * self.seconds_to_win(trial, is_refitted=False) + _CLOSING_S

    def is_too_long(self, running_s: float, trial: Trial) -> bool:
        """Whether a fit that has run so long already shows that its candidate could not finish."""
        n_fits_to_come = trial.n_folds - len(trial.fits) - 1 + self.plan.refit + self.plan.prediction_folds
        return running_s * n_fits_to_come / self.n_workers > self.left_s
