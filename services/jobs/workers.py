"""A pool of workers that come when tasks do, and go when it has been quiet for a while."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from scorewell.services.jobs.task import JobData, Outcome, Task
from scorewell.services.jobs.template import SHARES_LIBRARIES, Template
from scorewell.services.jobs.worker import Worker

# A fork takes milliseconds. A worker that had to load the libraries for itself is worth keeping.
QUIET_S = 3 if SHARES_LIBRARIES else math.inf
_TIDY_INTERVAL_S = 0.5


class Workers:
    """Workers for threads to borrow. The last one returned goes out first, as it has the job's data."""

    def __init__(self, program: str, on_restart: Callable[[], object] = lambda: None) -> None:
        self._program, self._on_restart = program, on_restart
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._template = Template(program)
        self._idle: list[Worker] = []
        self._n_running, self._last_used = 0, time.monotonic()
        threading.Thread(target=self._keep_tidy, name="workers", daemon=True).start()

    def run(self, task: Task[Any], load: Callable[[], JobData], max_bytes: int, stop: Callable[[], bool]) -> Outcome:
        with self._lock:
            worker = self._idle.pop() if self._idle else self._new_worker()
            self._n_running += 1
        try:
            if not worker.is_alive:
                worker = self._replace(worker)
            outcome = worker.run(task, load, max_bytes, stop)
            if worker.may_have_been_crowded:
                # Only a new worker shows how much the fit itself needs.
                worker = self._replace(worker)
                outcome = worker.run(task, load, max_bytes, stop)
            return outcome
        finally:
            self._take_back(worker)

    def _new_worker(self) -> Worker:
        self._revive_template()
        return Worker(self._template)

    def _revive_template(self) -> None:
        if self._template.exit_code is not None and not self._closed.is_set():
            self._template.close()
            self._template = Template(self._program)

    def _replace(self, dead: Worker) -> Worker:
        dead.kill()
        self._on_restart()
        with self._lock:
            return self._new_worker()

    def _take_back(self, worker: Worker) -> None:
        with self._lock:
            self._n_running, self._last_used = self._n_running - 1, time.monotonic()
            if worker.is_alive and not self._closed.is_set():
                self._idle.append(worker)
                return
        worker.kill()
        self._on_restart()

    def _keep_tidy(self) -> None:
        while not self._closed.wait(_TIDY_INTERVAL_S):
            with self._lock, suppress(EOFError, OSError):
                if not self._n_running and time.monotonic() > self._last_used + QUIET_S:
                    self._end_idle_workers()
                # One that cannot even load is tried again only for a task.
                if self._template.is_loaded():
                    self._revive_template()

    def _end_idle_workers(self) -> None:
        while self._idle:
            self._idle.pop().kill()

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._end_idle_workers()
            self._template.close()
