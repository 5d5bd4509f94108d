"""The plain data that passes between the runner, an engine and a worker. What a task means is its job's affair."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import msgspec

Order = TypeVar("Order")
# What a worker needs once for each job. The parts travel apart, since MessagePack holds at most 4 GiB.
JobData = tuple[bytes, ...]


class Task(msgspec.Struct, Generic[Order]):
    job_id: str
    order: Order
    timeout_s: float


class Outcome(msgspec.Struct):
    # What the worker's program returned.
    parts: list[bytes] = []
    seconds: float = 0.0
    # Why the task did not run to its end: its worker died, or was stopped for passing a limit.
    interruption: str | None = None
    # Whether the cause may lie with the worker rather than with the task.
    may_retry: bool = False

    def frames(self) -> list[bytes]:
        """For sending. The parts follow the rest, since they may be too large for MessagePack."""
        rest = msgspec.structs.replace(self, parts=[b""] * len(self.parts))
        return [msgspec.msgpack.encode(rest), *self.parts]

    @classmethod
    def from_frames(cls, next_frame: Callable[[], bytes]) -> "Outcome":
        outcome = msgspec.msgpack.decode(next_frame(), type=cls)
        outcome.parts = [next_frame() for _ in outcome.parts]
        return outcome


@dataclass(frozen=True)
class Running:
    outcome: Future[Outcome]
    stop: Callable[[], object]


class Engine(Protocol):
    """Runs tasks, and knows nothing else of jobs."""

    @property
    def capacity(self) -> int:
        """How many tasks keep every worker busy."""

    @property
    def spare(self) -> int:
        """How many more would start at once, sharing the cores with those."""

    @property
    def waiting_for(self) -> str | None:
        """Why no task can run just now."""

    def submit(self, task: Task[Any], load: Callable[[], JobData]) -> Running:
        """`load` gives the job's data, for a worker that does not have it yet."""

    def forget(self, job_id: str) -> None: ...

    def close(self) -> None: ...
