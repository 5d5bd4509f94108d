"""Finding each row's partner by its key. Only the keys are joined; other columns are fetched later, by position."""

from typing import NamedTuple

import numpy as np
import polars as pl

from scorewell.services.checkpoints import borrowed, checked, reserve
from scorewell.services.inputs.arrays import Indices

NO_PARTNER = -1
# Integers that fill at least this share of their range are looked up in an array, ten times as fast as by hashing.
_DENSE = 0.25
_BYTES_PER_HASHED_ROW = 48
_BLOCK_ROWS = 2**20


class Partners(NamedTuple):
    # For each left row, a right row with its key.
    rows: Indices
    # The right rows whose key another right row has too.
    repeated: Indices


def find_partners(left: pl.DataFrame, right: pl.DataFrame) -> Partners:
    """The frames have the same names and types. A key with a missing value matches nothing."""
    reserve(4 * left.height)
    if left.height and right.height and not any(key.has_nulls() for key in right):
        rows = _by_distinct_keys(left, right)
        if rows is not None:
            return Partners(rows, np.empty(0, np.int32))
    with borrowed(_BYTES_PER_HASHED_ROW * (left.height + right.height) * left.width):
        numbered = right.with_row_index("right").drop_nulls()
        repeated = numbered.filter(numbered.drop("right").is_duplicated()).get_column("right")
        # Repeats on both sides would multiply.
        distinct = numbered.unique(right.columns, keep="first") if len(repeated) else numbered
        return Partners(_joined(left, distinct), repeated.to_numpy())


def _by_distinct_keys(left: pl.DataFrame, right: pl.DataFrame) -> Indices | None:
    """The quick ways, for right keys that are complete. None if some may repeat."""
    if right.width == 1 and right.dtypes[0].is_integer():
        one, other = left.to_series(), right.to_series()
        low, high = int(other.min()), int(other.max())  # type: ignore[arg-type]
        if _DENSE * (high - low) <= len(other):
            return _by_lookup(one, other, low, high)
    with borrowed(_BYTES_PER_HASHED_ROW * (left.height + right.height)):
        return _by_hashes(left, right)


def _blocks(n_rows: int) -> list[slice]:
    return [slice(start, min(start + _BLOCK_ROWS, n_rows)) for start in range(0, n_rows, _BLOCK_ROWS)]


def _by_lookup(left: pl.Series, right: pl.Series, low: int, high: int) -> Indices | None:
    n_slots = high - low + 1

    def slots(keys: pl.Series) -> Indices:
        """One slot past the others is for the keys that are missing or out of range."""
        key = pl.lit(keys.cast(pl.Int64) if keys.dtype in (pl.Int8, pl.Int16, pl.Int32) else keys)
        slot = pl.when(key.is_between(low, high)).then((key - low).cast(pl.Int64, strict=False)).otherwise(n_slots)
        return pl.select(slot).to_series().to_numpy()

    with borrowed(4 * n_slots):
        row_in_slot = np.full(n_slots + 1, NO_PARTNER, np.int32)
        for block in checked(_blocks(len(right))):
            row_in_slot[slots(right[block])] = np.arange(block.start, block.stop, dtype=np.int32)
        if np.count_nonzero(row_in_slot != NO_PARTNER) < len(right):
            return None
        rows = np.empty(len(left), np.int32)
        for block in checked(_blocks(len(left))):
            rows[block] = row_in_slot.take(slots(left[block]))
        return rows


def _by_hashes(left: pl.DataFrame, right: pl.DataFrame) -> Indices | None:
    """Joins the keys' hashes, which is quicker than joining text, and then compares the keys of each pair."""
    hashes = right.hash_rows()
    if hashes.n_unique() < right.height:
        return None
    rows = _joined(left.hash_rows().to_frame("hash"), hashes.to_frame("hash").with_row_index("right"))
    right = right.rechunk()
    for block in checked(_blocks(left.height)):
        found = right[rows[block].clip(0)]
        is_equal = pl.all_horizontal(key.eq_missing(found.get_column(key.name)) for key in left[block])
        rows[block][~pl.select(is_equal).to_series().to_numpy()] = NO_PARTNER
    return rows


def _joined(left: pl.DataFrame, numbered_right: pl.DataFrame) -> Indices:
    joined = left.lazy().with_row_index("left").join(numbered_right.lazy(), on=left.columns)
    pairs = joined.select("left", "right").collect(engine="streaming")
    rows = np.full(left.height, NO_PARTNER, np.int32)
    for block in pairs.iter_slices(_BLOCK_ROWS):
        rows[block.get_column("left").to_numpy()] = block.get_column("right").to_numpy()
    return rows
