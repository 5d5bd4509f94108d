"""Some rows of a dataset, which stay the same while rows are appended and pieces are merged."""

import io
from collections.abc import Callable
from functools import cached_property

import polars as pl

from scorewell.services.checkpoints import map_in_threads
from scorewell.services.errors import Damaged
from scorewell.services.store.column_types import as_type, unpack_types
from scorewell.services.store.dataset_store import DatasetStore
from scorewell.services.store.items import Record

# With more pieces than this, each file is closed as soon as it has been read.
_FILES_KEPT_OPEN = 16
# Threads that wait for a network need no core.
_REMOTE_READERS = 8


class _Stretch:
    """Those rows of a piece that are among the wanted ones."""

    def __init__(self, store: DatasetStore, dataset_id: str, piece: Record, wanted: range) -> None:
        self._store, self._dataset_id, self.piece = store, dataset_id, piece
        self.rows = range(max(piece.first_row, wanted.start), min(piece.first_row + piece.n_rows, wanted.stop))
        self._table = store.open_table(dataset_id, piece)

    def select(self, names: list[str], *, keep_open: bool) -> pl.DataFrame:
        while True:
            try:
                return self._table.select(names).slice(self.rows.start - self.piece.first_row, len(self.rows))
            except Damaged:
                if not self._follow_merge():
                    raise
            finally:
                if not keep_open:
                    self._table.close()

    def _follow_merge(self) -> bool:
        """Says whether the piece has been merged into another, which is read from now on."""
        holder = self._store.pieces_of(self._dataset_id, self.rows)[0]
        if holder.name == self.piece.name:
            return False
        self.piece, self._table = holder, self._store.open_table(self._dataset_id, holder)
        return True


class Snapshot:
    """For one request. The columns have the types that the dataset had when `rows` ended with its last row."""

    def __init__(self, store: DatasetStore, dataset_id: str, rows: range, kept: list[_Stretch] | None = None) -> None:
        self._store, self._dataset_id, self._rows = store, dataset_id, rows
        if kept is None:
            kept = [_Stretch(store, dataset_id, piece, rows) for piece in store.pieces_of(dataset_id, rows)]
        self._stretches = kept
        self.n_rows = sum(len(stretch.rows) for stretch in kept)

    @cached_property
    def _types(self) -> dict[str, pl.DataType]:
        return unpack_types(self._store.types(self._dataset_id, self._rows.stop))

    def select(self, names: list[str]) -> pl.DataFrame:
        stretches = self._stretches
        if len(stretches) == 1 and stretches[0].rows == self._rows:
            return stretches[0].select(names, keep_open=True)
        types = {name: self._types[name] for name in names}
        if not stretches:
            return pl.DataFrame(schema=types)

        def read(number: int) -> pl.DataFrame:
            frame = stretches[number].select(names, keep_open=len(stretches) <= _FILES_KEPT_OPEN)
            return pl.DataFrame([as_type(column, types[column.name]).alias(column.name) for column in frame])

        n_threads = pl.thread_pool_size() if self._store.store.files.are_local else _REMOTE_READERS
        return pl.concat(map_in_threads(read, len(stretches), min(n_threads, len(stretches))), rechunk=False)

    def pieces_that(self, may_match: Callable[[bytes], bool]) -> "Snapshot":
        """Without the pieces whose ranges of values fail the test."""
        ranges = self._store.ranges(self._dataset_id)
        kept = [each for each in self._stretches if each.piece.name not in ranges or may_match(ranges[each.piece.name])]
        return Snapshot(self._store, self._dataset_id, self._rows, kept)

    def row_in_dataset(self, row: int) -> int:
        """Where pieces have been left out, the rows after them have moved up."""
        for stretch in self._stretches:
            if row < len(stretch.rows):
                return stretch.rows[row]
            row -= len(stretch.rows)
        raise IndexError(row)

    def as_parquet(self, names: list[str]) -> bytes:
        """A file with at least these columns."""
        first = self._stretches[0]
        # A dataset's first piece is never merged, so it can be passed on as it is.
        if first.piece.first_row == 0 and self._rows == range(first.piece.n_rows):
            return self._store.read(self._dataset_id, first.piece.name)[0]
        file = io.BytesIO()
        self.select(names).write_parquet(file, compression="lz4")
        return file.getvalue()
