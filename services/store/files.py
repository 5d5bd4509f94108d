"""Stored files, in a folder or an S3-compatible store. A file appears whole or not at all."""

import errno
import io
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Protocol

from scorewell.services.errors import Denied, NotFound, Refusal, StorageFull, Unavailable
from scorewell.services.store.folder import Folder

ID_FILE = "store-id"
_PROBE_FILE = "write-check"
_PROBE_INTERVAL_S = 60
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Place(Protocol):
    """Where files are kept. It raises what a file system would, such as FileNotFoundError."""

    def size(self, key: str) -> int: ...

    def read(self, key: str) -> bytes: ...

    def read_ranges(self, key: str, ranges: Sequence[range]) -> list[bytes]: ...

    def write(self, key: str, content: IO[bytes]) -> None: ...

    def delete(self, key: str) -> None: ...

    def delete_folder(self, key: str) -> None: ...

    def check_room(self) -> None: ...


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # polars passes on the system's message but not its number.
        if error.errno in _NO_ROOM or any(os.strerror(code) in str(error) for code in _NO_ROOM):
            raise StorageFull("The server's disk is full.") from error
        raise


@contextmanager
def _refusals(action: str) -> Iterator[None]:
    try:
        with disk_errors():
            yield
    except (Refusal, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, FileNotFoundError) and action == "read":
            raise NotFound("A stored file is gone.") from error
        if isinstance(error, PermissionError) or getattr(error, "errno", None) == errno.EROFS:
            raise Denied(f"The file store denies this service the right to {action} a file.") from error
        # Each backend has its own exceptions, and few of them are an OSError.
        raise Unavailable("The file store is not available just now.") from error


def _place(location: str) -> Place:
    if not location.startswith("s3://"):
        return Folder(Path(location.removeprefix("file://")).expanduser().resolve())
    # s3fs is an extra.
    from scorewell.services.store.bucket import Bucket

    return Bucket(location)


class Files:
    def __init__(self, location: str) -> None:
        self._place = _place(location)
        self.are_local = isinstance(self._place, Folder)
        self._writable_until = 0.0

    def size(self, key: str) -> int:
        with _refusals("read"):
            return self._place.size(key)

    def read(self, key: str) -> bytes:
        with _refusals("read"):
            return self._place.read(key)

    def read_ranges(self, key: str, ranges: Sequence[range]) -> list[bytes]:
        with _refusals("read"):
            return self._place.read_ranges(key, ranges)

    def open_local(self, key: str) -> IO[bytes] | None:
        """The file itself, if this machine can open it."""
        with _refusals("read"):
            return (self._place.root / key).open("rb") if isinstance(self._place, Folder) else None

    def write(self, key: str, content: IO[bytes]) -> None:
        content.seek(0)
        try:
            with _refusals("write"):
                self._place.write(key, content)
        except Refusal:
            self._writable_until = 0.0
            raise

    def delete(self, key: str) -> None:
        with _refusals("delete"):
            self._place.delete(key)

    def delete_folder(self, key: str) -> None:
        with _refusals("delete"):
            self._place.delete_folder(key)

    def check_present(self) -> None:
        """Tells a store that is gone, like a volume that is not mounted, from one that merely lacks a file."""
        try:
            self.size(ID_FILE)
        except NotFound:
            raise Unavailable(f"The file store is gone: its bucket, its folder or its {ID_FILE} is missing.") from None

    def check(self) -> None:
        """Raises unless files can be read and written. A write is tried once a minute, and after one has failed."""
        self.check_present()
        with _refusals("write"):
            self._place.check_room()
        if time.monotonic() >= self._writable_until:
            self.write(_PROBE_FILE, io.BytesIO(b"ok"))
            self._writable_until = time.monotonic() + _PROBE_INTERVAL_S
            with suppress(Refusal):
                self.delete(_PROBE_FILE)
