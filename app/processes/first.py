"""The first of several processes, which answers no request itself.

It holds what there must be one of: the port, the data folder's lock, the runner and its workers.
"""

import selectors
import signal
import socket
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from types import FrameType
from typing import Any

from scorewell.app import logs
from scorewell.app.access import Access
from scorewell.app.processes.connections import hand_out
from scorewell.app.processes.group import ServingProcess
from scorewell.app.settings import Settings
from scorewell.app.startup import announce, listen, settle_in
from scorewell.services import telemetry
from scorewell.services.backend import Backend
from scorewell.services.errors import CannotStart

_TICK_S = 0.1
# A serving process needs little more than two seconds to stop, unless it hangs.
_STOP_WITHIN_S = 8


class _Signals:
    def __init__(self) -> None:
        self.should_stop = self.is_second_ctrl_c = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._note)

    def _note(self, number: int, _: FrameType | None) -> None:
        self.is_second_ctrl_c = self.should_stop and number == signal.SIGINT
        self.should_stop = True


def lead(settings: Settings, group: list[ServingProcess]) -> bool:
    logs.configure()
    with listen(settings) as listener, closing(Backend(settings, has_guests=True)) as backend:
        access = Access.of(settings)
        _connect(group, backend, access)
        _wait_for_start(group)
        settle_in()
        signals = _Signals()
        announce(settings, access, listener)
        _hand_out_connections(listener, group, signals)
        listener.close()
        return _stop(group, signals)


def _connect(group: list[ServingProcess], backend: Backend, access: Access) -> None:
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


def _wait_for_start(group: list[ServingProcess]) -> None:
    for each in group:
        while not each.has_started.wait(_TICK_S):
            if not each.process.is_alive():
                raise CannotStart(f"A serving process ended as it started, with exit code {each.process.exitcode}.")


def _hand_out_connections(listener: socket.socket, group: list[ServingProcess], signals: _Signals) -> None:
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


def _stop(group: list[ServingProcess], signals: _Signals) -> bool:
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
