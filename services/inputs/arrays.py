"""Rows as numpy arrays that remember where they came from, and the checks that give them a role."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from services.errors import MAX_FAULTS, Invalid, pointer_to, shown

Floats = NDArray[np.float64]
Indices = NDArray[Any]
Mask = NDArray[np.bool_]
Kind = Literal["number", "boolean", "string"]

EXACT_FLOATS = 2**53


@dataclass(frozen=True)
class Place:
    pointer: str
    columns: Sequence[str] = ()

    def fault(self, detail: str, row: int | None = None, column: int | None = None) -> tuple[str, str]:
        pointer = pointer_to(self.pointer, *(index for index in (row, column) if index is not None))
        if not self.columns:
            return pointer, detail
        where = f"Column {shown(self.columns[column or 0])}" + ("" if row is None else f", data row {row + 1}")
        return pointer, f"{where}: {detail}"

    def invalid(self, detail: str) -> Invalid:
        return Invalid.of([self.fault(detail)])

    def refuse(self, wrong: Mask, detail: str) -> None:
        if wrong.any():
            cells = np.unravel_index(np.flatnonzero(wrong)[:MAX_FAULTS], wrong.shape)
            raise Invalid.of([self.fault(detail, *map(int, cell)) for cell in zip(*cells, strict=True)])


@dataclass(frozen=True)
class Coded:
    """Labels as positions in their sorted distinct values."""

    codes: Indices
    values: list[Any]
    kind: Kind

    def __len__(self) -> int:
        return len(self.codes)

    @classmethod
    def from_dictionary(cls, codes: Indices, dictionary: Sequence[Any], kind: Kind) -> "Coded":
        values = sorted(set(dictionary), key=lambda value: (value is None, value))
        return cls(cls(codes, list(dictionary), kind).positions_in(values), values, kind)

    def positions_in(self, values: Sequence[Any]) -> Indices:
        position = {value: index for index, value in enumerate(values)}
        lookup = [position[value] for value in self.values]
        narrow = np.min_scalar_type(len(values))
        if lookup == list(range(len(lookup))):
            return self.codes.astype(narrow, copy=False)
        return np.array(lookup, narrow).take(self.codes)

    def take(self, rows: Indices) -> "Coded":
        """These rows, without the values that none of them has."""
        kept = code_numbers(self.codes[rows])
        return Coded(kept.codes, [self.values[code] for code in kept.values], self.kind)


def code_numbers(numbers: NDArray[Any]) -> Coded:
    low, high = numbers.min().item(), numbers.max().item()
    if numbers.dtype.kind == "f" or high - low > max(len(numbers), 1024) or high >= 2**63:
        values, codes = np.unique(numbers, return_inverse=True)
        return Coded(codes, values.tolist(), "number")
    if high - low <= 1:
        return Coded((numbers != low).view(np.uint8), sorted({low, high}), "number")
    offsets = np.subtract(numbers, low, dtype=np.int64, casting="unsafe")
    present = np.bincount(offsets) > 0
    values = np.flatnonzero(present)
    lookup = (present.cumsum() - 1).astype(np.min_scalar_type(len(values)))
    return Coded(lookup.take(offsets), (values + low).tolist(), "number")


def factorize(strings: pl.Series) -> tuple[Indices, list[str]]:
    distinct = strings.unique()
    return strings.cast(pl.Enum(distinct)).to_physical().to_numpy(), distinct.to_list()


@dataclass(frozen=True)
class Array:
    """A vector or matrix as it was sent. With a `dictionary`, `values` holds positions in it."""

    place: Place
    kind: Kind
    values: NDArray[Any]
    dictionary: Sequence[Any] | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_matrix(self) -> bool:
        return self.values.ndim == 2

    def numbers(self, *, matrix: bool = False, gaps: bool = False) -> Floats:
        if self.kind != "number":
            raise self._not_numbers()
        self._need_vector(unless=matrix)
        values = self.values if self.dictionary is None else np.array(self.dictionary, np.float64)[self.values]
        numbers = values.astype(np.float64, copy=False)
        if values.dtype.kind == "f" and not np.isfinite(numbers).all():
            self.place.refuse(np.isinf(numbers), "Expected a finite number.")
            if not gaps:
                self.place.refuse(np.isnan(numbers), "The value is missing.")
        return numbers

    def labels(self, hint: str = "") -> Coded:
        self._need_vector()
        not_label = f"A label is a whole number, a string or a boolean, and this is a fraction. {hint}".strip()
        inexact = "A label this large must be written as an integer of at most 64 bits."
        if self.kind == "boolean":
            coded = code_numbers(self.values.view(np.uint8))
            return Coded(coded.codes, [bool(value) for value in coded.values], "boolean")
        if self.kind == "string":
            return Coded.from_dictionary(self.values, self.dictionary or (), "string")
        if self.dictionary is None and self.values.dtype.kind != "f":
            return code_numbers(self.values)
        numbers = self.numbers()
        self.place.refuse(numbers != np.trunc(numbers), not_label)
        if self.dictionary is None:
            self.place.refuse(np.abs(numbers) >= EXACT_FLOATS, inexact)
            return code_numbers(numbers.astype(np.int64))
        exact = [-(2**63) <= n < 2**64 if isinstance(n, int) else abs(n) < EXACT_FLOATS for n in self.dictionary]
        self.place.refuse(~np.array(exact)[self.values], inexact)
        return Coded.from_dictionary(self.values, [int(number) for number in self.dictionary], "number")

    def indicators(self, hint: str = "") -> Mask:
        if self.values.shape[1] < 2:
            raise self.place.invalid("A matrix means multilabel, with two columns or more. Send labels as a vector.")
        if self.kind == "boolean":
            return self.values
        numbers = self.numbers(matrix=True)
        ones: Mask = numbers == 1
        self.place.refuse(~ones & (numbers != 0), f"A multilabel matrix holds only 0 and 1. {hint}".strip())
        return ones

    def weights(self) -> Floats:
        weights = self.numbers()
        self.place.refuse(weights < 0, "A weight cannot be negative.")
        largest = weights.max()
        if largest == 0:
            raise self.place.invalid("All weights are zero, which leaves no rows.")
        if largest > 1e300 / len(weights):
            raise self.place.invalid("The weights are too large to add up. Divide them all by a constant.")
        return weights

    def _not_numbers(self) -> Invalid:
        if self.place.columns and self.dictionary is not None and not self.is_matrix:
            # One stray word makes a whole column text, so point at that word.
            words = pl.Series(self.dictionary, dtype=pl.String)
            rows = np.flatnonzero(words.cast(pl.Float64, strict=False).is_null().to_numpy()[self.values])
            if len(rows):
                advice = "is not a number. For decimal commas set decimal; for a mark of a gap, na_values."
                first = rows[:MAX_FAULTS].tolist()
                return Invalid.of([self.place.fault(f"{shown(words[int(self.values[i])])} {advice}", i) for i in first])
        cells = islice(np.ndindex(self.values.shape), MAX_FAULTS)
        return Invalid.of([self.place.fault(f"Expected a number, found a {self.kind}.", *cell) for cell in cells])

    def _need_vector(self, unless: bool = False) -> None:
        if self.is_matrix and not unless:
            raise self.place.invalid("Expected one value a row, found a matrix.")
