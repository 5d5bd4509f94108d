"""The fits that a search wants next, handed out as tasks: long ones first, tiny ones in batches."""

import math
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from scorewell.services.estimators.table import ESTIMATORS, all_params
from scorewell.services.search.sharing import shared_groups
from scorewell.services.search.trials import Trial
from scorewell.services.training.orders import Member

# Long enough to hide a round trip, short enough for progress, fairness and cancelling.
_BATCH_SECONDS = 0.25
# The estimate is rough, so a batch grows only step by step.
_BATCH_GROWTH = 8


@dataclass(eq=False)
class _Pace:
    """What is known of the fits of one estimator after one preprocessing. Only such fits share a batch."""

    position: int
    cost_left: float = 0.0
    seconds_per_cost: float = math.inf
    preparing_seconds: float = 0.0
    largest_batch: int = 1


@dataclass(frozen=True)
class _Group:
    members: list[Member]
    cost: float
    pace: _Pace


def _cost(members: list[Member]) -> float:
    specs = (member.steps[-1] for member in members)
    return max(ESTIMATORS[spec["name"]].cost(all_params(spec)) for spec in specs)


def _pipeline_key(member: Member) -> bytes:
    return orjson.dumps([member.steps[:-1], member.steps[-1]["name"]])


class Backlog:
    def __init__(
        self, trials: Sequence[Trial], wanted: dict[int, list[int]], favourites: Sequence[int] | None = None
    ) -> None:
        """`wanted` holds the candidates to fit on each fold. `favourites` is given only where time may run out."""
        self._trials, self._may_run_out = trials, favourites is not None
        self._paces: dict[bytes, _Pace] = {}
        numbers = sorted({number for numbers in wanted.values() for number in numbers})
        groups = [self._group(members) for members in shared_groups(trials[number].member for number in numbers)]
        groups = _for_the_soonest_end(groups) if favourites is None else _for_an_early_stop(groups, favourites)
        # Folds take turns, so that candidates finish one after another and a cancelled job has results.
        self._lanes: deque[tuple[int, deque[_Group]]] = deque()
        self.n_left = 0
        for fold, on_fold in wanted.items():
            lane = deque(groups if len(on_fold) == len(numbers) else _only(groups, set(on_fold)))
            for group in lane:
                group.pace.cost_left += group.cost
            if lane:
                self._lanes.append((fold, lane))
                self.n_left += len(lane)

    def _group(self, members: list[Member]) -> _Group:
        pace = self._paces.setdefault(_pipeline_key(members[0]), _Pace(len(self._paces)))
        return _Group(members, _cost(members), pace)

    def take(self, n_workers: int) -> tuple[int, list[list[Member]]]:
        """A fold, and groups to fit on it."""
        fold, lane = self._lanes.popleft()
        batch = [lane.popleft()]
        cost, pace = batch[0].cost, batch[0].pace
        # Shrinks towards the end, so that the workers finish together.
        most_cost = min(_BATCH_SECONDS / pace.seconds_per_cost, pace.cost_left / (2 * n_workers))
        while lane and lane[0].pace is pace:
            cost += lane[0].cost
            is_full = cost > most_cost or len(batch) >= _BATCH_GROWTH * pace.largest_batch
            is_cheaper_than_preprocessing = cost * pace.seconds_per_cost < pace.preparing_seconds
            is_risky = self._may_overrun(batch[0]) or self._may_overrun(lane[0])
            if (is_full or is_risky) and not is_cheaper_than_preprocessing:
                break
            batch.append(lane.popleft())
        if lane:
            self._lanes.append((fold, lane))
        pace.cost_left -= sum(group.cost for group in batch)
        self.n_left -= len(batch)
        return fold, [group.members for group in batch]

    def _may_overrun(self, group: _Group) -> bool:
        """A time budget can stop one slow fit, but not a batch. So there, a candidate must first prove to be quick."""
        if not self._may_run_out:
            return False
        fits = self._trials[group.members[0].number].all_fits
        return not fits or any(fit.seconds > _BATCH_SECONDS for fit in fits)

    def learn(self, groups: list[list[Member]], seconds: float, preparing_seconds: float) -> None:
        pace = self._paces.get(_pipeline_key(groups[0][0]))
        if pace is None:
            return
        rate, known = max(seconds - preparing_seconds, 1e-6) / sum(map(_cost, groups)), pace.seconds_per_cost
        # Quick to believe that fits are slow, slow to believe that they are quick.
        pace.seconds_per_cost = rate if math.isinf(known) else max(rate, (known + rate) / 2)
        pace.preparing_seconds = max(pace.preparing_seconds, preparing_seconds)
        pace.largest_batch = max(pace.largest_batch, len(groups))


def _for_the_soonest_end(groups: list[_Group]) -> list[_Group]:
    """The cheapest goes first, for an early result; then the longest, so that no worker is left alone with one."""
    if not groups:
        return []
    cheapest = min(groups, key=lambda group: (group.pace.position, group.cost))
    others = [group for group in groups if group is not cheapest]
    return [cheapest, *sorted(others, key=lambda group: (group.pace.position, -group.cost))]


def _for_an_early_stop(groups: list[_Group], favourites: Sequence[int]) -> list[_Group]:
    """The favourites go first. Otherwise the estimators take turns, each from its cheapest fit up."""
    if favourites:
        place = {number: place for place, number in enumerate(favourites)}
        return sorted(groups, key=lambda group: min(place[member.number] for member in group.members))
    n_before: Counter[_Pace] = Counter()
    turns = []
    for group in sorted(groups, key=lambda group: group.cost):
        turns.append((n_before[group.pace], group.pace.position, group))
        n_before[group.pace] += 1
    return [group for _, _, group in sorted(turns, key=lambda turn: turn[:2])]


def _only(groups: list[_Group], numbers: set[int]) -> list[_Group]:
    kept = [_Group([m for m in group.members if m.number in numbers], group.cost, group.pace) for group in groups]
    return [group for group in kept if group.members]
