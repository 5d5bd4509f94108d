"""A JSON body as it arrives: in memory while the budget has room for it, and otherwise in a temporary file."""

import tempfile
from contextlib import ExitStack
from typing import IO

import numpy as np
from starlette.concurrency import run_in_threadpool

from scorewell.app.memory import TINY_BYTES, Reservation

_LARGE_BYTES = 2**22
# Bodies that are still arriving leave the rest of the budget to requests that can compute.
_SHARE_OF_BUDGET = 0.5


class JsonBody:
    def __init__(self, memory: Reservation, resources: ExitStack, declared_size: int = 0) -> None:
        self._memory, self._resources, self._declared_size = memory, resources, declared_size
        self.size = 0
        self._buffer: bytearray | memoryview = bytearray()
        self._file: IO[bytes] | None = None

    async def append(self, chunk: bytes) -> None:
        end = self.size + len(chunk)
        if self._file is None and not self._memory.try_to_grow(end, _SHARE_OF_BUDGET):
            await self._move_to_disk()
        if self._file is not None:
            await run_in_threadpool(self._file.write, chunk)
        else:
            becomes_large = self.size < _LARGE_BYTES <= end
            if becomes_large and end <= self._declared_size:
                self._make_room_for_all()
            self._buffer[self.size : end] = chunk
        self.size = end

    def _make_room_for_all(self) -> None:
        # Filled in place, so that the body is never held twice. Its pages take memory only once they are written to,
        # and numpy asks for huge ones, which fault in faster.
        whole = np.empty(self._declared_size, np.uint8).data
        whole[: self.size] = self._buffer
        self._buffer = whole

    async def free_memory(self) -> None:
        if self._file is None and self.size > TINY_BYTES:
            await self._move_to_disk()

    async def _move_to_disk(self) -> None:
        file = self._resources.enter_context(tempfile.TemporaryFile())
        await run_in_threadpool(file.write, memoryview(self._buffer)[: self.size])
        self._file, self._buffer = file, bytearray()
        self._memory.shrink()

    def read(self) -> bytes | memoryview:
        if self._file is None:
            return memoryview(self._buffer)[: self.size]
        self._file.seek(0)
        return self._file.read()
