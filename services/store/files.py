"""Stored files, in a folder or an S3-compatible store. A file appears whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from services.errors import NotFound, Refusal, StorageFull, Unavailable

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # polars passes on the system's message but not its number.
        if error.errno in _NO_ROOM or any(os.strerror(code) in str(error) for code in _NO_ROOM):
            raise StorageFull("The server's disk is full. Nothing of this request was stored.") from error
        raise


class Files:
    def __init__(self, url: str) -> None:
        # Other replicas write here too, so no listing may be remembered.
        self._fs, self._root = fsspec.url_to_fs(url, use_listings_cache=False)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            with disk_errors():
                yield
        except (Refusal, MemoryError):
            raise
        except FileNotFoundError as error:
            raise NotFound("A stored file is gone.") from error
        except Exception as error:
            # Each backend has its own exceptions, and few of them are an OSError.
            raise Unavailable("The file store is not available just now.") from error

    def write(self, key: str, content: IO[bytes]) -> None:
        content.seek(0)
        with self._errors():
            if isinstance(self._fs, LocalFileSystem):
                _write_durably(Path(self._root, key), content)
            else:
                with self._fs.open(f"{self._root}/{key}", "wb") as file:
                    shutil.copyfileobj(content, file)

    @contextmanager
    def open(self, key: str) -> Iterator[IO[bytes]]:
        with self._errors():
            file = self._fs.open(f"{self._root}/{key}", "rb")
        with file:
            # polars reads only the columns it needs from a real file, but not through a wrapper.
            yield getattr(file, "f", file)

    def read(self, key: str) -> bytes:
        with self._errors():
            content: bytes = self._fs.cat_file(f"{self._root}/{key}")
        return content

    def delete(self, key: str) -> None:
        """A file, or a folder with all in it."""
        with self._errors(), suppress(FileNotFoundError):
            self._fs.rm(f"{self._root}/{key}", recursive=True)

    def check(self) -> None:
        with self._errors():
            self._fs.makedirs(self._root, exist_ok=True)
            self._fs.exists(f"{self._root}/jobs")


def _write_durably(path: Path, content: IO[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.urandom(8).hex()}.partial")
    try:
        with partial.open("wb") as file:
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    for folder in path.parents[:2]:
        descriptor = os.open(folder, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
