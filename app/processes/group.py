"""Starts the processes of `scorewell serve --processes N`.

Nothing here may import polars. Its allocator gives freed memory back in a thread that a fork would lose, and each
process would then keep the memory of its largest file for good.
"""

import gc
import multiprocessing
import os
import pkgutil
import signal
import socket
import sys
import threading
from contextlib import ExitStack, closing
from importlib import import_module
from multiprocessing.heap import Arena
from typing import Any, NoReturn

from scorewell import schemas
from scorewell.app.access import check_settings
from scorewell.app.board import board_memory
from scorewell.app.processes.connections import Outbox
from scorewell.app.processes.link import Link
from scorewell.app.settings import Settings

# A fork shares the memory of all that is imported. The system libraries of macOS do not survive one.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_SHARED_LIBRARIES = (
    "alembic.command",
    "fastapi",
    "jinja2",
    "prometheus_client",
    "pydantic.v1",
    "rich.cells",
    "sklearn.compose",
    "sklearn.impute",
    "sklearn.model_selection",
    "uvicorn",
    "uvloop",
)


class ServingProcess:
    """As the first process sees it."""

    def __init__(self, settings: Settings, number: int, board: Arena) -> None:
        (pipe, their_pipe), (channel, their_channel) = multiprocessing.Pipe(), socket.socketpair()
        context: Any = multiprocessing.get_context(START_METHOD)
        with their_pipe, their_channel:
            arguments = settings, number, board, their_pipe, their_channel
            self.process: multiprocessing.Process = context.Process(target=_become_serving, args=arguments)
            self.process.start()
        self.link, self.outbox, self.has_started = Link(pipe), Outbox(channel), threading.Event()

    def close(self) -> None:
        self.process.kill()
        self.process.join()


def _become_serving(*arguments: Any) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_first_process, name="watch", daemon=True).start()
    from scorewell.app.processes.serving import serve

    serve(*arguments)


def _end_with_first_process() -> NoReturn:
    first = multiprocessing.parent_process()
    assert first is not None
    first.join()
    # At once, since the data folder is no longer locked.
    os._exit(1)


def load_what_is_shared() -> None:
    own = (module.name for module in pkgutil.iter_modules(schemas.__path__, f"{schemas.__name__}."))
    for name in (*_SHARED_LIBRARIES, *own):
        import_module(name)
    # A collection would write to every object, and so give each process a copy of its own.
    gc.freeze()


def serve_in_processes(settings: Settings) -> bool:
    """Serves until a signal comes or a serving process ends, and returns whether all then ended well."""
    check_settings(settings)
    load_what_is_shared()
    board = board_memory(settings.processes)
    with ExitStack() as parts:
        # Before all else: a fork must not inherit the port, a lock or a database connection.
        group = [parts.enter_context(closing(ServingProcess(settings, n, board))) for n in range(settings.processes)]
        from scorewell.app.processes.first import lead

        return lead(settings, group)
