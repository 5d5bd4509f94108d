"""One worker process, seen from outside. A native fit cannot be interrupted, so every limit is enforced by a kill."""

import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from multiprocessing import Pipe
from typing import Any

import msgspec
import psutil

from scorewell.services.errors import Refusal
from scorewell.services.jobs.task import JobData, Outcome, Task

NEED_DATA = b"need data"
STARTED = b"started"

_WATCH_INTERVAL_S = 0.05
# A short fit may finish instead of costing a warm worker.
_GRACE_S = 0.3
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
# polars' allocator returns freed memory only while it is in use, so an idle one would count against the next fit.
_POLARS_RETURNS_MEMORY = {"_RJEM_MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0"}


class _Stopped(Exception):
    pass


class _OverMemory(_Stopped):
    pass


class Worker:
    def __init__(self, program: str) -> None:
        """`program` is the module that the process runs."""
        self._connection, theirs = Pipe()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SCOREWELL_")}
        with theirs:
            # A fresh interpreter, since a fork after OpenMP deadlocks. -P keeps a stranger's `scorewell` folder
            # in the working directory from being imported; its own group keeps Ctrl-C for the parent.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", program, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=environment | _ONE_THREAD | _POLARS_RETURNS_MEMORY,
                process_group=0,
            )
        self._usage = psutil.Process(self._process.pid)
        # Requests come first when cores are short.
        self._usage.nice(min(self._usage.nice() + 10, 19))
        self._is_fresh = True
        # Whether it was killed for memory of which earlier tasks may have left a part.
        self.may_have_been_crowded = False

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, task: Task[Any], load: Callable[[], JobData], max_bytes: int, stop: Callable[[], bool]) -> Outcome:
        was_fresh, self._is_fresh = self._is_fresh, False
        try:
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
            self.kill()
            error = f"The fit's worker process died (exit code {self._process.returncode})."
            return Outcome(interruption=error, may_retry=True)
        except BaseException:
            self.kill()
            raise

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
        deadline = time.monotonic() + timeout_s
        while not self._connection.poll(_WATCH_INTERVAL_S):
            if stop():
                if self._connection.poll(_GRACE_S):
                    break
                raise _Stopped("The fit was stopped.")
            if time.monotonic() > deadline:
                raise _Stopped(f"The fit timed out after {timeout_s:g} seconds (fit_timeout_s).")
            if self._usage.memory_info().rss > max_bytes:
                raise _OverMemory(f"The fit needed more than {max_bytes:,} bytes of memory (fit_memory_bytes).")
        try:
            return self._connection.recv_bytes()
        except OSError as error:
            raise EOFError from error

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        assert self._process.stdin is not None
        self._process.stdin.close()
        self._connection.close()


class Workers:
    """Warm workers for threads to borrow. The last one returned goes out first, as it has the job's data."""

    def __init__(self, program: str, n_warm: int, on_restart: Callable[[], object] = lambda: None) -> None:
        self._program, self._on_restart = program, on_restart
        self._lock, self._closed = threading.Lock(), False
        self._idle = [Worker(self._program) for _ in range(n_warm)]

    def run(self, task: Task[Any], load: Callable[[], JobData], max_bytes: int, stop: Callable[[], bool]) -> Outcome:
        with self._lock:
            worker = self._idle.pop() if self._idle else Worker(self._program)
        if not worker.is_alive:
            worker = self._replace(worker)
        try:
            outcome = worker.run(task, load, max_bytes, stop)
            if worker.may_have_been_crowded:
                # Only a new worker shows how much the fit itself needs.
                worker = self._replace(worker)
                outcome = worker.run(task, load, max_bytes, stop)
            return outcome
        finally:
            with self._lock:
                if self._closed:
                    worker.kill()
                elif worker.is_alive:
                    self._idle.append(worker)
                else:
                    self._idle.insert(0, self._replace(worker))

    def _replace(self, dead: Worker) -> Worker:
        dead.kill()
        self._on_restart()
        return Worker(self._program)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().kill()
