"""The program that a worker process runs: tasks in, outcomes out, over an inherited socket."""

import json
import os
import sys
import threading
import time
import warnings
from multiprocessing.connection import Connection

import msgspec
from cachetools import LRUCache

from services.allocator import keep_freed_memory
from services.jobs.task import Task
from services.jobs.worker import NEED_DATA, STARTED

_CACHED_JOB_BYTES = 2**29


def _exit_with_parent() -> None:
    # The parent holds the other end of standard input, however it dies.
    os.read(0, 1)
    os._exit(0)


def main(connection: Connection) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    keep_freed_memory()
    # Imported once the watch is set, because they take seconds.
    import sklearn

    from services.search.fitter import Fitter
    from services.search.problem import Problem, Setup

    # Warnings may quote a caller's data, and parameters were checked before the job queued.
    warnings.simplefilter("ignore")
    sklearn.set_config(skip_parameter_validation=True)
    fitter = Fitter()
    problems: LRUCache[str, tuple[Problem, int]] = LRUCache(_CACHED_JOB_BYTES, lambda entry: entry[1])
    while True:
        task = msgspec.msgpack.decode(connection.recv_bytes(), type=Task)
        if task.job_id not in problems:
            connection.send_bytes(NEED_DATA)
            data = connection.recv_bytes()
            problem = Problem.unpack(*msgspec.msgpack.decode(data, type=tuple[Setup, bytes, bytes | None]))
            problems[task.job_id] = problem, min(len(data) + 2**24, _CACHED_JOB_BYTES)
            del data, problem
        connection.send_bytes(STARTED)
        started = time.perf_counter()
        outcome = fitter.run(task, problems[task.job_id][0])
        outcome.seconds = time.perf_counter() - started
        connection.send_bytes(msgspec.msgpack.encode(outcome))


if __name__ == "__main__":
    try:
        main(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        sys.exit(0)
    except Exception as error:
        # A traceback could quote a caller's data, and this is the server's log.
        sys.exit(json.dumps({"level": "error", "message": "A worker failed", "error": type(error).__name__}))
