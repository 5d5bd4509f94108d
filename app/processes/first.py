"""`scorewell serve --processes N`. The first process answers no request itself.

It holds what there must be one of: the port, the data folder's lock, the runner and its workers.
"""

import gc
import multiprocessing
import selectors
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from multiprocessing.heap import Arena
from types import FrameType
from typing import Any

from scorewell.app import logs
from scorewell.app.access import Access, check_settings
from scorewell.app.board import board_memory
from scorewell.app.processes import serving
from scorewell.app.processes.connections import Outbox, hand_out
from scorewell.app.processes.link import Link
from scorewell.app.server import SWITCH_INTERVAL_S, announce, listen
from scorewell.app.settings import Settings
from scorewell.services import telemetry
from scorewell.services.backend import Backend
from scorewell.services.errors import CannotStart

# A fork shares the memory of all that is imported. The system libraries of macOS do not survive one.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_TICK_S = 0.1
# A serving process needs little more than two seconds to stop, unless it hangs.
_STOP_WITHIN_S = 8


class _Serving:
    """A process that serves, seen from the first one."""

    def __init__(self, settings: Settings, number: int, board: Arena) -> None:
        (pipe, their_pipe), (channel, their_channel) = multiprocessing.Pipe(), socket.socketpair()
        context: Any = multiprocessing.get_context(START_METHOD)
        with their_pipe, their_channel:
            arguments = settings, number, board, their_pipe, their_channel
            self.process: multiprocessing.Process = context.Process(target=serving.serve, args=arguments)
            self.process.start()
        self.link, self.outbox, self.has_started = Link(pipe), Outbox(channel), threading.Event()

    def close(self) -> None:
        self.process.kill()
        self.process.join()


class _Signals:
    def __init__(self) -> None:
        self.should_stop = self.is_second_ctrl_c = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._note)

    def _note(self, number: int, _: FrameType | None) -> None:
        self.is_second_ctrl_c = self.should_stop and number == signal.SIGINT
        self.should_stop = True


def serve_in_processes(settings: Settings) -> bool:
    """Serves until a signal comes or a serving process ends, and returns whether all then ended well."""
    check_settings(settings)
    logs.configure()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    # A collection would write to every object, and so give each process a copy of its own.
    gc.freeze()
    board = board_memory(settings.processes)
    with ExitStack() as parts:
        # Before all else: a fork must not inherit the port, a lock, a database connection or a thread pool in use.
        group = [parts.enter_context(closing(_Serving(settings, n, board))) for n in range(settings.processes)]
        listener = parts.enter_context(listen(settings))
        backend = parts.enter_context(closing(Backend(settings, has_guests=True)))
        access = Access.of(settings)
        _connect(group, backend, access)
        _wait_for_start(group)
        signals = _Signals()
        announce(settings, access, listener)
        _hand_out_connections(listener, group, signals)
        listener.close()
        return _stop(group, signals)


def _connect(group: list[_Serving], backend: Backend, access: Access) -> None:
    def tell_of_change(job_id: str) -> None:
        for each in group:
            each.link.call("job_changed", job_id)

    def figures() -> telemetry.Figures:
        asked = [each.link.call("figures") for each in group]
        return telemetry.combined([telemetry.own_figures(), *(answer.result() for answer in asked)])

    backend.searches.listen(tell_of_change)
    functions: dict[str, Callable[..., Any]] = {
        "access": lambda: access,
        "check": backend.runner.check,
        "waiting_for_store": backend.runner.waiting_for_store,
        "wake": backend.runner.wake,
        "refit": backend.refits.model,
        "figures": figures,
    }
    for each in group:
        each.link.start(functions | {"started": each.has_started.set})


def _wait_for_start(group: list[_Serving]) -> None:
    for each in group:
        while not each.has_started.wait(_TICK_S):
            if not each.process.is_alive():
                raise CannotStart(f"A serving process ended as it started, with exit code {each.process.exitcode}.")


def _hand_out_connections(listener: socket.socket, group: list[_Serving], signals: _Signals) -> None:
    outboxes = [each.outbox for each in group]
    listener.setblocking(False)
    with selectors.DefaultSelector() as selector:
        for outbox in outboxes:
            selector.register(outbox.channel, selectors.EVENT_READ, outbox.read_receipts)
        while not signals.should_stop and all(each.process.is_alive() for each in group):
            # While no process keeps up, new connections wait in the listener's queue.
            has_room, is_accepting = any(outbox.has_room for outbox in outboxes), listener in selector.get_map()
            if has_room and not is_accepting:
                selector.register(listener, selectors.EVENT_READ, partial(hand_out, listener, outboxes))
            elif is_accepting and not has_room:
                selector.unregister(listener)
            for ready, _ in selector.select(_TICK_S):
                ready.data()


def _stop(group: list[_Serving], signals: _Signals) -> bool:
    for each in group:
        each.outbox.close()
        each.process.terminate()
    deadline = time.monotonic() + _STOP_WITHIN_S
    for each in group:
        while each.process.is_alive() and time.monotonic() < deadline and not signals.is_second_ctrl_c:
            each.process.join(_TICK_S)
    if signals.is_second_ctrl_c:
        for each in group:
            each.close()
        return True
    failed = [each for each in group if each.process.exitcode != 0]
    for each in failed:
        each.close()
        logs.write("error", "A serving process failed, so the server stops", exit_code=each.process.exitcode)
    return not failed
