"""Connections, transactions and migrations, alike for SQLite and PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy.dialects import postgresql, sqlite

from services.errors import CannotStart, StorageFull, Unavailable

# Any number that other programs on the same PostgreSQL server are unlikely to lock.
_ADVISORY_LOCK = 0x53C0_4E11


class Database:
    def __init__(self, url: sa.URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        # A replica that freezes inside a transaction must not keep its locks from the others.
        server = {
            "connect_timeout": 5,
            "tcp_user_timeout": 15_000,
            "options": "-c idle_in_transaction_session_timeout=60s",
        }
        self._engine = sa.create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=not self.is_sqlite,
            connect_args={"timeout": 60, "isolation_level": None} if self.is_sqlite else server,
        )
        self._migrate()

    @property
    def now(self) -> sa.ColumnElement[float]:
        """The database's clock, which all replicas share, in seconds since 1970."""
        clock = "(julianday('now') - 2440587.5) * 86400" if self.is_sqlite else "date_part('epoch', clock_timestamp())"
        return sa.literal_column(f"({clock})", sa.Double)

    def insert_new(self, table: sa.Table) -> Any:
        """An insert that skips rows which are there already."""
        return (sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)).on_conflict_do_nothing()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
            cause = getattr(error, "orig", None)
            if getattr(cause, "sqlite_errorname", "") == "SQLITE_FULL" or getattr(cause, "sqlstate", "") == "53100":
                raise StorageFull("The database's disk is full. Nothing of this request was stored.") from error
            raise Unavailable("The database is not available just now.") from error

    @contextmanager
    def writing(self, *, alone: bool = False) -> Iterator[sa.Connection]:
        """A transaction. With `alone`, no other such transaction runs beside it, on any replica."""
        with self.reading() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA foreign_keys = ON")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif alone:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            yield connection
            connection.commit()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with self.writing(alone=True) as connection:
            found = MigrationContext.configure(connection).get_current_revision()
            if found is not None and found not in known:
                raise CannotStart(f"The store has format {found}, from a newer Scorewell. It was left as it is.")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
        if self.is_sqlite:
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    def close(self) -> None:
        self._engine.dispose()
