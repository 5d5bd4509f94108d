"""What jobs and datasets share: an owner, a row and a folder, created and deleted as one."""

import logging
import re
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import IO, Any, ClassVar

import sqlalchemy as sa

from scorewell.services.checkpoints import reserve
from scorewell.services.errors import Damaged, Invalid, NotFound, Refusal, Unavailable
from scorewell.services.store import tables
from scorewell.services.store.checksums import Checksum
from scorewell.services.store.store import Store
from scorewell.services.store.stored_table import StoredTable

log = logging.getLogger(__name__)

Record = sa.Row[*tuple[Any, ...]]
TABLE_FILE = "table.parquet"
_ID = "[0-9a-f]{32}"
# Few enough for one transaction to fit into the room that is kept in reserve.
_ROWS_DELETED_AT_ONCE = 1000


@dataclass(frozen=True)
class Caller:
    owner: str = ""
    idempotency_key: str | None = None
    # A hash of the request, to tell a retry from another request with the same key.
    fingerprint: str | None = None


def timestamp(seconds: float | None) -> str | None:
    return (
        None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
    )


def check_same_request(earlier: Record, caller: Caller) -> None:
    if earlier.fingerprint != caller.fingerprint:
        raise Invalid.at("Idempotency-Key", "This key was used before, with another request.")


class Items:
    # The tables in which an item may have too many rows for one transaction. Their keys start with its id.
    part_tables: ClassVar[tuple[sa.Table, ...]] = ()

    def __init__(self, store: Store, table: sa.Table, noun: str) -> None:
        self.store, self.database, self.table, self._noun = store, store.database, table, noun

    def folder(self, item_id: str) -> str:
        return f"{self.table.name}/{item_id}"

    def _named(self, owner: str, item_id: str) -> sa.ColumnElement[bool]:
        if not re.fullmatch(_ID, item_id):
            return sa.false()
        return (self.table.c.id == item_id) & (self.table.c.owner == owner)

    def get(self, owner: str, item_id: str) -> Record:
        query = self.table.select().where(self._named(owner, item_id), ~self.table.c.deleted)
        with self.database.reading() as connection:
            row = connection.execute(query).first()
        if row is None:
            raise NotFound(f"There is no {self._noun} with this id.")
        return row

    def exists(self, connection: sa.Connection, item_id: str) -> bool:
        query = sa.select(self.table.c.id).where(self.table.c.id == item_id, ~self.table.c.deleted)
        return connection.scalar(query) is not None

    def page(self, owner: str, cursor: str | None, limit: int, *conditions: Any) -> tuple[list[Record], str | None]:
        """Newest first, with the cursor of the next page."""
        columns = self.table.c
        query = self.table.select().where(columns.owner == owner, ~columns.deleted, *conditions)
        if cursor:
            if not (parts := re.fullmatch(rf"(\d{{1,12}}\.\d{{1,12}})-({_ID})", cursor, re.ASCII)):
                raise Invalid.at("cursor", "This is not the next_cursor of an earlier page.")
            query = query.where(sa.tuple_(columns.created_at, columns.id) < (float(parts[1]), parts[2]))
        with self.database.reading() as connection:
            rows = list(
                connection.execute(query.order_by(columns.created_at.desc(), columns.id.desc()).limit(limit + 1))
            )
        last = rows[limit - 1] if len(rows) > limit else None
        return rows[:limit], None if last is None else f"{last.created_at!r}-{last.id}"

    def repeated(self, caller: Caller) -> Record | None:
        """What an earlier request with the caller's idempotency key made."""
        if caller.idempotency_key is None:
            return None
        with self.database.reading() as connection:
            return self._repeated(connection, caller)

    def _repeated(self, connection: sa.Connection, caller: Caller) -> Record | None:
        same_key = self.table.c.owner == caller.owner, self.table.c.idempotency_key == caller.idempotency_key
        row = connection.execute(self.table.select().where(*same_key)).first() if caller.idempotency_key else None
        if row is not None:
            check_same_request(row, caller)
        return row

    def create(
        self,
        caller: Caller,
        files: dict[str, IO[bytes]],
        values: dict[str, Any],
        also: Callable[[sa.Connection, str], None] = lambda *_: None,
    ) -> Record:
        """Writes the files, then the row. `also` joins the row's transaction, and may refuse."""
        item_id = uuid.uuid4().hex
        folder, sums = self.folder(item_id), [Checksum.of_file(file).row(item_id, name) for name, file in files.items()]
        n_bytes = sum(checksum["n_bytes"] for checksum in sums)
        values = values | vars(caller) | {"id": item_id, "n_bytes": n_bytes + values.get("n_bytes", 0)}
        with self.store.adding(folder, files, values["n_bytes"]) as connection:
            row = self._repeated(connection, caller)
            if row is None:
                self.store.check_quota(connection, values["n_bytes"])
                insert = self.table.insert().values(values | {"created_at": time.time()})
                row = connection.execute(insert.returning(self.table)).one()
                connection.execute(tables.checksums.insert(), sums)
                also(connection, item_id)
                self.store.keep(connection, folder)
        return row

    def discard_if_deleted(self, item_id: str) -> bool:
        """An item can be deleted while one of its files is being written. Says whether it was."""
        with self.database.reading() as connection:
            if self.exists(connection, item_id):
                return False
        with self.database.writing() as connection:
            self.store.mark_loose(connection, self.folder(item_id))
        self.store.discard(self.folder(item_id))
        return True

    def damaged(self, item_id: str, fault: str) -> Damaged:
        return Damaged.of(f"{self._noun} {item_id}", fault)

    def fault(self, item_id: str, fault: str) -> Refusal:
        """Why something is missing: the item was deleted, the store is gone, or else the item is damaged."""
        with self.database.reading() as connection:
            if not self.exists(connection, item_id):
                return NotFound(f"The {self._noun} {item_id} was deleted.")
        self.store.files.check_present()
        return self.damaged(item_id, fault)

    def _file_fault(self, item_id: str, name: str, fault: str) -> Refusal:
        return self.fault(item_id, f"its file {name} {fault}")

    def checksums(self, item_id: str, name: str) -> list[Record]:
        columns = tables.checksums.c
        query = tables.checksums.select().where(columns.item_id == item_id, columns.name == name)
        with self.database.reading() as connection:
            return list(connection.execute(query))

    def read(self, item_id: str, name: str) -> tuple[bytes, Record]:
        """A file's content, and the row of `checksums` that it matches."""
        reserve(max((row.n_bytes for row in self.checksums(item_id, name)), default=0))
        try:
            content = self.store.files.read(f"{self.folder(item_id)}/{name}")
        except NotFound:
            raise self._file_fault(item_id, name, "is missing") from None
        found = Checksum.of(content)
        # Asked for again, since the file may have been replaced meanwhile.
        for row in self.checksums(item_id, name):
            if found == Checksum(row.n_bytes, row.blocks):
                return content, row
        raise self._file_fault(item_id, name, "does not match its checksum")

    def open_table(self, item_id: str, file: Record) -> StoredTable:
        """`file` has the `name`, `n_bytes` and `blocks` of a row of `checksums`, or just the name if there is none."""
        fault = partial(self._file_fault, item_id, file.name)
        if file.n_bytes is None:
            raise fault("is missing or cannot be read")
        key = f"{self.folder(item_id)}/{file.name}"
        return StoredTable(self.store.files, key, Checksum(file.n_bytes, file.blocks), fault)

    def delete(self, owner: str, item_id: str, also: Callable[[sa.Connection], None] = lambda _: None) -> None:
        """Hides the item in one small transaction, which `also` joins and may refuse. Then removes all of it.

        Deleting what is not there succeeds, so that a retry does.
        """

        def hide() -> bool:
            update = self.table.update().where(self._named(owner, item_id)).values(deleted=True, idempotency_key=None)
            with self.database.writing(alone=True) as connection:
                found = connection.execute(update).rowcount > 0
                if found:
                    also(connection)
            return found

        if self.database.even_if_full(hide):
            try:
                self._remove(item_id)
            except Unavailable as error:
                detail = f"The {self._noun} is no longer listed, but its data is not removed yet. {error.detail}"
                raise Unavailable(f"{detail} Repeat this request, or leave it to the service to try again.") from error

    def finish_deleting(self) -> None:
        """Removes what a crash or a store's refusal left of deleted items."""
        with self.database.reading() as connection:
            ids = connection.scalars(sa.select(self.table.c.id).where(self.table.c.deleted)).all()
        for item_id in ids:
            try:
                self._remove(item_id)
            except Refusal as error:
                log.warning("The deleted %s %s is not removed yet: %s", self._noun, item_id, error.detail)

    def _remove(self, item_id: str) -> None:
        # In a store that is gone for now, the files would only seem to be removed.
        self.store.files.check_present()
        # The files go first, since that needs no room and makes some.
        self.store.files.delete_folder(self.folder(item_id))
        self._remove_parts(item_id)
        self.database.execute_even_if_full(tables.checksums.delete().where(tables.checksums.c.item_id == item_id))
        self.database.execute_even_if_full(self.table.delete().where(self.table.c.id == item_id))
        self.database.shrink()

    def _remove_parts(self, item_id: str) -> None:
        for table in self.part_tables:
            key = table.primary_key.columns
            some = sa.select(*key).where(key[0] == item_id).order_by(*key).limit(_ROWS_DELETED_AT_ONCE)
            while self.database.execute_even_if_full(table.delete().where(sa.tuple_(*key).in_(some))):
                pass

    def older_than(self, columns: Sequence[str], seconds: float) -> list[Record]:
        """An item's age is that of the first of these times that it has."""
        is_old = sa.func.coalesce(*(self.table.c[name] for name in columns), None) < time.time() - seconds
        query = sa.select(self.table.c.owner, self.table.c.id).where(is_old, ~self.table.c.deleted)
        with self.database.reading() as connection:
            return list(connection.execute(query))
