"""What the replies about a job say. It is kept between polls, so that each reads only the fits that are new."""

import threading

from cachetools import LRUCache

from scorewell.schemas.base import Reply
from scorewell.services.notes import Notes
from scorewell.services.search.importance import importance
from scorewell.services.search.leaderboard import Leaderboard
from scorewell.services.search.plan import Plan
from scorewell.services.search.store import SearchStore
from scorewell.services.store.items import Record
from scorewell.services.store.job_store import UNFINISHED

_KEPT_BYTES = 2**27
_BYTES_PER_CANDIDATE = 2500
_BYTES_PER_SCORE = 800
_OVERTIME = 1.1


class _Known:
    def __init__(self, plan: Plan) -> None:
        self.facts = {
            "estimator": plan.estimators[0],
            "estimators": plan.estimators,
            "strategy": plan.strategy,
            "scoring": plan.setup.scoring,
            "cv": plan.cv,
            "random_state": plan.setup.seed,
            "n_samples": plan.n_samples,
            "table_title": plan.table_title,
            "columns": plan.columns,
            "request": plan.request,
            **plan.join_counts,
        }
        self.plan, self.last_batch, self.lock = plan, 0, threading.Lock()
        self.leaderboard: Leaderboard | None = None
        self.importance: list[Reply] | None = None
        n_bytes = _BYTES_PER_CANDIDATE * plan.n_candidates + _BYTES_PER_SCORE * plan.n_fits * len(plan.setup.scoring)
        # One job is always kept, however large; small ones do not pile up.
        self.n_bytes = min(max(n_bytes, _KEPT_BYTES // 256), _KEPT_BYTES)


def _note_overtime(job: Record, plan: Plan, notes: Notes) -> None:
    if job.status == "succeeded" and plan.time_budget_s:
        seconds = job.finished_at - job.started_at
        if seconds > _OVERTIME * plan.time_budget_s:
            notes.add(
                "out_of_time", f"No candidate could finish within time_budget_s. The search took {seconds:.3g} s."
            )


class Results:
    def __init__(self, store: SearchStore) -> None:
        self._store, self._lock = store, threading.Lock()
        self._jobs: LRUCache[str, _Known] = LRUCache(_KEPT_BYTES, lambda known: known.n_bytes)

    def of(self, job: Record) -> Reply:
        """The facts of the job's plan, and its result so far. Callers share their parts, and must not change them."""
        known = self._known(job.id)
        if job.status == "queued":
            return known.facts | {"result": None}
        with known.lock:
            leaderboard = self._leaderboard(job, known)
            result = leaderboard.result() if job.status in UNFINISHED else leaderboard.final_result()[0]
            if known.plan.shuffles:
                result = result | {"importance": self._importance(job, known)}
        notes = Notes()
        if job.refit_error:
            notes.add("refit_failed", job.refit_error)
        _note_overtime(job, known.plan, notes)
        return known.facts | {"result": result | {"notes": result["notes"] + notes.reply()}}

    def selection_bias(self, job: Record) -> float:
        """How far the choice flatters a finished job's out-of-fold predictions, in standard errors."""
        known = self._known(job.id)
        with known.lock:
            _, estimate = self._leaderboard(job, known).final_result()
        return estimate.selection_bias if estimate else 0.0

    def _importance(self, job: Record, known: _Known) -> list[Reply] | None:
        if known.importance is None and job.status == "succeeded":
            folds = self._store.predictions(job.id)
            if len(folds) == known.plan.prediction_folds:
                known.importance = importance(known.plan, folds)
        return known.importance

    def _leaderboard(self, job: Record, known: _Known) -> Leaderboard:
        if known.leaderboard is None:
            known.leaderboard = Leaderboard(known.plan, self._store.trials(job.id, known.plan))
        elif job.last_batch > known.last_batch:
            known.leaderboard.update(self._store.changes(job.id, known.last_batch + 1))
        known.last_batch = max(known.last_batch, job.last_batch)
        return known.leaderboard

    def _known(self, job_id: str) -> _Known:
        with self._lock:
            known = self._jobs.get(job_id)
        if known is None:
            known = _Known(self._store.plan(job_id))
            with self._lock:
                known = self._jobs.setdefault(job_id, known)
        return known

    def forget(self, job_id: str) -> None:
        with self._lock:
            self._jobs.pop(job_id, None)
