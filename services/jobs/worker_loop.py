"""The inside of a worker process: tasks in, outcomes out, over an inherited socket."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Protocol

import msgspec
import psutil

from scorewell.services.jobs.task import JobData, Outcome, Task
from scorewell.services.jobs.worker import NEED_DATA, STARTED


class Program(Protocol):
    def prepare(self, job_id: str, fetch: Callable[[], JobData], free_bytes: int) -> None:
        """Gets ready for a task of this job, which may take `free_bytes`. This does not count against its time."""

    def run(self, order: msgspec.Raw) -> list[bytes]: ...


class _NoData(Exception):
    pass


def _exit_with_parent() -> None:
    # The parent holds the other end of standard input, however it dies.
    os.read(0, 1)
    os._exit(0)


def _run_tasks(connection: Connection, program: Program) -> None:
    idle_bytes = psutil.Process().memory_info().rss

    def fetch() -> JobData:
        connection.send_bytes(NEED_DATA)
        n_parts = int(connection.recv_bytes())
        if not n_parts:
            raise _NoData
        return tuple(connection.recv_bytes() for _ in range(n_parts))

    def run_next_task() -> None:
        task, max_bytes = msgspec.msgpack.decode(connection.recv_bytes(), type=tuple[Task[msgspec.Raw], int])
        program.prepare(task.job_id, fetch, max(max_bytes - idle_bytes, 0))
        connection.send_bytes(STARTED)
        started = time.perf_counter()
        parts = program.run(task.order)
        for frame in Outcome(parts, time.perf_counter() - started).frames():
            connection.send_bytes(frame)

    while True:
        with suppress(_NoData):
            run_next_task()


def serve(start_program: Callable[[], Program]) -> None:
    """The main function of a worker. The program starts once the parent is watched, since its imports take seconds."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        _run_tasks(Connection(int(sys.argv[1])), start_program())
    except (EOFError, ConnectionError):
        sys.exit(0)
    except Exception as error:
        # A traceback could quote a caller's data, and this is the server's log.
        sys.exit(json.dumps({"level": "error", "message": "A worker failed", "error": type(error).__name__}))
