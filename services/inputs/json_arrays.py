"""JSON arrays to numpy.

A large array skips Python objects: its syntax is already checked, so what stands between its commas can
go to polars as the lines of a one-column file. Whatever the quick ways cannot read exactly, and every error,
takes the plain way through a list.
"""

import re
import struct
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from scorewell.services.checkpoints import borrowed, checked
from scorewell.services.errors import MAX_FAULTS, Invalid
from scorewell.services.inputs.arrays import EXACT_FLOATS, KINDS, Array, Place, factorize

# Below this size, starting polars costs more than it saves.
POLARS_BYTES = 2**19
_integers = msgspec.json.Decoder(list[int]).decode
_floats = msgspec.json.Decoder(list[float]).decode
_OTHER_KINDS = {type(None): "null", list: "an array", dict: "an object"}
_SPACE = b" \t\r\n"
_NUMERALS = b"0123456789+-.eE"
# Pieces keep the working copies small, and let other threads run in between.
_PIECE_BYTES = 2**23
_BYTES_PER_BULK_BYTE = 6
_AFTER_ITEM, _AFTER_ROW = re.compile(rb","), re.compile(rb"\]\s*,")


class _NotPlain(Exception):
    """The text is more than a rectangle of numbers."""


def read_bulk(value: msgspec.Raw, place: Place) -> Array | None:
    """None where the quick ways cannot read the array."""
    text = memoryview(value)[1:-1]
    opening = bytes(text[:100]).lstrip()[:1]
    try:
        if opening in (b'"', b"t", b"f"):
            return _bulk_words(text, place) if len(text) >= POLARS_BYTES // 4 else None
        read, boundary = (_bulk_matrix, _AFTER_ROW) if opening == b"[" else (_bulk_numbers, _AFTER_ITEM)
        is_small = 0 < len(text) < POLARS_BYTES
        values = read(bytes(text).strip()) if is_small else _in_pieces(text, read, boundary)
    except (_NotPlain, pl.exceptions.PolarsError, msgspec.DecodeError, UnicodeDecodeError, struct.error):
        return None
    is_exact = values.dtype.kind != "f" or max(values.max(), -values.min()) < EXACT_FLOATS
    return Array(place, "number", values) if is_exact else None


def _in_pieces(text: memoryview, read: Callable[[bytes], NDArray[Any]], boundary: re.Pattern[bytes]) -> NDArray[Any]:
    with borrowed(_BYTES_PER_BULK_BYTE * min(len(text), _PIECE_BYTES) + len(text)):
        parts = [read(piece) for piece in checked(_pieces(text, boundary))]
    if len({part.shape[1:] for part in parts}) != 1:
        raise _NotPlain
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _pieces(text: memoryview, boundary: re.Pattern[bytes]) -> Iterator[bytes]:
    start = 0
    while start < len(text):
        cut = boundary.search(text, start + _PIECE_BYTES)
        yield bytes(text[start : cut.end() - 1 if cut else len(text)]).strip()
        start = cut.end() if cut else len(text)


def _between_commas(text: bytes, dtype: pl.DataType) -> pl.Series:
    # JSON forbids the raw byte 0x01, so there is never a second column.
    return pl.read_csv(
        text, has_header=False, eol_char=",", separator="\x01", quote_char=None, schema={"item": dtype}
    ).to_series()


def _bulk_numbers(text: bytes) -> NDArray[Any]:
    if b"." in text or b"e" in text or b"E" in text:
        decode_list, code, dtype = _floats, "d", pl.Float64()
    elif (digits := _single_digits(text)) is not None:
        return digits
    else:
        decode_list, code, dtype = _integers, "q", pl.Int64()  # type: ignore[assignment]
    if len(text) < POLARS_BYTES:
        items = decode_list(b"[%b]" % text)
        numbers = np.frombuffer(struct.pack(f"{len(items)}{code}", *items), code)
    else:
        series = _between_commas(text.translate(None, _SPACE) if b"\n" in text else text, dtype)
        numbers = np.empty(0) if series.null_count() else series.to_numpy()
    if not len(numbers):
        raise _NotPlain
    return numbers


def _single_digits(text: bytes) -> NDArray[Any] | None:
    """Most labels are 0 to 9, and then every second or third byte is the value."""
    stride = 3 if text[1:3] == b", " else 2
    characters = np.frombuffer(text, np.uint8)
    commas = characters[1::stride] == ord(",")
    if len(text) % stride != 1 or not commas.all() or (stride == 3 and (characters[2::3] != ord(" ")).any()):
        return None
    digits = characters[::stride] - np.uint8(ord("0"))
    return digits if digits.max() <= 9 else None


def _bulk_matrix(text: bytes) -> NDArray[Any]:
    skeleton = text.translate(None, _NUMERALS + _SPACE)
    width = skeleton.find(b"]")
    row = b"[" + b"," * (width - 1) + b"]"
    height = (len(skeleton) + 1) // (len(row) + 1)
    if skeleton + b"," != (row + b",") * height:
        raise _NotPlain
    # Replacing one byte by none is a search and a copy, several times as fast as translating.
    cells = _bulk_numbers(text.replace(b"[", b"").replace(b"]", b""))
    if len(cells) != height * width:
        raise _NotPlain
    return cells.reshape(height, width)


def _bulk_words(text: memoryview, place: Place) -> Array | None:
    with borrowed(_BYTES_PER_BULK_BYTE * len(text)):
        codes, pieces = factorize(_between_commas(bytes(text), pl.String()).fill_null(""))
    words = msgspec.json.decode("[" + ",".join(pieces) + "]")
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
