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
        value = make() if entry is None else entry[0]
        self._put(key, value)
        return value

    def _put(self, key: Hashable, value: V) -> None:
        self._entries[key] = value, max(self._size_of(value), _MIN_BYTES)

    def _measure_latest(self) -> None:
        """It may have grown while it was in use."""
        if self._entries:
            latest = next(reversed(self._entries))
            self._put(latest, self._entries[latest][0])

    @property
    def n_bytes(self) -> int:
        return sum(self._size_of(value) for value, _ in self._entries.values())

    def trim(self, max_bytes: int) -> None:
        """Drops those that were used longest ago."""
        self._measure_latest()
        n_bytes = sum(size for _, size in self._entries.values())
        while n_bytes > max_bytes:
            n_bytes -= self._entries.pop(next(iter(self._entries)))[1]
