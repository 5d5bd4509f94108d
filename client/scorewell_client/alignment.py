"""Puts the rows of pandas Series and data frames in one order, as pandas itself would: by their index."""

from collections.abc import Callable
from typing import Any

from .fields import Body, map_arrays


def _map_columns(body: Body, change: Callable[[str, Any], Any]) -> Body:
    def each(pointer: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: change(f"{pointer}/{name}", column) for name, column in value.items()}
        return change(pointer, value)

    return map_arrays(body, each)


def _index(value: Any) -> Any:
    # A list has an `index` too, which is a method.
    return value.index if hasattr(value, "iloc") else None


def _is_fresh(index: Any) -> bool:
    """Whether pandas made the index up, so that it need not name the rows."""
    return type(index).__name__ == "RangeIndex" and (index.start, index.step, index.name) == (0, 1, None)


def _has_same_ids(one: Any, other: Any) -> bool:
    return bool(one.isin(other).all() and other.isin(one).all())


def _shares_ids(one: Any, other: Any) -> bool:
    return one.nlevels == other.nlevels and bool(one.isin(other).any())


def _ambiguous(first: str, second: str, reason: str) -> ValueError:
    return ValueError(
        f"The rows of {first} and {second} could go together by index or by position: {reason}. "
        "To match them by index, give every array the same index, as with reindex(). "
        "To match them by position, pass to_numpy() or reset_index(drop=True) of each."
    )


def aligned(body: Body) -> Body:
    """The body with every indexed array in the order of the first."""
    indexes: dict[str, Any] = {}

    def collect(pointer: str, value: Any) -> Any:
        indexes[pointer] = _index(value)
        return value

    _map_columns(body, collect)
    with_ids = {pointer: index for pointer, index in indexes.items() if index is not None and not _is_fresh(index)}
    if not with_ids:
        return body
    first, ids = next(iter(with_ids.items()))
    reordered = set()
    for pointer, index in indexes.items():
        # Arrays of other lengths are left to the service, which refuses them.
        if index is None or len(index) != len(ids) or index.equals(ids):
            continue
        if not _shares_ids(index, ids):
            if pointer in with_ids and (index.dtype != ids.dtype or index.nlevels > 1):
                raise _ambiguous(first, pointer, "their indexes are of different kinds, and may name the same rows")
            continue
        if pointer not in with_ids:
            if _has_same_ids(index, ids):
                raise _ambiguous(first, pointer, f"{first} is shuffled, and {pointer} has the default index")
        elif not (_has_same_ids(index, ids) and index.is_unique and ids.is_unique):
            raise _ambiguous(first, pointer, "their indexes differ, and do not name the same rows once each")
        else:
            reordered.add(pointer)
    if not reordered:
        return body
    for pointer, index in indexes.items():
        if pointer not in reordered and not (pointer in with_ids and index.equals(ids)):
            raise _ambiguous(first, min(reordered), f"they are in different orders, and {pointer} could follow either")
    return _map_columns(body, lambda pointer, value: value.reindex(ids) if pointer in reordered else value)
