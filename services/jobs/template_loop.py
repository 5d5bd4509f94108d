"""The inside of a template process: it loads a program, and then only forks workers and collects them."""

import gc
import json
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import NoReturn

import psutil

from scorewell.services.allocator import return_freed_memory
from scorewell.services.jobs.template import NEW_WORKER, SHARING_TEMPLATE, WORKER
from scorewell.services.jobs.worker_loop import Program, exit_with_parent, run_tasks

# Imports a program's libraries, and returns what starts the program in each worker.
Load = Callable[[], Callable[[], Program]]


class _Forks:
    def __init__(self, server: Connection, work: Callable[[int], None]) -> None:
        """`work` is what a worker does with the descriptor of its connection."""
        self._server, self._work = server, work
        self._pids: set[int] = set()
        # Only this process holds the writing end, so workers see the pipe close however it dies.
        self._lifeline, self._held_end = os.pipe()

    def serve(self) -> None:
        try:
            self._answer(os.getpid())
            while True:
                request = int(self._server.recv_bytes())
                self._answer(self._fork() if request == NEW_WORKER else self._collect(request))
        finally:
            for pid in list(self._pids):
                self._collect(pid)

    def _answer(self, number: int) -> None:
        self._server.send_bytes(b"%d" % number)

    def _fork(self) -> int:
        """The worker's id, or the negative number of the error."""
        descriptor = recv_handle(self._server)
        try:
            pid = os.fork()
        except OSError as error:
            os.close(descriptor)
            return -(error.errno or 1)
        if pid == 0:
            _run_and_exit(partial(self._become_worker, descriptor))
        os.close(descriptor)
        self._pids.add(pid)
        return pid

    def _become_worker(self, descriptor: int) -> None:
        self._server.close()
        os.dup2(self._lifeline, 0)
        os.close(self._lifeline)
        os.close(self._held_end)
        self._work(descriptor)

    def _collect(self, pid: int) -> int:
        self._pids.remove(pid)
        os.kill(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _sharing_libraries(load: Load) -> Callable[[int], None]:
    start = load()
    gc.collect()
    # Otherwise a worker's garbage collector would write to every object, and so copy the pages that it shares.
    gc.freeze()
    return_freed_memory()
    # Measured here, since the libraries' files count towards a forked worker only as it comes to use them.
    idle_bytes = psutil.Process().memory_info().rss

    def work(descriptor: int) -> None:
        exit_with_parent()
        run_tasks(Connection(descriptor), start(), idle_bytes)

    return work


def _start_new_interpreter(descriptor: int) -> None:
    os.set_inheritable(descriptor, True)
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:-2], WORKER, str(descriptor)])


def _play(role: str, connection: Connection, load: Load) -> None:
    if role == WORKER:
        exit_with_parent()
        program = load()()
        run_tasks(connection, program, psutil.Process().memory_info().rss)
    else:
        # With an ignored SIGCHLD, which is inherited, no worker could be collected.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _Forks(connection, _sharing_libraries(load) if role == SHARING_TEMPLATE else _start_new_interpreter).serve()


def _run_and_exit(action: Callable[[], None]) -> NoReturn:
    """A forked worker must never return into the template's code, or run the exit handlers of its libraries."""
    code = 1
    try:
        action()
    except (EOFError, ConnectionError):
        code = 0
    except Exception as error:
        # A traceback could quote a caller's data, and this is the server's log.
        line = {"level": "error", "message": "A worker failed", "error": type(error).__name__}
        print(json.dumps(line), file=sys.stderr, flush=True)
    finally:
        os._exit(code)


def serve(load: Load) -> NoReturn:
    """The main function of a workers' program."""
    role, descriptor = sys.argv[1:]
    _run_and_exit(partial(_play, role, Connection(int(descriptor)), load))
