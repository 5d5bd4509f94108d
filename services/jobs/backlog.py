"""The fits that a job still needs, handed out as tasks: long ones first, tiny ones in batches."""

import math
from collections import deque
from collections.abc import Container
from dataclasses import dataclass

import orjson

from scorewell.services.jobs.task import Member, Outcome
from scorewell.services.search.estimators import ESTIMATORS, Spec
from scorewell.services.search.plan import Plan
from scorewell.services.search.sharing import group_candidates

# Long enough to hide a round trip, short enough for progress, fairness and cancelling.
_BATCH_SECONDS = 0.25
# The estimate is rough, so a batch grows only step by step.
_BATCH_GROWTH = 8


@dataclass(frozen=True)
class _Group:
    members: list[Member]
    cost: float
    preprocessing: int


def estimated_cost(spec: Spec) -> float:
    """In arbitrary units: it only orders candidates of one estimator."""
    params = ESTIMATORS[spec["name"]].defaults | spec["params"]
    cost = float(params.get("n_estimators", 1) * min(params.get("max_depth", 1) or 20, 20))
    if spec["name"].startswith("HistGradientBoosting"):
        cost *= params["max_iter"] * math.log2(params["max_leaf_nodes"] or 1000)
    layers = params.get("hidden_layer_sizes", 1)
    cost *= sum(size for size in (layers if isinstance(layers, list | tuple) else [layers]) if type(size) is int) or 1
    if "C" in params:
        cost *= 1 + math.log1p(min(float(params["C"]), 1e9))
    return cost


class Backlog:
    def __init__(self, plan: Plan, done: Container[tuple[int, int]]) -> None:
        preprocessings: dict[bytes, int] = {}
        groups = []
        for indices in group_candidates(plan.candidates):
            members = [Member(index, plan.candidates[index].steps) for index in indices]
            preprocessing = preprocessings.setdefault(orjson.dumps(members[0].steps[:-1]), len(preprocessings))
            groups.append(_Group(members, max(estimated_cost(member.steps[-1]) for member in members), preprocessing))
        # The cheapest goes first, for an early result; then the longest, so that no worker is left alone with one.
        groups.sort(key=lambda group: (group.preprocessing, -group.cost))
        cheapest = min(range(len(groups)), key=lambda position: (groups[position].preprocessing, groups[position].cost))
        groups.insert(0, groups.pop(cheapest))
        # Folds take turns, so that candidates finish one after another and a cancelled job has results.
        self._lanes: deque[tuple[int, deque[_Group]]] = deque()
        self._cost_left, self.n_left = 0.0, 0
        for fold in range(plan.n_splits):
            lane: deque[_Group] = deque()
            for group in groups:
                if members := [member for member in group.members if (member.index, fold) not in done]:
                    lane.append(
                        group
                        if len(members) == len(group.members)
                        else _Group(members, group.cost, group.preprocessing)
                    )
                    self._cost_left += group.cost
            if lane:
                self._lanes.append((fold, lane))
                self.n_left += len(lane)
        self._seconds_per_cost, self._preparing_seconds, self._largest_batch = math.inf, 0.0, 1

    def take(self, n_workers: int) -> tuple[int, list[list[Member]]]:
        """A fold, and groups to fit on it."""
        fold, lane = self._lanes.popleft()
        batch = [lane.popleft()]
        cost = batch[0].cost
        # Shrinks towards the end, so that the workers finish together.
        budget = min(_BATCH_SECONDS / self._seconds_per_cost, self._cost_left / (2 * n_workers))
        while lane and lane[0].preprocessing == batch[0].preprocessing:
            cost += lane[0].cost
            cheaper_than_preprocessing = cost * self._seconds_per_cost < self._preparing_seconds
            if not cheaper_than_preprocessing and (cost > budget or len(batch) >= _BATCH_GROWTH * self._largest_batch):
                break
            batch.append(lane.popleft())
        if lane:
            self._lanes.append((fold, lane))
        self._cost_left -= sum(group.cost for group in batch)
        self.n_left -= len(batch)
        return fold, [group.members for group in batch]

    def learn(self, groups: list[list[Member]], outcome: Outcome) -> None:
        cost = sum(max(estimated_cost(member.steps[-1]) for member in members) for members in groups)
        rate = max(outcome.seconds - outcome.preparing_seconds, 1e-6) / cost
        # Quick to believe that fits are slow, slow to believe that they are quick.
        known = self._seconds_per_cost
        self._seconds_per_cost = rate if math.isinf(known) else max(rate, (known + rate) / 2)
        self._preparing_seconds = max(self._preparing_seconds, outcome.preparing_seconds)
        self._largest_batch = max(self._largest_batch, len(groups))
