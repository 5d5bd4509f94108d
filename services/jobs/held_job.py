"""A job that the runner holds: its running tasks, its results on their way to the store, and what holds it up."""

import math
import time
from concurrent.futures import Future
from dataclasses import dataclass, field

from scorewell.services.jobs.saving import Ending, Unsaved
from scorewell.services.jobs.schedule import Schedule
from scorewell.services.jobs.setbacks import Setback
from scorewell.services.jobs.task import Outcome, Running
from scorewell.services.store.items import Row

_FIRST_PAUSE_S = 0.5


@dataclass
class Retries:
    """The failed attempts in a row at one thing, such as storing results."""

    reason: str | None = None
    is_outage: bool = False
    _n_failed: int = 0
    _next_at: float = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_at

    def note(self, setback: Setback) -> bool:
        """Says whether to try again."""
        self.reason, self.is_outage = setback.detail, math.isinf(setback.max_attempts)
        # Tasks that ran side by side and failed together count as one attempt.
        if self.is_due:
            self._n_failed = 0 if self.is_outage else self._n_failed + 1
            self.pause()
        return self._n_failed < setback.max_attempts

    def pause(self) -> None:
        self._next_at = time.monotonic() + _FIRST_PAUSE_S * 2 ** max(self._n_failed - 1, 0)


@dataclass
class HeldJob:
    row: Row
    schedule: Schedule
    started_at: float | None
    stored_as_running: bool = False
    # Worker time so far; the job with the least goes next, so a small one overtakes a large one.
    seconds: float = 0.0
    running: dict[Future[Outcome], tuple[Running, float]] = field(default_factory=dict)
    failure: str | None = None
    saving: Future[None] | None = None
    loads: Retries = field(default_factory=Retries)
    saves: Retries = field(default_factory=Retries)

    @property
    def is_over(self) -> bool:
        return self.failure is not None or self.schedule.is_over

    @property
    def has_news(self) -> bool:
        has_just_started = self.started_at is not None and not self.stored_as_running
        return bool(self.is_over or has_just_started or self.schedule.new_fits or self.schedule.new_predictions)

    def service(self, now: float) -> float:
        return self.seconds + sum(now - since for _, since in self.running.values())

    def check_timeout(self) -> None:
        timeout_s = self.schedule.plan.timeout_s
        if timeout_s and self.started_at and time.time() > self.started_at + timeout_s and not self.is_over:
            self.failure = (
                f"The search timed out after {timeout_s:g} seconds (timeout_s). Finished candidates are kept."
            )

    def stop_tasks(self) -> None:
        while self.running:
            _, (running, _) = self.running.popitem()
            running.stop()

    def unsaved(self) -> Unsaved:
        schedule, ending = self.schedule, None
        error = self.failure or schedule.error
        if self.is_over:
            ending = Ending(error, None if error else schedule.model, schedule.refit_error)
        predictions = [] if error else list(schedule.new_predictions)
        return Unsaved(self.row.id, self.started_at, list(schedule.new_fits), predictions, ending)

    def mark_saved(self, saved: Unsaved) -> None:
        del self.schedule.new_fits[: len(saved.fits)]
        del self.schedule.new_predictions[: len(saved.predictions)]
        self.stored_as_running, self.saves = True, Retries()

    def give_up_saving(self, reason: str) -> None:
        """The job fails. Its fits get one more try, since it may be only the winner that could not be stored."""
        if self.failure is not None:
            self.schedule.new_fits.clear()
        self.failure, self.saves = self.failure or reason, Retries()
        self.saves.pause()
