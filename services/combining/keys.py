"""The key columns of a join, brought to the same types on both sides without changing any key."""

from contextlib import ExitStack
from dataclasses import dataclass

import polars as pl

from scorewell.services.checkpoints import borrowed
from scorewell.services.combining.stacking import kind_of
from scorewell.services.errors import Invalid, shown
from scorewell.services.files.dates import ISO, are_spelt_differently, as_times, is_dated, read_times
from scorewell.services.inputs.arrays import EXACT_FLOATS
from scorewell.services.inputs.table import Bounds, Table

_EXAMPLES = 3
_EXACT_FLOAT32S = 2**24
_BYTES_PER_KEY = 16


@dataclass(frozen=True)
class Side:
    title: str
    table: Table
    on: list[str]

    def keys(self, memory: ExitStack) -> pl.DataFrame:
        """Their memory counts as taken until `memory` closes."""
        memory.enter_context(borrowed(_BYTES_PER_KEY * self.table.n_rows * len(self.on)))
        keys = self.table.select(self.on)
        memory.enter_context(borrowed(sum(key.estimated_size() for key in keys if key.dtype == pl.String)))
        return keys


def examples(keys: pl.DataFrame) -> str:
    """The first few keys, for a message."""

    def spelt(value: object) -> str:
        is_plain = value is None or isinstance(value, str | bool | float)
        return shown(value) if is_plain else str(value)[:60]

    rows = keys.head(1000).unique(maintain_order=True).head(_EXAMPLES).rows()
    return ", ".join(spelt(row[0]) if len(row) == 1 else f"({', '.join(map(spelt, row))})" for row in rows)


def range_of(keys: pl.DataFrame, names: list[str]) -> list[Bounds]:
    """What the columns of these names must lie within to match."""
    ordered = [
        (name, key) for name, key in zip(names, keys, strict=True) if key.dtype.is_numeric() or key.dtype == pl.String
    ]
    return [Bounds(name, key.min(), key.max()) for name, key in ordered]


def comparable(
    left: Side, left_keys: pl.DataFrame, right: Side, right_keys: pl.DataFrame, pointer: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """With the columns named by their positions."""
    lefts, rights = {}, {}
    for position, (one, other) in enumerate(zip(left_keys, right_keys, strict=True)):
        one, other = _plain(one, other, left, pointer), _plain(other, one, right, pointer)
        if not one.count() or not other.count():
            # Nothing can match, whatever the types are.
            one, other = (one, _nulls(other, one)) if one.count() else (_nulls(one, other), other)
        if kind_of(one) != kind_of(other):
            advice = ", or name it in text_columns" if "text" in (kind_of(one), kind_of(other)) else ""
            raise Invalid.at(
                pointer,
                f"The key {shown(one.name)} holds {_described(one, left)}, but {_described(other, right)}. "
                f"These cannot match. Give it one type on both sides{advice}.",
            )
        dtype = pl.concat([key.clear().to_frame("key") for key in (one, other)], how="vertical_relaxed").dtypes[0]
        lefts[str(position)], rights[str(position)] = one.cast(dtype), other.cast(dtype)
    return pl.DataFrame(lefts), pl.DataFrame(rights)


def _nulls(key: pl.Series, like: pl.Series) -> pl.Series:
    return like.clear(len(key)).alias(key.name)


def _described(key: pl.Series, side: Side) -> str:
    return f"{kind_of(key)} such as {examples(key.drop_nulls().to_frame())} in {side.title} ({key.count():,} rows)"


def _plain(key: pl.Series, other: pl.Series, side: Side, pointer: str) -> pl.Series:
    if key.dtype.is_nested() or key.dtype == pl.Object:
        raise Invalid.at(pointer, f"Column {shown(key.name)} of {side.title} holds {kind_of(key)}, which are no keys.")
    if is_dated(key):
        return key if key.dtype == other.dtype == pl.Date else read_times(key, ISO)
    if kind_of(key) == "text":
        are_dates = is_dated(other) or (kind_of(other) == "text" and are_spelt_differently(key, other))
        times = as_times(key, side.table.date_format) if are_dates else None
        return key.cast(pl.String) if times is None else times
    if key.dtype.is_decimal():
        whole = key.cast(pl.Int128)
        return whole if (whole == key).all() else key.cast(pl.Float64)
    return _from_floats(key.fill_nan(None), side, pointer) if key.dtype.is_float() else key


def _from_floats(key: pl.Series, side: Side, pointer: str) -> pl.Series:
    """One gap turns a data frame's ids into floats, which is harmless only while they are short."""
    is_rounded = key.abs() >= (EXACT_FLOATS if key.dtype == pl.Float64 else _EXACT_FLOAT32S)
    if is_rounded.any():
        raise Invalid.at(
            pointer,
            f"The key {shown(key.name)} holds floats in {side.title}, and {is_rounded.sum():,} of them, such as "
            f"{examples(key.filter(is_rounded).to_frame())}, are so long that they may have lost digits. "
            "Store it as integers or as text.",
        )
    return key.cast(pl.Int64) if (key == key.floor()).all() else key.cast(pl.Float64)
