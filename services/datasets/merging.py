"""Which small pieces to merge, so that a dataset of thousands of appends is still a few files."""

from collections.abc import Sequence
from itertools import takewhile

from scorewell.services.store.items import Record

# A piece of either size is read at nearly full speed, and is never written again.
_LARGE_ROWS = 2**16
_LARGE_BYTES = 2**22
_FEWEST, _MOST = 8, 32
# The older ones were looked at when they were new.
N_NEWEST = 2 * _MOST


def worth_merging(pieces: Sequence[Record]) -> Sequence[Record]:
    """Neighbours of which none holds more than half of their rows, if there are such.

    A merge therefore at least doubles the piece that a row is in, so no row is written more than 16 times over.
    """
    for start in range(len(pieces)):
        run = _small_and_alike(pieces[start : start + _MOST])
        sizes = [piece.n_rows for piece in run]
        if len(run) >= _FEWEST and 2 * max(sizes) <= sum(sizes):
            return run
    return []


def _small_and_alike(pieces: Sequence[Record]) -> list[Record]:
    return list(takewhile(lambda piece: _is_small(piece) and piece.layout == pieces[0].layout, pieces))


def _is_small(piece: Record) -> bool:
    # The first piece has no folder of its own to be removed with, and one without a checksum is damaged.
    if piece.first_row == 0 or piece.n_bytes is None:
        return False
    return bool(piece.n_rows < _LARGE_ROWS and piece.n_bytes < _LARGE_BYTES)
