"""Jobs and their fits. Only the holder of a job's lease writes results, and a finished job never changes."""

import io
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import IO, Any, TypeVar
from zipfile import BadZipFile

import msgspec
import sklearn
import sqlalchemy as sa
from isal.isal_zlib import crc32

from scorewell.services.errors import NotFound, QueueFull, Refusal
from scorewell.services.jobs.task import Fit, JobData
from scorewell.services.search.plan import Plan, Planned
from scorewell.services.search.problem import unpack_arrays
from scorewell.services.store.checksums import Checksum
from scorewell.services.store.items import TABLE_FILE, Caller, Items, Row
from scorewell.services.store.store import Store
from scorewell.services.store.tables import checksums, datasets, fits, jobs, plans, predictions

T = TypeVar("T")

UNFINISHED = ("queued", "running")
_ARRAYS_FILE = "arrays.npz"
_MODEL_FILE = "model.skops"
# Larger predictions go into files. Not all do, since leave-one-out would make a file for every row.
_PREDICTION_BYTES_IN_A_ROW = 2**18
# Few enough for one transaction to fit into the room that is kept in reserve.
_ROWS_DELETED_AT_ONCE = 1000
_is_unfinished = jobs.c.status.in_(UNFINISHED)
_read_plan = msgspec.json.Decoder(Plan).decode
_read_fit = msgspec.json.Decoder(Fit).decode


class JobStore(Items):
    def __init__(self, store: Store) -> None:
        super().__init__(store, jobs, "job")
        self._datasets = Items(store, datasets, "dataset")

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
            if dataset_id and not self._datasets.exists(connection, dataset_id):
                raise NotFound("The dataset was deleted.")
            connection.execute(plans.insert().values(job_id=job_id, json=plan, crc=crc32(plan)))

        values = {
            "status": "queued",
            "done": 0,
            "total": planned.plan.n_fits,
            "lease_ends": 0,
            "dataset_id": dataset_id,
        }
        return self.create(caller, files, values | {"n_bytes": len(plan)}, admit)

    def job(self, job_id: str) -> Row:
        """Whoever owns it."""
        with self.database.reading() as connection:
            row = connection.execute(jobs.select().where(jobs.c.id == job_id, ~jobs.c.deleted)).first()
        if row is None:
            raise NotFound("There is no job with this id.")
        return row

    def _decoded(self, job_id: str, what: str, row: Row, decode: Callable[[bytes], T]) -> T:
        # Damage can turn a value into one of another type.
        with suppress(msgspec.DecodeError, UnicodeDecodeError, TypeError):
            if row.crc is None or row.crc == crc32(row.json):
                return decode(row.json)
        raise self.damaged(job_id, f"{what} in the database is not as it was written")

    def plan(self, job_id: str) -> Plan:
        with self.database.reading() as connection:
            row = connection.execute(plans.select().where(plans.c.job_id == job_id)).first()
        if row is None:
            raise NotFound("There is no job with this id.")
        return self._decoded(job_id, "its plan", row, _read_plan)

    def fits(self, job_id: str) -> list[Fit]:
        return self.fits_from(job_id, 0)[0]

    def fits_from(self, job_id: str, batch: int) -> tuple[list[Fit], int]:
        """The fits from a batch on, and the batch to ask for next time."""
        query = sa.select(fits.c.json, fits.c.crc, fits.c.batch).where(fits.c.job_id == job_id, fits.c.batch >= batch)
        with self.database.reading() as connection:
            rows = connection.execute(query).all()
        next_batch = max((row.batch + 1 for row in rows), default=batch)
        return [self._decoded(job_id, "a fit", row, _read_fit) for row in rows], next_batch

    def predictions(self, job_id: str) -> list[dict[str, Any]]:
        """The arrays of each stored fold, in the folds' order."""
        query = sa.select(predictions.c.fold, predictions.c.npz).where(predictions.c.job_id == job_id)
        with self.database.reading() as connection:
            rows = connection.execute(query.order_by(predictions.c.fold)).all()
        try:
            return [unpack_arrays(row.npz or self.read(job_id, _predictions_file(row.fold))[0]) for row in rows]
        except (BadZipFile, ValueError, EOFError, NotImplementedError):
            # The arrays are packed as a zip archive, which has checksums of its own.
            raise self.damaged(job_id, "its predictions in the database are not as they were written") from None

    def predicted_folds(self, job_id: str) -> Sequence[int]:
        with self.database.reading() as connection:
            return connection.scalars(sa.select(predictions.c.fold).where(predictions.c.job_id == job_id)).all()

    def arrays(self, job_id: str) -> bytes:
        return self.read(job_id, _ARRAYS_FILE)[0]

    def worker_data(self, job: Row, plan: Plan) -> JobData:
        table = b""
        if plan.setup.columns:
            holder, item_id = (self._datasets, job.dataset_id) if job.dataset_id else (self, job.id)
            table = holder.read(item_id, TABLE_FILE)[0]
        return JobData(msgspec.msgpack.encode(plan.setup), self.arrays(job.id), table)

    def has_model(self, job_id: str) -> bool:
        return bool(self.checksums(job_id, _MODEL_FILE))

    def model(self, job_id: str) -> tuple[bytes, str | None]:
        """With the version of scikit-learn that fitted it, if that is known."""
        content, checksum = self.read(job_id, _MODEL_FILE)
        return content, checksum.scikit_learn

    def cancel(self, owner: str, job_id: str) -> None:
        if self.get(owner, job_id).status in UNFINISHED:
            self.database.execute_even_if_full(_cancelling(job_id))

    def cancel_and_delete(self, owner: str, job_id: str) -> None:
        def cancel(connection: sa.Connection) -> None:
            connection.execute(_cancelling(job_id))

        self.delete(owner, job_id, cancel)

    def _remove_parts(self, item_id: str) -> None:
        for table in (fits, predictions):
            key = table.primary_key.columns
            some = sa.select(*key).where(table.c.job_id == item_id).order_by(*key).limit(_ROWS_DELETED_AT_ONCE)
            while self.database.execute_even_if_full(table.delete().where(sa.tuple_(*key).in_(some))):
                pass

    def lease(self, holder: str, seconds: float) -> list[Row]:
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
                _update(connection, holder, job_id, waiting_for=reason)

    def release(self, holder: str | None) -> None:
        """Frees one holder's jobs, or everyone's."""
        held = _is_unfinished if holder is None else _is_unfinished & (jobs.c.lease_holder == holder)
        self.database.execute_even_if_full(jobs.update().where(held).values(lease_holder=None, lease_ends=0))

    def record(self, holder: str, job_id: str, started_at: float, new: Sequence[Fit]) -> bool:
        """Stores finished fits. Says whether the job is still the holder's."""
        # Whatever a queued job waited for has come.
        waiting_for = sa.case((jobs.c.status == "running", jobs.c.waiting_for))
        with self.database.writing() as connection:
            if not _update(
                connection, holder, job_id, status="running", started_at=started_at, waiting_for=waiting_for
            ):
                return False
            if new:
                batch = connection.scalar(sa.select(jobs.c.done).where(jobs.c.id == job_id))
                rows = [{"job_id": job_id, "batch": batch, **_fit_row(fit)} for fit in new]
                insert = self.database.insert_new(fits).returning(sa.func.length(fits.c.json))
                sizes = connection.execute(insert, rows).scalars().all()
                _update(connection, holder, job_id, done=jobs.c.done + len(sizes), n_bytes=jobs.c.n_bytes + sum(sizes))
            return True

    def keep_predictions(self, holder: str, job_id: str, kept: Collection[Fit]) -> None:
        rows, n_bytes = [], 0
        for fit in kept:
            packed = fit.predictions or b""
            if len(packed) > _PREDICTION_BYTES_IN_A_ROW:
                self._add_file(job_id, _predictions_file(fit.fold), packed)
                packed = b""
            rows.append({"job_id": job_id, "fold": fit.fold, "npz": packed})
            n_bytes += len(packed)
        with self.database.writing() as connection:
            if _update(connection, holder, job_id, n_bytes=jobs.c.n_bytes + n_bytes):
                connection.execute(self.database.insert_new(predictions), rows)

    def keep_model(self, job_id: str, model: bytes) -> None:
        self._add_file(job_id, _MODEL_FILE, model, sklearn.__version__)

    def _add_file(self, job_id: str, name: str, content: bytes, scikit_learn: str | None = None) -> None:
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
            self._discard_if_deleted(job_id)

    def _discard_if_deleted(self, job_id: str) -> None:
        """A job can be deleted while one of its files is being written."""
        with self.database.reading() as connection:
            if self.exists(connection, job_id):
                return
        with self.database.writing() as connection:
            self.store.mark_loose(connection, self.folder(job_id))
        self.store.discard(self.folder(job_id))

    def finish(self, holder: str, job_id: str, error: str | None, refit_error: str | None) -> None:
        values = _ended("failed" if error else "succeeded") | {"error": error, "refit_error": refit_error}
        with self.database.writing() as connection:
            _update(connection, holder, job_id, **values)
            status = connection.scalar(sa.select(jobs.c.status).where(jobs.c.id == job_id))
        if status in ("cancelled", "failed"):
            # What cannot be removed now goes with the job.
            with suppress(Refusal):
                self._drop_model(job_id)

    def _drop_model(self, job_id: str) -> None:
        if rows := self.checksums(job_id, _MODEL_FILE):
            self.store.files.delete(f"{self.folder(job_id)}/{_MODEL_FILE}")
            with self.database.writing() as connection:
                connection.execute(checksums.delete().filter_by(item_id=job_id, name=_MODEL_FILE))
                connection.execute(jobs.update().filter_by(id=job_id).values(n_bytes=jobs.c.n_bytes - rows[0].n_bytes))


def _predictions_file(fold: int) -> str:
    return f"predictions-{fold}.npz"


def _fit_row(fit: Fit) -> dict[str, Any]:
    encoded = msgspec.json.encode(fit)
    return {"candidate": fit.candidate, "fold": fit.fold, "json": encoded, "crc": crc32(encoded)}


def _cancelling(job_id: str) -> sa.Update:
    return jobs.update().where(jobs.c.id == job_id, _is_unfinished).values(_ended("cancelled"))


def _ended(status: str) -> dict[str, Any]:
    return {"status": status, "finished_at": time.time(), "waiting_for": None}


def _update(connection: sa.Connection, holder: str, job_id: str, **values: Any) -> bool:
    held = jobs.c.id == job_id, jobs.c.lease_holder == holder, _is_unfinished
    return bool(connection.execute(jobs.update().where(*held).values(values)).rowcount)
