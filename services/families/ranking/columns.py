"""The columns of a ranking, checked. Unlike other families' columns, most of them may have gaps."""

import re

import numpy as np
import polars as pl

from scorewell.services.checkpoints import borrowed
from scorewell.services.errors import Invalid, shown
from scorewell.services.inputs.arrays import Coded, Floats, Indices, Mask, Place
from scorewell.services.inputs.columns import numbers_with_gaps, vector
from scorewell.services.inputs.source import Column, Source

_BYTES_PER_HASHED_ROW = 32
# Odd, and with its bits well mixed.
_SPREADER = np.uint64(0x9E3779B97F4A7C15)
_MISSING = "The value is missing."
_NAME_OF_RANKS = re.compile(r"(rank|position)$", re.IGNORECASE)


def read_numbers(column: Column) -> Floats:
    """NaN is a gap. Booleans, such as clicks, are 0 and 1."""
    series, place = column
    return numbers_with_gaps(series.cast(pl.UInt8) if series.dtype == pl.Boolean else series, place).numbers(gaps=True)


def is_missing(series: pl.Series) -> Mask:
    return (series.fill_nan(None) if series.dtype.is_float() else series).is_null().to_numpy()


def _ids(series: pl.Series, place: Place) -> Coded:
    hint = "To keep ids such as 2101.0010 as they are written, name the column in text_columns."
    return vector(series, place).labels(hint if place.columns else "")


def look_like_ranks(scores: Floats, place: Place) -> bool:
    """The name alone does not show it, since some search engines call their score rank."""
    if not any(_NAME_OF_RANKS.search(name) for name in place.columns):
        return False
    given = scores[~np.isnan(scores)]
    return len(given) > 0 and given.min() in (0, 1) and not (given % 1).any()


def read_queries(column: Column) -> Coded:
    series, place = column
    if series.is_empty():
        raise place.invalid("There are no rows.")
    place.refuse(is_missing(series), _MISSING)
    if series.dtype != pl.String:
        return _ids(series, place)
    # A query's rows mostly stand together, and then few names need to be looked up.
    # `factorize` has this shortcut too, but its names pass through Python, which takes up to four times as long.
    lengths, values = series.rle().struct.unnest()
    names = values.unique().sort()
    codes = values.cast(pl.Enum(names)).to_physical().to_numpy()
    return Coded(np.repeat(codes, lengths.to_numpy()), names.to_list(), "string")


def read_items(column: Column, is_used: Mask) -> pl.Series:
    """A row that has neither a judgement nor a score needs no item."""
    series, place = column
    gaps = is_missing(series)
    place.refuse(gaps & is_used, _MISSING)
    if series.dtype == pl.String or series.dtype.is_integer():
        return series
    if not series.dtype.is_float():
        vector(series.head(1), place)
        return series.cast(pl.String)
    # One gap turns a data frame's ids into floats.
    _ids(series.fill_nan(None).fill_null(0), place)
    return series.fill_nan(None).cast(pl.Int64)


def _hashes(queries: Coded, items: pl.Series) -> Indices:
    hashes = np.multiply(queries.codes, _SPREADER, dtype=np.uint64, casting="unsafe")
    hashes += items.hash().to_numpy()
    return hashes


def refuse_repeated_items(queries: Coded, items: pl.Series, column: Column, source: Source) -> None:
    with borrowed(_BYTES_PER_HASHED_ROW * len(items)):
        ordered = _hashes(queries, items)
        ordered.sort()
        shared = ordered[1:][ordered[1:] == ordered[:-1]]
        if not len(shared):
            return
        rows: Indices = np.flatnonzero(np.isin(_hashes(queries, items), shared))
        suspects = pl.DataFrame({"row": rows, "query": queries.codes[rows], "item": items.gather(rows)}).drop_nulls()
        repeats = suspects.with_columns(first=pl.col("row").min().over("query", "item")).filter(
            pl.col("row") > pl.col("first")
        )
    if repeats.is_empty():
        return
    row, query, item, first = repeats.row(0)
    both = " and in ".join(source.row_name(column.place, each) for each in (first, row))
    raise Invalid.at(
        f"{column.place.pointer}/{row}",
        f"Item {shown(item)} stands twice in query {shown(queries.values[query])}: in {both}. An item can have only "
        f"one place and one judgement in a query. Rows that repeat an earlier one: {repeats.height:,}.",
    )
