"""The budget of memory that requests share. Large ones take turns, and small ones have a part of their own."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from scorewell.app.board import Board, Figure
from scorewell.services.allocator import return_freed_memory
from scorewell.services.errors import TooLarge, Unavailable

# Less than this is not counted at all.
TINY_BYTES = 2**20
SMALL_BYTES = 2**24
_RETRY_S = 0.02


class _Pool:
    def __init__(self, size: int, board: Board, figure: Figure) -> None:
        self.size, self._board, self._figure = size, board, figure
        self.held: dict[object, int] = {}

    def has_room(self, holder: object, n_bytes: int, share: float) -> bool:
        in_use = sum(self.held.values()) + sum(self._board.of_others(self._figure))
        return in_use - self.held.get(holder, 0) + n_bytes <= share * self.size

    def set(self, holder: object, n_bytes: int) -> None:
        if n_bytes:
            self.held[holder] = n_bytes
        else:
            self.held.pop(holder, None)
        self._board.post(self._figure, sum(self.held.values()))


class MemoryBudget:
    def __init__(self, n_bytes: int, wait_s: float, board: Board) -> None:
        self.n_bytes, self.wait_s, self._board = n_bytes, wait_s, board
        self._large = _Pool(n_bytes, board, Figure.LARGE_BYTES)
        self._small = _Pool(max(n_bytes // 10, SMALL_BYTES), board, Figure.SMALL_BYTES)
        self._lock = threading.Lock()
        self._waiting_since: dict[object, int] = {}

    def try_to_hold(self, holder: object, n_bytes: int, share: float = 1) -> bool:
        """Changes what `holder` has to `n_bytes`, unless more than `share` of the budget would then be in use."""
        with self._lock, self._board.locked():
            if n_bytes <= TINY_BYTES:
                chosen = None
            elif n_bytes <= SMALL_BYTES and self._small.has_room(holder, n_bytes, share):
                chosen = self._small
            elif self._has_turn(holder) and self._large.has_room(holder, n_bytes, share):
                chosen = self._large
            else:
                return False
            for pool in (self._small, self._large):
                pool.set(holder, n_bytes if pool is chosen else 0)
            return True

    def _has_turn(self, holder: object) -> bool:
        """Newcomers stand behind those who wait, or a stream of them would keep a large request out for ever."""
        if holder in self._large.held:
            return True
        elsewhere = [since for since in self._board.of_others(Figure.WAITING_SINCE_NS) if since]
        earliest = min([*self._waiting_since.values(), *elsewhere], default=None)
        return earliest is None or self._waiting_since.get(holder) == earliest

    @contextmanager
    def in_queue(self, holder: object) -> Iterator[None]:
        with self._lock:
            self._waiting_since[holder] = time.monotonic_ns()
            self._post_longest_wait()
        try:
            yield
        finally:
            with self._lock:
                del self._waiting_since[holder]
                self._post_longest_wait()

    def _post_longest_wait(self) -> None:
        self._board.post(Figure.WAITING_SINCE_NS, min(self._waiting_since.values(), default=0))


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
        with self.budget.in_queue(self):
            while not (self.try_to_grow(wanted) or self.try_to_grow(n_bytes)):
                if self._waited_s + time.monotonic() - started >= self.budget.wait_s:
                    raise Unavailable("Other large requests are using the server's memory. Try again shortly.")
                await asyncio.sleep(_RETRY_S)
        self._waited_s += time.monotonic() - started
