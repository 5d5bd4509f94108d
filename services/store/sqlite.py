"""SQLite in the data folder, with disk space in reserve so that a full disk can be emptied."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from scorewell.services.errors import Damaged, Refusal, StorageFull, Unavailable
from scorewell.services.store.database import DISK_FULL, NOT_AVAILABLE, READ_ONLY, Database, T
from scorewell.services.store.reserve import Reserve
from scorewell.services.store.writer_lock import WriterLock

_INCREMENTAL = 2
_PAGES_A_STEP = 256


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    # Some builds overwrite every freed page, which would make a deletion need as much room as it frees.
    connection.execute("PRAGMA secure_delete = FAST")


def _pragma(connection: sa.Connection, name: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())


class SQLite(Database):
    now = sa.literal_column("((julianday('now') - 2440587.5) * 86400)", sa.Double)

    def __init__(self, path: Path, *, is_shared: bool) -> None:
        """`is_shared` says that other processes of this server use it too."""
        url, options = sa.URL.create("sqlite", database=str(path)), {"timeout": 60, "isolation_level": None}
        super().__init__(sa.create_engine(url, hide_parameters=True, connect_args=options))
        sa.event.listen(self._engine, "connect", _configure)
        self._path, self._reserve = path, Reserve(path.with_name("reserve"))
        # SQLite has one writer at a time anyway. This keeps the others away from what the reserve has released.
        self._writer = WriterLock(path.parent) if is_shared else threading.RLock()
        self._may_use_reserve = False

    def insert_new(self, table: sa.Table) -> Any:
        return sqlite.insert(table).on_conflict_do_nothing()

    @contextmanager
    def writing(self, *, alone: bool = False) -> Iterator[sa.Connection]:
        with self._writer, self.reading() as connection:
            if not self._may_use_reserve and not self._reserve.fill():
                raise StorageFull(DISK_FULL)
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def even_if_full(self, action: Callable[[], T]) -> T:
        with self._writer:
            was_allowed, self._may_use_reserve = self._may_use_reserve, True
            try:
                while True:
                    try:
                        return action()
                    except StorageFull:
                        if not self._reserve.release_part():
                            raise
                        self._empty_log()
            finally:
                self._may_use_reserve = was_allowed
                if not was_allowed and not self._reserve.fill():
                    self._empty_log()
                    self._reserve.fill()

    def _empty_log(self) -> None:
        """Moves the write-ahead log into the database, unless that would make it grow by more than can be spared."""
        with suppress(Refusal), self.reading() as connection:
            growth = _pragma(connection, "page_count") * _pragma(connection, "page_size") - self._path.stat().st_size
            if growth <= self._reserve.n_bytes // 2 or not self._reserve.disk_is_full:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def shrink(self) -> None:
        with suppress(Refusal):
            while self.even_if_full(self._shrink_a_step):
                pass

    def _shrink_a_step(self) -> bool:
        """Says whether more is left."""
        with self.reading() as connection:
            n_free = _pragma(connection, "freelist_count")
            if n_free < _PAGES_A_STEP or _pragma(connection, "auto_vacuum") != _INCREMENTAL:
                return False
        with self.writing() as connection:
            # Python's driver runs this pragma for one page only, whatever number it is given.
            for _ in range(_PAGES_A_STEP):
                connection.exec_driver_sql("PRAGMA incremental_vacuum(1)").close()
        if n_free < 2 * _PAGES_A_STEP:
            self._empty_log()
        return True

    def tune(self) -> None:
        """Settings that are kept in the file, so they must wait until it is known to be of a format that we write."""
        with suppress(StorageFull, Unavailable), self.reading() as connection:
            if _pragma(connection, "auto_vacuum") != _INCREMENTAL and not self._reserve.disk_is_full:
                connection.exec_driver_sql(f"PRAGMA auto_vacuum = {_INCREMENTAL}")
                connection.exec_driver_sql("VACUUM")
        with self.reading() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        self._empty_log()

    def check(self) -> None:
        with self.reading() as connection:
            connection.exec_driver_sql("SELECT id FROM file_stores").all()
        if not os.access(self._path, os.W_OK):
            raise Unavailable(READ_ONLY if self._path.exists() else "The database's file is gone.")
        if self._reserve.disk_is_full:
            raise StorageFull(DISK_FULL)

    def _refusal(self, error: Exception) -> Refusal | None:
        name = getattr(getattr(error, "orig", None), "sqlite_errorname", None) or ""
        # Without room for its index of the log, SQLite reports a general error.
        may_be_room = name.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN"))
        if name == "SQLITE_FULL" or (may_be_room and self._reserve.disk_is_full):
            return StorageFull(DISK_FULL)
        if name.startswith("SQLITE_READONLY"):
            return Unavailable(READ_ONLY)
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return Damaged(f"The database {self._path.name} is damaged. Restore the data folder from a backup.")
        if isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError | sa.exc.TimeoutError):
            return Unavailable(NOT_AVAILABLE)
        return None
