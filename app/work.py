"""Runs a request's computation within its bounds of time and memory, and stops it when nobody waits for it.

A computation has no effects before its last step, so it can be given up at any checkpoint and started again. That
is how it leaves the event loop when it turns out to be costly, and how it waits for memory without a thread.
"""

import asyncio
import gc
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from fastapi import Request

from scorewell.app.memory import SMALL_BYTES, Reservation
from scorewell.app.state import State, state_of
from scorewell.app.turns import MOST_LONG_REQUESTS, Turn
from scorewell.services.checkpoints import supervised
from scorewell.services.errors import Invalid, Malformed, Refusal, Unavailable

T = TypeVar("T")

_ON_LOOP_S = 0.02
_WATCH_S = 0.1
# Apart from the threads that /ready and other quick calls use.
_threads = ThreadPoolExecutor(2 * MOST_LONG_REQUESTS, "request")


class NeedsThread(Exception):
    """The work is too costly for the event loop."""


class _OnLoop:
    def __init__(self) -> None:
        self._until, self._n_bytes = time.monotonic() + _ON_LOOP_S, 0

    def check(self) -> None:
        if time.monotonic() > self._until:
            raise NeedsThread

    def reserve(self, n_bytes: int) -> None:
        # Only one request is on the loop at a time, so this much needs no share of the budget.
        self._n_bytes += n_bytes
        if self._n_bytes > SMALL_BYTES:
            raise NeedsThread


def try_on_loop(work: Callable[[], T]) -> T | None:
    """The result if it comes at once, where handing the work to a thread would cost a good part of its time."""
    try:
        with supervised(_OnLoop()):
            return work()
    except NeedsThread:
        return None


@dataclass
class _Shortage(Exception):
    n_bytes: int


class _InThread:
    def __init__(self, state: State, memory: Reservation) -> None:
        self._state, self._memory = state, memory
        self._deadline = time.monotonic() + state.settings.request_timeout_s
        self.caller_has_left = False
        self._n_bytes = 0
        self._turn: Turn

    def run(self, work: Callable[[], T]) -> T | _Shortage | Refusal:
        self._n_bytes = 0
        try:
            with self._state.turns.join() as self._turn, supervised(self):
                self.check()
                return work()
        except (_Shortage, Refusal) as error:
            outcome = error
        # The frames of a traceback hold the attempt's arrays, often in cycles. They must go with their reservation.
        outcome.__traceback__ = outcome.__context__ = None
        if self._memory.n_bytes > SMALL_BYTES:
            gc.collect()
        return outcome

    def reason_to_stop(self) -> Refusal | None:
        if self.caller_has_left:
            return Malformed("The caller left before the reply.")
        if self._state.stopping.is_overdue:
            return Unavailable("The server is stopping. Try again shortly.")
        if time.monotonic() > self._deadline:
            limit = f"the limit (request_timeout_s) of {self._state.settings.request_timeout_s:g} seconds"
            return Invalid(f"The request takes longer than {limit}. Send fewer rows, or ask for less.")
        return None

    def check(self) -> None:
        while True:
            reason = self.reason_to_stop()
            if reason is not None:
                raise reason
            if self._state.turns.may_go_on(self._turn):
                return

    def reserve(self, n_bytes: int) -> None:
        self._n_bytes += n_bytes
        if not self._memory.try_to_grow(self._n_bytes):
            raise _Shortage(self._n_bytes)


def memory_of(request: Request) -> Reservation:
    """The request's share of the memory. The middleware releases it once the reply has been sent."""
    kept = request.scope["state"]
    if "memory" not in kept:
        kept["memory"] = Reservation(state_of(request).memory)
    memory: Reservation = kept["memory"]
    return memory


async def caller_leaves(request: Request) -> None:
    """Returns when the connection closes. The request's body must have been read, or be of no interest."""
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def in_thread(
    request: Request, work: Callable[[], T], before_waiting: Callable[[], Awaitable[None]] | None = None
) -> T:
    """`before_waiting` frees what the request holds in memory apart from its work."""
    state, memory = state_of(request), memory_of(request)
    supervisor, leaving = _InThread(state, memory), asyncio.ensure_future(caller_leaves(request))

    async def watch(step: asyncio.Future[Any], *, is_thread: bool) -> None:
        while True:
            await asyncio.wait([step], timeout=_WATCH_S)
            if step.done():
                return
            supervisor.caller_has_left = leaving.done()
            reason = supervisor.reason_to_stop()
            # A thread keeps its memory and files until its next checkpoint, unless the whole process is ending.
            if reason is not None and (not is_thread or state.stopping.is_overdue):
                step.cancel()
                await asyncio.wait([step])
                raise reason

    try:
        while True:
            attempt = asyncio.wrap_future(_threads.submit(supervisor.run, work))
            await watch(attempt, is_thread=True)
            outcome = attempt.result()
            if isinstance(outcome, Refusal):
                raise outcome
            if not isinstance(outcome, _Shortage):
                return outcome
            if before_waiting is not None:
                await before_waiting()
            waiting = asyncio.ensure_future(memory.wait_for(outcome.n_bytes))
            await watch(waiting, is_thread=False)
            waiting.result()
    finally:
        leaving.cancel()
