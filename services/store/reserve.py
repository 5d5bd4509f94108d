"""A file that holds disk space back, since SQLite needs room even to delete a row or to open its database."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from scorewell.services.store.folder import MIN_FREE_BYTES

_LARGEST_BYTES = 2**23
_SHARE_OF_SMALL_DISK = 1 / 8
_PART_BYTES = 2**17


class Reserve:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._full_size = min(_LARGEST_BYTES, int(shutil.disk_usage(path.parent).total * _SHARE_OF_SMALL_DISK))

    @property
    def n_bytes(self) -> int:
        try:
            return self._path.stat().st_size
        except FileNotFoundError:
            return 0

    @property
    def disk_is_full(self) -> bool:
        """Whether next to nothing would be free with the reserve at its full size."""
        return shutil.disk_usage(self._path.parent).free + self.n_bytes < self._full_size + MIN_FREE_BYTES

    def fill(self) -> bool:
        """Takes back as much as the disk allows, and says whether that is all."""
        if self.n_bytes < self._full_size:
            with suppress(OSError), self._path.open("ab", buffering=0) as file:
                while (missing := self._full_size - file.tell()) > 0:
                    # A file system that compresses would store zeros in no space at all.
                    file.write(os.urandom(min(missing, _PART_BYTES)))
        return self.n_bytes >= self._full_size

    def release_part(self) -> bool:
        """Says whether there was any left. In parts, so that another writer cannot take it all at once."""
        held = self.n_bytes
        if held:
            os.truncate(self._path, max(held - _PART_BYTES, 0))
        return held > 0
