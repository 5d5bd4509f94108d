"""Jobs and their fits. Only the holder of a job's lease writes results, and a finished job never changes."""

import io
import time
from collections.abc import Collection, Sequence
from typing import IO, Any

import msgspec
import sqlalchemy as sa

from services.errors import NotFound, QueueFull
from services.jobs.task import Fit
from services.search.plan import Plan, Planned
from services.store.items import Caller, Items, Row
from services.store.store import Store
from services.store.tables import datasets, fits, jobs, plans, predictions

UNFINISHED = ("queued", "running")
TABLE_FILE = "table.parquet"
_ARRAYS_FILE = "arrays.npz"
_MODEL_FILE = "model.skops"
_is_unfinished = jobs.c.status.in_(UNFINISHED)
_read_fit = msgspec.json.Decoder(Fit).decode


class JobStore(Items):
    def __init__(self, store: Store) -> None:
        super().__init__(store, jobs, "job")

    def add(self, caller: Caller, planned: Planned, max_queued: int) -> Row:
        files: dict[str, IO[bytes]] = {_ARRAYS_FILE: io.BytesIO(planned.problem.pack())}
        if planned.own_table is not None:
            files[TABLE_FILE] = io.BytesIO()
            planned.own_table.write_parquet(files[TABLE_FILE])
        plan, dataset_id = msgspec.json.encode(planned.plan), planned.dataset_id

        def admit(connection: sa.Connection, job_id: str) -> None:
            queued = sa.select(sa.func.count()).where(jobs.c.owner == caller.owner, _is_unfinished)
            if connection.execute(queued).scalar_one() > max_queued:
                raise QueueFull(f"You have {max_queued:,} unfinished searches, which is the limit (max_queued_jobs).")
            if dataset_id and connection.scalar(sa.select(datasets.c.id).where(datasets.c.id == dataset_id)) is None:
                raise NotFound("The dataset was deleted.")
            connection.execute(plans.insert().values(job_id=job_id, json=plan))

        values = {
            "status": "queued",
            "done": 0,
            "total": planned.plan.n_fits,
            "lease_ends": 0,
            "dataset_id": dataset_id,
        }
        return self.create(caller, files, values | {"n_bytes": len(plan)}, admit)

    def plan(self, job_id: str) -> Plan:
        with self.database.reading() as connection:
            stored = connection.scalar(sa.select(plans.c.json).where(plans.c.job_id == job_id))
        if stored is None:
            raise NotFound("There is no job with this id.")
        return msgspec.json.decode(stored, type=Plan)

    def fits(self, job_id: str) -> list[Fit]:
        with self.database.reading() as connection:
            return list(map(_read_fit, connection.scalars(sa.select(fits.c.json).where(fits.c.job_id == job_id))))

    def predictions(self, job_id: str) -> dict[int, bytes]:
        query = sa.select(predictions.c.fold, predictions.c.npz).where(predictions.c.job_id == job_id)
        with self.database.reading() as connection:
            return {row.fold: row.npz for row in connection.execute(query.order_by(predictions.c.fold))}

    def predicted_folds(self, job_id: str) -> Sequence[int]:
        with self.database.reading() as connection:
            return connection.scalars(sa.select(predictions.c.fold).where(predictions.c.job_id == job_id)).all()

    def arrays(self, job_id: str) -> bytes:
        return self.store.files.read(f"{self.folder(job_id)}/{_ARRAYS_FILE}")

    def worker_data(self, job: Row, plan: Plan) -> bytes:
        folder = f"{datasets.name}/{job.dataset_id}" if job.dataset_id else self.folder(job.id)
        table = self.store.files.read(f"{folder}/{TABLE_FILE}") if plan.setup.columns else None
        return msgspec.msgpack.encode((plan.setup, self.arrays(job.id), table))

    def model(self, job_id: str) -> bytes:
        return self.store.files.read(f"{self.folder(job_id)}/{_MODEL_FILE}")

    def cancel(self, owner: str, job_id: str) -> None:
        self.get(owner, job_id)
        with self.database.writing() as connection:
            connection.execute(jobs.update().where(jobs.c.id == job_id, _is_unfinished).values(_ended("cancelled")))

    def lease(self, holder: str, seconds: float, waiting_for: str | None) -> list[Row]:
        """Renews the holder's leases and takes over those that ran out. Returns all that it now holds."""
        free = _is_unfinished & ((jobs.c.lease_holder == holder) | (jobs.c.lease_ends < self.database.now))
        with self.database.reading() as connection:
            if connection.scalar(sa.select(jobs.c.id).where(free).limit(1)) is None:
                return []
        # Skipping others' locked rows keeps two replicas from deadlocking; our own must never be skipped.
        expired = sa.select(jobs.c.id).where(free).with_for_update(skip_locked=True)
        mine = _is_unfinished & ((jobs.c.lease_holder == holder) | jobs.c.id.in_(expired))
        values = {"lease_holder": holder, "lease_ends": self.database.now + seconds, "waiting_for": waiting_for}
        with self.database.writing() as connection:
            return list(connection.execute(jobs.update().where(mine).values(values).returning(jobs)))

    def release(self, holder: str | None) -> None:
        """Frees one holder's jobs, or everyone's."""
        held = _is_unfinished if holder is None else _is_unfinished & (jobs.c.lease_holder == holder)
        with self.database.writing() as connection:
            connection.execute(jobs.update().where(held).values(lease_holder=None, lease_ends=0))

    def record(self, holder: str, job_id: str, started_at: float, new: Sequence[Fit], kept: Collection[Fit]) -> None:
        """Stores finished fits, and the predictions of those in `kept`."""
        with self.database.writing() as connection:
            if not _update(connection, holder, job_id, status="running", started_at=started_at):
                return
            encode, n_new = msgspec.json.encode, 0
            rows = [
                {"job_id": job_id, "candidate": fit.candidate, "fold": fit.fold, "json": encode(fit)} for fit in new
            ]
            if rows:
                n_new = len(connection.execute(self.database.insert_new(fits).returning(fits.c.fold), rows).all())
            arrays = [{"job_id": job_id, "fold": fit.fold, "npz": fit.predictions} for fit in kept]
            if arrays:
                connection.execute(self.database.insert_new(predictions), arrays)
            n_bytes = sum(len(row["json"]) for row in rows) + sum(len(row["npz"]) for row in arrays)  # type: ignore[arg-type, misc]
            _update(connection, holder, job_id, done=jobs.c.done + n_new, n_bytes=jobs.c.n_bytes + n_bytes)

    def finish(self, holder: str, job_id: str, error: str | None, model: bytes | None, refit_error: str | None) -> None:
        model_key = f"{self.folder(job_id)}/{_MODEL_FILE}"
        if model is not None:
            self.store.files.write(model_key, io.BytesIO(model))
        values = _ended("failed" if error else "succeeded") | {"error": error, "refit_error": refit_error}
        with self.database.writing() as connection:
            _update(connection, holder, job_id, n_bytes=jobs.c.n_bytes + len(model or b""), **values)
            # The job may have been deleted or cancelled while its model was being written.
            status = connection.scalar(sa.select(jobs.c.status).where(jobs.c.id == job_id))
            if status is None:
                self.store.mark_loose(connection, self.folder(job_id))
        if model is not None and status == "cancelled":
            self.store.files.delete(model_key)


def _ended(status: str) -> dict[str, Any]:
    return {"status": status, "finished_at": time.time(), "waiting_for": None}


def _update(connection: sa.Connection, holder: str, job_id: str, **values: Any) -> bool:
    held = jobs.c.id == job_id, jobs.c.lease_holder == holder, _is_unfinished
    return bool(connection.execute(jobs.update().where(*held).values(values)).rowcount)
