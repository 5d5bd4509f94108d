"""Opens the database and the file store that a configuration names."""

from contextlib import ExitStack, closing
from functools import partial

import filelock
import sqlalchemy as sa

from scorewell.services.config import Config
from scorewell.services.errors import CannotStart, Damaged, StorageFull, Unavailable
from scorewell.services.store.database import Database
from scorewell.services.store.files import Files
from scorewell.services.store.postgresql import PostgreSQL
from scorewell.services.store.sqlite import SQLite
from scorewell.services.store.store import Store
from scorewell.services.store.upgrading import upgrade


def open_store(config: Config, parts: ExitStack, *, is_shared: bool = False) -> Store:
    """`is_shared` says that other processes of this server will join it."""
    folder = config.data_dir.resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if config.database_url is None:
            parts.enter_context(filelock.FileLock(folder / "lock", timeout=0, thread_local=False))
    except filelock.Timeout:
        raise CannotStart(f"Another Scorewell is using {folder}. Stop it, or choose another data folder.") from None
    except OSError as error:
        raise CannotStart(f"The data folder {folder} cannot be used: {error.strerror}.") from None
    files, database = _files(config), _database(config, is_shared=is_shared)
    parts.callback(database.close)
    try:
        database.even_if_full(partial(upgrade, database, files))
        if isinstance(database, SQLite):
            database.even_if_full(database.tune)
    except (Unavailable, StorageFull, Damaged) as error:
        cause = getattr(error.__cause__, "orig", error.__cause__)
        raise CannotStart(f"{error.detail} {cause or ''}".strip()) from None
    return Store(database, files, config.storage_quota_bytes)


def join_store(config: Config, parts: ExitStack) -> Store:
    """The store that another process of this server has opened."""
    database = parts.enter_context(closing(_database(config, is_shared=True)))
    return Store(database, _files(config), config.storage_quota_bytes)


def _files(config: Config) -> Files:
    location = config.storage_url.get_secret_value() if config.storage_url else str(config.data_dir.resolve())
    if "://" in location and not location.startswith(("s3://", "file://")):
        raise CannotStart("SCOREWELL_STORAGE_URL must be a folder or s3://bucket/prefix.")
    return Files(location)


def _database(config: Config, *, is_shared: bool) -> Database:
    if config.database_url is None:
        return SQLite(config.data_dir.resolve() / "scorewell.db", is_shared=is_shared)
    text = config.database_url.get_secret_value()
    try:
        if text.startswith(("postgres://", "postgresql://", "postgresql+psycopg://")):
            return PostgreSQL(sa.make_url(text).set(drivername="postgresql+psycopg"))
    except (sa.exc.ArgumentError, ValueError):
        pass
    raise CannotStart("SCOREWELL_DATABASE_URL must look like postgresql://user:password@host/database.")
