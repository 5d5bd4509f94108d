"""JSON arrays to numpy.

Arrays skip Python objects where they can. simdjson writes numbers straight into a buffer, and polars takes the words
between the commas as the lines of a one-column file. Whatever these quick ways cannot read exactly, and every error,
takes the plain way through a list.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, cast

import msgspec
import numpy as np
import polars as pl
import simdjson
from numpy.typing import NDArray

from scorewell.services.checkpoints import borrowed
from scorewell.services.errors import MAX_FAULTS, Invalid
from scorewell.services.inputs.arrays import EXACT_FLOATS, KINDS, Array, Place, factorize

# Below this size, starting polars costs more than it saves.
POLARS_BYTES = 2**17
_OTHER_KINDS = {type(None): "null", list: "an array", dict: "an object"}
# A piece and what is made of it stay in the cache, and other threads can run between two pieces.
_PIECE_BYTES = 2**18
_BYTES_PER_PARSED_BYTE = 16
_BYTES_PER_WORD_BYTE = 6
_SPACE = b" \t\r\n"
_AFTER_ITEM, _AFTER_ROW = re.compile(rb","), re.compile(rb"\][ \t\r\n]*,")


class _NotPlain(Exception):
    """The text is more than a rectangle of numbers."""


def read_bulk(value: msgspec.Raw, place: Place) -> Array | None:
    """None where the quick ways cannot read the array."""
    array = memoryview(value)
    if _opening(array) in (b'"', b"t", b"f"):
        return _bulk_words(array[1:-1], place) if len(array) >= POLARS_BYTES else None
    numbers = read_numbers(array)
    return None if numbers is None else Array(place, "number", numbers)


def _opening(array: memoryview) -> bytes:
    return bytes(array[1:100]).lstrip()[:1]


def read_numbers(array: memoryview) -> NDArray[Any] | None:
    """None unless this text in brackets is sound JSON, and a vector or a matrix that numpy holds exactly."""
    text = array[1:-1]
    read, boundary = (_bulk_matrix, _AFTER_ROW) if _opening(array) == b"[" else (_bulk_vector, _AFTER_ITEM)
    try:
        values = read(_stripped(text)) if len(text) <= _PIECE_BYTES else _in_pieces(text, read, boundary)
    # simdjson raises the last two for what is no JSON, no number or too large a number.
    except (_NotPlain, TypeError, ValueError):
        return None
    is_exact = values.dtype.kind != "f" or max(values.max(), -values.min()) < EXACT_FLOATS
    return values if is_exact else None


def _stripped(text: memoryview) -> bytes:
    return bytes(text).strip(_SPACE)


def _in_pieces(text: memoryview, read: Callable[[bytes], NDArray[Any]], boundary: re.Pattern[bytes]) -> NDArray[Any]:
    parts = []
    with borrowed(len(text)):
        for piece in _pieces(text, boundary):
            with borrowed(_BYTES_PER_PARSED_BYTE * len(piece)):
                parts.append(read(piece))
    if len({part.shape[1:] for part in parts}) != 1:
        raise _NotPlain
    return np.concatenate(parts)


def _pieces(text: memoryview, boundary: re.Pattern[bytes]) -> Iterator[bytes]:
    start = 0
    while cut := boundary.search(text, start + _PIECE_BYTES):
        yield _stripped(text[start : cut.end() - 1])
        start = cut.end()
    yield _stripped(text[start:])


def _parsed(items: bytes) -> simdjson.Array:
    if not items:
        raise _NotPlain
    return cast(simdjson.Array, simdjson.Parser().parse(b"[%b]" % items))


def _flat_numbers(array: simdjson.Array, text: bytes) -> NDArray[Any]:
    """Those of nested arrays too. They are integers if all are written as such."""
    if b"." in text or b"e" in text or b"E" in text:
        return np.frombuffer(array.as_buffer(of_type="d"), np.float64)
    integers = np.frombuffer(array.as_buffer(of_type="i"), np.int64)
    # Most labels fit one byte, which makes every later pass cheaper.
    return integers.astype(np.uint8) if integers.min() >= 0 and integers.max() < 2**8 else integers


def _bulk_vector(text: bytes) -> NDArray[Any]:
    if b"[" in text:
        raise _NotPlain
    digits = _single_digits(text)
    return _flat_numbers(_parsed(text), text) if digits is None else digits


def _single_digits(text: bytes) -> NDArray[Any] | None:
    """Most labels are 0 to 9, and then every second or third byte is the value."""
    if text[1:2] != b",":
        return None
    stride = 3 if text[1:3] == b", " else 2
    characters = np.frombuffer(text, np.uint8)
    commas = characters[1::stride] == ord(",")
    if len(text) % stride != 1 or not commas.all() or (stride == 3 and (characters[2::3] != ord(" ")).any()):
        return None
    digits = characters[::stride] - np.uint8(ord("0"))
    return digits if digits.max() <= 9 else None


def _bulk_matrix(text: bytes) -> NDArray[Any]:
    rows = _parsed(text)
    widths = set(map(len, cast(Iterable[simdjson.Array], rows)))
    n_arrays = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("["))
    if len(widths) > 1 or widths == {0} or n_arrays != len(rows):
        raise _NotPlain
    return _flat_numbers(rows, text).reshape(len(rows), -1)


def _between_commas(text: bytes) -> pl.Series:
    # JSON forbids the raw byte 0x01, so there is never a second column.
    lines = pl.read_csv(
        text, has_header=False, eol_char=",", separator="\x01", quote_char=None, schema={"item": pl.String}
    )
    return lines.to_series().fill_null("")


def _bulk_words(text: memoryview, place: Place) -> Array | None:
    try:
        with borrowed(_BYTES_PER_WORD_BYTE * len(text)):
            codes, pieces = factorize(_between_commas(bytes(text)))
        words = msgspec.json.decode("[" + ",".join(pieces) + "]")
    except (pl.exceptions.PolarsError, msgspec.DecodeError, UnicodeDecodeError):
        return None
    types = set(map(type, words))
    # A comma inside a string cuts it into pieces, and then there are fewer words than pieces.
    if len(words) != len(pieces) or types not in ({str}, {bool}):
        return None
    if types == {bool}:
        return Array(place, "boolean", np.array(words).take(codes))
    return Array(place, "string", codes, words)


def read_list(items: list[Any], place: Place, *, gaps: bool = False) -> Array:
    if not items:
        raise place.invalid("The array is empty.")
    shape: tuple[int, ...] = (len(items),)
    if type(items[0]) is list:
        shape = (len(items), _width(items, place))
        items = list(chain.from_iterable(items))
    types = set(map(type, items))
    allowed = {**KINDS, type(None): "number"} if gaps else KINDS
    kinds = {allowed.get(item_type) for item_type in types}
    if len(kinds) > 1 or None in kinds:
        raise _mixed(items, shape, place, allowed)
    (kind,) = kinds
    if kind == "boolean":
        return Array(place, "boolean", np.array(items).reshape(shape))
    if kind == "string":
        position = {word: index for index, word in enumerate(set(items))}
        codes = np.fromiter(map(position.__getitem__, items), np.intp, len(items))
        return Array(place, "string", codes.reshape(shape), list(position))
    try:
        values = np.array(items, np.float64)
    except OverflowError:
        raise place.invalid("A number is too large for a 64-bit float.") from None
    if int in types and np.abs(values).max() >= EXACT_FLOATS:
        # These may be labels, which a float would round.
        return Array(place, "number", np.arange(len(items)).reshape(shape), items)
    return Array(place, "number", (values.astype(np.int64) if types == {int} else values).reshape(shape))


def _width(rows: list[Any], place: Place) -> int:
    width = len(rows[0])
    if width == 0:
        raise Invalid.of([place.fault("The row is empty.", 0)])
    ragged = (index for index, row in enumerate(rows) if type(row) is not list or len(row) != width)
    faults = [place.fault(f"Expected a row of {width} values, like the first.", i) for i in islice(ragged, MAX_FAULTS)]
    if faults:
        raise Invalid.of(faults)
    return width


def _mixed(items: list[Any], shape: tuple[int, ...], place: Place, allowed: dict[type, Any]) -> Invalid:
    kinds = [allowed.get(type(item)) for item in items]
    # This is how Python callers' infinities arrive.
    infinite = [index for index, item in enumerate(items) if item in ("inf", "-inf")]
    if infinite and "number" in kinds:
        position = map(int, np.unravel_index(infinite[0], shape))
        return Invalid.of([place.fault(f"Expected a finite number, found {items[infinite[0]]}.", *position)])
    usual = max(("number", "string", "boolean"), key=lambda kind: (kinds.count(kind), kind == kinds[0]))
    faults = []
    for index in islice((index for index, kind in enumerate(kinds) if kind != usual), MAX_FAULTS):
        found = f"a {kinds[index]}" if kinds[index] else _OTHER_KINDS[type(items[index])]
        detail = f"Found {found} among {usual}s. An array holds one kind of value, and no gaps."
        faults.append(place.fault(detail, *map(int, np.unravel_index(index, shape))))
    return Invalid.of(faults)
