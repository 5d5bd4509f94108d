"""Puts the stateful parts together from a configuration, and takes them apart again."""

import logging
import threading
from contextlib import ExitStack, closing, suppress
from functools import partial
from importlib.util import find_spec

import joblib

from scorewell.services.config import Config
from scorewell.services.datasets.datasets import Datasets
from scorewell.services.errors import CannotStart, Refusal, Unavailable, WrongState
from scorewell.services.jobs.local_engine import LocalEngine
from scorewell.services.jobs.runner import Runner, RunnerControls
from scorewell.services.jobs.task import Engine
from scorewell.services.machine import SMALLEST_WORKER_BYTES, worker_memory, workers_that_fit
from scorewell.services.readiness import Readiness
from scorewell.services.search.job import SearchJob
from scorewell.services.search.refits import Refits, Refitter
from scorewell.services.search.results import Results
from scorewell.services.search.searches import Searches
from scorewell.services.search.store import SearchStore
from scorewell.services.search.winners import Winners
from scorewell.services.store.opening import join_store, open_store
from scorewell.services.training.orders import WORKER_PROGRAM

log = logging.getLogger(__name__)

_TIDY_INTERVAL_S = 600
# A younger loose folder may be an upload that is still being written.
_LOOSE_FOR_S = 6 * 3600


class Services:
    """What requests use."""

    def __init__(self, jobs: SearchStore, runner: RunnerControls, refits: Refitter, parts: ExitStack) -> None:
        """Takes over `parts`, to close them."""
        self._store, self._jobs, self.runner, self.refits = jobs.store, jobs, runner, refits
        results = Results(jobs)
        self.searches, self.winners = Searches(jobs, runner, results), Winners(jobs, refits, results)
        self.datasets = Datasets(self._store)
        self.readiness = parts.enter_context(closing(Readiness(self._check)))
        self._parts = parts.pop_all()

    def close(self) -> None:
        self._parts.close()

    def _check(self) -> None:
        try:
            self._store.check()
            self.runner.check()
        except Refusal as error:
            raise Unavailable(error.detail) from error


class GuestBackend(Services):
    """Uses the store of a `Backend` in another process of the same server, which also runs the jobs."""

    def __init__(self, config: Config, runner: RunnerControls, refits: Refitter) -> None:
        with ExitStack() as parts:
            super().__init__(SearchStore(join_store(config, parts)), runner, refits, parts)


class Backend(Services):
    """Opens the store, runs its jobs and keeps it tidy."""

    def __init__(self, config: Config, *, has_guests: bool = False) -> None:
        self._config = config
        _check_extras(config)
        with ExitStack() as parts:
            jobs = SearchStore(open_store(config, parts, is_shared=has_guests))
            if config.database_url is None:
                # The folder's lock shows that whoever was at work here is gone.
                with suppress(Refusal):
                    jobs.release(None)
                    jobs.store.clear_loose_folders(0)
            engine = _engine(config)
            runner = parts.enter_context(closing(Runner(jobs, engine, partial(SearchJob, jobs), config.lease_s)))
            refits = parts.enter_context(closing(Refits(jobs, engine)))
            self._closing = threading.Event()
            parts.callback(self._closing.set)
            super().__init__(jobs, runner, refits, parts)
        threading.Thread(target=self._keep_tidy, name="tidy", daemon=True).start()

    def _keep_tidy(self) -> None:
        while True:
            for chore in (self._finish_deleting, self._clear_loose_folders, self._delete_expired):
                try:
                    chore()
                except Refusal as error:
                    log.warning("Tidying the store must wait: %s", error.detail)
            if self._closing.wait(_TIDY_INTERVAL_S):
                return

    def _finish_deleting(self) -> None:
        self._jobs.finish_deleting()
        self.datasets.items.finish_deleting()

    def _clear_loose_folders(self) -> None:
        self._store.clear_loose_folders(_LOOSE_FOR_S)

    def _delete_expired(self) -> None:
        if self._config.retention_days is None:
            return
        seconds = self._config.retention_days * 86400
        # An item whose files stay is hidden all the same, and `finish_deleting` reports it.
        for job in self._jobs.older_than(["finished_at"], seconds):
            with suppress(Unavailable):
                self.searches.delete(job.owner, job.id)
        for dataset in self.datasets.items.older_than(["appended_at", "created_at"], seconds):
            with suppress(Unavailable, WrongState):
                self.datasets.delete(dataset.owner, dataset.id)


def _check_extras(config: Config) -> None:
    on_s3 = config.storage_url and config.storage_url.get_secret_value().startswith("s3://")
    for used, module in ((config.dask_address, "distributed"), (config.database_url, "psycopg"), (on_s3, "s3fs")):
        if used and find_spec(module) is None:
            raise CannotStart(f"These settings need {module}. Install the extra scorewell[cluster].")
    if config.dask_address and config.workers:
        raise CannotStart(
            "SCOREWELL_WORKERS sizes the local pool, which SCOREWELL_DASK_ADDRESS replaces. Set only one."
        )


def _engine(config: Config) -> Engine:
    if config.dask_address:
        from scorewell.services.jobs.dask_engine import DaskEngine

        return DaskEngine(WORKER_PROGRAM, config.dask_address, config.fit_memory_bytes)
    # joblib's count follows the container's CPU quota.
    n_workers = config.workers or workers_that_fit(joblib.cpu_count(), config.fit_memory_bytes)
    fit_memory_bytes = config.fit_memory_bytes or worker_memory(n_workers)
    if n_workers > 1 and not config.fit_memory_bytes and fit_memory_bytes < SMALLEST_WORKER_BYTES:
        raise CannotStart(
            f"Each of {n_workers:,} workers would get {fit_memory_bytes:,} bytes of memory, too little for any fit. "
            "Lower SCOREWELL_WORKERS, or leave it out."
        )
    return LocalEngine(WORKER_PROGRAM, n_workers, fit_memory_bytes)
