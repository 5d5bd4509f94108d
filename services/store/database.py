"""Connections and transactions, alike for SQLite and PostgreSQL."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

import sqlalchemy as sa

from scorewell.services.errors import Refusal

T = TypeVar("T")

DISK_FULL = "The database's disk is full."
NOT_AVAILABLE = "The database is not available just now."
READ_ONLY = "The database is read-only just now."


class Database(ABC):
    # The database's clock, which all replicas share, in seconds since 1970.
    now: sa.ColumnElement[float]

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            if (refusal := self._refusal(error)) is None:
                raise
            raise refusal from error

    @abstractmethod
    def writing(self, *, alone: bool = False) -> AbstractContextManager[sa.Connection]:
        """A transaction. With `alone`, no other such transaction runs beside it, on any replica."""

    @abstractmethod
    def insert_new(self, table: sa.Table) -> Any:
        """An insert that skips rows which are there already."""

    @abstractmethod
    def check(self) -> None:
        """Raises unless the database can be read and written. It waits for no other transaction."""

    @abstractmethod
    def _refusal(self, error: Exception) -> Refusal | None:
        """What to tell a caller, if the fault lies with the database rather than with the statement."""

    def even_if_full(self, action: Callable[[], T]) -> T:
        """Runs transactions that a full disk must not stop, because they lead to room. `action` may be repeated."""
        return action()

    def execute_even_if_full(self, statement: Any) -> int:
        """One such statement in a transaction of its own. Returns how many rows it changed."""

        def execute() -> int:
            with self.writing() as connection:
                return connection.execute(statement).rowcount

        return self.even_if_full(execute)

    @abstractmethod
    def shrink(self) -> None:
        """Gives the room of deleted rows back to the disk, as far as that is possible just now."""

    def close(self) -> None:
        self._engine.dispose()
