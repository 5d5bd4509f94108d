"""What a search has to store at one moment."""

from dataclasses import dataclass

from scorewell.services.errors import StorageFull, Unavailable
from scorewell.services.jobs.setbacks import Setback, setbacks
from scorewell.services.search.plan import Plan
from scorewell.services.search.store import SearchStore
from scorewell.services.search.trials import Candidate
from scorewell.services.training.orders import Fit


@dataclass(frozen=True)
class Ending:
    error: str | None
    model: bytes | None
    refit_error: str | None
    plan: Plan
    best_score: float | None


@dataclass(frozen=True)
class SearchNews:
    store: SearchStore
    job_id: str
    n_settled: int
    fits: list[Fit]
    # Those whose state has changed, with their numbers.
    candidates: list[tuple[int, Candidate]]
    # The winner's, with their folds.
    predictions: list[tuple[int, bytes]]
    ending: Ending | None

    def save(self, holder: str, started_at: float | None) -> None:
        try:
            if started_at is None or self._record(holder, started_at):
                self._save_winner(holder)
            if ending := self.ending:
                outcome = {"refit_error": ending.refit_error, "best_score": ending.best_score}
                self.store.finish(holder, self.job_id, ending.error, **outcome)
        except Setback:
            raise
        except (Unavailable, StorageFull) as error:
            # These rows are small, so a database that refuses them refuses those of every job.
            raise Setback(f"The job's results could not be stored yet. {error.detail}") from error

    def _record(self, holder: str, started_at: float) -> bool:
        return self.store.record(holder, self.job_id, started_at, self.n_settled, self.fits, dict(self.candidates))

    def _save_winner(self, holder: str) -> None:
        if self.predictions:
            with setbacks(self.store.store, "The winner's predictions could not be stored"):
                self.store.keep_predictions(holder, self.job_id, dict(self.predictions))
        if self.ending and self.ending.model is not None:
            with setbacks(self.store.store, "The winner's model could not be stored"):
                self.store.keep_model(self.job_id, self.ending.model, self.ending.plan.library_versions)
