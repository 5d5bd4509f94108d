"""Rows as numpy arrays that remember where they came from, and the checks that give them a role."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scorewell.services.checkpoints import reserve
from scorewell.services.errors import MAX_FAULTS, CellFault, Invalid, pointer_to, shown

Floats = NDArray[np.float64]
Indices = NDArray[Any]
Mask = NDArray[np.bool_]
Kind = Literal["number", "boolean", "string"]
# What gives a matrix's columns their meaning. "order": the caller put them in order, and any names may correct it.
# "keys": only their names, as in a JSON object. "members": the rows were lists of labels, and the names are those.
Naming = Literal["order", "keys", "members"]

KINDS: dict[type, Kind] = {int: "number", float: "number", bool: "boolean", str: "string"}
# A comma before exactly three digits could mark thousands.
_PERCENTAGE = r"^[-+]?[0-9]+(\.[0-9]+|,[0-9]{1,2}|,[0-9]{4,})?\s?%$"
EXACT_FLOATS = 2**53
# Few enough for what is derived from them to stay in the cache.
_BLOCK_ROWS = 2**16
_LONG_RUN = 8
_FEW_STEPS = 1024
_ROWS_FOR_ARROW = 2**20


@dataclass(frozen=True)
class Place:
    pointer: str
    columns: Sequence[str] = ()

    def fault(self, detail: str, row: int | None = None, column: int | None = None) -> tuple[str, str]:
        pointer = pointer_to(self.pointer, *(index for index in (row, column) if index is not None))
        if not self.columns:
            return pointer, detail
        name = self.columns[column or 0]
        return (pointer, f"Column {shown(name)}: {detail}") if row is None else CellFault.at(pointer, name, row, detail)

    def for_width(self, width: int) -> "Place":
        """The place of the matrix that one column of lists makes."""
        return Place(self.pointer, [*self.columns] * max(width, 1))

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
        # Unlike a set, this keeps the order, and what is in order already sorts at once.
        distinct = dict.fromkeys(dictionary)
        gap = [distinct.pop(None)] if None in distinct else []
        values = sorted(distinct) + gap
        return cls(cls(codes, list(dictionary), kind).positions_in(values), values, kind)

    def positions_in(self, values: Sequence[Any]) -> Indices:
        narrow = np.min_scalar_type(len(values))
        if self.values == list(values[: len(self.values)]):
            return self.codes.astype(narrow, copy=False)
        position = {value: index for index, value in enumerate(values)}
        return np.array([position[value] for value in self.values], narrow).take(self.codes)

    def take(self, rows: Indices) -> "Coded":
        """These rows, without the values that none of them has."""
        kept = code_numbers(self.codes[rows])
        return Coded(kept.codes, [self.values[code] for code in kept.values], self.kind)


def code_numbers(numbers: NDArray[Any]) -> Coded:
    low, high = numbers.min().item(), numbers.max().item()
    if numbers.dtype.kind == "f" or high - low > max(len(numbers), _FEW_STEPS) or high >= 2**63:
        values, codes = np.unique(numbers, return_inverse=True)
        return Coded(codes, values.tolist(), "number")
    if high - low <= 1:
        return Coded((numbers != low).view(np.uint8), sorted({low, high}), "number")

    def offsets() -> Iterator[Indices]:
        for start in range(0, len(numbers), _BLOCK_ROWS):
            yield np.subtract(numbers[start : start + _BLOCK_ROWS], low, dtype=np.int64, casting="unsafe")

    present = np.zeros(high - low + 1, bool)
    for block in offsets():
        present[block] = True
    values = np.flatnonzero(present)
    lookup = (present.cumsum() - 1).astype(np.min_scalar_type(len(values)))
    return Coded(np.concatenate([lookup.take(block) for block in offsets()]), (values + low).tolist(), "number")


def code_on_grid(integers: NDArray[Any]) -> Coded | None:
    """None unless they lie a few whole steps apart, as days do even in microseconds. Those need no hash or sort."""
    low, high = integers.min().item(), integers.max().item()
    most_steps = max(len(integers), _FEW_STEPS)
    if high - low <= most_steps:
        return code_numbers(integers)
    if high >= 2**63 or high - low >= 2**63:
        return None
    # The first rows show the step where each series stands together, and a spread of rows where each time does.
    sample = np.r_[integers[:_FEW_STEPS], integers[:: len(integers) // _FEW_STEPS + 1], high]
    step = int(np.gcd.reduce(sample.astype(np.int64) - low))
    if (high - low) // step > most_steps:
        return None
    steps = np.empty(len(integers), np.min_scalar_type((high - low) // step))
    for start in range(0, len(integers), _BLOCK_ROWS):
        offsets = np.subtract(integers[start : start + _BLOCK_ROWS], low, dtype=np.int64, casting="unsafe")
        whole = offsets // step
        if not np.array_equal(whole * step, offsets):
            return None
        steps[start : start + _BLOCK_ROWS] = whole
    coded = code_numbers(steps)
    return Coded(coded.codes, [low + step * n_steps for n_steps in coded.values], "number")


def factorize(strings: pl.Series) -> tuple[Indices, list[str]]:
    if len(strings) < _BLOCK_ROWS:
        return _by_hashing(strings)
    return _by_runs(strings) or _by_cycle(strings) or _by_hashing(strings)


def _by_runs(strings: pl.Series) -> tuple[Indices, list[str]] | None:
    """In a table that is sorted by this column, only the first text of each run needs a code."""
    if _LONG_RUN * len(strings.head(_BLOCK_ROWS).rle()) > _BLOCK_ROWS:
        return None
    lengths, texts = strings.rle().struct.unnest()
    if texts.is_sorted():
        codes, distinct = np.arange(len(texts), dtype=np.min_scalar_type(len(texts))), texts.to_list()
    else:
        codes, distinct = _by_hashing(texts)
    return np.repeat(codes, lengths.to_numpy()), distinct


def _by_cycle(strings: pl.Series) -> tuple[Indices, list[str]] | None:
    """None unless the texts come round in one order, as the times do where every series has the same."""
    returns = (strings[1:_BLOCK_ROWS] == strings[0]).arg_true()
    if returns.is_empty():
        return None
    length = returns[0] + 1
    # Most columns fail in their first rows.
    if not all(part[length:].equals(part[:-length]) for part in (strings.head(_BLOCK_ROWS), strings)):
        return None
    codes, distinct = _by_hashing(strings.head(length))
    return np.tile(codes, len(strings) // length + 1)[: len(strings)], distinct


def _by_hashing(strings: pl.Series) -> tuple[Indices, list[str]]:
    if len(strings) < _ROWS_FOR_ARROW:
        distinct = strings.unique()
        return strings.cast(pl.Enum(distinct)).to_physical().to_numpy(), distinct.to_list()
    # One pass where polars takes two, which on so many rows pays for importing Arrow.
    encoded = strings.to_arrow(compat_level=pl.CompatLevel.newest()).dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    return encoded.indices.to_numpy().astype(np.min_scalar_type(len(texts))), texts


def _is_one_hot(matrix: NDArray[Any]) -> bool:
    return bool((np.count_nonzero(matrix, axis=1) == 1).all() and (matrix.max(1) == 1).all())


@dataclass(frozen=True)
class Array:
    """A vector or matrix as it was sent. With a `dictionary`, `values` holds positions in it."""

    place: Place
    kind: Kind
    values: NDArray[Any]
    dictionary: Sequence[Any] | None = None
    # What a matrix's columns are called, if anything.
    names: Sequence[Any] = ()
    naming: Naming = "order"

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_matrix(self) -> bool:
        return self.values.ndim == 2

    @cached_property
    def has_one_label_a_row(self) -> bool:
        """Whether this is a 0/1 matrix with exactly one 1 in each row."""
        if not self.is_matrix or self.dictionary is not None or not self.values.size:
            return False
        # Most multilabel matrices fail in their first rows.
        return _is_one_hot(self.values[:64]) and _is_one_hot(self.values)

    def without_single_column(self) -> "Array":
        """A matrix of shape (n, 1), as Keras gives, is a vector."""
        if self.values.shape[1:] != (1,) or self.naming == "members":
            return self
        return replace(self, values=self.values[:, 0])

    def numbers(self, *, matrix: bool = False, gaps: bool = False) -> Floats:
        if self.kind != "number":
            return self._percentages()
        if self.is_matrix and not matrix:
            return self._as_vector().numbers(gaps=gaps)
        values = self.values if self.dictionary is None else np.array(self.dictionary, np.float64)[self.values]
        if values.itemsize == 1 and not self.is_matrix:
            # As labels, these would have needed less.
            reserve(3 * 8 * len(values))
        numbers = values.astype(np.float64, copy=False)
        if values.dtype.kind == "f" and not np.isfinite(numbers).all():
            self.place.refuse(np.isinf(numbers), "Expected a finite number.")
            if not gaps:
                self.place.refuse(np.isnan(numbers), "The value is missing.")
        return numbers

    def labels(self, hint: str = "") -> Coded:
        if self.naming == "members" and self.has_one_label_a_row:
            return Coded(self.values.argmax(1), list(self.names), KINDS[type(self.names[0])])
        if self.is_matrix:
            return self._as_vector(hint).labels(hint)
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
        if self.kind == "boolean":
            return self.values
        numbers = self.numbers(matrix=True)
        ones: Mask = numbers == 1
        if len(set(self.place.columns)) == 1:
            hint += " If cells such as [0, 5] are names of classes, list all the classes in labels."
        self.place.refuse(~ones & (numbers != 0), f"A multilabel matrix holds only 0 and 1. {hint.strip()}".strip())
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

    def _percentages(self) -> Floats:
        """The only text that stands for numbers is a column of cells such as 80%."""
        if self.naming == "members":
            raise self.place.invalid("Expected numbers, found lists of labels, or rows of different lengths.")
        if not self.place.columns or self.dictionary is None or self.is_matrix:
            cells = islice(np.ndindex(self.values.shape), MAX_FAULTS)
            raise Invalid.of([self.place.fault(f"Expected a number, found a {self.kind}.", *cell) for cell in cells])
        words = pl.Series(self.dictionary, dtype=pl.String)
        is_percentage = words.str.contains(_PERCENTAGE)
        if not is_percentage.all():
            raise self._stray_words(words, is_percentage)
        # Moving the point is exact, where dividing by 100 would round: 57% must equal 0.57.
        fractions = words.str.replace(",", ".").str.replace(r"\s?%", "e-2").cast(pl.Float64)
        numbers: Floats = fractions.to_numpy()[self.values]
        return numbers

    def _stray_words(self, words: pl.Series, is_percentage: pl.Series) -> Invalid:
        """One stray cell makes a whole column text, so point at that cell."""
        is_number = words.cast(pl.Float64, strict=False).is_not_null()
        has_commas = ~is_number & words.str.contains(r"^[-+]?[0-9][0-9.,]*$")
        suspects = (
            (~is_number & ~is_percentage & ~has_commas, "is not a number."),
            (has_commas, "has another decimal mark than the column is read with. Write all its numbers alike."),
            (is_percentage, "is a percentage among plain numbers. Write them all the same way."),
            (words.str.contains(r"^0[0-9]+$"), "is a code, since a number has no leading zero."),
            (is_number, "is stored as text. Store the column as numbers."),
        )
        is_suspect, detail = next(suspect for suspect in suspects if suspect[0].any())
        rows = np.flatnonzero(is_suspect.to_numpy()[self.values])[:MAX_FAULTS].tolist()
        return Invalid.of([self.place.fault(f"{shown(words[int(self.values[row])])} {detail}", row) for row in rows])

    def _as_vector(self, hint: str = "") -> "Array":
        vector = self.without_single_column()
        if vector.is_matrix:
            raise self.place.invalid(f"Expected one value a row, found several. {hint}".strip())
        return vector
