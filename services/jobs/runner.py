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
from typing import Any, Protocol, TypeVar

from scorewell.services.errors import Damaged, NotFound, Refusal, StorageFull, Unavailable
from scorewell.services.jobs.held_job import HandedOut, HeldJob, Retries
from scorewell.services.jobs.job import Job, News
from scorewell.services.jobs.setbacks import Setback, setbacks
from scorewell.services.jobs.task import Engine, JobData, Outcome, Task
from scorewell.services.store.items import Record
from scorewell.services.store.job_store import JobStore
from scorewell.services.telemetry import JOBS, JOBS_WAITING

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


class RunnerControls(Protocol):
    """What requests need of the runner, which may be in another process."""

    on_change: Callable[[str], object]

    def check(self) -> None: ...

    def waiting_for_store(self, job_id: str) -> str | None: ...

    def wake(self) -> None: ...


class Runner:
    def __init__(self, store: JobStore, engine: Engine, load: Callable[[Record], Job], lease_s: float) -> None:
        """`load` makes a job of what is stored of it."""
        self._store, self.engine, self._load_job, self._lease_s = store, engine, load, lease_s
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
        outages = [held.saves.reason for held in list(self._jobs.values()) if held.saves.is_outage]
        if reason := self._outage or next(iter(outages), None):
            raise Unavailable(f"Jobs are waiting for the store. {reason}")

    def waiting_for_store(self, job_id: str) -> str | None:
        """The reason that a database which takes no writes cannot be told."""
        held = self._jobs.get(job_id)
        return (held.saves.reason if held else None) or self._outage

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
        for held in list(self._jobs.values()):
            self._drop(held)
        with suppress(Refusal):
            self._store.release(self._holder)
        self.engine.close()

    def _save_last_results(self) -> None:
        """What is not stored in time is fitted again after the next start."""
        for held in self._jobs.values():
            held.stop_tasks()
        wait([held.saving for held in self._jobs.values() if held.saving], _LAST_SAVES_S)
        idle = [held for held in self._jobs.values() if held.has_news and (held.saving is None or held.saving.done())]
        saves = [self._savers.submit(held.job.news().save, self._holder, held.started_at) for held in idle]
        wait(saves, _LAST_SAVES_S)
        self._savers.shutdown(wait=False, cancel_futures=True)

    def _step(self) -> None:
        with suppress(queue.Empty):
            self._events.get(timeout=_SAVE_INTERVAL_S if self._jobs else _POLL_S)()
            while not self._closing:
                self._events.get_nowait()()
        if time.monotonic() >= self._next_lease:
            self._sync()
            self._next_lease = time.monotonic() + _POLL_S
        for held in self._jobs.values():
            if held.started_at is not None and not held.job.is_over:
                held.job.watch_clock(time.time() - held.started_at, self.engine.capacity)
                held.stop_abandoned_tasks()
        # Workers get their next tasks before the store gets the last results.
        self._dispatch()
        due = time.monotonic() >= self._next_save
        if due:
            self._next_save = time.monotonic() + _SAVE_INTERVAL_S
        for held in self._jobs.values():
            if held.job.is_over:
                held.stop_tasks()
            if (due or held.job.is_over) and held.has_news and held.saving is None and held.saves.is_due:
                self._save(held)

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
        held_up = [held for held in self._jobs.values() if self._outage or held.saves.reason or held.loads.reason]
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

    def _reason_to_wait(self, held: HeldJob | None) -> str | None:
        if held is None:
            return self.engine.waiting_for
        if held.job.is_over:
            return held.saves.reason
        reason = held.saves.reason or held.loads.reason or self.engine.waiting_for
        return reason or (_NO_FREE_WORKER if not held.running and self._n_busy >= self.engine.capacity else None)

    def _load(self, row: Record) -> None:
        try:
            self._jobs[row.id] = HeldJob(row.id, self._load_job(row), row.started_at)
        except NotFound:
            return
        except Unavailable:
            raise
        except Exception as error:
            # One job that cannot be scheduled must not hold up the others.
            log.exception("Job %s could not be scheduled", row.id)
            self._store.finish(self._holder, row.id, error.detail if isinstance(error, Damaged) else _OUR_FAULT)
            self.on_change(row.id)

    @property
    def _n_busy(self) -> int:
        return sum(len(held.running) for held in self._jobs.values())

    def _dispatch(self) -> None:
        capacity, now = self.engine.capacity, time.monotonic()
        ready = [held for held in self._jobs.values() if not held.job.is_over and held.loads.is_due]
        while ready and capacity:
            busy = self._n_busy
            if busy >= capacity + self.engine.spare:
                return
            held = min(ready, key=lambda each: (bool(each.running), each.service(now)))
            # A spare worker is for a job that would otherwise wait behind others' long fits,
            # and for a job's last fit, which would otherwise run while the other workers idle.
            may_run = busy < capacity or not held.running or held.job.n_waiting == 1
            task = held.job.next_task(capacity) if may_run else None
            if task is None:
                ready.remove(held)
                continue
            running = self.engine.submit(task, partial(self._worker_data, held))
            held.running[running.outcome] = HandedOut(task, now, running.stop)
            held.started_at = held.started_at or time.time()
            running.outcome.add_done_callback(partial(self._hand_over, partial(self._complete, held, task)))

    def _worker_data(self, held: HeldJob) -> JobData:
        """Called from the engine's threads."""
        with setbacks(self._store.store, "The job's rows could not be read"):
            data = held.job.data()
        self._events.put(partial(setattr, held, "loads", Retries()))
        return data

    def _hand_over(self, handle: Callable[[Future[T]], None], future: Future[T]) -> None:
        """From the thread that finished `future` to the runner's own."""
        self._events.put(partial(handle, future))

    def _complete(self, held: HeldJob, task: Task[Any], outcome: Future[Outcome]) -> None:
        if outcome not in held.running:
            return
        held.seconds += time.monotonic() - held.running.pop(outcome).since
        try:
            held.job.complete(task, outcome.result())
            if held.loads.is_outage:
                held.loads = Retries()
        except Unavailable as error:
            # The task never ran, through no fault of its own.
            held.job.put_back(task)
            if not held.loads.note(error if isinstance(error, Setback) else Setback(error.detail)):
                held.job.fail(error.detail)
        except Refusal as error:
            held.job.fail(error.detail)
        except Exception:
            log.exception("A task of job %s could not be run", held.id)
            held.job.fail(_OUR_FAULT)

    def _save(self, held: HeldJob) -> None:
        news, is_last = held.job.news(), held.job.is_over
        held.saving = self._savers.submit(news.save, self._holder, held.started_at)
        held.saving.add_done_callback(partial(self._hand_over, partial(self._after_saving, held, news, is_last)))

    def _after_saving(self, held: HeldJob, news: News, is_last: bool, saving: Future[None]) -> None:
        held.saving = None
        try:
            saving.result()
        except Setback as setback:
            if setback.detail != held.saves.reason:
                log.warning("Job %s is waiting for the store: %s", held.id, setback.detail)
            if not held.saves.note(setback):
                held.give_up_saving(setback.detail)
        except Exception as error:
            log.exception("The results of job %s could not be stored", held.id)
            held.give_up_saving(error.detail if isinstance(error, Refusal) else _OUR_FAULT_IN_STORING)
        else:
            held.job.mark_saved(news)
            held.stored_as_running, held.saves = True, Retries()
            if is_last:
                self._drop(held)
        self.on_change(held.id)

    def _drop_all_but(self, job_ids: set[str]) -> None:
        for job_id in self._jobs.keys() - job_ids:
            self._drop(self._jobs[job_id])
            # Another process may have cancelled it.
            self.on_change(job_id)

    def _drop(self, held: HeldJob) -> None:
        held.stop_tasks()
        # A job whose lease was lost may have been taken again since.
        if self._jobs.get(held.id) is held:
            del self._jobs[held.id]
            self.engine.forget(held.id)
