"""`scorewell serve`."""

import signal
import socket
from types import FrameType

import uvicorn

from scorewell.app import logs
from scorewell.app.access import Access, check_settings
from scorewell.app.board import Board
from scorewell.app.factory import create_app
from scorewell.app.protocol import Protocol
from scorewell.app.settings import Settings
from scorewell.app.startup import announce, listen, settle_in
from scorewell.app.state import State
from scorewell.services.allocator import keep_freed_memory
from scorewell.services.backend import Backend

# Requests that compute have answered by then. This is for those that are still sending or reading.
_DRAIN_S = 2


class Server(uvicorn.Server):
    def __init__(self, state: State) -> None:
        config = uvicorn.Config(
            create_app(state),
            http=Protocol,
            timeout_graceful_shutdown=_DRAIN_S,
            # Longer than the idle time of usual clients and proxies, so that it is they who close.
            timeout_keep_alive=125,
            access_log=False,
            log_config=None,
            proxy_headers=False,
            ws="none",
        )
        super().__init__(config)
        self._state = state

    def run_until_stopped(self, listeners: list[socket.socket]) -> bool:
        """Returns whether everything was then stored and closed."""
        keep_freed_memory(self._state.memory.n_bytes // 10 // self._state.settings.processes)
        settle_in()
        self.run(listeners)
        return not self.lifespan.shutdown_failed

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._state.stopping.begin()
        # Unlike uvicorn's own handler, this does not raise the signal again: a clean stop exits with 0.
        is_second_ctrl_c = self.should_exit and sig == signal.SIGINT
        self.force_exit = is_second_ctrl_c
        self.should_exit = True


def serve(settings: Settings) -> bool:
    """Serves in this process until a signal comes, and returns whether everything was then stored and closed."""
    check_settings(settings)
    logs.configure()
    listener = listen(settings)
    backend = Backend(settings)
    access = Access.of(settings)
    server = Server(State.of(settings, backend, access, Board()))
    announce(settings, access, listener)
    return server.run_until_stopped([listener])
