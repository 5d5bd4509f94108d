"""The thread that leases jobs, hands their tasks to an engine and has what comes back stored."""

import logging
import queue
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import TypeVar

from scorewell.services.errors import Damaged, NotFound, Refusal, StorageFull, Unavailable
from scorewell.services.jobs.held_job import HeldJob, Retries
from scorewell.services.jobs.saving import Unsaved
from scorewell.services.jobs.schedule import Schedule
from scorewell.services.jobs.setbacks import Setback, setbacks
from scorewell.services.jobs.task import Engine, JobData, Outcome, Task
from scorewell.services.store.items import Row
from scorewell.services.store.job_store import JobStore
from scorewell.services.telemetry import FITS, JOBS, JOBS_WAITING

log = logging.getLogger(__name__)

T = TypeVar("T")

_POLL_S = 0.5
_SAVE_INTERVAL_S = 0.1
_SAVES_AT_ONCE = 16
_LAST_SAVES_S = 1
_STUCK_AFTER_S = 60
_OUR_FAULT = "The service could not run this job. Its log says why."
_OUR_FAULT_IN_STORING = "The job's results could not be stored. The service's log says why."
_NO_FREE_WORKER = "Other jobs are using every worker."


class Runner:
    def __init__(self, store: JobStore, engine: Engine, lease_s: float) -> None:
        self._store, self.engine, self._lease_s = store, engine, lease_s
        self._holder = uuid.uuid4().hex
        self._jobs: dict[str, HeldJob] = {}
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._savers = ThreadPoolExecutor(_SAVES_AT_ONCE, "saver")
        self._next_lease = self._next_save = 0.0
        self._last_step = time.monotonic()
        # Why no job can be leased, while that is so.
        self._outage: str | None = None
        self._closing = False
        # Called with a job's id, from this thread, when its stored state has changed.
        self.on_change: Callable[[str], object] = lambda _: None
        self._thread = threading.Thread(target=self._run, name="runner", daemon=True)
        self._thread.start()

    def check(self) -> None:
        """Raises unless jobs can go on."""
        if not self._thread.is_alive() or time.monotonic() > self._last_step + _STUCK_AFTER_S:
            raise Unavailable("The job runner has stopped.")
        outages = [job.saves.reason for job in list(self._jobs.values()) if job.saves.is_outage]
        if reason := self._outage or next(iter(outages), None):
            raise Unavailable(f"Jobs are waiting for the store. {reason}")

    def waiting_for_store(self, job_id: str) -> str | None:
        """The reason that a database which takes no writes cannot be told."""
        job = self._jobs.get(job_id)
        return (job.saves.reason if job else None) or self._outage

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
                self._last_step = time.monotonic()
            except Exception:
                log.exception("The job runner hit an error")
                time.sleep(_POLL_S)
        self._save_last_results()
        for job in list(self._jobs.values()):
            self._drop(job)
        with suppress(Refusal):
            self._store.release(self._holder)
        self.engine.close()

    def _save_last_results(self) -> None:
        """What is not stored in time is fitted again after the next start."""
        for job in self._jobs.values():
            job.stop_tasks()
        wait([job.saving for job in self._jobs.values() if job.saving], _LAST_SAVES_S)
        idle = [job for job in self._jobs.values() if job.has_news and (job.saving is None or job.saving.done())]
        wait([self._savers.submit(job.unsaved().save, self._store, self._holder) for job in idle], _LAST_SAVES_S)
        self._savers.shutdown(wait=False, cancel_futures=True)

    def _step(self) -> None:
        with suppress(queue.Empty):
            self._events.get(timeout=_SAVE_INTERVAL_S if self._jobs else _POLL_S)()
            while not self._closing:
                self._events.get_nowait()()
        if time.monotonic() >= self._next_lease:
            self._sync()
            self._next_lease = time.monotonic() + _POLL_S
        # Workers get their next tasks before the store gets the last results.
        self._dispatch()
        due = time.monotonic() >= self._next_save
        if due:
            self._next_save = time.monotonic() + _SAVE_INTERVAL_S
        for job in self._jobs.values():
            job.check_timeout()
            if job.is_over:
                job.stop_tasks()
            if (due or job.is_over) and job.has_news and job.saving is None and job.saves.is_due:
                self._save(job)

    def _sync(self) -> None:
        try:
            self._renew_leases()
            self._outage = None
        except (Unavailable, StorageFull, Damaged) as error:
            # Finished fits wait in memory until the store is back.
            if self._outage != error.detail:
                log.warning("Jobs are waiting for the store: %s", error.detail)
            self._outage = error.detail
            # A job can be cancelled even on a full disk, and its fits must then stop.
            with suppress(Refusal):
                self._drop_all_but(set(self._store.held_by(self._holder)))
        held_up = [job for job in self._jobs.values() if self._outage or job.saves.reason or job.loads.reason]
        JOBS_WAITING.set(len(held_up))

    def _renew_leases(self) -> None:
        rows = {row.id: row for row in self._store.lease(self._holder, self._lease_s)}
        self._drop_all_but(set(rows))
        reasons = {job_id: self._reason_to_wait(self._jobs.get(job_id)) for job_id in rows}
        if changed := {job_id: reason for job_id, reason in reasons.items() if reason != rows[job_id].waiting_for}:
            self._store.explain_waiting(self._holder, changed)
        for row in sorted(rows.values(), key=lambda row: row.created_at):
            if row.id not in self._jobs:
                self._load(row)
        for status in ("queued", "running"):
            JOBS.labels(status).set(sum(row.status == status for row in rows.values()))

    def _reason_to_wait(self, job: HeldJob | None) -> str | None:
        if job is None:
            return self.engine.waiting_for
        if job.is_over:
            return job.saves.reason
        reason = job.saves.reason or job.loads.reason or self.engine.waiting_for
        return reason or (_NO_FREE_WORKER if not job.running and self._n_busy >= self.engine.capacity else None)

    def _load(self, row: Row) -> None:
        try:
            stored = self._store.plan(row.id), self._store.fits(row.id), self._store.predicted_folds(row.id)
            self._jobs[row.id] = HeldJob(row, Schedule(row.id, *stored), row.started_at)
        except NotFound:
            return
        except Unavailable:
            raise
        except Exception as error:
            # One job that cannot be scheduled must not hold up the others.
            log.exception("Job %s could not be scheduled", row.id)
            self._store.finish(self._holder, row.id, error.detail if isinstance(error, Damaged) else _OUR_FAULT, None)
            self.on_change(row.id)

    @property
    def _n_busy(self) -> int:
        return sum(len(job.running) for job in self._jobs.values())

    def _dispatch(self) -> None:
        capacity, now = self.engine.capacity, time.monotonic()
        ready = [job for job in self._jobs.values() if not job.is_over and job.loads.is_due]
        while ready and capacity:
            busy = self._n_busy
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
            running = self.engine.submit(task, partial(self._worker_data, job))
            job.running[running.outcome] = running, now
            job.started_at = job.started_at or time.time()
            running.outcome.add_done_callback(partial(self._hand_over, partial(self._complete, job, task)))

    def _worker_data(self, job: HeldJob) -> JobData:
        """Called from the engine's threads."""
        with setbacks(self._store.store, "The job's rows could not be read"):
            data = self._store.worker_data(job.row, job.schedule.plan)
        self._events.put(partial(setattr, job, "loads", Retries()))
        return data

    def _hand_over(self, handle: Callable[[Future[T]], None], future: Future[T]) -> None:
        """From the thread that finished `future` to the runner's own."""
        self._events.put(partial(handle, future))

    def _complete(self, job: HeldJob, task: Task, outcome: Future[Outcome]) -> None:
        if outcome not in job.running:
            return
        job.seconds += time.monotonic() - job.running.pop(outcome)[1]
        try:
            job.schedule.complete(task, outcome.result())
            if job.loads.is_outage:
                job.loads = Retries()
        except Unavailable as error:
            # The task never ran, through no fault of its own.
            job.schedule.put_back(task)
            if not job.loads.note(error if isinstance(error, Setback) else Setback(error.detail)):
                job.failure = error.detail
        except Refusal as error:
            job.failure = error.detail
        except Exception:
            log.exception("A task of job %s could not be run", job.row.id)
            job.failure = _OUR_FAULT

    def _save(self, job: HeldJob) -> None:
        unsaved = job.unsaved()
        job.saving = self._savers.submit(unsaved.save, self._store, self._holder)
        job.saving.add_done_callback(partial(self._hand_over, partial(self._after_saving, job, unsaved)))

    def _after_saving(self, job: HeldJob, saved: Unsaved, saving: Future[None]) -> None:
        job.saving = None
        try:
            saving.result()
        except Setback as setback:
            if setback.detail != job.saves.reason:
                log.warning("Job %s is waiting for the store: %s", job.row.id, setback.detail)
            if not job.saves.note(setback):
                job.give_up_saving(setback.detail)
        except Exception as error:
            log.exception("The results of job %s could not be stored", job.row.id)
            job.give_up_saving(error.detail if isinstance(error, Refusal) else _OUR_FAULT_IN_STORING)
        else:
            job.mark_saved(saved)
            for fit in saved.fits:
                FITS.labels("failed" if fit.error else "succeeded").inc()
            if saved.ending:
                self._drop(job)
        self.on_change(job.row.id)

    def _drop_all_but(self, held: set[str]) -> None:
        for job_id in self._jobs.keys() - held:
            self._drop(self._jobs[job_id])

    def _drop(self, job: HeldJob) -> None:
        job.stop_tasks()
        # A job whose lease was lost may have been taken again since.
        if self._jobs.get(job.row.id) is job:
            del self._jobs[job.row.id]
            self.engine.forget(job.row.id)
