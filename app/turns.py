"""Which requests compute just now. Short ones go first, so that a crowd of long ones cannot delay them."""

import itertools
import threading
import time
from bisect import bisect
from collections.abc import Iterator
from contextlib import contextmanager

from scorewell.app.board import Board, Figure
from scorewell.services.errors import Unavailable

# A request drops a rank when it has computed for each of these times.
_RANK_ENDS_S = (0.05, 2.0)
# Each has a thread, even while it is paused.
MOST_LONG_REQUESTS = 64
_PAUSE_S = 0.2


class Turn:
    def __init__(self, number: int) -> None:
        self.number, self.rank = number, 0
        self.paused_since: float | None = None
        # The processor time of each of its threads, as last seen. A pool's thread has worked for others before.
        self._used_s = {threading.get_ident(): time.thread_time()}
        self._total_s, self._seen_at = 0.0, time.monotonic()

    def count_time(self) -> None:
        """Processor time, not the clock's: a short request on a busy machine is still a short one."""
        thread, used_s = threading.get_ident(), time.thread_time()
        before = self._used_s.get(thread, 0)
        # A new thread may have the id of one that has ended.
        self._total_s += used_s - before if used_s >= before else used_s
        self._used_s[thread], self._seen_at = used_s, time.monotonic()

    def rank_now(self) -> int:
        unseen_s = 0 if self.paused_since else time.monotonic() - self._seen_at
        return bisect(_RANK_ENDS_S, self._total_s + unseen_s)

    def place(self) -> tuple[int, int]:
        """The newest of a rank goes first, since a burst before it may all be long. The longest go in order."""
        rank = self.rank_now()
        is_last_rank = rank == len(_RANK_ENDS_S)
        return (rank, self.number) if is_last_rank else (rank, -self.number)


class Turns:
    def __init__(self, n_at_once: int, board: Board) -> None:
        self._n_at_once, self._board, self._numbers = n_at_once, board, itertools.count()
        self._turns: set[Turn] = set()
        self._changed = threading.Condition()

    @contextmanager
    def join(self) -> Iterator[Turn]:
        with self._changed:
            turn = Turn(next(self._numbers))
            self._turns.add(turn)
        try:
            yield turn
        finally:
            with self._changed:
                self._turns.remove(turn)
                if turn.rank > 0:
                    self._board.post(Figure.LONG_REQUESTS, self._n_long)
                self._changed.notify_all()

    def may_go_on(self, turn: Turn) -> bool:
        """Pauses for a moment if others come first. The caller then looks whether it should stop, and asks again."""
        if len(self._turns) <= self._n_at_once and turn.paused_since is None:
            return True
        with self._changed:
            turn.count_time()
            if turn.rank != turn.rank_now():
                self._drop_rank(turn)
            now, place = time.monotonic(), turn.place()
            n_ahead = sum(other.place() < place for other in self._turns)
            # A paused request still takes a step now and then, since it may hold a lock that the others need.
            is_overdue = turn.paused_since is not None and now - turn.paused_since > len(self._turns) * _PAUSE_S
            if n_ahead < self._n_at_once or is_overdue:
                turn.paused_since = None
                return True
            turn.paused_since = turn.paused_since or now
            self._changed.wait(_PAUSE_S)
            return False

    @property
    def _n_long(self) -> int:
        return sum(turn.rank > 0 for turn in self._turns)

    def _drop_rank(self, turn: Turn) -> None:
        n_long = self._n_long + sum(self._board.of_others(Figure.LONG_REQUESTS))
        if turn.rank == 0 and n_long >= MOST_LONG_REQUESTS:
            raise Unavailable("The server is busy with many long requests. Try again shortly.")
        turn.rank = turn.rank_now()
        self._board.post(Figure.LONG_REQUESTS, self._n_long)
        self._changed.notify_all()
