"""Fits on an existing Dask cluster. Dask places each task; this keeps the connection and passes on the data."""

import logging
import threading
import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.metadata import distributions, version
from typing import Any

import distributed
import msgspec

from scorewell.services.errors import Unavailable
from scorewell.services.jobs import dask_worker
from scorewell.services.jobs.task import JobData, Outcome, Running, Task
from scorewell.services.telemetry import WORKER_RESTARTS

log = logging.getLogger(__name__)

# A worker with other versions of these could give other scores, or models that do not load here. It gets no tasks.
_LIBRARIES = ("scorewell", "scikit-learn", "numpy", "scipy", "skops", "polars")
# These count only where the server has them too.
_EXTRAS = ("lightgbm", "xgboost", "xgboost-cpu")
_WATCH_INTERVAL_S = 0.5
_ANSWER_S = 10
_MAX_TASKS = 4096
_NO_SCHEDULER = "The Dask scheduler cannot be reached."


def _is_installed(library: str) -> bool:
    return any(distributions(name=library))


class DaskEngine:
    spare = 0

    def __init__(self, program: str, address: str, fit_memory_bytes: int | None) -> None:
        # A job's data travels inside one task for each worker, which Dask would advise against every time.
        warnings.filterwarnings("ignore", "Sending large graph")
        self._address, self._pool = address, dask_worker.Pool(program, fit_memory_bytes)
        self._client: distributed.Client | None = None
        # Usable workers with how many fits each runs at a time, and what is wrong with each of the others.
        self._workers: dict[str, int] = {}
        self._faults: dict[str, str] = {}
        self._deliveries: dict[str, dict[str, threading.Lock]] = defaultdict(dict)
        self.waiting_for: str | None = _NO_SCHEDULER
        self._threads, self._closing = ThreadPoolExecutor(_MAX_TASKS, "dask"), threading.Event()
        threading.Thread(target=self._watch, name="dask watch", daemon=True).start()

    @property
    def capacity(self) -> int:
        return sum(self._workers.values())

    def _watch(self) -> None:
        reported = None
        while not self._closing.is_set():
            try:
                self._survey()
            except Exception as error:
                self._workers, self.waiting_for = {}, _NO_SCHEDULER
                if type(error) is not reported:
                    log.warning("%s (%s)", _NO_SCHEDULER, error)
                reported = type(error)
                self._disconnect()
            self._closing.wait(_WATCH_INTERVAL_S)

    def _survey(self) -> None:
        if self._client is None:
            self._client = distributed.Client(self._address, timeout=_ANSWER_S, set_as_default=False, name="scorewell")
        client = self._client
        if client.status != "running":
            raise ConnectionError("the connection was lost")
        present = client.nthreads(callback_timeout=_ANSWER_S).keys()
        self._faults = {address: fault for address, fault in self._faults.items() if address in present}
        workers = {address: n_fits for address, n_fits in self._workers.items() if address in present}
        for address in present - workers.keys() - self._faults.keys():
            # A worker that is just leaving or slow to answer is asked again next time.
            with suppress(OSError, KeyError):
                if fault := self._check(client, address):
                    self._faults[address] = fault
                else:
                    workers[address] = self._warm_up(client, address)
        self._workers = workers
        self.waiting_for = None if workers else next(iter(self._faults.values()), "The Dask cluster has no workers.")

    def _warm_up(self, client: distributed.Client, address: str) -> int:
        answers = client.run(dask_worker.warm_up, self._pool, workers=[address], callback_timeout=6 * _ANSWER_S)
        return int(answers[address])

    def _check(self, client: distributed.Client, address: str) -> str | None:
        for library in (*_LIBRARIES, *filter(_is_installed, _EXTRAS)):
            answers = client.run(version, library, workers=[address], on_error="return", callback_timeout=_ANSWER_S)
            found = answers[address]
            if isinstance(found, OSError):
                raise found
            if found != version(library):
                has = f"{library} {found}" if isinstance(found, str) else f"no {library}"
                log.warning(
                    "The Dask worker %s has %s instead of %s, and gets no tasks", address, has, version(library)
                )
                return f"The Dask workers have {has}, and this server has {version(library)}."
        return None

    def submit(self, task: Task[Any], load: Callable[[], JobData]) -> Running:
        stop, deliveries = threading.Event(), self._deliveries[task.job_id]
        return Running(self._threads.submit(self._run, msgspec.msgpack.encode(task), load, deliveries, stop), stop.set)

    def _run(
        self, task: bytes, load: Callable[[], JobData], deliveries: dict[str, threading.Lock], stop: threading.Event
    ) -> Outcome:
        try:
            answer = self._call(task, None, list(self._workers), stop)
            while isinstance(answer, str):
                # One task brings the data. The worker's other threads come back until it has arrived.
                delivery = deliveries.setdefault(answer, threading.Lock())
                if delivery.acquire(blocking=False):
                    try:
                        answer = self._call(task, load(), [answer], stop)
                    finally:
                        delivery.release()
                else:
                    stop.wait(0.05)
                    answer = self._call(task, None, list(self._workers), stop)
        except distributed.KilledWorker:
            WORKER_RESTARTS.inc()
            return Outcome(interruption="The fit's Dask worker died.", may_retry=True)
        outcome = Outcome.from_frames(partial(next, iter(answer)))
        if outcome.interruption is not None:
            WORKER_RESTARTS.inc()
        return outcome

    def _call(self, task: bytes, data: JobData | None, workers: list[str], stop: threading.Event) -> list[bytes] | str:
        client, done, future = self._client, threading.Event(), None
        if client is None or not workers or stop.is_set():
            raise Unavailable(self.waiting_for or _NO_SCHEDULER)
        try:
            key = f"scorewell-{uuid.uuid4().hex}"
            future = client.submit(dask_worker.run, task, data, self._pool, key=key, workers=workers)
            future.add_done_callback(lambda _: done.set())
            while not done.wait(0.1):
                if stop.is_set() or client is not self._client or self._workers.keys().isdisjoint(workers):
                    raise Unavailable(self.waiting_for or "A Dask worker has left.")
            answer: list[bytes] | str = future.result(_ANSWER_S)
        except (
            CancelledError,
            OSError,
            distributed.client.ClosedClientError,
            distributed.client.FutureCancelledError,
        ) as error:
            raise Unavailable(_NO_SCHEDULER) from error
        finally:
            if future is not None:
                future.release()
        return answer

    def forget(self, job_id: str) -> None:
        holders = [address for address in self._deliveries.pop(job_id, ()) if address in self._workers]
        if holders and (client := self._client) is not None:
            # Nothing waits for this: a worker that misses it drops the data once its cache is full.
            self._threads.submit(client.run, dask_worker.forget, job_id, workers=holders, callback_timeout=_ANSWER_S)

    def _disconnect(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            with suppress(Exception):
                client.close(timeout=1)

    def close(self) -> None:
        self._closing.set()
        self._disconnect()
        self._threads.shutdown(wait=False, cancel_futures=True)
