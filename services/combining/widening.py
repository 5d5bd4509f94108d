"""The type that holds both a column's earlier values and its new ones, in several files and in appends alike."""

from collections.abc import Collection

import polars as pl

from scorewell.services.combining.traits import Trait

_UNITS = ("ms", "us", "ns")
# Nothing is known of the values inside lists and records.
_INSIDE = frozenset({Trait.NEGATIVE, Trait.UNSIGNED, Trait.DISTANT})


class Misfit(Exception):
    """Its text, if any, adds to the names of the two types."""


def common_type(old: pl.DataType, new: pl.DataType, traits: Collection[Trait]) -> pl.DataType:
    """`traits` are those of all the values, earlier and new."""
    if old == new or new == pl.Null:
        return old
    if old == pl.Null:
        return new
    if old.is_integer() and new.is_integer():
        return _integers(old, new, traits)
    if old.is_numeric() and new.is_numeric():
        if Trait.LONG in traits:
            raise Misfit("As floats, its longest integers would be rounded.")
        return pl.Float64()
    if old in (pl.Date, pl.Datetime) and new in (pl.Date, pl.Datetime):
        return _times(old, new, traits)
    if isinstance(old, pl.Duration) and isinstance(new, pl.Duration):
        return max(old, new, key=lambda dtype: _UNITS.index(dtype.time_unit))
    if isinstance(old, pl.List | pl.Array) and isinstance(new, pl.List | pl.Array):
        return _lists(old, new)
    if isinstance(old, pl.Struct) and isinstance(new, pl.Struct):
        return _records(old, new)
    raise Misfit


def _integers(old: pl.DataType, new: pl.DataType, traits: Collection[Trait]) -> pl.DataType:
    if pl.Int128 in (old, new):
        return pl.Int128()
    if pl.UInt64 not in (old, new) or Trait.UNSIGNED not in traits:
        return pl.Int64()
    if Trait.NEGATIVE in traits:
        raise Misfit("No 64-bit type holds both its negative and its largest integers.")
    return pl.UInt64()


def _times(old: pl.DataType, new: pl.DataType, traits: Collection[Trait]) -> pl.DataType:
    zones = [getattr(dtype, "time_zone", None) for dtype in (old, new)]
    # Times without a zone count as UTC everywhere, but beside local times they may well be local too.
    if None in zones and not set(zones) <= {None, "UTC"}:
        raise Misfit("Only one side has a time zone.")
    unit = max((dtype.time_unit for dtype in (old, new) if isinstance(dtype, pl.Datetime)), key=_UNITS.index)
    if unit == "ns" and Trait.DISTANT in traits:
        raise Misfit("Nanoseconds cannot hold its times before 1678 or after 2261.")
    return pl.Datetime(unit, zones[0])


def _lists(old: pl.List | pl.Array, new: pl.List | pl.Array) -> pl.DataType:
    inner = common_type(pl.Series(dtype=old.inner).dtype, pl.Series(dtype=new.inner).dtype, _INSIDE)
    if not (isinstance(old, pl.Array) and isinstance(new, pl.Array)):
        return pl.List(inner)
    if old.size != new.size:
        raise Misfit(f"Its lists have {old.size:,} values each, and the new ones {new.size:,}.")
    return pl.Array(inner, old.size)


def _records(old: pl.Struct, new: pl.Struct) -> pl.DataType:
    old_fields, new_fields = pl.Schema(old.to_schema()), pl.Schema(new.to_schema())
    if set(old_fields) != set(new_fields):
        raise Misfit("The records have other keys.")
    return pl.Struct({key: common_type(dtype, new_fields[key], _INSIDE) for key, dtype in old_fields.items()})
