"""The lines below a CSV file's header as cells of text, without the spaces around them."""

import csv
import io
import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import polars as pl

from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import Invalid
from scorewell.services.files import even_lines
from scorewell.services.files.grid import BYTES_PER_TEXT_CELL, stripped
from scorewell.services.limits import Limits

LONGEST_LINE = 2**23
ADVICE = "Check that line's delimiters and quotes, or set delimiter."


@dataclass(frozen=True)
class Splitter:
    delimiter: str
    width: int
    # The lines above the first row of data, so that a message can name a line.
    n_skipped: int
    limits: Limits

    def cells(self, file: IO[bytes]) -> list[pl.Series]:
        """From the file's position on."""
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            has_quotes = content.find(b'"', file.tell()) >= 0
        return self._with_quotes(file) if has_quotes else self._without_quotes(file)

    def _without_quotes(self, file: IO[bytes]) -> list[pl.Series]:
        batches, n_lines = [], 0
        for block in even_lines.blocks(file, file.tell()):
            self._make_room(block.n_lines, n_lines)
            batch = block.split(self.delimiter, dict.fromkeys(self._names, pl.String))
            if batch is None:
                batch = _stripped(pl.concat(self._split_by_arrow(io.BytesIO(block.text), n_lines)))
            elif self._may_be_padded(block.text):
                batch = _stripped(batch)
            batches.append(batch)
            n_lines += block.n_lines
        return pl.concat(batches).get_columns()

    def _may_be_padded(self, text: bytes) -> bool:
        return not text.isascii() or any(space.encode() in text for space in " \t\v\f" if space != self.delimiter)

    def _with_quotes(self, file: IO[bytes]) -> list[pl.Series]:
        batches, n_rows = [], 0
        for batch in self._split_by_arrow(file, 0):
            self._make_room(batch.height, n_rows)
            batches.append(batch)
            n_rows += batch.height
        cells = [_unquoted(column) for column in pl.concat(batches)]
        if any(column.str.contains("\n", literal=True).any() for column in cells):
            self._check_quotes(file)
        return stripped(cells)

    @property
    def _names(self) -> list[str]:
        return [str(position) for position in range(self.width)]

    def _make_room(self, n_new_rows: int, n_earlier_rows: int) -> None:
        self.limits.check("max_cells", (n_earlier_rows + n_new_rows) * self.width, "/data", "cells or more")
        reserve(BYTES_PER_TEXT_CELL * n_new_rows * self.width)

    def _split_by_arrow(self, file: IO[bytes], n_earlier_lines: int) -> Iterator[pl.DataFrame]:
        """Arrow is slower than polars, but names a line that has too few cells."""
        # Loading it takes longer than reading most files, and most do without.
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        ragged = []

        def on_other_width(row: Any) -> str:
            if row.text.replace(self.delimiter, "").strip():
                ragged.append(row)
            return "error" if ragged else "skip"

        try:
            with arrow_csv.open_csv(
                file,
                arrow_csv.ReadOptions(column_names=self._names, use_threads=False, block_size=LONGEST_LINE),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_other_width,
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(self._names, pa.string())),
            ) as reader:
                # Blank lines alone make no batch.
                yield pl.DataFrame(reader.schema.empty_table())
                yield from map(pl.DataFrame, reader)
        except pa.ArrowInvalid:
            if not ragged:
                raise Invalid.at("/data", "A quote is never closed, or a line is longer than 8 MB.") from None
            line, found = self.n_skipped + n_earlier_lines + ragged[0].number, ragged[0].actual_columns
            detail = f"Line {line:,} has {found} cells, but the table has {self.width} columns."
            raise Invalid.at("/data", f"{detail} {ADVICE}") from None

    def _check_quotes(self, file: IO[bytes]) -> None:
        """Arrow lets a stray quote take the next lines into its cell. A strict reading tells that from a real one."""
        file.seek(0)
        reader = csv.reader(map(bytes.decode, file), delimiter=self.delimiter, strict=True)
        line = 0
        try:
            for _ in checked(reader):
                line = reader.line_num
        except csv.Error:
            raise Invalid.at("/data", f"Line {line + 1:,} opens a quote that is not properly closed.") from None


def _stripped(batch: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(stripped(batch.get_columns()))


def _unquoted(column: pl.Series) -> pl.Series:
    """After a delimiter and a space, Arrow takes quotes for text."""
    return column.str.replace(r'^ +"(.*)" *$', "$1") if column.str.starts_with(" ").any() else column
