"""The database and the files as one store: its quota, and folders that a crash left half written."""

from dataclasses import dataclass

import sqlalchemy as sa

from scorewell.services.errors import StorageFull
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
