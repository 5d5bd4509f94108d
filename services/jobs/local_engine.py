"""Fits in worker processes on this machine."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from scorewell.services.jobs.task import JobData, Running, Task
from scorewell.services.jobs.workers import Workers
from scorewell.services.telemetry import WORKER_RESTARTS


class LocalEngine:
    waiting_for: str | None = None
    spare = 1

    def __init__(self, program: str, n_workers: int, fit_memory_bytes: int) -> None:
        self.capacity, self._fit_memory_bytes = n_workers, fit_memory_bytes
        self._workers = Workers(program, WORKER_RESTARTS.inc)
        self._threads = ThreadPoolExecutor(n_workers + self.spare, "worker")

    def submit(self, task: Task[Any], load: Callable[[], JobData]) -> Running:
        stop = threading.Event()
        return Running(
            self._threads.submit(self._workers.run, task, load, self._fit_memory_bytes, stop.is_set), stop.set
        )

    def forget(self, job_id: str) -> None:
        """Nothing to do: each worker's cache is bounded, and drops the data of old jobs itself."""

    def close(self) -> None:
        self._workers.close()
        self._threads.shutdown(cancel_futures=True)
