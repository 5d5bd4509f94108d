"""A service's reply and its refusals as a client would get them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from scorewell.app.statuses import STATUSES
from scorewell.client.errors import Problem
from scorewell.services.errors import Refusal

_READY = frozenset({str, int, bool, type(None)})


def as_received(value: Any) -> Any:
    """A copy made of lists, dicts and plain values. As in JSON, a number that is not finite is None."""
    if type(value) in _READY:
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: as_received(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_received(item) for item in value]
    if isinstance(value, np.ndarray):
        return _array_as_list(value)
    if isinstance(value, np.generic):
        return as_received(value.item())
    raise TypeError(f"A reply cannot hold a {type(value).__name__}.")


def _array_as_list(array: Any) -> Any:
    items = array.tolist()
    if array.dtype.kind != "f":
        return items
    if array.ndim != 1:
        return items if np.isfinite(array).all() else as_received(items)
    (gaps,) = np.nonzero(~np.isfinite(array))
    for position in gaps.tolist():
        items[position] = None
    return items


@contextmanager
def refusals_as_problems() -> Iterator[None]:
    try:
        # The caller may have told numpy to raise where the services expect an infinity.
        with np.errstate(all="ignore"):
            yield
    except Refusal as refusal:
        errors = [{"pointer": pointer, "detail": detail} for pointer, detail in refusal.faults]
        raise Problem(STATUSES.get(type(refusal), 503), refusal.detail, errors) from None
