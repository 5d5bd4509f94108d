"""Each candidate is a row of its own, which holds its state. Before, a job's plan held them all."""

import json
import zlib
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"

_plans = sa.table("plans", sa.column("job_id"), sa.column("json", sa.LargeBinary), sa.column("crc"))


def upgrade() -> None:
    op.add_column("jobs", sa.Column("last_batch", sa.Integer, nullable=False, server_default="0"))
    # A batch used to be numbered by the fits that came before it.
    op.execute("UPDATE jobs SET last_batch = done")
    candidates = op.create_table(
        "candidates",
        sa.Column("job_id", sa.String(32), sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("json", sa.LargeBinary, nullable=False),
        sa.Column("crc", sa.BigInteger, nullable=False),
        sa.Column("batch", sa.Integer, nullable=False, server_default="0"),
    )
    op.create_index("candidates_by_batch", "candidates", ["job_id", "batch"])
    connection = op.get_bind()
    for job_id in connection.scalars(sa.select(_plans.c.job_id)).all():
        stored = connection.execute(_plans.select().where(_plans.c.job_id == job_id)).one()
        if (divided := _divided(stored.json, stored.crc)) is None:
            # It stays as it is, and is reported as damaged when it is needed.
            continue
        plan, rows = divided
        connection.execute(_plans.update().where(_plans.c.job_id == job_id).values(plan))
        connection.execute(candidates.insert().values(job_id=job_id), rows)


def _divided(text: bytes, crc: int | None) -> tuple[dict[str, Any], list[dict[str, Any]]] | None:
    """The values of the plan's row and of each candidate's; None if the plan is damaged."""
    try:
        if crc not in (None, zlib.crc32(text)):
            return None
        plan = json.loads(text)
        listed = plan.pop("candidates")
        plan |= {"n_candidates": len(listed), "estimators": [listed[0]["steps"][-1]["name"]], "strategy": "grid"}
    except (ValueError, TypeError, LookupError, AttributeError):
        return None
    return _encoded(plan), [{"number": number, **_encoded(candidate)} for number, candidate in enumerate(listed)]


def _encoded(value: Any) -> dict[str, Any]:
    text = json.dumps(value, separators=(",", ":")).encode()
    return {"json": text, "crc": zlib.crc32(text)}
