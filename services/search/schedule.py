"""One unfinished search: which order comes next, what a delivery means, and when the search is over."""

from collections import Counter, deque
from collections.abc import Iterable
from statistics import fmean

from scorewell.services.jobs.task import Outcome
from scorewell.services.search.backlog import Backlog
from scorewell.services.search.choice import choose_winner
from scorewell.services.search.plan import Plan
from scorewell.services.search.strategies import STRATEGIES
from scorewell.services.search.trials import Drop, Trial, has_score
from scorewell.services.search.wrap_up import WrapUp
from scorewell.services.training.orders import Delivery, Fit, Member, Order, Predict, Score, Summary

# A worker may die for reasons of its own, so a fit is blamed only after this many deaths.
MAX_ATTEMPTS = 4


class Schedule:
    def __init__(self, plan: Plan, trials: list[Trial], predicted_folds: Iterable[int]) -> None:
        self.plan, self.trials = plan, trials
        self.wrap_up = WrapUp(plan, predicted_folds)
        self.error: str | None = None
        self.n_settled = sum(trial.n_settled for trial in trials)
        # What the store has yet to get: fits, and the numbers of candidates whose state has changed.
        self.new_fits: list[Fit] = []
        self.changed: list[int] = []
        # The candidates and folds that the strategy waits for.
        self._wanted: set[tuple[int, int]] = set()
        self._backlog = Backlog(trials, {})
        self._urgent: deque[Order] = deque()
        self._attempts: Counter[tuple[str, int, int | None]] = Counter()
        self._decide()

    @property
    def is_over(self) -> bool:
        return self.error is not None or self.wrap_up.is_done

    @property
    def n_waiting(self) -> int:
        return len(self._urgent) + self._backlog.n_left

    def next_order(self, n_workers: int) -> Order | None:
        while self.n_waiting:
            order = self._urgent.popleft() if self._urgent else self._score(*self._backlog.take(n_workers))
            if isinstance(order, Score):
                # A candidate that was given up has its other folds recorded already.
                groups = ([m for m in group if (m.number, order.fold) in self._wanted] for group in order.groups)
                order.groups = [group for group in groups if group]
            if not isinstance(order, Score) or order.groups:
                return order
        if self.wrap_up.may_refit_early and (leader := self._leader()) is not None:
            # A worker would idle while the last folds run, and the leader usually stays in front.
            return self.wrap_up.refit(leader.member)
        return None

    def put_back(self, order: Order) -> None:
        self._urgent.append(order)

    def complete(self, order: Order, outcome: Outcome) -> None:
        if outcome.interruption is None:
            delivery = Delivery.from_parts(outcome.parts)
        elif self._try_again(order, outcome.may_retry):
            return
        else:
            delivery = self._given_up(order, outcome.interruption)
        self.wrap_up.receive(order, delivery)
        if not isinstance(order, Score):
            return
        if outcome.interruption is None:
            self._backlog.learn(order.groups, outcome.seconds, delivery.summary.preparing_seconds)
        for fit in delivery.summary.fits:
            self._add(fit)
        if not self._wanted and not self.wrap_up.has_begun:
            self._decide()

    def _add(self, fit: Fit) -> None:
        trial = self.trials[fit.candidate]
        if fit.fold in trial.fits:
            return
        self.n_settled -= trial.n_settled
        trial.fits[fit.fold] = fit
        self.n_settled += trial.n_settled
        self.new_fits.append(fit)
        self._wanted.discard((fit.candidate, fit.fold))

    def _set_drop(self, trial: Trial, drop: Drop | None) -> None:
        if drop != trial.candidate.drop:
            self.n_settled -= trial.n_settled
            trial.candidate.drop = drop
            self.n_settled += trial.n_settled
            self.changed.append(trial.number)

    def _decide(self) -> None:
        decision = STRATEGIES[self.plan.strategy](self.plan, self.trials)
        for trial in self.trials:
            self._set_drop(trial, decision.drops.get(trial.number))
        self._wanted = {(number, fold) for fold, numbers in decision.wanted.items() for number in numbers}
        self._backlog = Backlog(self.trials, decision.wanted)
        if self._wanted:
            return
        if (winner := choose_winner(self.plan, self.trials)) is None:
            first = self.trials[0].error(self.plan.setup.scoring[0])
            self.error = f"No candidate has a score. The first one failed with: {first}"
        else:
            self._urgent.extend(self.wrap_up.begin(winner.member))

    def _try_again(self, order: Order, may_retry: bool) -> bool:
        if isinstance(order, Score) and len(order.members) > 1:
            # Any one of them may be to blame, so each gets a task of its own.
            self._urgent.extend(self._score(order.fold, [[member]]) for member in order.members)
            return True
        member = order.members[0] if isinstance(order, Score) else order.member
        key = type(order).__name__, member.number, order.fold if isinstance(order, Score | Predict) else None
        self._attempts[key] += 1
        if may_retry and self._attempts[key] < MAX_ATTEMPTS:
            self._urgent.append(order)
            return True
        return False

    def _given_up(self, order: Order, error: str) -> Delivery:
        if not isinstance(order, Score):
            return Delivery(Summary(error=error))
        # Its other folds would only meet the same limit.
        number = order.members[0].number
        return Delivery(Summary([Fit(number, fold, error=error) for fold in range(self.plan.n_splits)]))

    def _score(self, fold: int, groups: list[list[Member]]) -> Score:
        # The only candidate of a plain cross-validation is the winner from the start.
        return Score(fold, groups, keep_predictions=len(self.trials) == 1 and self.wrap_up.lacks_predictions(fold))

    def _leader(self) -> Trial | None:
        if len(self.trials) == 1:
            return self.trials[0]

        def merit(trial: Trial) -> float:
            return fmean(self.plan.sign * (fit.scores[0] or 0) for fit in trial.fits.values() if has_score(fit))

        scored = [trial for trial in self.trials if not trial.is_dropped and any(map(has_score, trial.fits.values()))]
        return max(scored, key=merit, default=None)
