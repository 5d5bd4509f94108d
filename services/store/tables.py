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
        # Callers no longer see it, but some of its files or rows are still to be removed.
        sa.Column("deleted", sa.Boolean, nullable=False, server_default=sa.false()),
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
    # Progress is stored in numbered batches, so that a reader can ask for only the newer ones.
    sa.Column("last_batch", sa.Integer, nullable=False, server_default="0"),
    sa.Column("dataset_id", sa.String(32)),
    sa.Column("lease_holder", sa.String(32)),
    sa.Column("lease_ends", sa.Double, nullable=False),
    # Why the winner's model or predictions are missing, if they are.
    sa.Column("refit_error", sa.Text),
    # For the list of jobs, which reads no plans and no fits.
    sa.Column("name", sa.Text),
    sa.Column("estimators", sa.JSON),
    sa.Column("scoring", sa.JSON),
    sa.Column("best_score", sa.Double),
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
    # Of `json`. Null where it was stored in format 1.
    sa.Column("crc", sa.BigInteger),
)

candidates = sa.Table(
    "candidates",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("json", sa.LargeBinary, nullable=False),
    sa.Column("crc", sa.BigInteger, nullable=False),
    # The batch in which its state last changed.
    sa.Column("batch", sa.Integer, nullable=False, server_default="0"),
    sa.Index("candidates_by_batch", "job_id", "batch"),
)

fits = sa.Table(
    "fits",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("candidate", sa.Integer, primary_key=True),
    sa.Column("fold", sa.Integer, primary_key=True),
    sa.Column("json", sa.LargeBinary, nullable=False),
    sa.Column("crc", sa.BigInteger),
    sa.Column("batch", sa.Integer, nullable=False, server_default="0"),
    sa.Index("fits_by_batch", "job_id", "batch"),
)

predictions = sa.Table(
    "predictions",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("fold", sa.Integer, primary_key=True),
    # Empty where the predictions are large, and therefore in a file.
    sa.Column("npz", sa.LargeBinary, nullable=False),
)

datasets = sa.Table(
    "datasets",
    metadata,
    *_stored_item(),
    sa.Column("description", sa.JSON, nullable=False),
    sa.Column("appended_at", sa.Double),
    sa.UniqueConstraint("owner", "idempotency_key", name="datasets_idempotency"),
    sa.Index("datasets_by_age", "owner", "created_at"),
)

# A dataset's pieces hold its rows end to end.
pieces = sa.Table(
    "pieces",
    metadata,
    sa.Column("dataset_id", sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("first_row", sa.BigInteger, primary_key=True),
    sa.Column("n_rows", sa.BigInteger, nullable=False),
    # Of its file, in the dataset's folder and in `checksums`.
    sa.Column("name", sa.String(64), nullable=False),
    # The piece's `Outline`. Null where it was stored before format 5, until rows are appended.
    sa.Column("layout", sa.String(64)),
    sa.Column("types", sa.LargeBinary),
    sa.Column("ranges", sa.LargeBinary),
    # Of `types` and `ranges`.
    sa.Column("crc", sa.BigInteger),
)

# The appends that came with an idempotency key.
appends = sa.Table(
    "appends",
    metadata,
    sa.Column("dataset_id", sa.ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("idempotency_key", sa.String(255), primary_key=True),
    sa.Column("fingerprint", sa.String(64), nullable=False),
    sa.Column("first_row", sa.BigInteger, nullable=False),
    sa.Column("n_rows", sa.BigInteger, nullable=False),
)

# A checksum is stored before its file is written. A file that was written more than once may match any of its rows,
# since a crash, or two replicas that write at the same time, can leave either content in place.
checksums = sa.Table(
    "checksums",
    metadata,
    sa.Column("item_id", sa.String(32), primary_key=True),
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("n_bytes", sa.BigInteger, nullable=False),
    sa.Column("blocks", sa.LargeBinary, nullable=False),
    # For a model, the version that fitted it.
    sa.Column("scikit_learn", sa.String(64)),
)

# Folders without an item, such as an upload that is being written. No other folder is cleaned away after a crash.
loose_folders = sa.Table(
    "loose_folders",
    metadata,
    sa.Column("folder", sa.String(64), primary_key=True),
    sa.Column("since", sa.Double, nullable=False),
)

# The id of the file store that this database belongs to.
file_stores = sa.Table("file_stores", metadata, sa.Column("id", sa.String(32), primary_key=True))
