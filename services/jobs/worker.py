"""One worker process, seen from outside. A native fit cannot be interrupted, so every limit is enforced by a kill."""

import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing import Pipe

import msgspec
import psutil

from services.jobs.task import Outcome, Task

NEED_DATA = b"need data"
STARTED = b"started"

_WATCH_INTERVAL_S = 0.05
# A short fit may finish instead of costing a warm worker.
_GRACE_S = 0.3
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


class _Stopped(Exception):
    pass


class Worker:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SCOREWELL_")}
        with theirs:
            # A fresh interpreter, since a fork after OpenMP deadlocks. -P keeps a stranger's `services` folder
            # in the working directory from being imported; its own group keeps Ctrl-C for the parent.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "services.jobs.worker_main", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=environment | _ONE_THREAD,
                process_group=0,
            )
        self._usage = psutil.Process(self._process.pid)
        # Requests come first when cores are short.
        self._usage.nice(min(self._usage.nice() + 10, 19))

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, task: Task, load: Callable[[], bytes], max_bytes: int, stop: Callable[[], bool]) -> Outcome:
        try:
            self._connection.send_bytes(msgspec.msgpack.encode(task))
            if self._receive(math.inf, max_bytes, stop) == NEED_DATA:
                self._connection.send_bytes(load())
                self._receive(math.inf, max_bytes, stop)
            return msgspec.msgpack.decode(self._receive(task.timeout_s, max_bytes, stop), type=Outcome)
        except _Stopped as reason:
            self.kill()
            return Outcome(interrupted=True, error=str(reason))
        except (EOFError, ConnectionError, psutil.NoSuchProcess):
            self.kill()
            error = f"The fit's worker process died (exit code {self._process.returncode})."
            return Outcome(interrupted=True, retry=True, error=error)
        except BaseException:
            self.kill()
            raise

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
                raise _Stopped(f"The fit needed more than {max_bytes:,} bytes of memory (fit_memory_bytes).")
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

    def __init__(self, n_warm: int, on_restart: Callable[[], object] = lambda: None) -> None:
        self._lock, self._on_restart, self._closed = threading.Lock(), on_restart, False
        self._idle = [Worker() for _ in range(n_warm)]

    def run(self, task: Task, load: Callable[[], bytes], max_bytes: int, stop: Callable[[], bool]) -> Outcome:
        with self._lock:
            worker = self._idle.pop() if self._idle else Worker()
        if not worker.is_alive:
            worker = self._replace(worker)
        try:
            return worker.run(task, load, max_bytes, stop)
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
        return Worker()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().kill()
