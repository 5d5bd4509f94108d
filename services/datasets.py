"""/datasets: tables that are read once, and kept as Parquet."""

import tempfile

import polars as pl
import sqlalchemy as sa

from scorewell.schemas.base import Reply
from scorewell.services.errors import WrongState
from scorewell.services.inputs.table import Table, column_type
from scorewell.services.notes import Notes
from scorewell.services.store.items import TABLE_FILE, Caller, Items, Record, timestamp
from scorewell.services.store.job_store import UNFINISHED
from scorewell.services.store.store import Store
from scorewell.services.store.tables import datasets, jobs

# How the file was read, which requests on the dataset need to know.
_READING = ("text_columns", "na_values", "decimal", "label_separator", "date_format", "from_text")


def _describe(dataset: Record) -> Reply:
    shown = {key: dataset.description[key] for key in ("n_rows", "columns", "notes")}
    name = dataset.description.get("name")
    return {"id": dataset.id, "name": name, "created_at": timestamp(dataset.created_at), **shown}


def _n_missing(series: pl.Series) -> int:
    return series.null_count() + (int(series.is_nan().sum()) if series.dtype.is_float() else 0)


class Datasets:
    def __init__(self, store: Store) -> None:
        self.items = Items(store, datasets, "dataset")

    def repeated(self, caller: Caller) -> Reply | None:
        """The dataset that an earlier request with the caller's idempotency key made."""
        earlier = self.items.repeated(caller)
        return None if earlier is None else _describe(earlier)

    def add(self, caller: Caller, table: Table, name: str | None = None) -> Reply:
        frame, notes = table.select(table.names), Notes()
        for remark in table.remarks:
            notes.add(*remark)
        description = {
            "name": name,
            "n_rows": table.n_rows,
            "columns": [{"name": s.name, "type": column_type(s.dtype), "n_missing": _n_missing(s)} for s in frame],
            "notes": notes.reply(),
            "reading": {option: getattr(table, option) for option in _READING},
        }
        with tempfile.TemporaryFile() as file:
            frame.write_parquet(file, compression="lz4")
            return _describe(self.items.create(caller, {TABLE_FILE: file}, {"description": description}))

    def open(self, owner: str, dataset_id: str) -> Table:
        description = self.items.get(owner, dataset_id).description
        select = self.items.open_table(dataset_id).select
        names = [column["name"] for column in description["columns"]]
        return Table(names, description["n_rows"], select, dataset_id=dataset_id, **description["reading"])

    def get(self, owner: str, dataset_id: str) -> Reply:
        return _describe(self.items.get(owner, dataset_id))

    def page(self, owner: str, cursor: str | None, limit: int) -> Reply:
        rows, next_cursor = self.items.page(owner, cursor, limit)
        return {"datasets": [_describe(row) for row in rows], "next_cursor": next_cursor}

    def delete(self, owner: str, dataset_id: str) -> None:
        def refuse_if_needed(connection: sa.Connection) -> None:
            needing = sa.select(jobs.c.id).where(jobs.c.dataset_id == dataset_id, jobs.c.status.in_(UNFINISHED))
            if job_id := connection.scalar(needing.limit(1)):
                raise WrongState(f"Job {job_id} still needs this dataset. Wait for it, or cancel it.")

        self.items.delete(owner, dataset_id, refuse_if_needed)
