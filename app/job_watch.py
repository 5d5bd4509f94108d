"""Lets requests wait for a job to change. However many wait for one job, the store is asked once for them all."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from starlette.concurrency import run_in_threadpool

from scorewell.services.store.items import Record

# Another replica's progress shows only in the store.
_POLL_S = 0.5


class Watch:
    def __init__(self, read: Callable[[], Record]) -> None:
        self._read = read
        self.n_waiting = 0
        self.changed = asyncio.Event()
        self._reading: asyncio.Task[Record] | None = None

    def next_state(self) -> asyncio.Task[Record]:
        """The job after its next change, or after a short while. The task is shared, so only `close` cancels it."""
        if self._reading is None or self._reading.done():
            self._reading = asyncio.ensure_future(self._read_later())
        return self._reading

    async def _read_later(self) -> Record:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.changed.wait(), _POLL_S)
        self.changed.clear()
        return await run_in_threadpool(self._read)

    def close(self) -> None:
        if self._reading is None:
            return
        self._reading.cancel()
        if self._reading.done():
            # Takes note of an error that nobody stayed for.
            self._reading.exception()


class JobWatch:
    def __init__(self) -> None:
        self._watches: dict[tuple[str, str], Watch] = {}

    def notify(self, job_id: str) -> None:
        for (_, watched), watch in self._watches.items():
            if watched == job_id:
                watch.changed.set()

    @contextmanager
    def watch(self, owner: str, job_id: str, read: Callable[[], Record]) -> Iterator[Watch]:
        watch = self._watches.setdefault((owner, job_id), Watch(read))
        watch.n_waiting += 1
        try:
            yield watch
        finally:
            watch.n_waiting -= 1
            if not watch.n_waiting:
                self._watches.pop((owner, job_id)).close()
