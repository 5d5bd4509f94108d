"""What the routes share."""

import math
import time
from dataclasses import dataclass, field

import joblib
from fastapi import Request

from scorewell.app.access import Access
from scorewell.app.job_watch import JobWatch
from scorewell.app.memory import MemoryBudget
from scorewell.app.settings import Settings
from scorewell.app.turns import Turns
from scorewell.services.backend import Backend

# Most requests end within this time, and the others must have stopped within two seconds.
GRACE_S = 1.25


@dataclass
class Stopping:
    since: float = math.inf

    def begin(self) -> None:
        self.since = min(self.since, time.monotonic())

    @property
    def has_begun(self) -> bool:
        return self.since < math.inf

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self.since + GRACE_S


@dataclass
class State:
    settings: Settings
    backend: Backend
    access: Access
    memory: MemoryBudget
    # joblib's count follows the container's CPU quota. More threads than a few only fight over Python's lock.
    turns: Turns = field(default_factory=lambda: Turns(min(max(joblib.cpu_count(), 2), 8)))
    jobs: JobWatch = field(default_factory=JobWatch)
    stopping: Stopping = field(default_factory=Stopping)


def state_of(request: Request) -> State:
    state: State = request.app.state.scorewell
    return state
