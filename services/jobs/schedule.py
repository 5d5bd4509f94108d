"""One unfinished job: which task comes next, what an outcome means, and when the job is over."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from statistics import fmean

import msgspec

from scorewell.services.jobs.backlog import Backlog
from scorewell.services.jobs.task import Fit, Member, Outcome, Task
from scorewell.services.search.plan import Plan
from scorewell.services.search.ranking import winner
from scorewell.services.search.scoring import higher_is_better

# A worker may die for reasons of its own, so a fit is blamed only after this many deaths.
MAX_ATTEMPTS = 4


class Schedule:
    def __init__(self, job_id: str, plan: Plan, fits: Iterable[Fit], predicted: Iterable[int]) -> None:
        self._job_id, self.plan = job_id, plan
        self._fits = {(fit.candidate, fit.fold): fit for fit in fits}
        self._backlog = Backlog(plan, self._fits)
        self._urgent: deque[Task] = deque()
        self._attempts: Counter[tuple[int, int | None]] = Counter()
        self._unpredicted = set(range(plan.prediction_folds)) - set(predicted)
        self._refits: dict[int, Outcome | None] = {}
        self._winner: int | None = None
        # What the store has yet to get: scores, and the winner's predictions.
        self.new_fits: list[Fit] = []
        self.new_predictions: list[Fit] = []
        self.error: str | None = None
        self._prediction_error: str | None = None
        self._choose_winner()

    @property
    def is_over(self) -> bool:
        if self._winner is None:
            return self.error is not None
        return not self._unpredicted and not (self.plan.refit and self._refit is None)

    @property
    def _refit(self) -> Outcome | None:
        return None if self._winner is None else self._refits.get(self._winner)

    @property
    def model(self) -> bytes | None:
        return self._refit.model if self._refit else None

    @property
    def refit_error(self) -> str | None:
        return (self._refit and self._refit.error) or self._prediction_error

    @property
    def n_waiting(self) -> int:
        return len(self._urgent) + self._backlog.n_left

    def next_task(self, n_workers: int) -> Task | None:
        while self.n_waiting:
            task = self._urgent.popleft() if self._urgent else self._task(*self._backlog.take(n_workers))
            if self._winner is None and task.fold is not None:
                # A candidate that was given up has its other folds recorded already.
                groups = ([m for m in members if (m.index, task.fold) not in self._fits] for members in task.groups)
                task.groups = [members for members in groups if members]
            if task.groups:
                return task
        if self.plan.refit and not self._refits and (leader := self._leader()) is not None:
            # A worker would idle while the last folds run, and the leader usually stays in front.
            return self._refit_task(leader)
        return None

    def put_back(self, task: Task) -> None:
        self._urgent.append(task)

    def complete(self, task: Task, outcome: Outcome) -> None:
        if outcome.interrupted:
            if self._try_again(task, outcome):
                return
            candidate = task.groups[0][0].index
            outcome.fits = [Fit(candidate, fold, error=outcome.error) for fold in range(self.plan.n_splits)]
        if task.fold is None:
            self._refits[task.groups[0][0].index] = outcome
            return
        if not outcome.interrupted:
            self._backlog.learn(task.groups, outcome)
        for fit in outcome.fits:
            if self._winner is not None and fit.error:
                self._prediction_error, self._unpredicted = fit.error, set()
            if fit.predictions is not None:
                self.new_predictions.append(fit)
                self._unpredicted.discard(fit.fold)
            if (fit.candidate, fit.fold) not in self._fits:
                self._fits[fit.candidate, fit.fold] = scores = msgspec.structs.replace(fit, predictions=None)
                self.new_fits.append(scores)
        self._choose_winner()

    def _try_again(self, task: Task, outcome: Outcome) -> bool:
        members = [member for group in task.groups for member in group]
        if len(members) > 1:
            # Any one of them may be to blame, so each gets a task of its own.
            self._urgent.extend(self._task(task.fold, [[member]]) for member in members)
            return True
        self._attempts[members[0].index, task.fold] += 1
        if outcome.retry and self._attempts[members[0].index, task.fold] < MAX_ATTEMPTS:
            self._urgent.append(task)
            return True
        return False

    def _task(self, fold: int | None, groups: list[list[Member]]) -> Task:
        # The only candidate of a plain cross-validation is the winner from the start.
        keep = fold in self._unpredicted and (self._winner is not None or len(self.plan.candidates) == 1)
        return Task(self._job_id, fold, groups, self.plan.fit_timeout_s, keep)

    def _alone(self, candidate: int) -> list[list[Member]]:
        return [[Member(candidate, self.plan.candidates[candidate].steps)]]

    def _refit_task(self, candidate: int) -> Task:
        self._refits[candidate] = None
        return self._task(None, self._alone(candidate))

    def _leader(self) -> int | None:
        if len(self.plan.candidates) == 1:
            return 0
        scores = defaultdict(list)
        for fit in self._fits.values():
            if fit.scores and fit.scores[0] is not None:
                scores[fit.candidate].append(fit.scores[0])
        sign = 1 if higher_is_better(self.plan.setup.scoring[0]) else -1
        return max(sorted(scores), key=lambda candidate: sign * fmean(scores[candidate]), default=None)

    def _choose_winner(self) -> None:
        if self._winner is not None or len(self._fits) < self.plan.n_fits:
            return
        self._winner, self.error = winner(self.plan, self._fits.values())
        if self._winner is None:
            return
        if self.plan.refit and self._winner not in self._refits:
            self._urgent.append(self._refit_task(self._winner))
        self._urgent.extend(self._task(fold, self._alone(self._winner)) for fold in sorted(self._unpredicted))
