"""The server's own backend, on a temporary folder: for one command, or for as long as this process lives."""

import os
import shutil
import tempfile
import threading
from multiprocessing.util import Finalize
from pathlib import Path

from scorewell.app.settings import Settings
from scorewell.services.backend import Backend


class TemporaryBackend(Backend):
    def __init__(self) -> None:
        # A TemporaryDirectory would also be removed when a forked child exits.
        self._folder = Path(tempfile.mkdtemp(prefix="scorewell-"))
        try:
            super().__init__(Settings(data_dir=self._folder, database_url=None, storage_url=None, retention_days=None))
        except BaseException:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise

    def close(self) -> None:
        try:
            super().close()
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)


_starting = threading.Lock()
# By process. A forked child has none of its parent's threads, and must neither use nor close its backend.
_backends: dict[int, Backend] = {}


def _new_lock() -> None:
    global _starting
    _starting = threading.Lock()


os.register_at_fork(after_in_child=_new_lock)


def shared_backend() -> Backend:
    """Its workers' libraries stay loaded between searches."""
    with _starting:
        if os.getpid() not in _backends:
            backend = _backends[os.getpid()] = TemporaryBackend()
            # Unlike atexit, this also runs in a child of multiprocessing, and only in the process that asked for it.
            Finalize(None, backend.close, exitpriority=0)
        return _backends[os.getpid()]


def running_backend() -> Backend | None:
    return _backends.get(os.getpid())
