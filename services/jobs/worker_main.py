"""The program that a worker process runs: tasks in, outcomes out, over an inherited socket."""

import json
import os
import sys
import threading
import time
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection

import msgspec
import psutil

from scorewell.services.allocator import keep_freed_memory, return_freed_memory
from scorewell.services.jobs.kept import Kept
from scorewell.services.jobs.task import Task
from scorewell.services.jobs.worker import NEED_DATA, NO_DATA, STARTED

# Other jobs' rows, other folds and freed memory may each take this much, and this share of a fit's room at most.
_KEPT_BYTES = 2**29
_KEPT_SHARE = 1 / 8


class _NoData(Exception):
    pass


def _exit_with_parent() -> None:
    # The parent holds the other end of standard input, however it dies.
    os.read(0, 1)
    os._exit(0)


def main(connection: Connection) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    keep_freed_memory()
    # Imported once the watch is set, because they take seconds.
    import sklearn

    from scorewell.services.search.fitter import Fitter
    from scorewell.services.search.problem import Problem, Setup

    # Warnings may quote a caller's data, and parameters were checked before the job queued.
    warnings.simplefilter("ignore")
    sklearn.set_config(skip_parameter_validation=True)
    fitter, problems = Fitter(), Kept[Problem](lambda problem: problem.n_bytes)
    idle_bytes = psutil.Process().memory_info().rss

    def receive_problem() -> Problem:
        fitter.make_room()
        keep_freed_memory(fitter.kept_bytes)
        return_freed_memory()
        connection.send_bytes(NEED_DATA)
        setup = connection.recv_bytes()
        if setup == NO_DATA:
            raise _NoData
        arrays, table = connection.recv_bytes(), connection.recv_bytes()
        return Problem.unpack(msgspec.msgpack.decode(setup, type=Setup), arrays, table or None)

    def run_next_task() -> None:
        task, max_bytes = msgspec.msgpack.decode(connection.recv_bytes(), type=tuple[Task, int])
        fitter.kept_bytes = min(_KEPT_BYTES, int(_KEPT_SHARE * max(max_bytes - idle_bytes, 0)))
        problem = problems.get(task.job_id, receive_problem, fitter.kept_bytes)
        connection.send_bytes(STARTED)
        started = time.perf_counter()
        outcome = fitter.run(task, problem)
        outcome.seconds = time.perf_counter() - started
        for frame in outcome.frames():
            connection.send_bytes(frame)

    while True:
        with suppress(_NoData):
            run_next_task()


if __name__ == "__main__":
    try:
        main(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        sys.exit(0)
    except Exception as error:
        # A traceback could quote a caller's data, and this is the server's log.
        sys.exit(json.dumps({"level": "error", "message": "A worker failed", "error": type(error).__name__}))
