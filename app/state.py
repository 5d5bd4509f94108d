"""What the routes share."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from fastapi import Request

from app.access import Access
from app.settings import Settings
from services.backend import Backend
from services.memory import MemoryBudget

# Another replica's progress shows only in the store.
_POLL_S = 0.5


class Changes:
    """Wakes the requests that are waiting on a job."""

    def __init__(self) -> None:
        self._waiting: dict[asyncio.Event, str] = {}
        # Once the server is stopping, waiting requests answer at once, so that it need not wait for them.
        self.closing = False

    def notify(self, job_id: str) -> None:
        for event, awaited in self._waiting.items():
            if awaited == job_id:
                event.set()

    @contextmanager
    def watch(self, job_id: str) -> Iterator[asyncio.Event]:
        event = asyncio.Event()
        self._waiting[event] = job_id
        try:
            yield event
        finally:
            del self._waiting[event]

    async def wait(self, event: asyncio.Event, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(event.wait(), min(seconds, _POLL_S))
        event.clear()


@dataclass
class State:
    settings: Settings
    backend: Backend
    access: Access
    memory: MemoryBudget
    changes: Changes = field(default_factory=Changes)


def state_of(request: Request) -> State:
    state: State = request.app.state.scorewell
    return state
