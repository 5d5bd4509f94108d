"""What jobs and datasets share: an owner, a row and a folder, created and deleted as one."""

import os
import re
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Any

import sqlalchemy as sa

from services.errors import Invalid, NotFound, Refusal
from services.store import tables
from services.store.store import Store

Row = sa.Row[Any]
_ID = "[0-9a-f]{32}"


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


class Items:
    def __init__(self, store: Store, table: sa.Table, noun: str) -> None:
        self.store, self.database, self.table, self._noun = store, store.database, table, noun

    def folder(self, item_id: str) -> str:
        return f"{self.table.name}/{item_id}"

    def _owned(self, connection: sa.Connection, owner: str, item_id: str) -> Row | None:
        if not re.fullmatch(_ID, item_id):
            return None
        return connection.execute(
            self.table.select().where(self.table.c.id == item_id, self.table.c.owner == owner)
        ).first()

    def get(self, owner: str, item_id: str) -> Row:
        with self.database.reading() as connection:
            row = self._owned(connection, owner, item_id)
        if row is None:
            raise NotFound(f"There is no {self._noun} with this id.")
        return row

    def page(self, owner: str, cursor: str | None, limit: int, *conditions: Any) -> tuple[list[Row], str | None]:
        """Newest first, with the cursor of the next page."""
        columns = self.table.c
        query = self.table.select().where(columns.owner == owner, *conditions)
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

    def repeated(self, caller: Caller) -> Row | None:
        """What an earlier request with the caller's idempotency key made."""
        if caller.idempotency_key is None:
            return None
        with self.database.reading() as connection:
            return self._repeated(connection, caller)

    def _repeated(self, connection: sa.Connection, caller: Caller) -> Row | None:
        same_key = self.table.c.owner == caller.owner, self.table.c.idempotency_key == caller.idempotency_key
        row = connection.execute(self.table.select().where(*same_key)).first() if caller.idempotency_key else None
        if row is not None and row.fingerprint != caller.fingerprint:
            raise Invalid.at("Idempotency-Key", "This key was used before, with another request.")
        return row

    def create(
        self,
        caller: Caller,
        files: dict[str, IO[bytes]],
        values: dict[str, Any],
        also: Callable[[sa.Connection, str], None] = lambda *_: None,
    ) -> Row:
        """Writes the files, then the row. `also` joins the row's transaction, and may refuse."""
        item_id = uuid.uuid4().hex
        folder, n_bytes = self.folder(item_id), sum(file.seek(0, os.SEEK_END) for file in files.values())
        values = values | vars(caller) | {"id": item_id, "n_bytes": n_bytes + values.get("n_bytes", 0)}
        with self.database.writing() as connection:
            self.store.check_quota(connection, values["n_bytes"])
            self.store.mark_loose(connection, folder)
        try:
            for name, content in files.items():
                self.store.files.write(f"{folder}/{name}", content)
            with self.database.writing(alone=True) as connection:
                row = self._repeated(connection, caller)
                if row is None:
                    self.store.check_quota(connection, values["n_bytes"])
                    insert = self.table.insert().values(values | {"created_at": time.time()})
                    row = connection.execute(insert.returning(self.table)).one()
                    also(connection, item_id)
                    connection.execute(tables.loose_folders.delete().where(tables.loose_folders.c.folder == folder))
            return row
        finally:
            # What cannot be removed now stays marked, and is removed later.
            with suppress(Refusal):
                self.store.discard(folder)

    def delete(self, owner: str, item_id: str, check: Callable[[sa.Connection], None] = lambda _: None) -> None:
        """Deleting what is not there succeeds, so that a retry does."""
        with self.database.writing(alone=True) as connection:
            if self._owned(connection, owner, item_id) is None:
                return
            check(connection)
            connection.execute(self.table.delete().where(self.table.c.id == item_id))
            self.store.mark_loose(connection, self.folder(item_id))
        with suppress(Refusal):
            self.store.discard(self.folder(item_id))

    def older_than(self, column: str, seconds: float) -> list[Row]:
        with self.database.reading() as connection:
            return list(connection.execute(self.table.select().where(self.table.c[column] < time.time() - seconds)))
