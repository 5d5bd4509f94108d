"""A caller's arrays as the services take them. Each is copied, since a result may draw from it much later."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from scorewell.client.encoding import arrow_column
from scorewell.client.values import by_name, columns_or_matrix, is_frame, is_ordered, plain, plain_key
from scorewell.services.files.arrow_columns import arrow_series
from scorewell.services.inputs.arrays import EXACT_FLOATS
from scorewell.services.inputs.in_memory import InMemory, InMemoryRecords
from scorewell.services.inputs.table import column_type

# On fewer, starting polars costs more than it saves.
_MANY_WORDS = 5000


def own_array(pointer: str, value: Any) -> Any:
    if is_frame(value):
        if pointer == "/X":
            return _records(value)
        value = columns_or_matrix(value)
    if isinstance(value, dict):
        return {plain_key(name): _column(column) for name, column in value.items()}
    if pointer.startswith("/slices/") and is_ordered(value):
        return InMemory(as_series(value))
    return _column(value)


def as_series(column: Any) -> pl.Series:
    """A pandas or polars column, as the reader of an Arrow file would give it."""
    if isinstance(column, pl.Series):
        return column.clone()
    import pyarrow as pa

    table = pa.table({"values": arrow_column(pa, column)})
    return arrow_series(table.field(0), table.column(0))


def _records(frame: Any) -> Any:
    columns = by_name(frame)
    if not columns or not len(frame):
        return [{} for _ in range(len(frame))]
    return InMemoryRecords({name: _column(column) for name, column in columns.items()}, len(frame))


def _column(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return _from_list(value)
    if _is_text_column(value):
        return InMemory(as_series(value))
    numbers = _numbers(value)
    if numbers is not None:
        return InMemory(numbers)
    return _from_list(value.tolist()) if getattr(value, "ndim", 0) and hasattr(value, "tolist") else plain(value)


def _is_text_column(value: Any) -> bool:
    if isinstance(value, pl.Series):
        return len(value) > 0 and column_type(value.dtype) == "string"
    dtype = getattr(value, "dtype", None)
    dtype = dtype.categories.dtype if hasattr(dtype, "categories") else dtype  # type: ignore[union-attr]
    return type(dtype).__name__ == "StringDtype" and len(value) > 0


def _numbers(value: Any) -> NDArray[Any] | None:
    """None unless this is a vector or matrix of numbers or booleans, which numpy holds exactly."""
    is_numpy = type(value) is np.ndarray
    if not is_numpy and not hasattr(value, "to_numpy"):
        return None
    values = np.asarray(value)
    if values.ndim not in (1, 2) or not values.size:
        return None
    if values.dtype.kind == "f":
        # Integers and categories with a gap come out of their library as floats.
        were_floats = is_numpy or "float" in str(getattr(value, "dtype", "")).lower()
        return np.array(values, np.float64, order="C") if were_floats else None
    if values.dtype.kind in "iu":
        return _narrow(values)
    return np.array(values, order="C") if values.dtype.kind == "b" else None


def _narrow(integers: NDArray[Any]) -> NDArray[Any]:
    """Most labels fit one byte, which makes the copy and every later pass cheaper."""
    low, high = integers.min(), integers.max()
    if low >= 0 and high < 2**8:
        return np.array(integers, np.uint8, order="C")
    return np.array(integers, np.int64 if high < 2**63 else np.uint64, order="C")


def _from_list(items: list[Any] | tuple[Any, ...]) -> Any:
    types = set(map(type, items))
    if types == {str}:
        return _words(items)
    cells, shape = items, [len(items)]
    if types and types <= {list, tuple} and len(set(map(len, items))) == 1:
        cells = list(chain.from_iterable(items))
        types = set(map(type, cells))
        shape.append(len(items[0]))
    numbers = _list_of_numbers(cells, types)
    return plain(items) if numbers is None else InMemory(numbers.reshape(shape))


def _words(items: Sequence[str]) -> InMemory | list[str]:
    if len(items) >= _MANY_WORDS:
        # polars refuses a lone surrogate, which then gets its message as part of a list.
        with suppress(UnicodeError):
            return InMemory(pl.Series(items, dtype=pl.String))
    return list(items)


def _list_of_numbers(cells: Any, types: set[type]) -> NDArray[Any] | None:
    try:
        if types == {bool}:
            return np.fromiter(cells, bool, len(cells))
        if types in ({int}, {np.int64}):
            return _narrow(np.fromiter(cells, np.int64, len(cells)))
        if not types or not types <= {int, float, np.float64}:
            return None
        numbers = np.fromiter(cells, np.float64, len(cells))
    except OverflowError:
        return None
    may_be_rounded = int in types and not (np.abs(numbers) < EXACT_FLOATS).all()
    return None if may_be_rounded else numbers
