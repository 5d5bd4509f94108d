"""The thread that leases jobs, hands their tasks to an engine and stores what comes back."""

import logging
import queue
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from services.errors import NotFound, Refusal, StorageFull, Unavailable
from services.jobs.schedule import Schedule
from services.jobs.task import Engine, Outcome, Running, Task
from services.store.items import Row
from services.store.job_store import JobStore
from services.telemetry import FITS, JOBS

log = logging.getLogger(__name__)

_POLL_S = 0.5
_FLUSH_S = 0.1
_OUR_FAULT = "The service could not run this job. Its log says why."


@dataclass
class _Job:
    row: Row
    schedule: Schedule
    started_at: float | None
    stored_as_running: bool = False
    # Worker time so far; the job with the least goes next, so a small one overtakes a large one.
    seconds: float = 0.0
    running: dict[Future[Outcome], tuple[Running, float]] = field(default_factory=dict)
    failure: str | None = None

    @property
    def is_over(self) -> bool:
        return self.failure is not None or self.schedule.is_over

    def service(self, now: float) -> float:
        return self.seconds + sum(now - since for _, since in self.running.values())


class Runner:
    def __init__(self, store: JobStore, engine: Engine, lease_s: float) -> None:
        self._store, self.engine, self._lease_s = store, engine, lease_s
        self._holder = uuid.uuid4().hex
        self._jobs: dict[str, _Job] = {}
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._next_lease = self._next_flush = self._paused_until = 0.0
        self._closing = False
        # Called with a job's id, from this thread, when its stored state has changed.
        self.on_change: Callable[[str], object] = lambda _: None
        self._thread = threading.Thread(target=self._run, name="runner", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def wake(self) -> None:
        """Makes the runner look at the store now, for a job that was added, cancelled or deleted."""
        self._events.put(partial(setattr, self, "_next_lease", 0.0))

    def close(self) -> None:
        self._events.put(partial(setattr, self, "_closing", True))
        self._thread.join()

    def _run(self) -> None:
        while not self._closing:
            try:
                self._step()
            except (Unavailable, StorageFull) as error:
                # Finished fits wait in memory until the store is back.
                log.warning("Jobs are waiting for the store: %s", error.detail)
                self._next_lease = self._next_flush = time.monotonic() + _POLL_S
            except Exception:
                log.exception("The job runner hit an error")
                time.sleep(_POLL_S)
        for job in list(self._jobs.values()):
            with suppress(Refusal):
                self._flush(job)
            self._drop(job)
        with suppress(Refusal):
            self._store.release(self._holder)
        self.engine.close()

    def _step(self) -> None:
        with suppress(queue.Empty):
            self._events.get(timeout=_FLUSH_S if self._jobs else _POLL_S)()
            while not self._closing:
                self._events.get_nowait()()
        if time.monotonic() >= self._next_lease:
            self._next_lease = time.monotonic() + _POLL_S
            self._sync()
        # Workers get their next tasks before the store gets the last results.
        self._dispatch()
        due = time.monotonic() >= self._next_flush
        if due:
            self._next_flush = time.monotonic() + _FLUSH_S
        for job in list(self._jobs.values()):
            timeout_s = job.schedule.plan.timeout_s
            if timeout_s and job.started_at and time.time() > job.started_at + timeout_s and not job.is_over:
                job.failure = (
                    f"The search timed out after {timeout_s:g} seconds (timeout_s). Finished candidates are kept."
                )
            if due or job.is_over:
                self._flush(job)

    def _sync(self) -> None:
        rows = {row.id: row for row in self._store.lease(self._holder, self._lease_s, self.engine.waiting_for)}
        for job_id in self._jobs.keys() - rows.keys():
            self._drop(self._jobs[job_id])
        for row in sorted(rows.values(), key=lambda row: row.created_at):
            if row.id not in self._jobs:
                self._load(row)
        for status in ("queued", "running"):
            JOBS.labels(status).set(sum(row.status == status for row in rows.values()))

    def _load(self, row: Row) -> None:
        try:
            stored = self._store.plan(row.id), self._store.fits(row.id), self._store.predicted_folds(row.id)
            self._jobs[row.id] = _Job(row, Schedule(row.id, *stored), row.started_at)
        except NotFound:
            return
        except Unavailable:
            raise
        except Exception:
            # One job that cannot be scheduled must not hold up the others.
            log.exception("Job %s could not be scheduled", row.id)
            self._store.finish(self._holder, row.id, _OUR_FAULT, None, None)
            self.on_change(row.id)

    def _dispatch(self) -> None:
        capacity, now = self.engine.capacity, time.monotonic()
        ready = [job for job in self._jobs.values() if not job.is_over and now >= self._paused_until]
        while ready and capacity:
            busy = sum(len(job.running) for job in self._jobs.values())
            if busy >= capacity + self.engine.spare:
                return
            job = min(ready, key=lambda job: (bool(job.running), job.service(now)))
            # A spare worker is for a job that would otherwise wait behind others' long fits,
            # and for a job's last fit, which would otherwise run while the other workers idle.
            may_run = busy < capacity or not job.running or job.schedule.n_waiting == 1
            task = job.schedule.next_task(capacity) if may_run else None
            if task is None:
                ready.remove(job)
                continue
            running = self.engine.submit(task, partial(self._store.worker_data, job.row, job.schedule.plan))
            job.running[running.outcome] = running, now
            job.started_at = job.started_at or time.time()
            running.outcome.add_done_callback(partial(self._report, job, task))

    def _report(self, job: _Job, task: Task, outcome: Future[Outcome]) -> None:
        """Called from the engine's threads."""
        self._events.put(partial(self._complete, job, task, outcome))

    def _complete(self, job: _Job, task: Task, outcome: Future[Outcome]) -> None:
        if outcome not in job.running:
            return
        job.seconds += time.monotonic() - job.running.pop(outcome)[1]
        try:
            job.schedule.complete(task, outcome.result())
        except Unavailable:
            # The task never ran, through no fault of its own.
            job.schedule.put_back(task)
            self._paused_until = time.monotonic() + _POLL_S
        except Refusal as error:
            job.failure = error.detail
        except Exception:
            log.exception("A task of job %s could not be run", job.row.id)
            job.failure = _OUR_FAULT

    def _flush(self, job: _Job) -> None:
        schedule, job_id = job.schedule, job.row.id
        if job.is_over:
            self._stop_tasks(job)
        if job.started_at and (schedule.new_fits or schedule.new_predictions or not job.stored_as_running):
            self._store.record(self._holder, job_id, job.started_at, schedule.new_fits, schedule.new_predictions)
            for fit in schedule.new_fits:
                FITS.labels("failed" if fit.error else "succeeded").inc()
            schedule.new_fits, schedule.new_predictions, job.stored_as_running = [], [], True
            if not job.is_over:
                self.on_change(job_id)
        if job.is_over:
            error = job.failure or schedule.error
            try:
                self._store.finish(self._holder, job_id, error, None if error else schedule.model, schedule.refit_error)
            except StorageFull:
                self._store.finish(self._holder, job_id, error, None, "The server's disk had no room for the model.")
            self._drop(job)
            self.on_change(job_id)

    def _stop_tasks(self, job: _Job) -> None:
        while job.running:
            job.running.popitem()[1][0].stop()

    def _drop(self, job: _Job) -> None:
        self._stop_tasks(job)
        self._jobs.pop(job.row.id, None)
        self.engine.forget(job.row.id)
