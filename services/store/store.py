"""The database and the files as one store: its quota, and folders that a crash left half written."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

import sqlalchemy as sa

from scorewell.services.errors import Refusal, StorageFull
from scorewell.services.store import tables
from scorewell.services.store.database import Database
from scorewell.services.store.files import Files


@dataclass(frozen=True)
class Store:
    database: Database
    files: Files
    quota_bytes: int | None = None

    def check(self) -> None:
        """Raises unless both parts can be read and written."""
        self.database.check()
        self.files.check()

    @contextmanager
    def adding(self, folder: str, files: dict[str, IO[bytes]], n_bytes: int) -> Iterator[sa.Connection]:
        """Writes a new folder, then yields a transaction. The folder stays only if that calls `keep` and commits."""
        # Writing would make a new, empty store in the place of one that is gone.
        self.files.check_present()
        with self.database.writing() as connection:
            self.check_quota(connection, n_bytes)
            self.mark_loose(connection, folder)
        try:
            for name, content in files.items():
                self.files.write(f"{folder}/{name}", content)
            with self.database.writing(alone=True) as connection:
                yield connection
        finally:
            # What cannot be removed now stays marked, and is removed later.
            with suppress(Refusal):
                self.discard(folder)

    def keep(self, connection: sa.Connection, folder: str) -> None:
        connection.execute(tables.loose_folders.delete().where(tables.loose_folders.c.folder == folder))

    def clear_loose_folders(self, older_than_s: float) -> None:
        loose = tables.loose_folders.c
        with self.database.reading() as connection:
            folders = connection.scalars(
                sa.select(loose.folder).where(loose.since <= self.database.now - older_than_s)
            ).all()
        for folder in folders:
            self.discard(folder)

    def mark_loose(self, connection: sa.Connection, folder: str) -> None:
        connection.execute(
            self.database.insert_new(tables.loose_folders).values(folder=folder, since=self.database.now)
        )

    def discard(self, folder: str) -> None:
        """Removes a folder if it is marked loose: one whose row was committed after all is not."""
        mark = tables.loose_folders.c.folder == folder
        with self.database.reading() as connection:
            if connection.scalar(sa.select(tables.loose_folders.c.folder).where(mark)) is None:
                return
        self.files.delete_folder(folder)
        self.database.execute_even_if_full(tables.loose_folders.delete().where(mark))

    def check_quota(self, connection: sa.Connection, n_bytes: int) -> None:
        if self.quota_bytes is None:
            return
        sums = (sa.select(sa.func.sum(table.c.n_bytes)) for table in (tables.jobs, tables.datasets))
        if n_bytes + sum(connection.scalar(query) or 0 for query in sums) > self.quota_bytes:
            raise StorageFull(
                f"This would pass the storage quota (storage_quota_bytes) of {self.quota_bytes:,} bytes. "
                "Delete jobs or datasets to make room."
            )
