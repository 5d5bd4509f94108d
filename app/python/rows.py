"""A call as the request and the source that the services take."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, TypeVar

import polars as pl

from scorewell.app.python.arrays import as_series, own_array
from scorewell.client.call import Call
from scorewell.client.encoding import frame_file
from scorewell.client.fields import Body, map_arrays
from scorewell.client.values import by_name, file_name, is_frame, plain, plain_key
from scorewell.schemas.base import RowsRequest
from scorewell.schemas.queries import ReadingOptions
from scorewell.services.combining.defaults import NO_DEFAULTS, TableDefaults
from scorewell.services.combining.files import File, read_parts
from scorewell.services.combining.rows import table_of
from scorewell.services.errors import Invalid
from scorewell.services.files.options import FOR_EVERY_FORMAT, apply_to_typed, with_lists_split
from scorewell.services.files.reader import ARROW_STARTS, FileReader
from scorewell.services.inputs.body import from_memory, validate
from scorewell.services.inputs.source import Source
from scorewell.services.inputs.table import Table
from scorewell.services.limits import Limits

Request = TypeVar("Request", bound=RowsRequest)
_NO_OPTIONS = ReadingOptions()
_OWN_ROWS = RowsRequest()


@dataclass(frozen=True)
class CallersRows:
    """After `rows_of` has ended, this still holds the arrays, and those columns of a table that were read."""

    fields: Body
    table: Table | None
    label_separator: str | None
    limits: Limits

    def request(self, model: type[Request]) -> Request:
        return from_memory(self.fields, model, self.limits)

    @contextmanager
    def source(self) -> Iterator[Source]:
        source = Source(self.limits, self.table, self.label_separator)
        with source.naming_origins():
            yield source


@contextmanager
def rows_of(call: Call, limits: Limits, model: type[RowsRequest] = RowsRequest) -> Iterator[CallersRows]:
    options = _reading_options(call.reading_options)
    idle = [name for name in call.reading_options if name in options.model_fields_set - {"label_separator"}]
    if idle and not call.parts:
        raise Invalid.at(idle[0], f"{idle[0]} has no effect without a file in this request.")
    about_tables = {name: call.fields[name] for name in RowsRequest.model_fields if name in call.fields}
    request = from_memory(about_tables, RowsRequest, limits) if about_tables else _OWN_ROWS
    with ExitStack() as resources:
        parts = {part: [_file(data, limits, resources) for data in files] for part, files in call.parts.items()}
        defaults = TableDefaults.of(model, call.fields) if parts else NO_DEFAULTS
        table = table_of(request, read_parts(parts, defaults.options(options), resources), defaults=defaults)
        if table is None:
            yield CallersRows(map_arrays(call.fields, own_array), None, options.label_separator, limits)
        else:
            yield CallersRows(call.fields, _remembering(table, resources), options.label_separator, limits)


def _remembering(table: Table, resources: ExitStack) -> Table:
    columns = _ColumnsRead(table)
    resources.callback(columns.let_go)
    skipped = table.without_partner and _remembering(table.without_partner, resources)
    whole = [_remembering(each, resources) for each in table.whole_tables]
    return replace(table, select=columns.select, without_partner=skipped, whole_tables=whole)


def _file(data: Any, limits: Limits, call_resources: ExitStack) -> File:
    # An open file may be a pipe, which cannot be read twice.
    copy = _opened(data, call_resources) if isinstance(data, io.IOBase) else None

    def read(options: ReadingOptions, resources: ExitStack) -> Table:
        table = _frame_table(data, options) if is_frame(data) else None
        return table or FileReader(options, limits, resources).read(copy or _opened(data, resources))

    return File(file_name(data), read)


def _reading_options(given: Body) -> ReadingOptions:
    if not given:
        return _NO_OPTIONS
    options = {name: value for name, value in plain(given).items() if value not in (None, [])}
    for name in options.keys() & {"na_values", "text_columns"}:
        values = options[name] if isinstance(options[name], list) else [options[name]]
        options[name] = [plain_key(value) for value in values]
    try:
        return validate(options, ReadingOptions)
    except Invalid as error:
        raise Invalid.of([(pointer.lstrip("/"), detail) for pointer, detail in error.faults]) from None


def _frame_table(frame: Any, options: ReadingOptions) -> Table | None:
    """None for a frame that is better read as the file that a client would send, or refused as that."""
    columns = by_name(frame)
    if not columns or not len(frame) or not options.model_fields_set <= set(FOR_EVERY_FORMAT):
        return None
    try:
        # Only a column of Python objects can mix numbers and words. Any other is converted when it is used.
        objects = {name: as_series(column) for name, column in columns.items() if str(column.dtype) == "object"}
    except (TypeError, ValueError, OverflowError):
        return None

    def read(name: str) -> pl.Series:
        return objects[name] if name in objects else as_series(columns[name])

    return apply_to_typed(Table.by_column(list(columns), len(frame), read), with_lists_split(options))


def _opened(data: Any, resources: ExitStack) -> IO[bytes]:
    if is_frame(data):
        data = frame_file(data)
    if isinstance(data, str | os.PathLike):
        file: IO[bytes] = resources.enter_context(Path(data).open("rb"))
        # An Arrow file stays mapped into memory, and a result must not change with the caller's file.
        if file.seekable() and not os.pread(file.fileno(), 8, 0).startswith(ARROW_STARTS):
            return file
    elif isinstance(data, bytes):
        file = io.BytesIO(data)
    elif isinstance(data, io.IOBase) and not isinstance(data, io.TextIOBase):
        file = data  # type: ignore[assignment]
        if file.seekable():
            file.seek(0)
    else:
        kinds = "a path, bytes, a file that is open in binary mode, or a data frame"
        raise TypeError(f"data is {kinds}, and not a {type(data).__name__}.")
    copy = resources.enter_context(tempfile.TemporaryFile())
    shutil.copyfileobj(file, copy)
    copy.flush()
    return copy


class _ColumnsRead:
    """Keeps a copy of each column that is read, so that the file can be closed and the frame can change."""

    def __init__(self, table: Table) -> None:
        self._table: Table | None = table
        self._columns: dict[str, pl.Series] = {}

    def select(self, names: list[str]) -> pl.DataFrame:
        if unread := [name for name in names if name not in self._columns]:
            if self._table is None:
                raise Invalid.at("/data", f"The call did not use the column {unread[0]}, so it was not kept.")
            self._columns |= {column.name: _copy(column) for column in self._table.select(unread)}
        return pl.DataFrame([self._columns[name] for name in names])

    def let_go(self) -> None:
        self._table = None


def _copy(column: pl.Series) -> pl.Series:
    """Numbers may lie in a numpy array of the caller's, which polars does not copy by itself."""
    return column if column.dtype == pl.String else pl.concat([column[:1], column[1:]], rechunk=True)
