"""The process that loads a program's libraries once and forks its workers, seen from outside."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle

import psutil

# The system libraries of macOS do not survive a fork, so there each worker loads the program for itself.
SHARES_LIBRARIES = sys.platform == "linux"
# What a program is started as.
SHARING_TEMPLATE, BARE_TEMPLATE, WORKER = "template", "bare-template", "worker"
# A template is sent this, or else the id of a killed worker. It answers with a number.
NEW_WORKER = 0

_ANSWER_S = 60
# A fork would lose the threads of a pool. With these settings, no library starts one as it loads.
_NO_THREADS = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    # polars' allocator must also return freed memory at once, or that would count against the next fit.
    "_RJEM_MALLOC_CONF": "background_thread:false,dirty_decay_ms:0,muzzy_decay_ms:0",
}


class Template:
    """Its workers end with it. Once it has died, `is_loaded` and `fork` raise EOFError."""

    def __init__(self, program: str) -> None:
        """`program` is the module that the process runs."""
        self._connection, theirs = Pipe()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SCOREWELL_")}
        role = SHARING_TEMPLATE if SHARES_LIBRARIES else BARE_TEMPLATE
        with theirs:
            # A fresh interpreter, since a fork after OpenMP deadlocks. -P keeps a stranger's `scorewell` folder
            # in the working directory from being imported; its own group keeps Ctrl-C for the parent.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", program, role, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=environment | _NO_THREADS,
                process_group=0,
            )
        # Requests come first when cores are short.
        usage = psutil.Process(self._process.pid)
        usage.nice(min(usage.nice() + 10, 19))
        self._lock = threading.RLock()
        self._workers: set[psutil.Process] = set()
        self.has_loaded = False

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def is_loaded(self) -> bool:
        with self._lock:
            if not self.has_loaded and (self._connection.closed or self._connection.poll()):
                self._answer()
                self.has_loaded = True
            return self.has_loaded

    def fork(self, connection: Connection) -> psutil.Process:
        """A new worker, which takes its tasks from `connection`. The template must have loaded."""
        with self._lock:
            pid = self._ask(NEW_WORKER, connection)
            if pid < 0:
                raise OSError(-pid, os.strerror(-pid))
            worker = psutil.Process(pid)
            self._workers.add(worker)
            return worker

    def kill(self, worker: psutil.Process) -> int | None:
        """Returns the worker's exit code, or the template's if that ended first."""
        with suppress(psutil.NoSuchProcess):
            worker.kill()
        with self._lock, suppress(KeyError, EOFError):
            self._workers.remove(worker)
            return self._ask(worker.pid)
        with suppress(psutil.NoSuchProcess):
            # A container's first process inherits orphans, and has to collect them.
            if worker.ppid() == os.getpid():
                worker.wait()
        return self.exit_code

    def _ask(self, request: int, connection: Connection | None = None) -> int:
        # If this fails, so does the answer.
        with suppress(OSError):
            self._connection.send_bytes(b"%d" % request)
            if connection is not None:
                send_handle(self._connection, connection.fileno(), self._process.pid)
        return self._answer()

    def _answer(self) -> int:
        with suppress(OSError, EOFError):
            if self._connection.poll(_ANSWER_S):
                return int(self._connection.recv_bytes())
        self._end()
        raise EOFError

    def _end(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def close(self) -> None:
        with self._lock:
            for worker in list(self._workers):
                self.kill(worker)
            self._end()
