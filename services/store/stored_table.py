"""A stored Parquet file, of which only the columns that are asked for are fetched and checked."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import IO, TYPE_CHECKING

import polars as pl

from scorewell.services.checkpoints import checked
from scorewell.services.errors import NotFound, Refusal
from scorewell.services.inputs.table import read_parquet
from scorewell.services.store.checksums import BLOCK_BYTES, Checksum
from scorewell.services.store.files import Files, disk_errors

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData

# A Parquet file ends with its footer, the footer's length in four bytes, and "PAR1".
_TRAILER_BYTES = 8
_BLOCKS_A_READ = 16
_READS_AT_ONCE = 8


class StoredTable:
    """For one request. A remote file's blocks go into a local copy, which has holes where nothing was needed."""

    def __init__(self, files: Files, key: str, checksum: Checksum, fault: Callable[[str], Refusal]) -> None:
        self._files, self._key, self._checksum, self._fault = files, key, checksum, fault
        self._file: IO[bytes] | None = None
        self._is_copy = False
        self._footer: FileMetaData | None = None
        self._checked_blocks: set[int] = set()

    def select(self, names: list[str]) -> pl.DataFrame:
        # Only now, since it takes much memory in a server that may never read a dataset.
        from pyarrow import ArrowInvalid

        try:
            with disk_errors():
                file = self._file = self._file or self._open()
                self._footer = self._footer or self._read_footer(file)
                self._fetch(file, _column_ranges(self._footer, names))
            return read_parquet(file, names)
        except NotFound:
            raise self._fault("is missing") from None
        except (pl.exceptions.ComputeError, ArrowInvalid):
            # Format 1 had no checksums, so a file may have been damaged before it got one.
            raise self._fault("cannot be read") from None

    def close(self) -> None:
        """The next `select` opens the file again."""
        if self._file is not None:
            self._file.close()
            self._file = None
        if self._is_copy:
            self._footer, self._checked_blocks = None, set()

    def _open(self) -> IO[bytes]:
        if self._files.size(self._key) != self._checksum.n_bytes:
            raise self._fault("has changed its size")
        file = self._files.open_local(self._key)
        if file is None:
            file, self._is_copy = tempfile.TemporaryFile(), True
            file.truncate(self._checksum.n_bytes)
        weakref.finalize(self, file.close)
        return file

    def _read_footer(self, file: IO[bytes]) -> "FileMetaData":
        import pyarrow as pa
        from pyarrow import parquet

        end = self._checksum.n_bytes
        self._fetch(file, [range(end - _TRAILER_BYTES, end)])
        length = int.from_bytes(os.pread(file.fileno(), 4, end - _TRAILER_BYTES), "little") + _TRAILER_BYTES
        self._fetch(file, [range(end - length, end)])
        # pyarrow refuses some types that polars notes under this key, such as Int128. Only positions matter here.
        footer = b"other:schema".join(os.pread(file.fileno(), length, end - length).rsplit(b"ARROW:schema", 1))
        return parquet.read_metadata(pa.BufferReader(footer))

    def _fetch(self, file: IO[bytes], ranges: Iterable[range]) -> None:
        blocks = {block for part in ranges for block in _blocks_of(part)} - self._checked_blocks
        parts = [
            range(run.start * BLOCK_BYTES, min(run.stop * BLOCK_BYTES, self._checksum.n_bytes)) for run in _runs(blocks)
        ]
        # Reading ahead hides a network's delay, but would only push a local file's blocks out of the CPU's cache.
        step = _READS_AT_ONCE if self._is_copy else 1
        for first in checked(range(0, len(parts), step)):
            batch = parts[first : first + step]
            for part, content in zip(batch, self._files.read_ranges(self._key, batch), strict=True):
                if not self._checksum.matches(part, content):
                    raise self._fault("does not match its checksum")
                if self._is_copy:
                    file.seek(part.start)
                    file.write(content)
                    file.flush()
        self._checked_blocks |= blocks


def _blocks_of(part: range) -> range:
    return range(part.start // BLOCK_BYTES, (part.stop - 1) // BLOCK_BYTES + 1)


def _runs(blocks: Iterable[int]) -> list[range]:
    """Neighbouring blocks, joined into runs that one read fetches."""
    runs: list[range] = []
    for block in sorted(blocks):
        if runs and runs[-1].stop == block and len(runs[-1]) < _BLOCKS_A_READ:
            runs[-1] = range(runs[-1].start, block + 1)
        else:
            runs.append(range(block, block + 1))
    return runs


def _column_ranges(footer: "FileMetaData", names: list[str]) -> Iterator[range]:
    wanted, schema = set(names), footer.schema
    leaves = [leaf for leaf in range(footer.num_columns) if not wanted.isdisjoint(_owners(schema.column(leaf).path))]
    for group in map(footer.row_group, range(footer.num_row_groups)):
        for chunk in map(group.column, leaves):
            start = chunk.dictionary_page_offset if chunk.has_dictionary_page else chunk.data_page_offset
            yield range(start, start + chunk.total_compressed_size)


def _owners(path: str) -> list[str]:
    """The columns that a path such as "scores.list.element" may belong to, since a name can hold a dot too."""
    pieces = path.split(".")
    return [".".join(pieces[:length]) for length in range(1, len(pieces) + 1)]
