"""One unfinished search: which order comes next, what a delivery means, and when the search is over."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass

from scorewell.services.jobs.task import Outcome
from scorewell.services.search.backlog import Backlog
from scorewell.services.search.budget import Clock
from scorewell.services.search.choice import choose_winner
from scorewell.services.search.ledger import Ledger
from scorewell.services.search.plan import Plan
from scorewell.services.search.sharing import shared_groups
from scorewell.services.search.strategies import STRATEGIES
from scorewell.services.search.timekeeper import Timekeeper
from scorewell.services.search.trials import Drop, Trial
from scorewell.services.search.wrap_up import WrapUp
from scorewell.services.training.orders import Delivery, Fit, Member, Order, Predict, Refit, Score, Summary

# A worker may die for reasons of its own, so a fit is blamed only after this many deaths.
MAX_ATTEMPTS = 4
# A fit that nobody needs may run this long, since starting a new worker takes about as long.
_IDLE_FIT_S = 2


@dataclass(frozen=True)
class _HandedOut:
    order: Order
    at_s: float


class Schedule:
    def __init__(self, plan: Plan, trials: list[Trial], predicted_folds: Iterable[int]) -> None:
        self.plan, self.trials = plan, trials
        self.ledger, self.wrap_up = Ledger(plan, trials), WrapUp(plan, predicted_folds)
        self.error: str | None = None
        self.winner: Trial | None = None
        self._timekeeper, self._elapsed_s = Timekeeper(self.ledger, self.wrap_up), 0.0
        # The candidates and splits that the strategy waits for, and those that workers have in hand.
        self._wanted: set[tuple[int, int]] = set()
        self._in_hand: set[tuple[int, int]] = set()
        self._running: dict[int, _HandedOut] = {}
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
        order = self._next_waiting(n_workers) or self._ahead()
        if order is not None:
            self._running[id(order)] = _HandedOut(order, self._elapsed_s)
            self._in_hand |= _fits_of(order)
        return order

    def _next_waiting(self, n_workers: int) -> Order | None:
        while self.n_waiting:
            order = self._urgent.popleft() if self._urgent else self._score(*self._backlog.take(n_workers))
            if not isinstance(order, Score):
                return order
            groups = ([member for member in group if self._lacks(member.number, order.fold)] for group in order.groups)
            order.groups = [group for group in groups if group]
            if order.groups:
                return order
        return None

    def _lacks(self, number: int, split: int) -> bool:
        """Whether this fit has yet to start. Its candidate may have been given up since it was listed."""
        trial = self.trials[number]
        return not (trial.is_dropped or trial.has_run(split) or (number, split) in self._in_hand)

    def _ahead(self) -> Order | None:
        """Work for a worker that would idle while a round ends. The leader usually stays in front."""
        leader = self.trials[0] if len(self.trials) == 1 else self.ledger.leader()
        if leader is None or self.wrap_up.has_begun:
            return None
        for fold in range(leader.n_leading_folds, self.plan.n_splits):
            if self._lacks(leader.number, fold):
                return self._score(fold, [self._sharing_with(leader, fold)])
        return self.wrap_up.refit(leader.member) if self.wrap_up.may_refit_early else None

    def _sharing_with(self, leader: Trial, fold: int) -> list[Member]:
        lacking = (trial.member for trial in self.trials if self._lacks(trial.number, fold))
        return next(group for group in shared_groups(lacking) if leader.member in group)

    def put_back(self, order: Order) -> None:
        self._returned(order)
        self._urgent.append(order)

    def _returned(self, order: Order) -> None:
        self._running.pop(id(order), None)
        self._in_hand -= _fits_of(order)

    def abandons(self, order: Order) -> bool:
        """Whether a running order should be stopped, since all its candidates were dropped. It is then forgotten."""
        trials = [self.trials[member.number] for member in _members_of(order)]
        if not all(trial.is_dropped for trial in trials):
            return False
        is_late = any(trial.is_out_of_time for trial in trials)
        if not is_late and self._elapsed_s - self._running[id(order)].at_s < _IDLE_FIT_S:
            return False
        self._returned(order)
        self.wrap_up.forget(order)
        return True

    def complete(self, order: Order, outcome: Outcome) -> None:
        self._returned(order)
        if outcome.interruption is None:
            delivery = Delivery.from_parts(outcome.parts)
        elif self._try_again(order, outcome.may_retry):
            return
        else:
            delivery = self._given_up(order, outcome.interruption)
        self.wrap_up.receive(order, delivery)
        if isinstance(order, Score) and outcome.interruption is None:
            self._backlog.learn(order.groups, outcome.seconds, delivery.summary.preparing_seconds)
        # A fit that ran ahead may come back once the winner is known, and must not change the result then.
        if self.wrap_up.has_begun:
            return
        for fit in delivery.summary.fits:
            self.ledger.add(fit)
            self._wanted.discard((fit.candidate, fit.fold))
        self._decide()

    def watch_clock(self, elapsed_s: float, n_workers: int) -> None:
        self._elapsed_s = elapsed_s
        if self.plan.time_budget_s is None or self.wrap_up.has_begun or not n_workers:
            return
        clock = Clock(self.plan, elapsed_s, n_workers)
        if (leader := self._timekeeper.to_secure(clock)) is not None:
            folds = [self._score(fold, [[leader.member]]) for fold in range(self.plan.n_splits)]
            self._urgent.extendleft(reversed([*self.wrap_up.refit_once(leader.member), *folds]))
        late = self._timekeeper.to_drop(clock, self._running_seconds(), {number for number, _ in self._wanted})
        for trial in late:
            self.ledger.set_drop(trial, Drop("time_budget", trial.n_leading_folds))
        if late:
            self._wanted = {(number, split) for number, split in self._wanted if not self.trials[number].is_dropped}
            self._decide()

    def _running_seconds(self) -> dict[int, float]:
        """For each candidate that has a task to itself, or shares one fit: how long its oldest task has run."""
        seconds: dict[int, float] = {}
        for each in self._running.values():
            if isinstance(each.order, Score):
                running_s = self._elapsed_s - each.at_s if len(each.order.groups) == 1 else 0
                for member in each.order.members:
                    seconds[member.number] = max(seconds.get(member.number, 0), running_s)
        return seconds

    def _decide(self) -> None:
        """Asks the strategy, once it has all the fits that it wanted."""
        if self._wanted or self.wrap_up.has_begun:
            return
        decision = STRATEGIES[self.plan.strategy](self.plan, self.trials)
        for trial in self.trials:
            if not trial.is_out_of_time and trial.number not in self._timekeeper.secured:
                self.ledger.set_drop(trial, decision.drops.get(trial.number))
        self._wanted = {(number, split) for split, numbers in decision.wanted.items() for number in numbers}
        for number in self._timekeeper.secured:
            trial = self.trials[number]
            if not trial.is_dropped:
                self._wanted |= {(number, fold) for fold in range(trial.n_folds) if fold not in trial.fits}
        favourites = None if self.plan.time_budget_s is None else decision.favourites
        self._backlog = Backlog(self.trials, decision.wanted, favourites)
        self._timekeeper.begin_round(decision.time_share)
        if not self._wanted:
            self._conclude()

    def _conclude(self) -> None:
        if (winner := choose_winner(self.plan, self.trials)) is not None:
            self.winner = winner
            # Only the winner's own refit is still of use.
            self._urgent = deque(order for order in self._urgent if order == Refit(winner.member))
            self._urgent.extend(self.wrap_up.begin(winner.member))
            return
        if waiting := [trial for trial in self.trials if trial.is_out_of_time and trial.status == "dropped"]:
            # The one that was kept has failed. A late winner is better than none.
            for trial in waiting:
                self.ledger.set_drop(trial, None)
            self._decide()
            return
        errors = (trial.error(self.plan.setup.scoring[0]) for trial in self.trials)
        self.error = f"No candidate has a score. The first one failed with: {next(filter(None, errors), None)}"

    def _try_again(self, order: Order, may_retry: bool) -> bool:
        members = _members_of(order)
        if isinstance(order, Score) and len(members) > 1:
            # Any one of them may be to blame, so each gets a task of its own.
            self._urgent.extend(self._score(order.fold, [[member]]) for member in members)
            return True
        key = type(order).__name__, members[0].number, order.fold if isinstance(order, Score | Predict) else None
        self._attempts[key] += 1
        if may_retry and self._attempts[key] < MAX_ATTEMPTS:
            self._urgent.append(order)
            return True
        return False

    def _given_up(self, order: Order, error: str) -> Delivery:
        if not isinstance(order, Score):
            return Delivery(Summary(error=error))
        # Its other folds would only meet the same limit.
        number, splits = order.members[0].number, dict.fromkeys([order.fold, *range(self.plan.n_splits)])
        return Delivery(Summary([Fit(number, split, error=error) for split in splits]))

    def _score(self, fold: int, groups: list[list[Member]]) -> Score:
        # The only candidate of a plain cross-validation is the winner from the start.
        keep_predictions = len(self.trials) == 1 and self.wrap_up.takes_predictions(fold)
        return Score(fold, groups, keep_predictions, self.wrap_up.for_calibration)


def _members_of(order: Order) -> list[Member]:
    return order.members if isinstance(order, Score) else [order.member]


def _fits_of(order: Order) -> set[tuple[int, int]]:
    return {(member.number, order.fold) for member in order.members} if isinstance(order, Score) else set()
