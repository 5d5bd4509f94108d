"""What a job has to store at one moment. It is written in a thread of its own, since a large file takes long."""

from dataclasses import dataclass

from scorewell.services.errors import StorageFull, Unavailable
from scorewell.services.jobs.setbacks import Setback, setbacks
from scorewell.services.jobs.task import Fit
from scorewell.services.store.job_store import JobStore


@dataclass(frozen=True)
class Ending:
    error: str | None
    model: bytes | None
    refit_error: str | None


@dataclass(frozen=True)
class Unsaved:
    job_id: str
    started_at: float | None
    fits: list[Fit]
    predictions: list[Fit]
    ending: Ending | None

    def save(self, jobs: JobStore, holder: str) -> None:
        """After an error, this can be repeated."""
        try:
            if self.started_at is None or jobs.record(holder, self.job_id, self.started_at, self.fits):
                self._save_winner(jobs, holder)
            if self.ending:
                jobs.finish(holder, self.job_id, self.ending.error, self.ending.refit_error)
        except Setback:
            raise
        except (Unavailable, StorageFull) as error:
            # These rows are small, so a database that refuses them refuses those of every job.
            raise Setback(f"The job's results could not be stored yet. {error.detail}") from error

    def _save_winner(self, jobs: JobStore, holder: str) -> None:
        if self.predictions:
            with setbacks(jobs.store, "The winner's predictions could not be stored"):
                jobs.keep_predictions(holder, self.job_id, self.predictions)
        if self.ending and self.ending.model is not None:
            with setbacks(jobs.store, "The winner's model could not be stored"):
                jobs.keep_model(self.job_id, self.ending.model)
