"""`scorewell serve`."""

import gc
import signal
import socket
import sys
from contextlib import suppress
from types import FrameType

import uvicorn

from scorewell.app import logs
from scorewell.app.access import Access, check_settings
from scorewell.app.board import Board
from scorewell.app.factory import create_app
from scorewell.app.protocol import Protocol
from scorewell.app.settings import Settings
from scorewell.app.state import State
from scorewell.services.allocator import keep_freed_memory, return_freed_memory
from scorewell.services.backend import Backend
from scorewell.services.errors import CannotStart

# Requests that compute have answered by then. This is for those that are still sending or reading.
_DRAIN_S = 2
# Python's default of 5 ms would keep the event loop waiting that long for each computing thread, at every step.
SWITCH_INTERVAL_S = 0.001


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
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        # Everything loaded so far stays; without this, each full collection walks it and stalls requests.
        gc.freeze()
        # Python spaces full collections by the size of the last one, which this resets to next to nothing.
        gc.collect()
        return_freed_memory()
        self.run(listeners)
        return not self.lifespan.shutdown_failed

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._state.stopping.begin()
        # Unlike uvicorn's own handler, this does not raise the signal again: a clean stop exits with 0.
        is_second_ctrl_c = self.should_exit and sig == signal.SIGINT
        self.force_exit = is_second_ctrl_c
        self.should_exit = True


def listen(settings: Settings) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise CannotStart(f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}.") from None


def announce(settings: Settings, access: Access, listener: socket.socket) -> None:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    # The output may go to a full disk, and then the server is needed to empty it.
    with suppress(OSError):
        if access.generated_key:
            print(f"API key (kept in {settings.data_dir / 'api-key'}): {access.generated_key}")
        print(f"Scorewell is at http://{host}:{listener.getsockname()[1]}{settings.root_path}/docs", flush=True)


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
