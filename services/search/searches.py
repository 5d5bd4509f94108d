"""/search: submitting jobs and reading them back."""

import threading
from collections.abc import Callable

from scorewell.schemas.base import Reply
from scorewell.schemas.search import SearchRequest
from scorewell.services.inputs.source import Source
from scorewell.services.jobs.runner import RunnerControls
from scorewell.services.search.as_sent import without_rows
from scorewell.services.search.other_columns import keep_other_columns
from scorewell.services.search.planning import make_plan
from scorewell.services.search.results import Results
from scorewell.services.search.sharing import shared_groups
from scorewell.services.search.store import SearchStore
from scorewell.services.store.items import Caller, Record, timestamp
from scorewell.services.store.job_store import UNFINISHED
from scorewell.services.training.orders import Member

_PROGRESS_INTERVAL_S = 1

Listener = Callable[[str], object]


class Searches:
    def __init__(self, store: SearchStore, runner: RunnerControls, results: Results) -> None:
        self._store, self._runner, self._results = store, runner, results
        self._listeners: list[Listener] = []
        runner.on_change = self._announce

    def listen(self, listener: Listener) -> None:
        """`listener` is called with a job's id, from any thread, when this process has changed that job."""
        self._listeners.append(listener)

    def _announce(self, job_id: str) -> None:
        for listener in list(self._listeners):
            listener(job_id)

    def dry_run(self, request: SearchRequest, source: Source) -> Reply:
        planned = make_plan(request, source)
        plan, members = planned.plan, (Member(number, each.steps) for number, each in enumerate(planned.candidates))
        return {
            "n_samples": plan.n_samples,
            "n_candidates": plan.n_candidates,
            "n_splits": plan.n_splits,
            "n_fits": plan.n_fits,
            "n_shared_fits": len(shared_groups(members)) * plan.n_splits,
            "columns": plan.columns,
            "notes": plan.notes,
            **source.join_counts(),
        }

    def repeated(self, caller: Caller) -> Reply | None:
        """The job that an earlier request with the caller's idempotency key made."""
        earlier = self._store.repeated(caller)
        return None if earlier is None else self.describe(earlier)

    def submit(self, caller: Caller, request: SearchRequest, source: Source) -> Reply:
        planned = make_plan(request, source)
        planned.plan.request = without_rows(request, has_table=source.table is not None)
        planned.plan.join_counts = source.join_counts()
        if source.table and source.table.title:
            planned.plan.table_title = source.table.title
        if planned.plan.prediction_folds:
            keep_other_columns(planned, request, source)
        job = self._store.add(caller, planned, source.limits.max_queued_jobs, request.name)
        self._runner.wake()
        return self.describe(job)

    def record(self, owner: str, job_id: str) -> Record:
        """The job's state, which is cheap to read. `summary` and `describe` make replies of it."""
        return self._store.get(owner, job_id)

    def summary(self, job: Record) -> Reply:
        return {
            "id": job.id,
            "name": job.name,
            "status": job.status,
            # An older version's job lacks these if its plan is damaged.
            "estimators": job.estimators or [],
            "scoring": job.scoring or [],
            "best_score": job.best_score,
            "progress": {"done": job.done, "total": job.total},
            **{name: timestamp(getattr(job, name)) for name in ("created_at", "started_at", "finished_at")},
            "error": job.error,
            "waiting_for": self._waiting_for(job),
        }

    def _waiting_for(self, job: Record) -> str | None:
        if job.status not in UNFINISHED:
            return None
        return self._runner.waiting_for_store(job.id) or job.waiting_for

    def describe(self, job: Record) -> Reply:
        return self.summary(job) | self._results.of(job)

    def get(self, owner: str, job_id: str) -> Reply:
        return self.describe(self.record(owner, job_id))

    def wait(self, owner: str, job_id: str, on_progress: Callable[[int, int], object]) -> Reply:
        """The job once it has ended. `on_progress` gets the finished and the total number of fits."""
        changed = threading.Event()

        def listener(_: str) -> None:
            changed.set()

        self.listen(listener)
        try:
            while True:
                job = self.record(owner, job_id)
                on_progress(job.done, job.total)
                if job.status not in UNFINISHED:
                    return self.describe(job)
                changed.wait(_PROGRESS_INTERVAL_S)
                changed.clear()
        finally:
            self._listeners.remove(listener)

    def page(self, owner: str, status: str | None, cursor: str | None, limit: int) -> Reply:
        records, next_cursor = self._store.with_status(owner, status, cursor, limit)
        return {"jobs": [self.summary(job) for job in records], "next_cursor": next_cursor}

    def cancel(self, owner: str, job_id: str) -> Reply:
        self._store.cancel(owner, job_id)
        self._ended(job_id)
        return self.get(owner, job_id)

    def delete(self, owner: str, job_id: str) -> None:
        try:
            self._store.cancel_and_delete(owner, job_id)
        finally:
            self._results.forget(job_id)
            self._ended(job_id)

    def _ended(self, job_id: str) -> None:
        self._runner.wake()
        self._announce(job_id)
