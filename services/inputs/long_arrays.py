"""Lifts the long arrays of numbers out of a JSON body, so that they are read once.

Otherwise the body's decoder would first walk through each of them to find its end, which takes nearly as long as
reading it. Such an array holds no quote, so it lies in one stretch between two strings, and a quote is quick to find.
"""

import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from scorewell.services.checkpoints import reserve
from scorewell.services.inputs.in_memory import InMemory
from scorewell.services.inputs.json_arrays import read_numbers

LONG_BYTES = 2**14
# A body with more strings has words among its rows. From there on it is left to the decoder.
_MOST_STRINGS = 100
_WINDOW_BYTES = 2**16
_STRING = re.compile(rb'"(?:[^"\\]|\\.){0,1000}+"')
_BEFORE_ARRAY = re.compile(rb"\s*:\s*(?=\[)")


@dataclass(frozen=True)
class Lifted:
    # The body, with a short array as a marker in place of each long one.
    rest: bytes
    by_marker: dict[bytes, InMemory]

    @classmethod
    def of(cls, body: memoryview) -> "Lifted | None":
        """None if there is nothing to lift. An array with any fault stays where it is."""
        pieces, by_marker, done = [], {}, 0
        for start, end in _long_arrays(body):
            numbers = read_numbers(body[start:end])
            if numbers is not None:
                reserve(numbers.nbytes)
                marker = b'["%b"]' % secrets.token_hex(16).encode()
                pieces += [bytes(body[done:start]), marker]
                by_marker[marker], done = InMemory(numbers), end
        return cls(b"".join([*pieces, body[done:]]), by_marker) if by_marker else None

    def put_back(self, fields: dict[str, Any]) -> bool:
        """Into the fields decoded from `rest`. False if one of the arrays is not a field of rows."""
        return self._replace_markers(fields) == len(self.by_marker)

    def _replace_markers(self, fields: dict[str, Any]) -> int:
        n_replaced = 0
        for name, value in fields.items():
            if isinstance(value, dict):
                n_replaced += self._replace_markers(value)
            elif isinstance(value, msgspec.Raw) and len(value) < LONG_BYTES and bytes(value) in self.by_marker:
                fields[name] = self.by_marker[bytes(value)]
                n_replaced += 1
        return n_replaced


def _long_arrays(body: memoryview) -> Iterator[tuple[int, int]]:
    """The start and the end of each long stretch in brackets that follows a key and holds no string."""
    quote = _next_quote(body, 0)
    for _ in range(_MOST_STRINGS):
        string = _STRING.match(body, quote)
        if string is None:
            return
        quote = _next_quote(body, string.end())
        before = _BEFORE_ARRAY.match(body, string.end())
        if before and quote - before.end() >= LONG_BYTES:
            tail_start = quote - LONG_BYTES
            closing = bytes(body[tail_start:quote]).rfind(b"]")
            if closing >= 0:
                yield before.end(), tail_start + closing + 1


def _next_quote(body: memoryview, start: int) -> int:
    """The body's end if there is none. A memoryview cannot be searched, so a copy of each window is."""
    for window in range(start, len(body), _WINDOW_BYTES):
        found = bytes(body[window : window + _WINDOW_BYTES]).find(b'"')
        if found >= 0:
            return window + found
    return len(body)
