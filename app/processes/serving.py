"""One of several processes that serve. It uses the store itself, and leaves all fitting to the first process."""

import asyncio
import os
import signal
import socket
import warnings
from collections.abc import Callable
from concurrent.futures import wait
from multiprocessing.connection import Connection
from multiprocessing.heap import Arena
from types import FrameType
from typing import NoReturn

from scorewell.app import logs
from scorewell.app.board import SharedBoard
from scorewell.app.processes.connections import Inbox
from scorewell.app.processes.link import Link
from scorewell.app.protocol import Protocol
from scorewell.app.server import Server
from scorewell.app.settings import Settings
from scorewell.app.state import State
from scorewell.services import telemetry
from scorewell.services.backend import GuestBackend
from scorewell.services.checkpoints import checkpoint
from scorewell.services.store.items import Record

_POLL_S = 0.25


class _FirstProcess:
    """Stands in for the runner and the refits, which are there."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.on_change: Callable[[str], object] = lambda _: None

    def check(self) -> None:
        self._link.call("check").result()

    def waiting_for_store(self, job_id: str) -> str | None:
        reason: str | None = self._link.call("waiting_for_store", job_id).result()
        return reason

    def wake(self) -> None:
        self._link.call("wake")

    def model(self, job: Record, fitted_by: str | None) -> bytes:
        refit = self._link.call("refit", job, fitted_by)
        while not wait([refit], _POLL_S).done:
            checkpoint()
        packed: bytes = refit.result()
        return packed


class _ReportingProtocol(Protocol):
    inbox: Inbox

    def connection_lost(self, exc: Exception | None) -> None:
        self.inbox.report_closed()
        super().connection_lost(exc)


class _InboxServer(Server):
    """Listens nowhere, and is handed its connections."""

    def __init__(self, state: State, inbox: Inbox, on_started: Callable[[], object]) -> None:
        super().__init__(state)
        self._inbox, self._on_started = inbox, on_started
        self._opening: set[asyncio.Task[None]] = set()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # Ctrl-C reaches every process of the terminal, and the first one decides what it means.
        if sig != signal.SIGINT:
            super().handle_exit(sig, frame)

    async def main_loop(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_reader(self._inbox.channel.fileno(), self._take_connection)
        self._on_started()
        await super().main_loop()
        loop.remove_reader(self._inbox.channel.fileno())

    def _take_connection(self) -> None:
        try:
            connection = self._inbox.take()
        except EOFError:
            asyncio.get_running_loop().remove_reader(self._inbox.channel.fileno())
            return
        if connection is not None:
            opening = asyncio.create_task(self._open(connection))
            self._opening.add(opening)
            opening.add_done_callback(self._opening.discard)

    async def _open(self, connection: socket.socket) -> None:
        protocol = _ReportingProtocol(config=self.config, server_state=self.server_state, app_state=self.lifespan.state)
        protocol.inbox = self._inbox
        try:
            await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, connection)
        except OSError:
            # The caller has left already.
            connection.close()
            self._inbox.report_closed()


def serve(settings: Settings, number: int, board_memory: Arena, pipe: Connection, channel: socket.socket) -> NoReturn:
    # A process that is not forked inherits neither of these.
    logs.configure()
    warnings.filterwarnings("ignore", module="sklearn")

    link = Link(pipe)
    first = _FirstProcess(link)
    link.start({"job_changed": lambda job_id: first.on_change(job_id), "figures": telemetry.own_figures})
    # The answer comes once the first process has locked and migrated the store.
    access = link.call("access").result()
    backend = GuestBackend(settings, first, first)
    state = State.of(settings, backend, access, SharedBoard(board_memory, number))
    state.figures = lambda: link.call("figures").result()
    has_closed = _InboxServer(state, Inbox(channel), lambda: link.call("started")).run_until_stopped([])
    # A thread may still be computing a reply that nobody waits for, and a plain exit would wait for it.
    os._exit(0 if has_closed else 1)
