"""A job's row holds what the list of jobs shows: its name, its estimators, its scores' names and its best score.

A dataset's description may now hold `name`. Without it there is none, so no row of those changes.
"""

import json
from contextlib import suppress

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"

_plans = sa.table("plans", sa.column("job_id"), sa.column("json", sa.LargeBinary))
_jobs = sa.table("jobs", sa.column("id"), sa.column("estimators", sa.JSON), sa.column("scoring", sa.JSON))


def upgrade() -> None:
    op.add_column("jobs", sa.Column("name", sa.Text))
    op.add_column("jobs", sa.Column("estimators", sa.JSON))
    op.add_column("jobs", sa.Column("scoring", sa.JSON))
    op.add_column("jobs", sa.Column("best_score", sa.Double))
    connection = op.get_bind()
    for job_id in connection.scalars(sa.select(_plans.c.job_id)).all():
        text = connection.execute(sa.select(_plans.c.json).where(_plans.c.job_id == job_id)).scalar_one()
        # A damaged plan is reported when its job is read.
        with suppress(ValueError, TypeError, LookupError):
            plan = json.loads(text)
            listed = {"estimators": plan["estimators"], "scoring": plan["setup"]["scoring"]}
            connection.execute(_jobs.update().where(_jobs.c.id == job_id).values(listed))
