"""Opens the database and the file store that a configuration names, and makes sure that they belong together."""

import io
import uuid
from contextlib import ExitStack

import filelock
import sqlalchemy as sa

from services.config import Config
from services.errors import CannotStart, NotFound, StorageFull, Unavailable
from services.store.database import Database
from services.store.files import Files
from services.store.store import Store
from services.store.tables import file_stores

_MARKER = "store-id"


def open_store(config: Config, parts: ExitStack) -> Store:
    folder = config.data_dir.resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if config.database_url is None:
            parts.enter_context(filelock.FileLock(folder / "lock", timeout=0, thread_local=False))
    except filelock.Timeout:
        raise CannotStart(f"Another Scorewell is using {folder}. Stop it, or choose another data folder.") from None
    except OSError as error:
        raise CannotStart(f"The data folder {folder} cannot be used: {error.strerror}.") from None
    location = config.storage_url.get_secret_value() if config.storage_url else str(folder)
    if "://" in location and not location.startswith(("s3://", "file://")):
        raise CannotStart("SCOREWELL_STORAGE_URL must be a folder or s3://bucket/prefix.")
    try:
        files, database = Files(location), Database(_database_url(config))
        parts.callback(database.close)
        _pair(database, files)
    except (Unavailable, StorageFull) as error:
        raise CannotStart(f"{error.detail} {str(getattr(error.__cause__, 'orig', error.__cause__)).strip()}") from None
    return Store(database, files, config.storage_quota_bytes)


def _database_url(config: Config) -> sa.URL:
    if config.database_url is None:
        return sa.URL.create("sqlite", database=str(config.data_dir.resolve() / "scorewell.db"))
    text = config.database_url.get_secret_value()
    try:
        if text.startswith(("postgres://", "postgresql://", "postgresql+psycopg://")):
            return sa.make_url(text).set(drivername="postgresql+psycopg")
    except (sa.exc.ArgumentError, ValueError):
        pass
    raise CannotStart("SCOREWELL_DATABASE_URL must look like postgresql://user:password@host/database.")


def _pair(database: Database, files: Files) -> None:
    """A replica with files of its own would take jobs whose data it cannot read."""
    with database.writing(alone=True) as connection:
        expected = connection.scalar(sa.select(file_stores.c.id))
        try:
            found = files.read(_MARKER).decode()
        except NotFound:
            found = None
        if expected is None:
            if found is None:
                files.write(_MARKER, io.BytesIO((found := uuid.uuid4().hex).encode()))
            connection.execute(file_stores.insert().values(id=found))
        elif found != expected:
            raise CannotStart(
                "This database keeps its files somewhere else. Give every replica the same SCOREWELL_STORAGE_URL; "
                f"to move the files, copy jobs/, datasets/ and {_MARKER}."
            )
