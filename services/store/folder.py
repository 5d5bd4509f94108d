"""Files in a folder of this machine, or on a shared volume."""

import errno
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import IO

# With less than this, a disk counts as full.
MIN_FREE_BYTES = 2**18


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def size(self, key: str) -> int:
        return (self.root / key).stat().st_size

    def read(self, key: str) -> bytes:
        return (self.root / key).read_bytes()

    def read_ranges(self, key: str, ranges: Sequence[range]) -> list[bytes]:
        with (self.root / key).open("rb", buffering=0) as file:
            return [os.pread(file.fileno(), len(part), part.start) for part in ranges]

    def write(self, key: str, content: IO[bytes]) -> None:
        path = self.root / key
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
        for folder in path.parents[: len(Path(key).parts)]:
            descriptor = os.open(folder, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)

    def delete(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)

    def delete_folder(self, key: str) -> None:
        while (self.root / key).exists():
            try:
                shutil.rmtree(self.root / key)
            except OSError as error:
                # Another request may be deleting the same files, or adding one.
                if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                    raise

    def check_room(self) -> None:
        if not os.access(self.root, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if shutil.disk_usage(self.root).free < MIN_FREE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
