"""An Arrow column as a polars one, with what pandas put into it: ordered categories, intervals and periods."""

import json
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import polars as pl

POLARS_ERRORS = pl.exceptions.PolarsError, pl.exceptions.PanicException
_BRACKETS = {"right": ("(", "]"), "left": ("[", ")"), "both": ("[", "]"), "neither": ("(", ")")}


def arrow_series(field: Any, column: Any) -> pl.Series:
    import pyarrow as pa

    column = column.combine_chunks()
    extension, details = _extension(field)
    is_categorical = pa.types.is_dictionary(column.type)
    values = column.dictionary if is_categorical else column
    if isinstance(values, pa.ExtensionArray):
        values = values.storage
    if pa.types.is_timestamp(values.type) and (values.type.tz or "").startswith(("+", "-")):
        values = values.cast(pa.timestamp(values.type.unit, "UTC"))
    try:
        series = pl.Series(values)
    except POLARS_ERRORS:
        # A type that nothing here could use, such as a union. It stays a column, of the type "other".
        return pl.repeat(b"", len(column), dtype=pl.Binary, eager=True)
    if extension in _PANDAS_TYPES:
        with suppress(KeyError, TypeError, ValueError, OverflowError, *POLARS_ERRORS):
            series = _PANDAS_TYPES[extension](series, json.loads(details))
    if not is_categorical:
        return series
    if column.type.ordered and series.dtype == pl.String:
        series = series.cast(pl.Enum(series.drop_nulls().unique(maintain_order=True)))
    return series.gather(pl.Series(column.indices))


def _extension(field: Any) -> tuple[str, bytes]:
    """pandas' name for a type of its own, and its details. Where pandas is loaded, pyarrow has unpacked them."""
    import pyarrow as pa

    dtype = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if hasattr(dtype, "__arrow_ext_serialize__"):
        return dtype.extension_name, dtype.__arrow_ext_serialize__()
    metadata = field.metadata or {}
    name = metadata.get(b"ARROW:extension:name", b"").decode(errors="replace")
    return name, metadata.get(b"ARROW:extension:metadata", b"")


def _intervals(bounds: pl.Series, details: dict[str, str]) -> pl.Series:
    opening, closing = _BRACKETS[details["closed"]]
    left, right = (bounds.struct.field(side).cast(pl.String) for side in ("left", "right"))
    return opening + left + ", " + right + closing


def _periods(ordinals: pl.Series, details: dict[str, str]) -> pl.Series:
    """As pandas prints them. A period is stored as how many such periods have passed since 1970."""
    unit, _, anchor = details["freq"].partition("-")
    seconds = {"h": 3600, "min": 60, "s": 1}
    if unit in seconds:
        return pl.select(pl.from_epoch(ordinals * seconds[unit])).to_series()

    def printed(ordinal: int) -> str:
        if unit == "W":
            # The first week to end on a Sunday has the ordinal 1, and ends on 4 January 1970.
            weekday = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"].index(anchor)
            end = date(1970, 1, 4) + timedelta(weeks=ordinal - 1, days=(weekday + 1) % 7)
            return f"{end - timedelta(days=6)}/{end}"
        if unit == "D":
            return str(date(1970, 1, 1) + timedelta(days=ordinal))
        if unit == "Y":
            return str(1970 + ordinal)
        if unit == "Q":
            years, quarter = divmod(ordinal, 4)
            return f"{1970 + years}Q{quarter + 1}"
        if unit == "M":
            years, month = divmod(ordinal, 12)
            return f"{1970 + years}-{month + 1:02}"
        raise ValueError(f"Periods of {unit} stay numbers.")

    names = {ordinal: printed(ordinal) for ordinal in ordinals.drop_nulls().unique()}
    return ordinals.replace_strict(names, default=None, return_dtype=pl.String)


_PANDAS_TYPES = {"pandas.interval": _intervals, "pandas.period": _periods}
