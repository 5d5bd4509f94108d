"""/datasets: tables that are read once, kept as Parquet, and grown by appending rows."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from weakref import WeakValueDictionary

import polars as pl
import sqlalchemy as sa

from scorewell.schemas.base import Reply
from scorewell.schemas.queries import ReadingOptions
from scorewell.services.checkpoints import borrowed, reserve
from scorewell.services.combining.ranges import may_match
from scorewell.services.combining.traits import Trait
from scorewell.services.datasets.fitting import Shape
from scorewell.services.datasets.merging import N_NEWEST, worth_merging
from scorewell.services.datasets.piece import BYTES_PER_CELL, Piece
from scorewell.services.errors import Damaged, NoRows, StorageFull, WrongState
from scorewell.services.inputs.table import Bounds, Origin, Table
from scorewell.services.notes import Note, Notes
from scorewell.services.store.column_types import unpack_types
from scorewell.services.store.dataset_store import Appended, DatasetStore, Description
from scorewell.services.store.items import Caller, Record, timestamp
from scorewell.services.store.job_store import UNFINISHED
from scorewell.services.store.snapshot import Snapshot
from scorewell.services.store.store import Store
from scorewell.services.store.tables import jobs

log = logging.getLogger(__name__)

# How the file was read, which requests on the dataset need to know.
_READING = ("text_columns", "na_values", "decimal", "label_separator", "date_format", "from_text")
# These matter only to the files that are appended.
_LAYOUT_OPTIONS = {"encoding", "delimiter", "header", "sheet", "trec"}
_NO_ROWS = Note("skipped_rows", "The file holds no rows, so nothing was appended.", [])

Reader = Callable[[ReadingOptions], AbstractContextManager[Table]]


def _describe(dataset: Record) -> Reply:
    shown = {key: dataset.description[key] for key in ("n_rows", "columns", "notes")}
    times = {name: timestamp(getattr(dataset, name)) for name in ("created_at", "appended_at")}
    return {"id": dataset.id, "name": dataset.description.get("name"), **times, **shown}


def _describe_append(appended: Appended, notes: list[Reply]) -> Reply:
    return _describe(appended.dataset) | {
        "notes": notes,
        "first_row": appended.first_row,
        "n_appended": appended.n_rows,
    }


def _names(description: Description) -> list[str]:
    return [column["name"] for column in description["columns"]]


def _notes(table: Table) -> list[Reply]:
    notes = Notes()
    for remark in table.remarks:
        notes.add(*remark)
    return notes.reply()


def _as_table(snapshot: Snapshot, description: Description, dataset_id: str | None) -> Table:
    def pieces_within(bounds: Sequence[Bounds]) -> Table:
        return _as_table(snapshot.pieces_that(lambda ranges: may_match(ranges, bounds)), description, None)

    def origin(_: str, row: int) -> Origin:
        return Origin(snapshot.row_in_dataset(row))

    rows = _names(description), snapshot.n_rows, snapshot.select
    return Table(*rows, dataset_id=dataset_id, pieces_within=pieces_within, origin=origin, **description["reading"])


class Datasets:
    def __init__(self, store: Store) -> None:
        self.items = DatasetStore(store)
        self._merge_locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    def repeated(self, caller: Caller) -> Reply | None:
        """The dataset that an earlier request with the caller's idempotency key made."""
        earlier = self.items.repeated(caller)
        return None if earlier is None else _describe(earlier)

    def add(self, caller: Caller, table: Table, options: ReadingOptions, name: str | None = None) -> Reply:
        reserve(BYTES_PER_CELL * table.n_rows * len(table.names))
        piece = Piece(table.select(table.names), from_text=table.from_text)
        description = piece.as_first() | {
            "name": name,
            "notes": _notes(table),
            "reading": {option: getattr(table, option) for option in _READING},
            "layout_options": options.model_dump(include=_LAYOUT_OPTIONS, exclude_none=True),
        }
        with piece.as_file() as file:
            return _describe(self.items.add(caller, description, file, piece.outline))

    def append(self, caller: Caller, dataset_id: str, options: ReadingOptions, read: Reader) -> Reply:
        """`read` gives the new rows. They are read again if another append changes what they must fit."""
        while True:
            dataset = self.items.get(caller.owner, dataset_id)
            if earlier := self.items.repeated_append(caller, dataset_id):
                return _describe_append(earlier, [])
            if "traits" not in dataset.description:
                self._complete(dataset)
                continue
            try:
                if reply := self._try_to_append(caller, dataset, options, read):
                    return reply
            except NoRows:
                # A day without traffic is no fault of the job that sends it.
                return _describe_append(Appended(dataset, dataset.description["n_rows"], 0), [_NO_ROWS.reply()])

    def _try_to_append(self, caller: Caller, dataset: Record, options: ReadingOptions, read: Reader) -> Reply | None:
        seen = dataset.description
        types = unpack_types(self.items.types(dataset.id, seen["n_rows"]))
        traits = {name: set(map(Trait, own)) for name, own in zip(types, seen["traits"], strict=True)}
        shape = Shape(types, traits, seen["reading"], seen.get("layout_options", {}))
        with read(shape.options(options)) as table:
            reserve(BYTES_PER_CELL * table.n_rows * len(table.names))
            piece = Piece(shape.fit(table, options), from_text=table.from_text)

        def grown(now: Description) -> Description | None:
            if now["revision"] != seen["revision"]:
                return None
            # The first rows may not have shown how numbers are written.
            reading = now["reading"] | {"decimal": now["reading"]["decimal"] or table.decimal}
            return piece.added_to(now, types) | {"reading": reading}

        # Before the rows are stored, since work can be stopped and started again at any checkpoint.
        self._merge_small_pieces(dataset)
        with piece.as_file() as file:
            appended = self.items.append(caller, dataset.id, file, piece.outline, grown)
        return None if appended is None else _describe_append(appended, _notes(table))

    def _complete(self, dataset: Record) -> None:
        """Reads a dataset of an older format once, to learn what new rows must fit."""
        description = dataset.description
        with borrowed(BYTES_PER_CELL * description["n_rows"] * len(description["columns"])):
            frame = self._read(dataset, range(description["n_rows"]))
            piece = Piece(frame, from_text=description["reading"].get("from_text", False))
        self.items.complete(dataset.id, description | piece.as_first(), piece.outline)

    def _read(self, dataset: Record, rows: range) -> pl.DataFrame:
        return Snapshot(self.items, dataset.id, rows).select(_names(dataset.description))

    def _merge_small_pieces(self, dataset: Record) -> None:
        # The lock only saves work. The store itself lets one of two merges of the same pieces through.
        lock = self._merge_locks.setdefault(dataset.id, threading.Lock())
        if not lock.acquire(blocking=False):
            return
        try:
            if small := worth_merging(self.items.newest_pieces(dataset.id, N_NEWEST)):
                self._merge(dataset, small)
        except (Damaged, StorageFull) as error:
            log.warning("The small pieces of dataset %s are not merged: %s", dataset.id, error.detail)
        finally:
            lock.release()

    def _merge(self, dataset: Record, small: Sequence[Record]) -> None:
        rows = range(small[0].first_row, small[-1].first_row + small[-1].n_rows)
        with borrowed(BYTES_PER_CELL * len(rows) * len(dataset.description["columns"])):
            merged = Piece(self._read(dataset, rows).rechunk())
            with merged.as_file() as file:
                self.items.replace(dataset.id, small, file, merged.outline)

    def open(self, owner: str, dataset_id: str) -> Table:
        """The rows that the dataset has now. Those that are appended later are no part of the table."""
        description = self.items.get(owner, dataset_id).description
        table = _as_table(Snapshot(self.items, dataset_id, range(description["n_rows"])), description, dataset_id)
        name = description.get("name")
        table.title = f"dataset {name} ({dataset_id})" if name else f"dataset {dataset_id}"
        return table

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
