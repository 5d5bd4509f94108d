"""The inside of a worker process: tasks in, outcomes out, over an inherited socket."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Protocol

import msgspec

from scorewell.services.jobs.task import JobData, Outcome, Task
from scorewell.services.jobs.worker import NEED_DATA, STARTED


class Program(Protocol):
    def prepare(self, job_id: str, fetch: Callable[[], JobData], free_bytes: int) -> None:
        """Gets ready for a task of this job, which may take `free_bytes`. This does not count against its time."""

    def run(self, order: msgspec.Raw) -> list[bytes]: ...


class _NoData(Exception):
    pass


def exit_with_parent() -> None:
    def watch() -> None:
        # The parent holds the other end of standard input, however it dies.
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def run_tasks(connection: Connection, program: Program, idle_bytes: int) -> None:
    """`idle_bytes` is what the program's libraries take of a task's memory."""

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
