"""Datasets as lists of pieces. A piece is a Parquet file that never changes, and a row keeps its number for good.

So the first n rows of a dataset are a fixed state of it, whatever is appended or merged afterwards.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import sqlalchemy as sa
from isal.isal_zlib import crc32

from scorewell.services.errors import NotFound, Refusal
from scorewell.services.store.checksums import Checksum
from scorewell.services.store.items import TABLE_FILE, Caller, Items, Record, check_same_request
from scorewell.services.store.store import Store
from scorewell.services.store.tables import appends, checksums, datasets, pieces

Description = dict[str, Any]

_has_checksum = (checksums.c.item_id == pieces.c.dataset_id) & (checksums.c.name == pieces.c.name)
_PLACES = (pieces.c.first_row, pieces.c.n_rows, pieces.c.name, pieces.c.layout)
_listing = sa.select(*_PLACES, checksums.c.n_bytes, checksums.c.blocks).outerjoin(checksums, _has_checksum)


@dataclass(frozen=True)
class Outline:
    """What is known of a piece without its file."""

    n_rows: int
    layout: str
    # The dataset's types once it had these rows.
    types: bytes
    # Each column's least and greatest values.
    ranges: bytes

    def row(self) -> dict[str, Any]:
        return vars(self) | {"crc": crc32(self.types + self.ranges)}


@dataclass(frozen=True)
class Appended:
    dataset: Record
    first_row: int
    n_rows: int


class DatasetStore(Items):
    part_tables = (appends, pieces)

    def __init__(self, store: Store) -> None:
        super().__init__(store, datasets, "dataset")

    def add(self, caller: Caller, description: Description, file: IO[bytes], outline: Outline) -> Record:
        def add_piece(connection: sa.Connection, dataset_id: str) -> None:
            place = {"dataset_id": dataset_id, "first_row": 0, "name": TABLE_FILE}
            connection.execute(pieces.insert().values(place | outline.row()))

        return self.create(caller, {TABLE_FILE: file}, {"description": description}, add_piece)

    def complete(self, dataset_id: str, description: Description, outline: Outline) -> None:
        """Notes what a dataset of an older format lacks, unless another request has just done so."""
        with self.database.writing(alone=True) as connection:
            update = pieces.update().filter_by(dataset_id=dataset_id, layout=None).values(outline.row())
            if connection.execute(update).rowcount:
                connection.execute(datasets.update().filter_by(id=dataset_id).values(description=description))

    def pieces_of(self, dataset_id: str, rows: range) -> list[Record]:
        """The pieces that now hold these rows, in order and with their checksums."""
        overlaps = (pieces.c.first_row < rows.stop) & (pieces.c.first_row + pieces.c.n_rows > rows.start)
        query = _listing.where(pieces.c.dataset_id == dataset_id, overlaps).order_by(pieces.c.first_row)
        with self.database.reading() as connection:
            found = list(connection.execute(query))
        starts, stops = [piece.first_row for piece in found], [piece.first_row + piece.n_rows for piece in found]
        if not found or starts[0] > rows.start or stops[-1] < rows.stop or starts[1:] != stops[:-1]:
            raise self.fault(dataset_id, "some of its pieces are missing from the database")
        return found

    def newest_pieces(self, dataset_id: str, count: int) -> list[Record]:
        query = _listing.where(pieces.c.dataset_id == dataset_id).order_by(pieces.c.first_row.desc()).limit(count)
        with self.database.reading() as connection:
            return list(connection.execute(query))[::-1]

    def types(self, dataset_id: str, n_rows: int) -> bytes:
        """The dataset's types when it had so many rows."""
        query = pieces.select().where(pieces.c.dataset_id == dataset_id, pieces.c.first_row < n_rows)
        found = self._outlines(dataset_id, query.order_by(pieces.c.first_row.desc()).limit(1))
        if not found:
            raise self.fault(dataset_id, "some of its pieces are missing from the database")
        return bytes(found[0].types)

    def ranges(self, dataset_id: str) -> dict[str, bytes]:
        """By the piece's name."""
        query = pieces.select().where(pieces.c.dataset_id == dataset_id)
        return {piece.name: piece.ranges for piece in self._outlines(dataset_id, query)}

    def _outlines(self, dataset_id: str, query: Any) -> list[Record]:
        with self.database.reading() as connection:
            found = list(connection.execute(query.where(pieces.c.layout.is_not(None))))
        for piece in found:
            are_bytes = isinstance(piece.types, bytes) and isinstance(piece.ranges, bytes)
            if not are_bytes or piece.crc != crc32(piece.types + piece.ranges):
                raise self.damaged(dataset_id, "a piece's entry in the database is not as it was written")
        return found

    def repeated_append(self, caller: Caller, dataset_id: str) -> Appended | None:
        """What an earlier request with the caller's idempotency key appended to this dataset."""
        with self.database.reading() as connection:
            return self._repeated_append(connection, caller, dataset_id)

    def _repeated_append(self, connection: sa.Connection, caller: Caller, dataset_id: str) -> Appended | None:
        if caller.idempotency_key is None:
            return None
        query = appends.select().filter_by(dataset_id=dataset_id, idempotency_key=caller.idempotency_key)
        earlier = connection.execute(query).first()
        if earlier is None:
            return None
        check_same_request(earlier, caller)
        return Appended(_present(connection, dataset_id), earlier.first_row, earlier.n_rows)

    def append(
        self,
        caller: Caller,
        dataset_id: str,
        file: IO[bytes],
        outline: Outline,
        grown: Callable[[Description], Description | None],
    ) -> Appended | None:
        """`grown` describes the dataset with these rows. If it returns None, nothing is stored, and so does this."""
        checksum = Checksum.of_file(file)
        with self._new_piece(dataset_id, file, checksum, outline, checksum.n_bytes) as (connection, keep):
            if earlier := self._repeated_append(connection, caller, dataset_id):
                return earlier
            before = _present(connection, dataset_id).description
            description, first_row = grown(before), before["n_rows"]
            if description is None:
                return None
            self.store.check_quota(connection, checksum.n_bytes)
            keep(first_row)
            if caller.idempotency_key is not None:
                key = {"idempotency_key": caller.idempotency_key, "fingerprint": caller.fingerprint}
                rows = {"dataset_id": dataset_id, "first_row": first_row, "n_rows": outline.n_rows}
                connection.execute(appends.insert().values(key | rows))
            update = datasets.update().filter_by(id=dataset_id).values(description=description, appended_at=time.time())
            return Appended(connection.execute(update.returning(datasets)).one(), first_row, outline.n_rows)

    def replace(self, dataset_id: str, old: Sequence[Record], file: IO[bytes], outline: Outline) -> None:
        """Puts one piece in the place of several neighbours, unless another replica has just replaced any of them."""
        names = [piece.name for piece in old]
        folders = [self._folder_of(dataset_id, name) for name in names]
        named = (pieces.c.dataset_id == dataset_id) & pieces.c.name.in_(names)
        with self._new_piece(dataset_id, file, Checksum.of_file(file), outline, 0) as (connection, keep):
            _present(connection, dataset_id)
            if connection.scalar(sa.select(sa.func.count()).where(named)) != len(old):
                return
            connection.execute(pieces.delete().where(named))
            connection.execute(checksums.delete().where(checksums.c.item_id == dataset_id, checksums.c.name.in_(names)))
            _grow(connection, dataset_id, -sum(piece.n_bytes for piece in old))
            keep(old[0].first_row)
            for folder in folders:
                self.store.mark_loose(connection, folder)
        # A request that was reading them finds their rows in the new piece.
        for folder in folders:
            self.store.discard(folder)

    def _folder_of(self, dataset_id: str, name: str) -> str:
        return f"{self.folder(dataset_id)}/{name}".removesuffix(f"/{TABLE_FILE}")

    @contextmanager
    def _new_piece(
        self, dataset_id: str, file: IO[bytes], checksum: Checksum, outline: Outline, growth: int
    ) -> Iterator[tuple[sa.Connection, Callable[[int], None]]]:
        """Writes the file. Yields a transaction, and the function that puts the piece at a row of the dataset."""
        # In a folder of its own, which counts as loose until the piece is kept.
        name = f"{os.urandom(10).hex()}/{TABLE_FILE}"
        folder = self._folder_of(dataset_id, name)

        def keep(first_row: int) -> None:
            place = {"dataset_id": dataset_id, "first_row": first_row, "name": name}
            connection.execute(pieces.insert().values(place | outline.row()))
            connection.execute(checksums.insert(), checksum.row(dataset_id, name))
            _grow(connection, dataset_id, checksum.n_bytes)
            self.store.keep(connection, folder)

        try:
            with self.store.adding(folder, {TABLE_FILE: file}, growth) as connection:
                yield connection, keep
        except Refusal:
            if self.discard_if_deleted(dataset_id):
                raise NotFound("The dataset was deleted.") from None
            raise


def _present(connection: sa.Connection, dataset_id: str) -> Record:
    dataset = connection.execute(datasets.select().where(datasets.c.id == dataset_id, ~datasets.c.deleted)).first()
    if dataset is None:
        raise NotFound("The dataset was deleted.")
    return dataset


def _grow(connection: sa.Connection, dataset_id: str, n_bytes: int) -> None:
    connection.execute(datasets.update().filter_by(id=dataset_id).values(n_bytes=datasets.c.n_bytes + n_bytes))
