"""Lets one thread at a time write to SQLite, among all the processes of one server."""

import fcntl
import os
import threading
import weakref
from pathlib import Path


class WriterLock:
    """Its holder may take it again. It locks the folder itself, so it needs no room on the disk."""

    def __init__(self, folder: Path) -> None:
        self._folder = os.open(folder, os.O_RDONLY)
        weakref.finalize(self, os.close, self._folder)
        self._among_threads, self._depth = threading.RLock(), 0

    def __enter__(self) -> None:
        self._among_threads.acquire()
        self._depth += 1
        if self._depth == 1:
            fcntl.flock(self._folder, fcntl.LOCK_EX)

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            fcntl.flock(self._folder, fcntl.LOCK_UN)
        self._among_threads.release()
