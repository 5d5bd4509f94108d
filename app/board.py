"""Where the processes that serve post how much they use of the bounds that they share."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from multiprocessing.heap import Arena


class Figure(IntEnum):
    SMALL_BYTES = 0
    LARGE_BYTES = 1
    # When the request that has waited longest for memory began to wait; 0 if none waits.
    WAITING_SINCE_NS = 2
    LONG_REQUESTS = 3


class Board:
    """That of a process which serves alone."""

    def post(self, figure: Figure, value: int) -> None:
        pass

    def of_others(self, figure: Figure) -> list[int]:
        return []

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes out, but not other threads."""
        yield


def board_memory(n_processes: int) -> Arena:
    return Arena(8 * len(Figure) * n_processes)


class SharedBoard(Board):
    def __init__(self, memory: Arena, own_number: int) -> None:
        self._memory, self._own_number = memory, own_number
        self._values = memoryview(memory.buffer).cast("q")

    def post(self, figure: Figure, value: int) -> None:
        self._values[self._own_number * len(Figure) + figure] = value

    def of_others(self, figure: Figure) -> list[int]:
        values = self._values[figure :: len(Figure)].tolist()
        del values[self._own_number]
        return values

    @contextmanager
    def locked(self) -> Iterator[None]:
        # Unlike a semaphore, this lock is freed when its holder is killed.
        fcntl.lockf(self._memory.fd, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.lockf(self._memory.fd, fcntl.LOCK_UN)
