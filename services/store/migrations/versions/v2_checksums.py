"""Checksums of files and results; the scikit-learn version of each model; deletion in steps; the order of fits.

A dataset's description["reading"] may now hold `label_separator`. Without it there is none, so no row changes.
"""

import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import context, op

from scorewell.services.errors import NotFound
from scorewell.services.store.checksums import Checksum
from scorewell.services.store.files import Files

revision = "2"
down_revision = "1"

log = logging.getLogger(__name__)

_FILES = {"datasets": ["table.parquet"], "jobs": ["arrays.npz", "table.parquet", "model.skops"]}


def upgrade() -> None:
    for table in ("jobs", "datasets"):
        op.add_column(table, sa.Column("deleted", sa.Boolean, nullable=False, server_default=sa.false()))
    for table in ("plans", "fits"):
        op.add_column(table, sa.Column("crc", sa.BigInteger))
    op.add_column("fits", sa.Column("batch", sa.Integer, nullable=False, server_default="0"))
    op.create_index("fits_by_batch", "fits", ["job_id", "batch"])
    checksums = op.create_table(
        "checksums",
        sa.Column("item_id", sa.String(32), primary_key=True),
        sa.Column("name", sa.String(64), primary_key=True),
        sa.Column("digest", sa.String(64), primary_key=True),
        sa.Column("n_bytes", sa.BigInteger, nullable=False),
        sa.Column("blocks", sa.LargeBinary, nullable=False),
        sa.Column("scikit_learn", sa.String(64)),
    )
    for row in _checksum_rows(context.config.attributes["files"]):
        op.get_bind().execute(checksums.insert(), row)


def _checksum_rows(files: Files) -> Iterator[dict[str, Any]]:
    for table, names in _FILES.items():
        for item_id in op.get_bind().scalars(sa.text(f"SELECT id FROM {table}")).all():
            for name in names:
                try:
                    content = files.read(f"{table}/{item_id}/{name}")
                except NotFound:
                    continue
                if not _is_intact(name, content):
                    # Without a checksum, it is reported as damaged when it is needed.
                    log.warning("The file %s/%s/%s is damaged", table, item_id, name)
                    continue
                version = _scikit_learn_version(content) if name == "model.skops" else None
                yield Checksum.of(content).row(item_id, name, version)


def _is_intact(name: str, content: bytes) -> bool:
    """As far as the file itself can tell. Arrays and models are zip archives, which have checksums of their own."""
    if name.endswith(".parquet"):
        return content.startswith(b"PAR1") and content.endswith(b"PAR1")
    try:
        return zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError):
        return False


def _scikit_learn_version(model: bytes) -> str | None:
    """scikit-learn puts its version into each estimator's state, which skops writes as JSON inside JSON."""
    schema = zipfile.ZipFile(io.BytesIO(model)).read("schema.json")
    found = re.search(rb'"_sklearn_version": \{[^{}]*?"content": "\\"([\w.+]{1,64})\\""', schema)
    return found[1].decode() if found else None
