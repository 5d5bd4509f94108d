"""Finding each row's partner by its key. Only the keys are joined; other columns are fetched later, by position.

polars' own join is the plain way. On millions of rows, the others take a fraction of its time and memory.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from scorewell.services.checkpoints import borrowed, map_in_threads, reserve
from scorewell.services.inputs.arrays import Indices

NO_PARTNER = -1
# Integers that fill at least this share of their range are looked up in an array.
_DENSE = 0.25
_BYTES_PER_JOINED_KEY = 48
_BYTES_PER_SORTED_KEY = 24
_BLOCK_ROWS = 2**18


class Partners(NamedTuple):
    # For each left row, a right row with its key.
    rows: Indices
    # The right rows whose key another right row has too.
    repeated: Indices


def find_partners(left: pl.DataFrame, right: pl.DataFrame) -> Partners:
    """The frames have the same names and types. A key with a missing value matches nothing."""
    reserve(4 * left.height)
    if left.is_empty() or right.is_empty():
        return _by_join(left, right)
    return _by_lookup(left, right) or _within_range(left, right) or _by_hashes(left, right)


def _by_hashes(left: pl.DataFrame, right: pl.DataFrame) -> Partners:
    return _row_by_row(left, right) or _by_sorted_hashes(left, right)


def _row_by_row(left: pl.DataFrame, right: pl.DataFrame) -> Partners | None:
    """None unless both sides have the same distinct keys in the same order, as files written from one table do."""
    if any(key.has_nulls() for key in right) or not left.head().equals(right.head()) or not left.equals(right):
        return None
    with borrowed(_BYTES_PER_SORTED_KEY * right.height):
        hashes = np.sort(right.hash_rows().to_numpy())
        if (hashes[1:] == hashes[:-1]).any():
            return None
    return Partners(np.arange(left.height, dtype=np.int32), np.empty(0, np.int32))


def _within_range(left: pl.DataFrame, right: pl.DataFrame) -> Partners | None:
    """None unless most left rows lie outside the range of the last key, as a history lies before its forecasts."""
    one, other = left.to_series(-1), right.to_series(-1)
    has_order = other.dtype.is_integer() or other.dtype.is_temporal() or other.dtype == pl.String
    if left.height < max(_BLOCK_ROWS, 2 * right.height) or not has_order:
        return None
    bounds = pl.lit(other).min(), pl.lit(other).max()
    is_inside = pl.select(pl.lit(one).is_between(*bounds).fill_null(False)).to_series()
    if not 0 < is_inside.sum() < left.height / 2:
        return None
    inside, rows = _by_hashes(left.filter(is_inside), right), np.full(left.height, NO_PARTNER, np.int32)
    rows[is_inside.to_numpy()] = inside.rows
    return Partners(rows, inside.repeated)


def _by_join(left: pl.DataFrame, right: pl.DataFrame) -> Partners:
    with borrowed(_BYTES_PER_JOINED_KEY * (left.height + right.height) * left.width):
        numbered = right.with_row_index("right").drop_nulls()
        repeated = numbered.filter(numbered.drop("right").is_duplicated()).get_column("right")
        # Repeats on both sides would multiply.
        distinct = numbered.unique(right.columns, keep="first")
        pairs = left.with_row_index("left").join(distinct, on=left.columns)
    rows = np.full(left.height, NO_PARTNER, np.int32)
    rows[pairs.get_column("left").to_numpy()] = pairs.get_column("right").to_numpy()
    return Partners(rows, repeated.to_numpy())


def _in_blocks(n_rows: int, work: Callable[[slice], None]) -> None:
    blocks = [slice(start, min(start + _BLOCK_ROWS, n_rows)) for start in range(0, n_rows, _BLOCK_ROWS)]
    map_in_threads(lambda number: work(blocks[number]), len(blocks), min(len(blocks), pl.thread_pool_size()))


def _by_lookup(left: pl.DataFrame, right: pl.DataFrame) -> Partners | None:
    """None unless the right keys are distinct integers that lie close together."""
    one, other = left.to_series(), right.to_series()
    if right.width > 1 or not other.dtype.is_integer() or other.has_nulls():
        return None
    low, high = right.select(low=pl.first().min(), high=pl.first().max()).row(0)
    n_slots = high - low + 1
    if _DENSE * n_slots > len(other):
        return None

    def slots(keys: pl.Series) -> Indices:
        """One slot past the others is for the keys that are missing or out of range."""
        key = pl.lit(keys.cast(pl.Int64) if keys.dtype in (pl.Int8, pl.Int16, pl.Int32) else keys)
        slot = pl.when(key.is_between(low, high)).then((key - low).cast(pl.Int64, strict=False)).otherwise(n_slots)
        return pl.select(slot).to_series().to_numpy()

    def store(block: slice) -> None:
        row_in_slot[slots(other[block])] = np.arange(block.start, block.stop, dtype=np.int32)

    def look_up(block: slice) -> None:
        rows[block] = row_in_slot.take(slots(one[block]))

    with borrowed(4 * n_slots):
        row_in_slot, rows = np.full(n_slots + 1, NO_PARTNER, np.int32), np.empty(len(one), np.int32)
        _in_blocks(len(other), store)
        if np.count_nonzero(row_in_slot != NO_PARTNER) < len(other):
            return None
        _in_blocks(len(one), look_up)
    return Partners(rows, np.empty(0, np.int32))


def _by_sorted_hashes(left: pl.DataFrame, right: pl.DataFrame) -> Partners:
    """Hashes only propose a partner, and the keys themselves decide."""
    with borrowed(_BYTES_PER_SORTED_KEY * (left.height + right.height)):
        rows, is_crowded = _candidates(left, right)
        # Right rows that share a hash are few, unless their keys repeat.
        crowded, unsure = np.flatnonzero(is_crowded), np.flatnonzero(is_crowded[rows] & (rows != NO_PARTNER))
        right = right.rechunk()

        def compare(block: slice) -> None:
            is_proposed = rows[block] != NO_PARTNER
            proposed = block.start + np.flatnonzero(is_proposed)
            pairs = zip(left[block].filter(is_proposed), right[rows[proposed]], strict=True)
            is_equal = pl.select(pl.all_horizontal(one == other for one, other in pairs).fill_null(False))
            rows[proposed[~is_equal.to_series().to_numpy()]] = NO_PARTNER

        _in_blocks(left.height, compare)
    exact = _by_join(left[unsure], right[crowded])
    is_found = exact.rows != NO_PARTNER
    rows[unsure[is_found]] = crowded[exact.rows[is_found]]
    return Partners(rows, crowded[exact.repeated])


def _candidates(left: pl.DataFrame, right: pl.DataFrame) -> tuple[Indices, Indices]:
    """For each left row, a right row that has its hash, or NO_PARTNER; and which right rows share their hash."""
    # Each row's number stands in the low bits of its hash, since values sort many times as fast as indices.
    row_bits = np.uint64(2 ** max(left.height, right.height).bit_length() - 1)

    def sorted_hashes(side: int) -> Indices:
        keys = (left, right)[side]
        hashes = np.empty(keys.height, np.uint64)

        def add(block: slice) -> None:
            numbers = np.arange(block.start, block.stop, dtype=np.uint64)
            hashes[block] = keys[block].hash_rows().to_numpy() & ~row_bits | numbers

        _in_blocks(keys.height, add)
        hashes.sort()
        return hashes

    lefts, rights = map_in_threads(sorted_hashes, 2, min(pl.thread_pool_size(), 2))
    rows, is_crowded = np.empty(len(lefts), np.int32), np.zeros(len(rights), bool)

    def propose(block: slice) -> None:
        hashes = lefts[block] & ~row_bits
        first, last = np.searchsorted(rights, hashes[[0, -1]])
        positions = first + np.searchsorted(rights[first:last], hashes)
        nearest = rights.take(positions, mode="clip")
        partners = (nearest & row_bits).astype(np.int32)
        partners[nearest ^ hashes > row_bits] = NO_PARTNER
        rows[lefts[block] & row_bits] = partners

    def mark_crowded(block: slice) -> None:
        stretch = rights[block.start : block.stop + 1]
        like_the_next = np.flatnonzero(stretch[:-1] ^ stretch[1:] <= row_bits)
        is_crowded[stretch[like_the_next] & row_bits] = True
        is_crowded[stretch[like_the_next + 1] & row_bits] = True

    _in_blocks(len(lefts), propose)
    _in_blocks(len(rights), mark_crowded)
    return rows, is_crowded
