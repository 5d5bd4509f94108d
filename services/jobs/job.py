"""What the runner asks of a job, whatever it computes."""

from typing import Any, Protocol

from scorewell.services.jobs.task import JobData, Outcome, Task


class News(Protocol):
    """What a job has to store at one moment."""

    def save(self, holder: str, started_at: float | None) -> None:
        """Runs in a thread of its own, since a large file takes long. After an error, it can be repeated."""


class Job(Protocol):
    @property
    def is_over(self) -> bool:
        """Whether it needs no more tasks. Its next news then end it in the store."""

    @property
    def n_waiting(self) -> int:
        """How many tasks it could hand out now, at most."""

    @property
    def has_news(self) -> bool: ...

    def data(self) -> JobData:
        """Is called from the engine's threads."""

    def watch_clock(self, elapsed_s: float, n_workers: int) -> None:
        """Is called several times a second, once the first task has started."""

    def next_task(self, n_workers: int) -> Task[Any] | None: ...

    def complete(self, task: Task[Any], outcome: Outcome) -> None: ...

    def put_back(self, task: Task[Any]) -> None:
        """The task never ran."""

    def abandons(self, task: Task[Any]) -> bool:
        """Whether a running task should be stopped. Its outcome then never comes."""

    def fail(self, reason: str) -> None: ...

    def news(self) -> News: ...

    def mark_saved(self, news: Any) -> None: ...

    def give_up_saving(self, reason: str) -> None:
        """The store will not take its news, so it fails, and must have less to store next time."""
