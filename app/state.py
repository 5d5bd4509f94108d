"""What the routes share."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import joblib
from fastapi import Request

from scorewell.app.access import Access
from scorewell.app.board import Board
from scorewell.app.job_watch import JobWatch
from scorewell.app.memory import MemoryBudget
from scorewell.app.settings import Settings
from scorewell.app.turns import Turns
from scorewell.services.backend import Services
from scorewell.services.machine import machine_memory
from scorewell.services.telemetry import Figures, own_figures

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
    backend: Services
    access: Access
    memory: MemoryBudget
    turns: Turns
    jobs: JobWatch = field(default_factory=JobWatch)
    stopping: Stopping = field(default_factory=Stopping)
    # Gives the Prometheus figures of the whole server.
    figures: Callable[[], Figures] = own_figures

    @classmethod
    def of(cls, settings: Settings, backend: Services, access: Access, board: Board) -> "State":
        memory = MemoryBudget(settings.request_memory_bytes or machine_memory() // 2, settings.request_wait_s, board)
        # joblib's count follows the container's CPU quota. More threads than a few only fight over Python's lock.
        n_at_once = min(max(joblib.cpu_count() // settings.processes, 2), 8)
        return cls(settings, backend, access, memory, Turns(n_at_once, board))


def state_of(request: Request) -> State:
    state: State = request.app.state.scorewell
    return state
