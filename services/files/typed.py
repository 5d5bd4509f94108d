"""Parquet and Arrow files, whose columns have types. A column that is never used may have any type."""

import mmap
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import polars as pl

from scorewell.services.checkpoints import reserve
from scorewell.services.errors import Invalid, shown
from scorewell.services.files.arrow_columns import POLARS_ERRORS, arrow_series
from scorewell.services.inputs.table import Table, read_parquet


@contextmanager
def _damaged(kind: str) -> Iterator[None]:
    try:
        yield
    # pyarrow's errors derive from the built-in ones.
    except (*POLARS_ERRORS, OSError, ValueError, NotImplementedError, IndexError):
        raise Invalid.at("/data", f"The {kind} file is damaged or cut short.") from None


def read_parquet_table(file: IO[bytes], check_size: Callable[[int], None]) -> Table:
    """polars is the faster reader, but knows no pandas types, and one time zone such as +05:30 stops it altogether."""
    with _damaged("Parquet"):
        try:
            scan = pl.scan_parquet(file)
            types = dict(scan.collect_schema())
            n_rows = scan.select(pl.len()).collect().item()
            names = list(types)
        except POLARS_ERRORS:
            opened = _with_pyarrow(file)
            types = {}
            n_rows = opened.metadata.num_rows
            names = _distinct(opened.schema_arrow.names)

    def select(wanted: list[str]) -> pl.DataFrame:
        # A constant column takes a few bytes in the file, and eight a row in memory.
        check_size(8 * n_rows * len(wanted))
        plain = [name for name in wanted if name in types and not _needs_pyarrow(types[name])]
        with _damaged("Parquet"):
            columns = read_parquet(file, plain).to_dict() if plain else {}
            for name in set(wanted) - set(plain):
                table = _with_pyarrow(file).read([name])
                columns[name] = arrow_series(table.field(name), table.column(name))
        return pl.DataFrame([columns[name].alias(name) for name in wanted])

    return Table(names, n_rows, select)


def _needs_pyarrow(dtype: pl.DataType) -> bool:
    if isinstance(dtype, pl.Decimal):
        return dtype.precision > 38
    # Only pyarrow tells whether categories are ordered.
    return dtype == pl.Categorical or isinstance(dtype, pl.datatypes.BaseExtension)


def _with_pyarrow(file: IO[bytes]) -> Any:
    from pyarrow import parquet

    return parquet.ParquetFile(file)


def read_arrow_table(file: IO[bytes], check_size: Callable[[int], None], *, is_stream: bool) -> Table:
    import pyarrow as pa

    content = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    open_reader = pa.ipc.open_stream if is_stream else pa.ipc.open_file

    def read(position: int) -> Any:
        """One column at a time, so that those of a compressed file are unpacked only when they are used."""
        with _damaged("Arrow"):
            reader = open_reader(content, options=pa.ipc.IpcReadOptions(included_fields=[position]))
            stored = reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
            batches, n_bytes = [], 0
            for batch in stored:
                batch.validate(full=True)
                batches.append(batch)
                n_bytes += max(batch.get_total_buffer_size(), batch.num_rows)
                check_size(n_bytes)
                # The reservation for a column's cells covers eight bytes of each.
                reserve(max(batch.get_total_buffer_size() - 8 * batch.num_rows, 0))
            return pa.Table.from_batches(batches, reader.schema)

    def column(name: str) -> pl.Series:
        table = read(positions[name])
        return arrow_series(table.field(0), table.column(0))

    with _damaged("Arrow"):
        positions = {name: position for position, name in enumerate(_distinct(open_reader(content).schema.names))}
    n_rows = read(0).num_rows if positions else 0
    return Table.by_column(list(positions), n_rows, column)


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise Invalid.at("/data", f"{count} columns are called {shown(name)}. Rename them.")
    return names
