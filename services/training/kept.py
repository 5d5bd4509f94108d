"""What a worker keeps from earlier tasks, within a size that leaves the room to the present one."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

V = TypeVar("V")

# Each value counts as at least this, so that small ones do not pile up.
_MIN_BYTES = 2**22


class Kept(Generic[V]):
    def __init__(self, size_of: Callable[[V], int]) -> None:
        self._size_of = size_of
        self._entries: dict[Hashable, tuple[V, int]] = {}

    def get(self, key: Hashable, make: Callable[[], V], max_other_bytes: int) -> V:
        """The value that is needed now is kept however large. Others go first, before a new one is made."""
        entry = self._entries.pop(key, None)
        self.trim(max_other_bytes)
        if entry is None:
            value = make()
            entry = value, max(self._size_of(value), _MIN_BYTES)
        self._entries[key] = entry
        return entry[0]

    def trim(self, max_bytes: int) -> None:
        """Drops those that were used longest ago."""
        n_bytes = sum(size for _, size in self._entries.values())
        while n_bytes > max_bytes:
            n_bytes -= self._entries.pop(next(iter(self._entries)))[1]
