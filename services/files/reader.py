"""An uploaded file as a table. Its first bytes tell the format; its name is never trusted."""

import gzip
import io
import os
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO, Any

import msgspec
import polars as pl

from schemas.queries import ReadingOptions
from services.errors import Invalid, TooLarge, Unsupported, shown
from services.inputs.records import read_records
from services.inputs.table import Table, read_parquet
from services.limits import Limits

_CHUNK = 2**20
_BYTES_PER_BYTE = 8
_CELL_OPTIONS = ("decimal", "header", "na_values", "text_columns")


class FileReader:
    """`resources` keeps temporary files open for as long as the table is in use."""

    def __init__(
        self,
        options: ReadingOptions,
        limits: Limits,
        resources: ExitStack,
        reserve: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._options, self._limits, self._resources, self._reserve = options, limits, resources, reserve

    def read(self, file: IO[bytes]) -> Table:
        if _start(file).startswith(b"\x1f\x8b"):
            with _damaged("gzip", OSError, EOFError, zlib.error, unless=_is_system_error):
                file = self._spool(partial(gzip.GzipFile(fileobj=file, mode="rb").read, _CHUNK))
        start = _start(file)
        if start.startswith(b"\xd0\xcf\x11\xe0"):
            raise Unsupported("This is an old or encrypted Excel file. Save it as plain xlsx or CSV.")
        if not start.startswith(b"PAR1"):
            # Any other format is read whole.
            self._reserve(_BYTES_PER_BYTE * os.fstat(file.fileno()).st_size)
        if start.startswith(b"PAR1"):
            table = self._parquet(file)
        elif start.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
            table = self._arrow(file, is_stream=not start.startswith(b"ARROW1"))
        elif start.startswith(b"PK\x03\x04"):
            table = self._workbook(file)
        else:
            table = self._text(file)
        if not table.n_rows or not table.names:
            raise Invalid.at("/data", "The file holds no rows.")
        return table

    def _spool(self, next_chunk: Callable[[], bytes]) -> IO[bytes]:
        copy = self._resources.enter_context(tempfile.TemporaryFile())
        for chunk in iter(next_chunk, b""):
            self._check_size(copy.tell() + len(chunk))
            copy.write(chunk)
        copy.seek(0)
        return copy

    def _check_size(self, n_bytes: int) -> None:
        if n_bytes > self._limits.max_upload_bytes:
            limit = f"{self._limits.max_upload_bytes:,} bytes"
            raise TooLarge(f"Unpacked, the file is larger than the limit (max_upload_bytes) of {limit}.")

    def _allow(self, kind: str, *names: str) -> None:
        for name in self._options.model_fields_set & ReadingOptions.model_fields.keys() - set(names):
            raise Invalid.at(name, f"{name} has no effect on {kind}.")

    def _parquet(self, file: IO[bytes]) -> Table:
        self._allow("a Parquet file, whose columns have types")
        with _damaged("Parquet"):
            scan = pl.scan_parquet(file)
            columns, n_rows = scan.collect_schema().names(), scan.select(pl.len()).collect().item()

        def select(names: list[str]) -> pl.DataFrame:
            # A constant column takes a few bytes in the file, and eight a row in memory.
            self._check_size(8 * n_rows * len(names))
            with _damaged("Parquet"):
                return read_parquet(file, names)

        return Table(columns, n_rows, select)

    def _arrow(self, file: IO[bytes], *, is_stream: bool) -> Table:
        import pyarrow as pa

        self._allow("an Arrow file, whose columns have types")
        with _damaged("Arrow", pa.ArrowException, OSError, UnicodeError):
            reader = pa.ipc.open_stream(file) if is_stream else pa.ipc.open_file(file)
            batches, n_bytes = [], 0
            for batch in reader if is_stream else map(reader.get_batch, range(reader.num_record_batches)):
                batch.validate(full=True)
                batches.append(batch)
                n_bytes += max(batch.nbytes, batch.num_rows * batch.num_columns)
                self._check_size(n_bytes)
            return Table.of(pl.DataFrame(pa.Table.from_batches(batches, reader.schema)))

    def _workbook(self, file: IO[bytes]) -> Table:
        from services.files.workbook import read_workbook

        self._allow("a workbook", "sheet", *_CELL_OPTIONS)
        return read_workbook(file, self._options, self._limits, self._check_size)

    def _text(self, file: IO[bytes]) -> Table:
        from services.files.delimited import read_delimited

        file = self._as_utf8(file)
        if not b"".join(_start(file).split()).startswith((b'{"', b'[{"')):
            self._allow("a text file", "encoding", "delimiter", *_CELL_OPTIONS)
            return read_delimited(file, self._options, self._limits)
        self._allow("JSON Lines, whose values have types", "encoding")
        try:
            records = msgspec.json.Decoder().decode_lines(text := file.read())
        except (msgspec.DecodeError, RecursionError) as error:
            offset = "".join(filter(str.isdigit, str(error).partition("(byte")[2]))
            line = f"Line {len(text[: int(offset) + 1].splitlines()):,}" if offset else "A line"
            raise Invalid.at("/data", f"{line} is not valid JSON: {error}.") from None
        is_array = len(records) == 1 and isinstance(records[0], list)
        return Table.of(read_records(records[0] if is_array else records, "/data", self._limits))

    def _as_utf8(self, file: IO[bytes]) -> IO[bytes]:
        """A copy without a byte-order mark, and with plain line ends."""
        encoding = self._options.encoding or "utf-8"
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


def _start(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(64)
    file.seek(0)
    return start


def _is_system_error(error: BaseException) -> bool:
    return getattr(error, "errno", None) is not None


@contextmanager
def _damaged(kind: str, *errors: Any, unless: Callable[[BaseException], bool] = lambda _: False) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, *errors) as error:
        if unless(error):
            raise
        raise Invalid.at("/data", f"The {kind} file is damaged or cut short.") from None
