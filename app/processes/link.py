"""Calls between the first process and one that serves, in both directions and from any thread.

They are pickled, which is safe because the pipe has no name: only these two processes hold its ends.
"""

import itertools
import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from scorewell.app.turns import MOST_LONG_REQUESTS
from scorewell.services.errors import Refusal, Unavailable

log = logging.getLogger(__name__)

_STOPPING = "The server is stopping. Try again shortly."


@dataclass(frozen=True)
class _Call:
    number: int
    name: str
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class _Answer:
    number: int
    value: Any = None
    error: Exception | None = None


class Link:
    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._sending = pipe, threading.Lock()
        self._numbers = itertools.count()
        self._unanswered: dict[int, Future[Any]] = {}
        self._is_broken = False
        # More than the other side has threads that could wait for a slow call, so that quick ones never queue.
        self._threads = ThreadPoolExecutor(4 * MOST_LONG_REQUESTS, "link")

    def start(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        """Offers these functions to the other side. Until now, no call is answered in either direction."""
        threading.Thread(target=self._receive, args=[functions], name="link", daemon=True).start()

    def call(self, name: str, *arguments: Any) -> Future[Any]:
        answer: Future[Any] = Future()
        with self._sending:
            if self._is_broken:
                answer.set_exception(Unavailable(_STOPPING))
                return answer
            number = next(self._numbers)
            self._unanswered[number] = answer
        self._send(_Call(number, name, arguments))
        return answer

    def _send(self, message: _Call | _Answer) -> None:
        # If the other side is gone, `_receive` learns it too.
        with self._sending, suppress(OSError):
            self._pipe.send(message)

    def _receive(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        with suppress(EOFError, OSError):
            while True:
                message = self._pipe.recv()
                if isinstance(message, _Call):
                    self._threads.submit(self._answer, message, functions[message.name])
                elif message.error is None:
                    self._unanswered.pop(message.number).set_result(message.value)
                else:
                    self._unanswered.pop(message.number).set_exception(message.error)
        with self._sending:
            self._is_broken = True
        for answer in self._unanswered.values():
            answer.set_exception(Unavailable(_STOPPING))

    def _answer(self, call: _Call, function: Callable[..., Any]) -> None:
        try:
            self._send(_Answer(call.number, function(*call.arguments)))
        except Refusal as error:
            self._send(_Answer(call.number, error=error))
        except Exception:
            log.exception("The call %s from another process failed", call.name)
            self._send(_Answer(call.number, error=RuntimeError(f"{call.name} failed in another process.")))
