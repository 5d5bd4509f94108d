"""A dataset is a list of pieces, and remembers the idempotency keys of its appends.

An older dataset's file becomes its first piece. Its types and bounds are noted when rows are first appended to it.
"""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"

_datasets = sa.table("datasets", sa.column("id"), sa.column("description", sa.JSON))


def upgrade() -> None:
    op.add_column("datasets", sa.Column("appended_at", sa.Double))
    pieces = op.create_table(
        "pieces",
        sa.Column("dataset_id", sa.String(32), sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("first_row", sa.BigInteger, primary_key=True),
        sa.Column("n_rows", sa.BigInteger, nullable=False),
        sa.Column("name", sa.String(64), nullable=False),
        sa.Column("layout", sa.String(64)),
        sa.Column("types", sa.LargeBinary),
        sa.Column("ranges", sa.LargeBinary),
        sa.Column("crc", sa.BigInteger),
    )
    op.create_table(
        "appends",
        sa.Column("dataset_id", sa.String(32), sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("idempotency_key", sa.String(255), primary_key=True),
        sa.Column("fingerprint", sa.String(64), nullable=False),
        sa.Column("first_row", sa.BigInteger, nullable=False),
        sa.Column("n_rows", sa.BigInteger, nullable=False),
    )
    connection = op.get_bind()
    for dataset in connection.execute(sa.select(_datasets)).all():
        piece = {"dataset_id": dataset.id, "first_row": 0, "n_rows": dataset.description["n_rows"]}
        connection.execute(pieces.insert().values(name="table.parquet", **piece))
