"""Keeps freed memory for reuse.

By default glibc hands large blocks straight back to the system, and faulting them in again costs a large
request a third of its time. Other C libraries are left as they are.
"""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_KEPT_BYTES = 2**28
_LARGEST_REUSED_BLOCK = 2**25


def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BLOCK)
        # One pool for all threads, so that each does not keep its own.
        mallopt(_M_ARENA_MAX, 1)
