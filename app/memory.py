"""The budget of memory that requests share. Large ones take turns, and small ones have a part of their own."""

import asyncio
import threading
import time
from collections import deque

from scorewell.services.allocator import return_freed_memory
from scorewell.services.errors import TooLarge, Unavailable

# Less than this is not counted at all.
TINY_BYTES = 2**20
SMALL_BYTES = 2**24
_RETRY_S = 0.02


class _Pool:
    def __init__(self, size: int) -> None:
        self.size = size
        self.held: dict[object, int] = {}

    def has_room(self, holder: object, n_bytes: int, share: float) -> bool:
        return sum(self.held.values()) - self.held.get(holder, 0) + n_bytes <= share * self.size


class MemoryBudget:
    def __init__(self, n_bytes: int, wait_s: float) -> None:
        self.n_bytes, self.wait_s = n_bytes, wait_s
        self._large, self._small = _Pool(n_bytes), _Pool(max(n_bytes // 10, SMALL_BYTES))
        self._lock = threading.Lock()
        self.queue: deque[object] = deque()

    def try_to_hold(self, holder: object, n_bytes: int, share: float = 1) -> bool:
        """Changes what `holder` has to `n_bytes`, unless more than `share` of the budget would then be in use."""
        with self._lock:
            # Newcomers stand behind those who wait, or a stream of them would keep a large request out for ever.
            has_turn = holder in self._large.held or not self.queue or self.queue[0] is holder
            if n_bytes <= TINY_BYTES:
                pool = None
            elif n_bytes <= SMALL_BYTES and self._small.has_room(holder, n_bytes, share):
                pool = self._small
            elif has_turn and self._large.has_room(holder, n_bytes, share):
                pool = self._large
            else:
                return False
            self._small.held.pop(holder, None)
            self._large.held.pop(holder, None)
            if pool is not None:
                pool.held[holder] = n_bytes
            return True


class Reservation:
    """One request's share of the budget."""

    def __init__(self, budget: MemoryBudget) -> None:
        self.budget = budget
        self.n_bytes = 0
        self._waited_s = 0.0

    def try_to_grow(self, n_bytes: int, share: float = 1) -> bool:
        """Whether it now holds at least `n_bytes` in all."""
        if n_bytes <= self.n_bytes:
            return True
        if n_bytes > TINY_BYTES and not self.budget.try_to_hold(self, n_bytes, share):
            return False
        self.n_bytes = n_bytes
        return True

    def shrink(self, n_bytes: int = 0) -> None:
        if self.n_bytes > self.budget.n_bytes // 4:
            # Otherwise what the C library keeps for reuse would add to the next large request's memory.
            return_freed_memory()
        if n_bytes >= self.n_bytes:
            return
        is_counted = self.n_bytes > TINY_BYTES
        if not is_counted or self.budget.try_to_hold(self, n_bytes):
            self.n_bytes = n_bytes

    async def wait_for(self, n_bytes: int) -> None:
        """Gives up what it holds, so that no two requests wait for each other, and queues for `n_bytes`."""
        self.shrink()
        if n_bytes > self.budget.n_bytes:
            raise TooLarge(
                f"This request needs about {n_bytes:,} bytes of memory or more; the limit (request_memory_bytes) is "
                f"{self.budget.n_bytes:,}. Send fewer rows, ask for less, or raise that setting."
            )
        # The work has not said all that it needs yet, and each further wait starts it anew, so it takes more if it can.
        wanted, started = min(n_bytes * 3 // 2, self.budget.n_bytes), time.monotonic()
        self.budget.queue.append(self)
        try:
            while not (self.try_to_grow(wanted) or self.try_to_grow(n_bytes)):
                if self._waited_s + time.monotonic() - started >= self.budget.wait_s:
                    raise Unavailable("Other large requests are using the server's memory. Try again shortly.")
                await asyncio.sleep(_RETRY_S)
        finally:
            self.budget.queue.remove(self)
            self._waited_s += time.monotonic() - started
