"""What runs on a Dask worker. The fit itself goes to a child process, which can be killed without harm to others."""

import math
import threading
from dataclasses import dataclass
from functools import cache

import distributed
import msgspec
from cachetools import LRUCache

from scorewell.services.jobs.task import JobData, Task
from scorewell.services.jobs.workers import Workers
from scorewell.services.machine import machine_memory, worker_memory, workers_that_fit

_CACHED_JOB_BYTES = 2**30
_lock = threading.Lock()
_data: LRUCache[str, JobData] = LRUCache(_CACHED_JOB_BYTES, lambda data: min(sum(map(len, data)), _CACHED_JOB_BYTES))


@dataclass(frozen=True)
class Pool:
    """What a server wants of the child processes."""

    program: str
    fit_memory_bytes: int | None


class _Children:
    """As many as the Dask worker has threads, or fewer if its memory is short."""

    def __init__(self, n_threads: int, n_bytes: int, pool: Pool) -> None:
        self.count = workers_that_fit(n_threads, pool.fit_memory_bytes, n_bytes)
        self.max_bytes = pool.fit_memory_bytes or worker_memory(self.count, n_bytes)
        self.workers, self.turns = Workers(pool.program), threading.Semaphore(self.count)


@cache
def _children(worker: distributed.Worker, pool: Pool) -> _Children:
    n_bytes = min(worker.memory_manager.memory_limit or math.inf, machine_memory())
    return _Children(worker.state.nthreads, int(n_bytes), pool)


def warm_up(pool: Pool, dask_worker: distributed.Worker) -> int:
    """Returns how many fits this worker runs at a time."""
    with _lock:
        return _children(dask_worker, pool).count


def forget(job_id: str) -> None:
    with _lock:
        _data.pop(job_id, None)


def run(task: bytes, data: JobData | None, pool: Pool) -> list[bytes] | str:
    """The frames of the task's outcome, or this worker's address if it must first be sent the job's data."""
    worker, decoded = distributed.get_worker(), msgspec.msgpack.decode(task, type=Task[msgspec.Raw])
    with _lock:
        data = data or _data.get(decoded.job_id)
        if data is None:
            return str(worker.address)
        _data[decoded.job_id], children = data, _children(worker, pool)
    state = worker.state.tasks[worker.get_current_task()]
    with children.turns:
        # Dask cannot stop a running task, but marks it once nobody wants it: after a cancel, or a replica's death.
        outcome = children.workers.run(decoded, lambda: data, children.max_bytes, lambda: state.state == "cancelled")
    return outcome.frames()
