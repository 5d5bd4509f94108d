"""/search: submitting jobs and reading them back."""

from schemas.base import Reply
from schemas.search import SearchRequest
from services.inputs.source import Source
from services.jobs.runner import Runner
from services.search.plan import make_plan
from services.search.ranking import rank
from services.store.items import Caller, Row, timestamp
from services.store.job_store import JobStore
from services.store.tables import jobs


def summary(job: Row) -> Reply:
    return {
        "id": job.id,
        "status": job.status,
        "progress": {"done": job.done, "total": job.total},
        **{name: timestamp(getattr(job, name)) for name in ("created_at", "started_at", "finished_at")},
        "error": job.error,
        "waiting_for": job.waiting_for,
    }


class Searches:
    def __init__(self, store: JobStore, runner: Runner) -> None:
        self.store, self.runner = store, runner

    def submit(self, caller: Caller, request: SearchRequest, source: Source) -> Reply:
        job = self.store.add(caller, make_plan(request, source), source.limits.max_queued_jobs)
        self.runner.wake()
        return self.describe(job)

    def describe(self, job: Row) -> Reply:
        plan, result = self.store.plan(job.id), None
        if job.status != "queued":
            result = rank(plan, self.store.fits(job.id))
            if job.refit_error:
                result["notes"].append({"code": "refit_failed", "message": job.refit_error, "metrics": []})
        return summary(job) | {
            "estimator": plan.candidates[0].steps[-1]["name"],
            "scoring": plan.setup.scoring,
            "cv": plan.cv,
            "random_state": plan.setup.seed,
            "columns": plan.columns,
            "result": result,
        }

    def get(self, owner: str, job_id: str) -> Reply:
        return self.describe(self.store.get(owner, job_id))

    def page(self, owner: str, status: str | None, cursor: str | None, limit: int) -> Reply:
        rows, next_cursor = self.store.page(owner, cursor, limit, *([jobs.c.status == status] if status else []))
        return {"jobs": [summary(row) for row in rows], "next_cursor": next_cursor}

    def cancel(self, owner: str, job_id: str) -> Reply:
        self.store.cancel(owner, job_id)
        self._ended(job_id)
        return self.get(owner, job_id)

    def delete(self, owner: str, job_id: str) -> None:
        self.store.delete(owner, job_id)
        self._ended(job_id)

    def _ended(self, job_id: str) -> None:
        self.runner.wake()
        self.runner.on_change(job_id)
