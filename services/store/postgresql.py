"""PostgreSQL, reached directly or through a pooler such as PgBouncer, which keeps no state between transactions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from scorewell.services.errors import Refusal, StorageFull, Unavailable
from scorewell.services.store.database import DISK_FULL, NOT_AVAILABLE, READ_ONLY, Database

# Any number that other programs on the same PostgreSQL server are unlikely to lock.
_ADVISORY_LOCK = 0x53C0_4E11
_TIMEOUTS = {"connect_timeout": 5, "tcp_user_timeout": 15_000}
# A replica that freezes inside a transaction must not keep its locks from the others. An operator's own limit stays.
_LIMIT_IDLE_TIME = (
    "SELECT set_config('idle_in_transaction_session_timeout', '60s', true)"
    " WHERE current_setting('idle_in_transaction_session_timeout') = '0'"
)
_DISK_FULL, _READ_ONLY, _NO_PRIVILEGE, _IDLE_TOO_LONG = "53100", "25006", "42501", "25P03"
# The class of errors for a statement that passes a size limit. psycopg counts them as operational, yet they last.
_TOO_LARGE = "54"


class PostgreSQL(Database):
    now = sa.literal_column("(date_part('epoch', clock_timestamp()))", sa.Double)

    def __init__(self, url: sa.URL) -> None:
        timeouts = {name: value for name, value in _TIMEOUTS.items() if name not in url.query}
        # Behind a pooler, the next transaction may get a session that has not seen a prepared statement.
        options = {**timeouts, "prepare_threshold": None}
        super().__init__(sa.create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args=options))

    def insert_new(self, table: sa.Table) -> Any:
        return postgresql.insert(table).on_conflict_do_nothing()

    @contextmanager
    def writing(self, *, alone: bool = False) -> Iterator[sa.Connection]:
        with self.reading() as connection:
            connection.exec_driver_sql(_LIMIT_IDLE_TIME)
            if alone:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            yield connection
            connection.commit()

    def check(self) -> None:
        with self.reading() as connection:
            # It changes no row, but is refused wherever a real write would be.
            connection.exec_driver_sql("UPDATE jobs SET done = done WHERE false")

    def shrink(self) -> None:
        """PostgreSQL's own vacuum does this."""

    def _refusal(self, error: Exception) -> Refusal | None:
        state = getattr(getattr(error, "orig", None), "sqlstate", None) or ""
        if state == _DISK_FULL:
            return StorageFull(DISK_FULL)
        if state == _READ_ONLY:
            # After a failover, only new connections reach the new primary.
            self._engine.dispose()
            return Unavailable(READ_ONLY)
        if state == _NO_PRIVILEGE:
            return Unavailable("The database's user lacks a privilege that this service needs.")
        is_outage = isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError | sa.exc.TimeoutError)
        if state == _IDLE_TOO_LONG or (is_outage and not state.startswith(_TOO_LARGE)):
            return Unavailable(NOT_AVAILABLE)
        return None
