"""One worker process, seen from outside. A native fit cannot be interrupted, so every limit is enforced by a kill."""

import math
import time
from collections.abc import Callable
from functools import partial
from multiprocessing import Pipe
from typing import Any

import msgspec
import psutil

from scorewell.services.errors import Refusal
from scorewell.services.jobs.task import JobData, Outcome, Task
from scorewell.services.jobs.template import Template

NEED_DATA = b"need data"
STARTED = b"started"

_WATCH_INTERVAL_S = 0.05
_LOAD_INTERVAL_S = 0.02
# A short fit may finish instead of costing a warm worker.
_GRACE_S = 0.3
_STOPPED = "The fit was stopped."


class _Stopped(Exception):
    pass


class _OverMemory(_Stopped):
    pass


class Worker:
    """Its process is forked for its first task."""

    def __init__(self, template: Template) -> None:
        self._template = template
        self._connection, self._their_end = Pipe()
        self._process: psutil.Process | None = None
        # Whether it was killed for memory of which earlier tasks may have left a part.
        self.may_have_been_crowded = False

    @property
    def is_alive(self) -> bool:
        # Between tasks, there is nothing to read but the end.
        return not self._connection.closed and not self._connection.poll()

    def run(self, task: Task[Any], load: Callable[[], JobData], max_bytes: int, stop: Callable[[], bool]) -> Outcome:
        was_fresh = self._process is None
        try:
            if was_fresh:
                self._start(stop)
            self._connection.send_bytes(msgspec.msgpack.encode((task, max_bytes)))
            if self._receive(math.inf, max_bytes, stop) == NEED_DATA:
                self._send_data(load)
                self._receive(math.inf, max_bytes, stop)
            return Outcome.from_frames(partial(self._receive, task.timeout_s, max_bytes, stop))
        except _Stopped as reason:
            self.kill()
            self.may_have_been_crowded = isinstance(reason, _OverMemory) and not was_fresh
            return Outcome(interruption=str(reason))
        except Refusal:
            raise
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            exit_code = self.kill()
            error = f"The fit's worker process died (exit code {exit_code})."
            return Outcome(interruption=error, may_retry=True)
        except BaseException:
            self.kill()
            raise

    def _start(self, stop: Callable[[], bool]) -> None:
        while not self._template.is_loaded():
            if stop():
                raise _Stopped(_STOPPED)
            time.sleep(_LOAD_INTERVAL_S)
        with self._their_end:
            self._process = self._template.fork(self._their_end)

    def _send_data(self, load: Callable[[], JobData]) -> None:
        """The number of parts, and then each of them."""
        try:
            data = load()
        except Refusal:
            # The store's fault need not cost a warm worker.
            self._connection.send_bytes(b"0")
            raise
        self._connection.send_bytes(b"%d" % len(data))
        for part in data:
            self._connection.send_bytes(part)

    def _receive(self, timeout_s: float, max_bytes: int, stop: Callable[[], bool]) -> bytes:
        assert self._process is not None
        deadline = time.monotonic() + timeout_s
        while not self._connection.poll(_WATCH_INTERVAL_S):
            if stop():
                if self._connection.poll(_GRACE_S):
                    break
                raise _Stopped(_STOPPED)
            if time.monotonic() > deadline:
                raise _Stopped(f"The fit timed out after {timeout_s:g} seconds (fit_timeout_s).")
            if self._process.memory_info().rss > max_bytes:
                raise _OverMemory(f"The fit needed more than {max_bytes:,} bytes of memory (fit_memory_bytes).")
        try:
            return self._connection.recv_bytes()
        except OSError as error:
            raise EOFError from error

    def kill(self) -> int | None:
        """Returns the exit code."""
        exit_code = self._template.exit_code if self._process is None else self._template.kill(self._process)
        self._connection.close()
        self._their_end.close()
        return exit_code
