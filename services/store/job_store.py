"""Jobs, whatever they compute. Only the holder of a job's lease writes results, and a finished job never changes."""

import io
import time
from collections.abc import Callable, Sequence
from typing import IO, Any

import sqlalchemy as sa

from scorewell.services.errors import NotFound, QueueFull
from scorewell.services.store.checksums import Checksum
from scorewell.services.store.dataset_store import DatasetStore
from scorewell.services.store.items import Caller, Items, Record
from scorewell.services.store.snapshot import Snapshot
from scorewell.services.store.store import Store
from scorewell.services.store.tables import checksums, jobs

UNFINISHED = ("queued", "running")
_is_unfinished = jobs.c.status.in_(UNFINISHED)


class JobStore(Items):
    def __init__(self, store: Store) -> None:
        super().__init__(store, jobs, "job")
        self._datasets = DatasetStore(store)

    def queue(
        self,
        caller: Caller,
        files: dict[str, IO[bytes]],
        values: dict[str, Any],
        max_queued: int,
        add_parts: Callable[[sa.Connection, str], None],
    ) -> Record:
        def admit(connection: sa.Connection, job_id: str) -> None:
            queued = sa.select(sa.func.count()).where(jobs.c.owner == caller.owner, _is_unfinished)
            if connection.execute(queued).scalar_one() > max_queued:
                raise QueueFull(f"You have {max_queued:,} unfinished searches, which is the limit (max_queued_jobs).")
            if values["dataset_id"] and not self._datasets.exists(connection, values["dataset_id"]):
                raise NotFound("The dataset was deleted.")
            add_parts(connection, job_id)

        return self.create(caller, files, values | {"status": "queued", "done": 0, "lease_ends": 0}, admit)

    def job(self, job_id: str) -> Record:
        """Whoever owns it."""
        with self.database.reading() as connection:
            row = connection.execute(jobs.select().where(jobs.c.id == job_id, ~jobs.c.deleted)).first()
        if row is None:
            raise NotFound("There is no job with this id.")
        return row

    def with_status(
        self, owner: str, status: str | None, cursor: str | None, limit: int
    ) -> tuple[list[Record], str | None]:
        conditions = [jobs.c.status == status] if status else []
        return self.page(owner, cursor, limit, *conditions)

    def dataset_rows(self, job: Record, n_rows: int) -> Snapshot:
        """The rows that the job's dataset had when the job was submitted."""
        return Snapshot(self._datasets, job.dataset_id, range(n_rows))

    def cancel(self, owner: str, job_id: str) -> None:
        if self.get(owner, job_id).status in UNFINISHED:
            self.database.execute_even_if_full(_cancelling(job_id))

    def cancel_and_delete(self, owner: str, job_id: str) -> None:
        def cancel(connection: sa.Connection) -> None:
            connection.execute(_cancelling(job_id))

        self.delete(owner, job_id, cancel)

    def lease(self, holder: str, seconds: float) -> list[Record]:
        """Renews the holder's leases and takes over those that ran out. Returns all that it now holds."""
        free = _is_unfinished & ((jobs.c.lease_holder == holder) | (jobs.c.lease_ends < self.database.now))
        with self.database.reading() as connection:
            if connection.scalar(sa.select(jobs.c.id).where(free).limit(1)) is None:
                return []
        # Skipping others' locked rows keeps two replicas from deadlocking; our own must never be skipped.
        expired = sa.select(jobs.c.id).where(free).with_for_update(skip_locked=True)
        mine = _is_unfinished & ((jobs.c.lease_holder == holder) | jobs.c.id.in_(expired))
        values = {"lease_holder": holder, "lease_ends": self.database.now + seconds}
        with self.database.writing() as connection:
            return list(connection.execute(jobs.update().where(mine).values(values).returning(jobs)))

    def held_by(self, holder: str) -> Sequence[str]:
        with self.database.reading() as connection:
            return connection.scalars(sa.select(jobs.c.id).where(_is_unfinished, jobs.c.lease_holder == holder)).all()

    def explain_waiting(self, holder: str, reasons: dict[str, str | None]) -> None:
        with self.database.writing() as connection:
            for job_id, reason in reasons.items():
                self.update(connection, holder, job_id, waiting_for=reason)

    def release(self, holder: str | None) -> None:
        """Frees one holder's jobs, or everyone's."""
        held = _is_unfinished if holder is None else _is_unfinished & (jobs.c.lease_holder == holder)
        self.database.execute_even_if_full(jobs.update().where(held).values(lease_holder=None, lease_ends=0))

    def update(self, connection: sa.Connection, holder: str, job_id: str, **values: Any) -> bool:
        """Says whether the job is still the holder's."""
        return bool(connection.execute(_updating(holder, job_id, values)).rowcount)

    def begin_batch(
        self, connection: sa.Connection, holder: str, job_id: str, started_at: float, done: int
    ) -> int | None:
        """Notes a job's progress, and numbers the results that go with it. None if the job is not the holder's."""
        values = {"status": "running", "started_at": started_at, "done": done, "last_batch": jobs.c.last_batch + 1}
        # Whatever a queued job waited for has come.
        values["waiting_for"] = sa.case((jobs.c.status == "running", jobs.c.waiting_for))
        batch: int | None = connection.scalar(_updating(holder, job_id, values).returning(jobs.c.last_batch))
        return batch

    def add_file(self, job_id: str, name: str, content: bytes, scikit_learn: str | None = None) -> None:
        growth = 0 if self.checksums(job_id, name) else len(content)
        grow = jobs.update().where(jobs.c.id == job_id, ~jobs.c.deleted).values(n_bytes=jobs.c.n_bytes + growth)
        row = Checksum.of(content).row(job_id, name, scikit_learn)
        self.store.files.check_present()
        with self.database.writing() as connection:
            if not connection.execute(grow).rowcount:
                return
            connection.execute(self.database.insert_new(checksums), row)
        try:
            self.store.files.write(f"{self.folder(job_id)}/{name}", io.BytesIO(content))
        finally:
            self.discard_if_deleted(job_id)

    def remove_file(self, job_id: str, name: str) -> None:
        if rows := self.checksums(job_id, name):
            self.store.files.delete(f"{self.folder(job_id)}/{name}")
            with self.database.writing() as connection:
                connection.execute(checksums.delete().filter_by(item_id=job_id, name=name))
                connection.execute(jobs.update().filter_by(id=job_id).values(n_bytes=jobs.c.n_bytes - rows[0].n_bytes))

    def finish(self, holder: str, job_id: str, error: str | None, **values: Any) -> str | None:
        """Returns the job's status, which may be another if it was cancelled or its lease was lost."""
        with self.database.writing() as connection:
            self.update(connection, holder, job_id, error=error, **_ended("failed" if error else "succeeded"), **values)
            status: str | None = connection.scalar(sa.select(jobs.c.status).where(jobs.c.id == job_id))
        return status


def _cancelling(job_id: str) -> sa.Update:
    return jobs.update().where(jobs.c.id == job_id, _is_unfinished).values(_ended("cancelled"))


def _ended(status: str) -> dict[str, Any]:
    return {"status": status, "finished_at": time.time(), "waiting_for": None}


def _updating(holder: str, job_id: str, values: dict[str, Any]) -> sa.Update:
    return jobs.update().where(jobs.c.id == job_id, jobs.c.lease_holder == holder, _is_unfinished).values(values)
