"""Fits a finished search's winner again, because another version of scikit-learn fitted its stored model."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Protocol

from scorewell.services.checkpoints import checkpoint
from scorewell.services.errors import NotFound, Refusal, Unavailable, WrongState
from scorewell.services.jobs.task import Engine, Outcome, Task
from scorewell.services.search.choice import choose_winner
from scorewell.services.search.store import SearchStore
from scorewell.services.store.items import Record
from scorewell.services.training.orders import Delivery, Refit

log = logging.getLogger(__name__)

_WAIT_S = 20
_POLL_S = 0.25


class Refitter(Protocol):
    """`Refits`, in this process or in another."""

    def model(self, job: Record, fitted_by: str | None) -> bytes: ...


class Refits:
    """One at a time, in a worker and within the limits of any fit. A refit goes on when its caller has left."""

    def __init__(self, store: SearchStore, engine: Engine) -> None:
        self._store, self._engine = store, engine
        self._thread, self._closing = ThreadPoolExecutor(1, "refit"), threading.Event()
        self._lock = threading.Lock()
        self._refits: dict[str, Future[bytes]] = {}

    def model(self, job: Record, fitted_by: str | None) -> bytes:
        with self._lock:
            if job.id not in self._refits:
                self._refits[job.id] = self._thread.submit(self._refit, job)
            refit = self._refits[job.id]
        why = (
            f"The model of job {job.id} was fitted by scikit-learn {fitted_by or 'of an unknown version'}, "
            f"and this server has {self._store.plan(job.id).library_versions}."
        )
        deadline = time.monotonic() + _WAIT_S
        while not wait([refit], _POLL_S).done:
            checkpoint()
            if time.monotonic() > deadline:
                raise Unavailable(f"{why} It is being fitted again. Try again shortly.")
        self._forget(job.id)
        try:
            return refit.result()
        except (NotFound, WrongState) as error:
            advice = "Submit the search again, or download the model and load it with its own version."
            raise WrongState(f"{why} It cannot be fitted again. {error.detail} {advice}") from None

    def _forget(self, job_id: str) -> None:
        with self._lock:
            self._refits.pop(job_id, None)

    def _refit(self, job: Record) -> bytes:
        outcome = self._fit_winner(job)
        if outcome.interruption is not None:
            raise Unavailable(outcome.interruption) if outcome.may_retry else WrongState(outcome.interruption)
        delivery = Delivery.from_parts(outcome.parts)
        if delivery.file is None:
            raise WrongState(str(delivery.summary.error))
        try:
            self._store.keep_model(job.id, delivery.file, self._store.plan(job.id).library_versions)
            self._forget(job.id)
        except Refusal as error:
            log.warning("The refitted model of job %s could not be stored: %s", job.id, error.detail)
        return delivery.file

    def _fit_winner(self, job: Record) -> Outcome:
        plan = self._store.plan(job.id)
        winner = choose_winner(plan, self._store.trials(job.id, plan))
        if winner is None:
            raise WrongState("No candidate has a score.")
        data = self._store.worker_data(job, plan)
        task = Task(job.id, Refit(winner.member), plan.fit_timeout_s)
        running = self._engine.submit(task, lambda: data)
        try:
            while not wait([running.outcome], _POLL_S).done:
                # This raises once the job has been deleted.
                self._store.get(job.owner, job.id)
                if self._closing.is_set():
                    raise Unavailable("The server is stopping.")
            return running.outcome.result()
        finally:
            running.stop()
            self._engine.forget(job.id)

    def close(self) -> None:
        self._closing.set()
        self._thread.shutdown(wait=False, cancel_futures=True)
