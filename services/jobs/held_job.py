"""A job that the runner holds: its running tasks, its results on their way to the store, and what holds it up."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from scorewell.services.jobs.job import Job
from scorewell.services.jobs.setbacks import Setback
from scorewell.services.jobs.task import Outcome, Task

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


@dataclass(frozen=True)
class HandedOut:
    task: Task[Any]
    since: float
    stop: Callable[[], object]


@dataclass
class HeldJob:
    id: str
    job: Job
    started_at: float | None
    stored_as_running: bool = False
    # Worker time so far; the job with the least goes next, so a small one overtakes a large one.
    seconds: float = 0.0
    running: dict[Future[Outcome], HandedOut] = field(default_factory=dict)
    saving: Future[None] | None = None
    loads: Retries = field(default_factory=Retries)
    saves: Retries = field(default_factory=Retries)

    @property
    def has_news(self) -> bool:
        has_just_started = self.started_at is not None and not self.stored_as_running
        return has_just_started or self.job.has_news

    def service(self, now: float) -> float:
        return self.seconds + sum(now - each.since for each in self.running.values())

    def stop_tasks(self) -> None:
        while self.running:
            _, handed_out = self.running.popitem()
            handed_out.stop()

    def stop_abandoned_tasks(self) -> None:
        for outcome, handed_out in list(self.running.items()):
            if self.job.abandons(handed_out.task):
                self.running.pop(outcome).stop()

    def give_up_saving(self, reason: str) -> None:
        self.job.give_up_saving(reason)
        self.saves = Retries()
        self.saves.pause()
