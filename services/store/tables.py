"""The database's tables. A change here needs a migration in `migrations/versions`."""

import sqlalchemy as sa

metadata = sa.MetaData()


def _stored_item() -> list[sa.Column]:  # type: ignore[type-arg]
    """What jobs and datasets have in common. Times are seconds since 1970."""
    return [
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("owner", sa.String(64), nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("n_bytes", sa.BigInteger, nullable=False),
        sa.Column("idempotency_key", sa.String(255)),
        sa.Column("fingerprint", sa.String(64)),
    ]


jobs = sa.Table(
    "jobs",
    metadata,
    *_stored_item(),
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
    # Why the winner's model or predictions are missing, if they are.
    sa.Column("refit_error", sa.Text),
    sa.UniqueConstraint("owner", "idempotency_key", name="jobs_idempotency"),
    sa.Index("jobs_by_age", "owner", "created_at"),
    sa.Index("jobs_by_status", "status"),
)

# Apart from `jobs`, whose rows are rewritten with every finished fit.
plans = sa.Table(
    "plans",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("json", sa.LargeBinary, nullable=False),
)

fits = sa.Table(
    "fits",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("candidate", sa.Integer, primary_key=True),
    sa.Column("fold", sa.Integer, primary_key=True),
    sa.Column("json", sa.LargeBinary, nullable=False),
)

predictions = sa.Table(
    "predictions",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("fold", sa.Integer, primary_key=True),
    sa.Column("npz", sa.LargeBinary, nullable=False),
)

datasets = sa.Table(
    "datasets",
    metadata,
    *_stored_item(),
    sa.Column("description", sa.JSON, nullable=False),
    sa.UniqueConstraint("owner", "idempotency_key", name="datasets_idempotency"),
    sa.Index("datasets_by_age", "owner", "created_at"),
)

# Folders that are being written or deleted. Only what stands here is ever cleaned away after a crash.
loose_folders = sa.Table(
    "loose_folders",
    metadata,
    sa.Column("folder", sa.String(64), primary_key=True),
    sa.Column("since", sa.Double, nullable=False),
)

# The id of the file store that this database belongs to.
file_stores = sa.Table("file_stores", metadata, sa.Column("id", sa.String(32), primary_key=True))
