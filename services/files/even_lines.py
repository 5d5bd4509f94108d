"""The quick way to split text as programs write it: no quotes, and the same number of separators on every line."""

import os
from collections.abc import Iterator, Mapping
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from scorewell.services.checkpoints import checkpoint

_BLOCK_BYTES = 2**23


class Block(NamedTuple):
    text: bytes
    n_lines: int

    def split(
        self, separator: str, types: Mapping[str, type[pl.DataType]], positions: list[int] | None = None
    ) -> pl.DataFrame | None:
        """None unless each line has one cell for each of the types. An empty cell is null."""
        n_separators = len(types) - 1
        # polars fills up a short line without a word. It refuses a long one, so the total shows that there is neither.
        if _count(self.text, separator) != self.n_lines * n_separators:
            return None
        # Only a last line without a line end may be too long for all that.
        if self.text[self.text.rfind(b"\n") + 1 :].count(separator.encode()) > n_separators:
            return None
        try:
            frame = pl.read_csv(
                self.text, has_header=False, separator=separator, quote_char=None, schema=types, columns=positions
            )
        except (pl.exceptions.PolarsError, OSError):
            # OSError: polars takes text that starts with x^ for a compressed file.
            return None
        return frame if frame.height == self.n_lines else None


def blocks(file: IO[bytes], start: int = 0) -> Iterator[Block]:
    """The file from `start` on, some whole lines at a time."""
    size = file.seek(0, os.SEEK_END)
    while start < size:
        checkpoint()
        end = file.seek(start + _BLOCK_BYTES) + len(file.readline())
        file.seek(start)
        text = file.read(end - start)
        yield Block(text, _count(text, "\n") + (not text.endswith(b"\n")))
        start = end


def _count(text: bytes, character: str) -> int:
    # Three times as fast as the method of bytes.
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(character)))
