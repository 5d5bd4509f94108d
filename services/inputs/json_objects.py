"""JSON objects, with a key that is given twice refused. A decoder would keep the last one in silence."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec

from scorewell.services.checkpoints import checkpoint
from scorewell.services.errors import Invalid, pointer_to, shown

_KEY_END = re.compile(rb'"\s*:')


class _Key:
    """Equal only to itself, so that a dict keeps both of two equal keys."""

    __slots__ = ("name",)

    def __init__(self, _: type, name: str) -> None:
        self.name = name


_decode_members = msgspec.json.Decoder(dict[_Key, msgspec.Raw], dec_hook=_Key).decode


def _repeated(keys: Iterable[str], pointer: str) -> Invalid:
    ((key, _),) = Counter(keys).most_common(1)
    return Invalid.at(pointer_to(pointer, key), f"The key {shown(key)} is given twice. Remove one of them.")


def members(text: Any, pointer: str) -> dict[str, msgspec.Raw]:
    """An object's members, still undecoded."""
    found = _decode_members(text)
    by_name = {key.name: member for key, member in found.items()}
    if len(by_name) < len(found):
        raise _repeated((key.name for key in found), pointer)
    return by_name


def refuse_repeated_keys(text: Any, decoded: Any, pointer: str) -> None:
    """`decoded` is what the JSON, or the JSON Lines, in `text` were decoded to."""
    objects = decoded if isinstance(decoded, list) else [decoded]
    # Where every key of the text is one of a top object, none was lost. That spares most input a second reading.
    if len(_KEY_END.findall(text)) <= sum(len(each) for each in objects if isinstance(each, dict)):
        return

    def check(pairs: list[tuple[str, Any]]) -> None:
        checkpoint()
        if len(dict(pairs)) < len(pairs):
            raise _repeated((key for key, _ in pairs), pointer)

    decoder, document = json.JSONDecoder(object_pairs_hook=check, parse_int=str), bytes(text).decode()
    position, next_value = 0, re.compile(r"\S")
    while start := next_value.search(document, position):
        _, position = decoder.raw_decode(document, start.start())
