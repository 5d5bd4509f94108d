"""/search: submitting jobs and reading them back."""

from scorewell.schemas.base import Reply
from scorewell.schemas.search import SearchRequest
from scorewell.services.inputs.source import Source
from scorewell.services.jobs.results import Results
from scorewell.services.jobs.runner import Runner
from scorewell.services.search.plan import make_plan
from scorewell.services.store.items import Caller, Row, timestamp
from scorewell.services.store.job_store import UNFINISHED, JobStore
from scorewell.services.store.tables import jobs


class Searches:
    def __init__(self, store: JobStore, runner: Runner) -> None:
        self.store, self.runner, self._results = store, runner, Results(store)

    def summary(self, job: Row) -> Reply:
        waiting_for = self.runner.waiting_for_store(job.id) or job.waiting_for
        return {
            "id": job.id,
            "status": job.status,
            "progress": {"done": job.done, "total": job.total},
            **{name: timestamp(getattr(job, name)) for name in ("created_at", "started_at", "finished_at")},
            "error": job.error,
            "waiting_for": waiting_for if job.status in UNFINISHED else None,
        }

    def submit(self, caller: Caller, request: SearchRequest, source: Source) -> Reply:
        job = self.store.add(caller, make_plan(request, source), source.limits.max_queued_jobs)
        self.runner.wake()
        return self.describe(job)

    def describe(self, job: Row) -> Reply:
        return self.summary(job) | self._results.of(job)

    def get(self, owner: str, job_id: str) -> Reply:
        return self.describe(self.store.get(owner, job_id))

    def page(self, owner: str, status: str | None, cursor: str | None, limit: int) -> Reply:
        rows, next_cursor = self.store.page(owner, cursor, limit, *([jobs.c.status == status] if status else []))
        return {"jobs": [self.summary(row) for row in rows], "next_cursor": next_cursor}

    def cancel(self, owner: str, job_id: str) -> Reply:
        self.store.cancel(owner, job_id)
        self._ended(job_id)
        return self.get(owner, job_id)

    def delete(self, owner: str, job_id: str) -> None:
        try:
            self.store.cancel_and_delete(owner, job_id)
        finally:
            self._results.forget(job_id)
            self._ended(job_id)

    def _ended(self, job_id: str) -> None:
        self.runner.wake()
        self.runner.on_change(job_id)
