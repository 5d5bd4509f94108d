"""`time`: each row's place among the distinct times, and splits that never divide one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from scorewell.schemas.base import Wire
from scorewell.services.errors import Invalid, shown
from scorewell.services.files.dates import as_times, is_dated
from scorewell.services.inputs.arrays import Array, Indices, code_on_grid
from scorewell.services.inputs.source import Source

# A year and then its month, quarter or week, at a fixed width. Such text sorts as the times do.
_PERIODS = (
    r"^\d{4}$",
    r"^\d{4}[-/M]\d\d$",
    r"^\d{4}-?Q[1-4]$",
    r"^\d{4}-?W\d\d$",
    r"^\d{4}-\d\d-\d\d/\d{4}-\d\d-\d\d$",
)


@dataclass(frozen=True)
class Times:
    # Each row's position in `distinct`, which ascends.
    codes: Indices
    distinct: pl.Series

    def __len__(self) -> int:
        return len(self.codes)

    @classmethod
    def of(cls, values: pl.Series) -> "Times":
        return cls((values.rank("dense") - 1).cast(pl.Int32).to_numpy(), values.unique().sort())

    @classmethod
    def of_coded(cls, codes: Indices, values: pl.Series) -> "Times":
        """Many rows share few times, so only `values` are read and sorted. `codes` are positions in them."""
        few = cls.of(values)
        is_in_order = np.array_equal(few.codes, np.arange(len(few)))
        return cls(codes.astype(np.int32) if is_in_order else few.codes.take(codes), few.distinct)

    def spelt(self, code: int) -> str:
        return str(self.distinct[int(code)]).removesuffix(" 00:00:00")

    def span(self, rows: Indices) -> list[str]:
        """The first and the last time of these rows."""
        codes = self.codes[rows]
        return [self.spelt(codes.min()), self.spelt(codes.max())]

    def splits(self, splitter: Any) -> Iterator[tuple[Indices, Indices]]:
        """The splitter divides the distinct times into two runs, and each row follows its time."""
        for train, test in splitter.split(np.empty((len(self.distinct), 0)), None, None):
            yield self._rows_of(train), self._rows_of(test)

    def _rows_of(self, run: Indices) -> Indices:
        return np.flatnonzero((self.codes >= run[0]) & (self.codes <= run[-1]))


def read_times(request: Wire, source: Source) -> Times | None:
    is_one_column = len(source.columns_of(request, "time")) == 1
    column = source.required_column(request, "time").series if is_one_column else None
    if column is not None and is_dated(column) and not column.has_nulls():
        codes, distinct = _coded(column.to_physical())
        dates = as_times(distinct.cast(column.dtype))
        assert dates is not None
        return Times.of_coded(codes, dates)
    array = source.optional(request, "time")
    if array is None:
        return None
    array = array.without_single_column()
    if array.is_matrix:
        raise array.place.invalid("Expected one time a row. Join a year and a month into one date, such as 2024-03-01.")
    if array.kind == "boolean":
        raise array.place.invalid("Expected dates or numbers, found booleans.")
    if array.kind == "string":
        return Times.of_coded(array.values, _read_text(array))
    # As floats, times in nanoseconds would run together.
    is_exact = array.dictionary is None and array.values.dtype.kind in "iu"
    return Times.of_coded(*_coded(pl.Series(array.values if is_exact else array.numbers())))


def _coded(numbers: pl.Series) -> tuple[Indices, pl.Series]:
    """Each row's position among the distinct numbers, and those."""
    if numbers.dtype.is_integer() and (coded := code_on_grid(numbers.to_numpy())) is not None:
        return coded.codes, pl.Series(coded.values, dtype=numbers.dtype)
    distinct = numbers.unique().sort()
    return numbers.replace_strict(distinct, range(len(distinct)), return_dtype=pl.Int32).to_numpy(), distinct


def _read_text(array: Array) -> pl.Series:
    """The time of each text in the array's dictionary."""
    name = array.place.columns[0] if array.place.columns else "time"
    distinct = pl.Series(name, array.dictionary, pl.String)
    try:
        dates = as_times(distinct)
    except Invalid as error:
        raise Invalid.at("/time", error.faults[0][1] if error.faults else error.detail) from None
    if dates is not None:
        if dates.has_nulls():
            array.place.refuse(dates.is_null().to_numpy()[array.values], "Expected a date, like the others.")
        return dates
    if any(distinct.str.contains(period).all() for period in _PERIODS):
        return distinct
    text = distinct.gather(array.values)
    row = text.str.contains(r"^\d{4}-\d\d-\d\d").arg_min() or 0
    advice = "For another spelling in a file, set date_format." if array.place.columns else ""
    detail = f"Expected numbers, or dates that are all written like 2024-03-31, found {shown(text[row])}. {advice}"
    raise Invalid.of([array.place.fault(detail.strip(), row)])
