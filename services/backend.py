"""Puts the stateful parts together from a configuration, and takes them apart again."""

import logging
import threading
from contextlib import ExitStack, suppress

import filelock
import joblib
import sqlalchemy as sa

from services.config import Config, machine_memory
from services.datasets import Datasets
from services.errors import CannotStart, Refusal, Unavailable, WrongState
from services.jobs.local_engine import LocalEngine
from services.jobs.runner import Runner
from services.jobs.searches import Searches
from services.jobs.task import Engine
from services.jobs.winners import Winners
from services.store.database import Database
from services.store.files import Files
from services.store.items import Store
from services.store.job_store import JobStore

log = logging.getLogger(__name__)

_TIDY_INTERVAL_S = 600
# A younger loose folder may be an upload that is still being written.
_LOOSE_FOR_S = 6 * 3600


class Backend:
    def __init__(self, config: Config) -> None:
        self._config = config
        with ExitStack() as parts:
            self._store = _open_store(config, parts)
            jobs = JobStore(self._store)
            if self._store.database.is_sqlite:
                # The folder's lock shows that whoever was at work here is gone.
                jobs.release(None)
                self._store.clear_loose_folders(0)
            self._runner = Runner(jobs, _engine(config), config.lease_s)
            parts.callback(self._runner.close)
            self.searches, self.winners, self.datasets = (
                Searches(jobs, self._runner),
                Winners(jobs),
                Datasets(self._store),
            )
            self._closing = threading.Event()
            parts.callback(self._closing.set)
            threading.Thread(target=self._keep_tidy, name="tidy", daemon=True).start()
            self._parts = parts.pop_all()

    def close(self) -> None:
        self._parts.close()

    def check(self) -> None:
        with self._store.database.reading() as connection:
            connection.execute(sa.select(1))
        self._store.files.check()
        if not self._runner.is_alive:
            raise Unavailable("The job runner has stopped.")

    def _keep_tidy(self) -> None:
        while True:
            try:
                self._store.clear_loose_folders(_LOOSE_FOR_S)
                if self._config.retention_days is not None:
                    self._delete_older_than(self._config.retention_days * 86400)
            except Refusal as error:
                log.warning("Tidying the store must wait: %s", error.detail)
            if self._closing.wait(_TIDY_INTERVAL_S):
                return

    def _delete_older_than(self, seconds: float) -> None:
        for job in self.searches.store.older_than("finished_at", seconds):
            self.searches.delete(job.owner, job.id)
        for dataset in self.datasets.items.older_than("created_at", seconds):
            with suppress(WrongState):
                self.datasets.delete(dataset.owner, dataset.id)


def _open_store(config: Config, parts: ExitStack) -> Store:
    folder = config.data_dir.resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        parts.enter_context(filelock.FileLock(folder / "lock", timeout=0, thread_local=False))
    except filelock.Timeout:
        raise CannotStart(f"Another Scorewell is using {folder}. Stop it, or choose another data folder.") from None
    except OSError as error:
        raise CannotStart(f"The data folder {folder} cannot be used: {error.strerror}.") from None
    database = Database(sa.URL.create("sqlite", database=str(folder / "scorewell.db")))
    parts.callback(database.close)
    return Store(database, Files(str(folder)), config.storage_quota_bytes)


def _engine(config: Config) -> Engine:
    # joblib's count follows the container's CPU quota.
    n_workers = config.workers or joblib.cpu_count()
    return LocalEngine(n_workers, config.fit_memory_bytes or int(0.8 * machine_memory() / n_workers))
