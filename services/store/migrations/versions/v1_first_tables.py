"""Jobs with their plans, fits and predictions; datasets; loose folders."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def _create_items(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("owner", sa.String(64), nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("n_bytes", sa.BigInteger, nullable=False),
        sa.Column("idempotency_key", sa.String(255)),
        sa.Column("fingerprint", sa.String(64)),
        *columns,
        sa.UniqueConstraint("owner", "idempotency_key", name=f"{name}_idempotency"),
    )
    op.create_index(f"{name}_by_age", name, ["owner", "created_at"])


def _create_job_parts(name: str, keys: list[str], content: str) -> None:
    op.create_table(
        name,
        sa.Column("job_id", sa.String(32), sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        *(sa.Column(key, sa.Integer, primary_key=True) for key in keys),
        sa.Column(content, sa.LargeBinary, nullable=False),
    )


def upgrade() -> None:
    _create_items(
        "jobs",
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.Column("error", sa.Text),
        sa.Column("waiting_for", sa.Text),
        sa.Column("done", sa.Integer, nullable=False),
        sa.Column("total", sa.Integer, nullable=False),
        sa.Column("dataset_id", sa.String(32)),
        sa.Column("lease_holder", sa.String(32)),
        sa.Column("lease_ends", sa.Double, nullable=False),
        sa.Column("refit_error", sa.Text),
    )
    op.create_index("jobs_by_status", "jobs", ["status"])
    _create_job_parts("plans", [], "json")
    _create_job_parts("fits", ["candidate", "fold"], "json")
    _create_job_parts("predictions", ["fold"], "npz")
    _create_items("datasets", sa.Column("description", sa.JSON, nullable=False))
    op.create_table(
        "loose_folders",
        sa.Column("folder", sa.String(64), primary_key=True),
        sa.Column("since", sa.Double, nullable=False),
    )
    op.create_table("file_stores", sa.Column("id", sa.String(32), primary_key=True))
