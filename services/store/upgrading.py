"""Brings a store to the current format, in one transaction, once its database and files are known to be a pair."""

import io
import uuid
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from scorewell.services.errors import CannotStart, NotFound, listed
from scorewell.services.store import tables
from scorewell.services.store.database import Database
from scorewell.services.store.files import ID_FILE, Files

_OWN_VERSION_TABLE = "scorewell_version"
_USUAL_VERSION_TABLE = "alembic_version"


def upgrade(database: Database, files: Files) -> None:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with database.writing(alone=True) as connection:
        if connection.dialect.name == "postgresql":
            # A migration may read large files between its statements.
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        inspector = sa.inspect(connection)
        present = set(inspector.get_table_names(inspector.default_schema_name))
        version_table = _version_table(connection, present)
        config.attributes.update(connection=connection, files=files, version_table=version_table)
        found = MigrationContext.configure(connection, opts={"version_table": version_table}).get_current_revision()
        if found is None:
            _refuse_taken_names(present)
            command.upgrade(config, "1")
        elif found not in known:
            raise CannotStart(f"The store has format {found}, from a newer Scorewell. It was left as it is.")
        _pair(connection, files)
        command.upgrade(config, "head")


def _version_table(connection: sa.Connection, present: set[str]) -> str:
    """On a server, the usual name may be another program's. A store that began in format 1 has used it all along."""
    began_in_format_1 = tables.file_stores.name in present and _OWN_VERSION_TABLE not in present
    return _USUAL_VERSION_TABLE if began_in_format_1 or connection.dialect.name == "sqlite" else _OWN_VERSION_TABLE


def _refuse_taken_names(present: set[str]) -> None:
    if taken := sorted(present & tables.metadata.tables.keys()):
        raise CannotStart(
            f"Another program has tables called {listed(taken)} in this database. Give Scorewell a database of its "
            "own, or create a schema and end SCOREWELL_DATABASE_URL with ?options=-csearch_path%3DSCHEMA."
        )


def _pair(connection: sa.Connection, files: Files) -> None:
    """A replica with files of its own would take jobs whose data it cannot read."""
    expected = connection.scalar(sa.select(tables.file_stores.c.id))
    try:
        found = files.read(ID_FILE).decode()
    except NotFound:
        found = None
    if expected is None:
        if found is None:
            found = uuid.uuid4().hex
            files.write(ID_FILE, io.BytesIO(found.encode()))
        connection.execute(tables.file_stores.insert().values(id=found))
    elif found != expected:
        raise CannotStart(
            "This database keeps its files somewhere else. Give every replica the same SCOREWELL_STORAGE_URL; "
            f"to move the files, copy jobs/, datasets/ and {ID_FILE}."
        )
