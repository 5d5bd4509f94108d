"""What is stored of a search: its plan, candidates, fits, predictions and model."""

import io
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, TypeVar
from zipfile import BadZipFile

import msgspec
import polars as pl
import sqlalchemy as sa
from isal.isal_zlib import crc32

from scorewell.services.errors import NotFound, Refusal
from scorewell.services.inputs.table import read_parquet
from scorewell.services.jobs.task import JobData
from scorewell.services.search.plan import Plan, Planned
from scorewell.services.search.trials import Candidate, Trial, trials_of
from scorewell.services.store.items import TABLE_FILE, Caller, Record
from scorewell.services.store.job_store import JobStore
from scorewell.services.store.tables import candidates, fits, jobs, plans, predictions
from scorewell.services.training.data import unpack_arrays
from scorewell.services.training.orders import Fit

T = TypeVar("T")

_ARRAYS_FILE = "arrays.npz"
_MODEL_FILE = "model.skops"
_OTHER_COLUMNS_FILE = "columns.parquet"
# Larger predictions go into files. Not all do, since leave-one-out would make a file for every row.
_PREDICTION_BYTES_IN_A_ROW = 2**18
_read_plan = msgspec.json.Decoder(Plan).decode
_read_candidate = msgspec.json.Decoder(Candidate).decode
_read_fit = msgspec.json.Decoder(Fit).decode


@dataclass(frozen=True)
class Changes:
    candidates: dict[int, Candidate]
    fits: list[Fit]


class SearchStore(JobStore):
    part_tables = (candidates, fits, predictions)

    def add(self, caller: Caller, planned: Planned, max_queued: int, name: str | None = None) -> Record:
        files: dict[str, IO[bytes]] = {_ARRAYS_FILE: io.BytesIO(planned.data.pack())}
        for file, table in ((TABLE_FILE, planned.own_table), (_OTHER_COLUMNS_FILE, planned.other_columns)):
            if table is not None and table.width:
                files[file] = io.BytesIO()
                table.write_parquet(files[file])
        plan = _encoded(planned.plan)
        rows = [{"number": number, **_encoded(candidate)} for number, candidate in enumerate(planned.candidates)]

        def add_parts(connection: sa.Connection, job_id: str) -> None:
            connection.execute(plans.insert().values(job_id=job_id, **plan))
            connection.execute(candidates.insert().values(job_id=job_id), rows)

        n_bytes = sum(len(row["json"]) for row in (plan, *rows))
        values: dict[str, Any] = {"total": planned.plan.n_fits, "dataset_id": planned.dataset_id, "n_bytes": n_bytes}
        values |= {"name": name, "estimators": planned.plan.estimators, "scoring": planned.plan.setup.scoring}
        return self.queue(caller, files, values, max_queued, add_parts)

    def _decoded(self, job_id: str, what: str, row: Record, decode: Callable[[bytes], T]) -> T:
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

    def changes(self, job_id: str, first_batch: int) -> Changes:
        """What was stored or changed from a batch on. Batch 0 is the start."""

        def newer(table: sa.Table) -> sa.ColumnElement[bool]:
            return (table.c.job_id == job_id) & (table.c.batch >= first_batch)

        with self.database.reading() as connection:
            candidate_rows = connection.execute(candidates.select().where(newer(candidates))).all()
            fit_rows = connection.execute(sa.select(fits.c.json, fits.c.crc).where(newer(fits))).all()
        return Changes(
            {row.number: self._decoded(job_id, "a candidate", row, _read_candidate) for row in candidate_rows},
            [self._decoded(job_id, "a fit", row, _read_fit) for row in fit_rows],
        )

    def trials(self, job_id: str, plan: Plan) -> list[Trial]:
        stored = self.changes(job_id, 0)
        if len(stored.candidates) != plan.n_candidates:
            # This raises if they are missing because the job is being deleted.
            self.job(job_id)
            raise self.damaged(job_id, "some of its candidates are missing from the database")
        return trials_of((stored.candidates[number] for number in range(plan.n_candidates)), stored.fits, plan.n_splits)

    def record(
        self,
        holder: str,
        job_id: str,
        started_at: float,
        n_settled: int,
        new_fits: Sequence[Fit],
        changed: Mapping[int, Candidate],
    ) -> bool:
        """Stores one batch of progress. Says whether the job is still the holder's."""
        with self.database.writing() as connection:
            batch = self.begin_batch(connection, holder, job_id, started_at, n_settled)
            if batch is None:
                return False
            if new_fits:
                rows = [{"candidate": fit.candidate, "fold": fit.fold, **_encoded(fit)} for fit in new_fits]
                insert = self.database.insert_new(fits).values(job_id=job_id, batch=batch)
                sizes = connection.execute(insert.returning(sa.func.length(fits.c.json)), rows).scalars().all()
                self.update(connection, holder, job_id, n_bytes=jobs.c.n_bytes + sum(sizes))
            if changed:
                rows = [{"which": number, **_encoded(candidate)} for number, candidate in changed.items()]
                named = candidates.c.job_id == job_id, candidates.c.number == sa.bindparam("which")
                connection.execute(candidates.update().where(*named).values(batch=batch), rows)
            return True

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

    def keep_predictions(self, holder: str, job_id: str, by_fold: Mapping[int, bytes]) -> None:
        rows, n_bytes = [], 0
        for fold, packed in by_fold.items():
            if len(packed) > _PREDICTION_BYTES_IN_A_ROW:
                self.add_file(job_id, _predictions_file(fold), packed)
                packed = b""
            rows.append({"job_id": job_id, "fold": fold, "npz": packed})
            n_bytes += len(packed)
        with self.database.writing() as connection:
            if self.update(connection, holder, job_id, n_bytes=jobs.c.n_bytes + n_bytes):
                connection.execute(self.database.insert_new(predictions), rows)

    def arrays(self, job_id: str) -> bytes:
        return self.read(job_id, _ARRAYS_FILE)[0]

    def other_columns(self, job: Record, plan: Plan) -> pl.DataFrame:
        """Of the search's table: from its dataset, or from the job's own copy."""
        names = list(plan.other_columns)
        if job.dataset_id:
            return self.dataset_rows(job, plan.n_samples).select(names)
        return read_parquet(io.BytesIO(self.read(job.id, _OTHER_COLUMNS_FILE)[0]), names)

    def worker_data(self, job: Record, plan: Plan) -> JobData:
        """The setup, the arrays, and a table as Parquet, which is empty for a matrix."""
        if not plan.setup.columns:
            table = b""
        elif job.dataset_id:
            table = self.dataset_rows(job, plan.n_samples).as_parquet([column.name for column in plan.setup.columns])
        else:
            table = self.read(job.id, TABLE_FILE)[0]
        return msgspec.msgpack.encode(plan.setup), self.arrays(job.id), table

    def has_model(self, job_id: str) -> bool:
        return bool(self.checksums(job_id, _MODEL_FILE))

    def model(self, job_id: str) -> tuple[bytes, str | None]:
        """With the versions of the libraries that fitted it, if those are known."""
        content, checksum = self.read(job_id, _MODEL_FILE)
        return content, checksum.scikit_learn

    def keep_model(self, job_id: str, model: bytes, library_versions: str) -> None:
        self.add_file(job_id, _MODEL_FILE, model, library_versions)

    def finish(self, holder: str, job_id: str, error: str | None, **values: Any) -> str | None:
        status = super().finish(holder, job_id, error, **values)
        if status in ("cancelled", "failed"):
            # What cannot be removed now goes with the job.
            with suppress(Refusal):
                self.remove_file(job_id, _MODEL_FILE)
        return status


def _predictions_file(fold: int) -> str:
    return f"predictions-{fold}.npz"


def _encoded(value: msgspec.Struct) -> dict[str, Any]:
    text = msgspec.json.encode(value)
    return {"json": text, "crc": crc32(text)}
