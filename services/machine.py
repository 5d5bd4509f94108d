"""How much memory the machine has, and how many workers fit into it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# A worker's libraries count for about a quarter of this.
_USUAL_WORKER_BYTES = 768 * 2**20
SMALLEST_WORKER_BYTES = 256 * 2**20


def machine_memory() -> int:
    """The machine's memory, or the limit of the container or service where that is less."""
    return min([psutil.virtual_memory().total, *cgroup_memory_limits(Path("/"))])


def cgroup_memory_limits(root: Path) -> Iterator[int]:
    """Those of this process's control group and of each one above it, since the smallest of them holds."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, group in (line.split(":", 2) for line in memberships):
        if controllers == "":
            mount, name = root / "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            mount, name = root / "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            # A container sees only its own group, as the top one. Without a limit, the file says "max".
            with suppress(OSError, ValueError):
                yield int((mount / folder / name).read_text())


def worker_memory(n_workers: int, n_bytes: int | None = None) -> int:
    """One worker's part of `n_bytes`, or of the machine. A fifth is left for the process that they serve."""
    return int(0.8 * (n_bytes or machine_memory()) / n_workers)


def workers_that_fit(n_cores: int, fit_memory_bytes: int | None, n_bytes: int | None = None) -> int:
    """One for each core, or fewer where each would get too small a part of `n_bytes`, or of the machine."""
    return max(1, min(n_cores, worker_memory(1, n_bytes) // (fit_memory_bytes or _USUAL_WORKER_BYTES)))
