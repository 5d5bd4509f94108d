"""An uploaded file as a table. Its first bytes tell the format; its name is never trusted."""

import gzip
import io
import os
import tempfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import IO

from scorewell.schemas.queries import ReadingOptions
from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import IdleOption, Invalid, NoRows, TooLarge, shown
from scorewell.services.files.json_tables import is_json, read_json_table
from scorewell.services.files.options import FOR_EVERY_FORMAT, apply_to_typed, options_without_effect, with_lists_split
from scorewell.services.files.other_formats import refuse_other_formats
from scorewell.services.files.trec import read_trec, trec_kind
from scorewell.services.files.typed import read_arrow_table, read_parquet_table
from scorewell.services.inputs.table import Table
from scorewell.services.limits import Limits

# Of a file, and of a stream.
ARROW_STARTS = (b"ARROW1", b"\xff\xff\xff\xff")
_CHUNK = 2**20
_BYTES_PER_BYTE = 3
_CELL_OPTIONS = ("decimal", "header")
# Enough to get past the comments at the top of a file.
_START_BYTES = 2**16


class FileReader:
    """`resources` keeps temporary files open for as long as the table is in use."""

    def __init__(self, options: ReadingOptions, limits: Limits, resources: ExitStack) -> None:
        self._options = with_lists_split(options)
        self._limits, self._resources = limits, resources

    def read(self, file: IO[bytes]) -> Table:
        if _start(file).startswith(b"\x1f\x8b"):
            try:
                file = self._spool(partial(gzip.GzipFile(fileobj=file, mode="rb").read, _CHUNK))
            except (gzip.BadGzipFile, EOFError, zlib.error):
                raise Invalid.at("/data", "The gzip file is damaged or cut short.") from None
        start = _start(file)
        refuse_other_formats(start)
        if not start.startswith(b"PAR1"):
            # Any other format is read whole. Its reader reserves more for each cell.
            reserve(_BYTES_PER_BYTE * os.fstat(file.fileno()).st_size)
        if start.startswith(b"PAR1"):
            table = self._parquet(file)
        elif start.startswith(ARROW_STARTS):
            table = self._arrow(file, is_stream=not start.startswith(b"ARROW1"))
        elif start.startswith(b"PK\x03\x04"):
            table = self._workbook(file)
        else:
            table = self._text(file)
        if not table.n_rows or not table.names:
            raise NoRows.at("/data", "The file holds no rows.")
        table.label_separator, table.date_format = self._options.label_separator, self._options.date_format
        return table

    def _spool(self, next_chunk: Callable[[], bytes]) -> IO[bytes]:
        copy = self._resources.enter_context(tempfile.TemporaryFile())
        for chunk in checked(iter(next_chunk, b"")):
            self._check_size(copy.tell() + len(chunk))
            copy.write(chunk)
        copy.seek(0)
        return copy

    def _check_size(self, n_bytes: int) -> None:
        if n_bytes > self._limits.max_upload_bytes:
            limit = f"{self._limits.max_upload_bytes:,} bytes"
            raise TooLarge(f"Unpacked, the file is larger than the limit (max_upload_bytes) of {limit}.")

    def _allow(self, kind: str, *names: str) -> None:
        unwanted = options_without_effect(self._options, *names, *FOR_EVERY_FORMAT)
        if unwanted:
            raise IdleOption(unwanted[0], f"{unwanted[0]} has no effect on {kind}.")

    def _parquet(self, file: IO[bytes]) -> Table:
        self._allow("a Parquet file, whose columns have types")
        return apply_to_typed(read_parquet_table(file, self._check_size), self._options)

    def _arrow(self, file: IO[bytes], *, is_stream: bool) -> Table:
        self._allow("an Arrow file, whose columns have types")
        return apply_to_typed(read_arrow_table(file, self._check_size, is_stream=is_stream), self._options)

    def _workbook(self, file: IO[bytes]) -> Table:
        from scorewell.services.files.workbook import read_workbook

        self._allow("a workbook", "sheet", *_CELL_OPTIONS)
        return read_workbook(file, self._options, self._limits, self._check_size)

    def _text(self, file: IO[bytes]) -> Table:
        from scorewell.services.files.delimited import read_delimited

        file = self._as_utf8(file)
        if kind := trec_kind(_start(file), self._options):
            self._allow("a TREC file", "encoding", "trec")
            return apply_to_typed(read_trec(file, kind, self._limits), self._options)
        if self._options.given("trec") and self._options.trec:
            raise IdleOption("trec", "This is neither a TREC run, with 6 cells a line, nor a qrels file, with 4.")
        if is_json(_start(file)):
            self._allow("a JSON file, whose values have types", "encoding")
            return apply_to_typed(read_json_table(file.read(), self._limits), self._options)
        self._allow("a text file", "encoding", "delimiter", "trec", *_CELL_OPTIONS)
        return read_delimited(file, self._options, self._limits)

    def _as_utf8(self, file: IO[bytes]) -> IO[bytes]:
        """The file or a copy, without a byte-order mark and with plain line ends."""
        encoding = self._options.encoding or "utf-8"
        if not self._options.given("encoding") and is_json(_start(file)):
            # The encoding of a dataset's first file does not hold for the JSON that is appended to it.
            encoding = "utf-8"
        if encoding == "utf-8" and _is_plain(file):
            return file
        try:
            text = io.TextIOWrapper(file, encoding)
        except (LookupError, ValueError):
            raise Invalid.at("encoding", f"{shown(encoding)} is not a known text encoding.") from None
        try:
            return self._spool(lambda: text.read(_CHUNK).replace("\ufeff", "").encode())
        except UnicodeError:
            advice = "Name its encoding, as in ?encoding=gbk, ?encoding=utf-16 or ?encoding=cp1252."
            raise Invalid.at("encoding", f"The file is not {encoding} text. {advice}") from None
        finally:
            text.detach()


def _is_plain(file: IO[bytes]) -> bool:
    file.seek(0)
    is_plain = all(chunk.isascii() and b"\r" not in chunk for chunk in checked(iter(partial(file.read, _CHUNK), b"")))
    file.seek(0)
    return is_plain


def _start(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(_START_BYTES)
    file.seek(0)
    return start
