"""Fits a finished search's winner again, because another version of scikit-learn fitted its stored model."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait

import sklearn

from scorewell.services.checkpoints import checkpoint
from scorewell.services.errors import NotFound, Refusal, Unavailable, WrongState
from scorewell.services.jobs.task import Engine, Member, Outcome, Task
from scorewell.services.search.ranking import winner
from scorewell.services.store.items import Row
from scorewell.services.store.job_store import JobStore

log = logging.getLogger(__name__)

_WAIT_S = 20
_POLL_S = 0.25


class Refits:
    """One at a time, in a worker and within the limits of any fit. A refit goes on when its caller has left."""

    def __init__(self, store: JobStore, engine: Engine) -> None:
        self._store, self._engine = store, engine
        self._thread, self._closing = ThreadPoolExecutor(1, "refit"), threading.Event()
        self._lock = threading.Lock()
        self._refits: dict[str, Future[bytes]] = {}

    def model(self, job: Row, fitted_by: str | None) -> bytes:
        with self._lock:
            if job.id not in self._refits:
                self._refits[job.id] = self._thread.submit(self._refit, job)
            refit = self._refits[job.id]
        why = (
            f"The model of job {job.id} was fitted by scikit-learn {fitted_by or 'of an unknown version'}, "
            f"and this server has {sklearn.__version__}."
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

    def _refit(self, job: Row) -> bytes:
        outcome = self._fit_winner(job)
        if outcome.model is None:
            raise Unavailable(str(outcome.error)) if outcome.retry else WrongState(str(outcome.error))
        try:
            self._store.keep_model(job.id, outcome.model)
            self._forget(job.id)
        except Refusal as error:
            log.warning("The refitted model of job %s could not be stored: %s", job.id, error.detail)
        return outcome.model

    def _fit_winner(self, job: Row) -> Outcome:
        plan = self._store.plan(job.id)
        best, why_none = winner(plan, self._store.fits(job.id))
        if best is None:
            return Outcome(error=why_none)
        data = self._store.worker_data(job, plan)
        task = Task(job.id, None, [[Member(best, plan.candidates[best].steps)]], plan.fit_timeout_s)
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
