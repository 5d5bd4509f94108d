"""A search as the runner sees it: tasks out, outcomes in, and news for the store."""

import msgspec
import numpy as np

from scorewell.services.jobs.task import JobData, Outcome, Task
from scorewell.services.search.saving import Ending, SearchNews
from scorewell.services.search.schedule import Schedule
from scorewell.services.search.store import SearchStore
from scorewell.services.store.items import Record
from scorewell.services.telemetry import FITS
from scorewell.services.training.orders import Order


class SearchJob:
    def __init__(self, store: SearchStore, record: Record) -> None:
        self._store, self._record = store, record
        self._plan = store.plan(record.id)
        self._schedule = Schedule(self._plan, store.trials(record.id, self._plan), store.predicted_folds(record.id))
        self._failure: str | None = None

    @property
    def is_over(self) -> bool:
        return self._failure is not None or self._schedule.is_over

    @property
    def n_waiting(self) -> int:
        return self._schedule.n_waiting

    @property
    def has_news(self) -> bool:
        schedule = self._schedule
        return bool(
            self.is_over or schedule.ledger.new_fits or schedule.ledger.changed or schedule.wrap_up.new_predictions
        )

    def data(self) -> JobData:
        return self._store.worker_data(self._record, self._plan)

    def watch_clock(self, elapsed_s: float, n_workers: int) -> None:
        timeout_s = self._plan.timeout_s
        if timeout_s and elapsed_s > timeout_s:
            self.fail(f"The search timed out after {timeout_s:g} seconds (timeout_s). Finished candidates are kept.")
        else:
            self._schedule.watch_clock(elapsed_s, n_workers)

    def next_task(self, n_workers: int) -> Task[Order] | None:
        order = self._schedule.next_order(n_workers)
        return None if order is None else Task(self._record.id, order, self._plan.fit_timeout_s)

    def complete(self, task: Task[Order], outcome: Outcome) -> None:
        self._schedule.complete(task.order, outcome)

    def put_back(self, task: Task[Order]) -> None:
        self._schedule.put_back(task.order)

    def abandons(self, task: Task[Order]) -> bool:
        return self._schedule.abandons(task.order)

    def fail(self, reason: str) -> None:
        self._failure = self._failure or reason

    def news(self) -> SearchNews:
        schedule, wrap_up = self._schedule, self._schedule.wrap_up
        error = self._failure or schedule.error
        return SearchNews(
            self._store,
            self._record.id,
            schedule.ledger.n_settled,
            list(schedule.ledger.new_fits),
            # Copies, since their state may change while they are being stored.
            [
                (number, msgspec.structs.replace(schedule.trials[number].candidate))
                for number in schedule.ledger.changed
            ],
            [] if error else list(wrap_up.new_predictions),
            self._ending(error) if self.is_over else None,
        )

    def _ending(self, error: str | None) -> Ending:
        wrap_up, winner = self._schedule.wrap_up, self._schedule.winner
        if error or winner is None:
            return Ending(error, None, wrap_up.error, self._plan, None)
        scores = np.array([winner.fits[fold].scores[0] for fold in range(self._plan.n_splits)])
        with np.errstate(all="ignore"):
            return Ending(None, wrap_up.model, wrap_up.error, self._plan, float(scores.mean()))

    def mark_saved(self, news: SearchNews) -> None:
        del self._schedule.ledger.new_fits[: len(news.fits)]
        del self._schedule.ledger.changed[: len(news.candidates)]
        del self._schedule.wrap_up.new_predictions[: len(news.predictions)]
        for fit in news.fits:
            FITS.labels("failed" if fit.error else "succeeded").inc()

    def give_up_saving(self, reason: str) -> None:
        """Its fits get one more try, since it may be only the winner that could not be stored."""
        if self._failure is not None:
            self._schedule.ledger.new_fits.clear()
            self._schedule.ledger.changed.clear()
        self.fail(reason)
