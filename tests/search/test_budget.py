"""`time_budget_s`, on a simulated clock: a fit takes as long as the test says."""

import heapq
import itertools

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from scorewell.services.search.choice import choose_winner
from scorewell.services.search.schedule import Schedule
from scorewell.services.training.blocks import FoldBlocks
from scorewell.services.training.orders import Fit, Refit, Score
from tests.helpers import plain
from tests.search.plans import delivered, planned, trials

_RNG = np.random.default_rng(0)
ROWS = plain({"X": _RNG.normal(size=(4000, 1)), "y": _RNG.normal(size=4000), "estimator": {"name": "Lasso"}})
TICK_S = 0.1


def simulate(fold_seconds, merits, n_workers=2, fixed_seconds=0, **fields):
    """The schedule once it is over, and how long it took."""
    search = planned(ROWS | {"param_grid": {"alpha": list(range(1, len(merits) + 1))}} | fields)
    schedule, data = Schedule(search.plan, trials(search), []), search.data

    def seconds(number, n_rows):
        return float(fixed_seconds + fold_seconds[number] * n_rows / search.plan.n_train_rows)

    def fit(number, split):
        blocks, n_rows = FoldBlocks.of(data.blocks[data.folds.test_rows(split)], None), data.folds.n_train_rows(split)
        packed = blocks.packed(0, np.random.default_rng([number, split]).normal(0, 0.002, len(blocks.numbers)))
        return Fit(
            number, split, [float(merits[number])], blocks=packed, seconds=seconds(number, n_rows), n_rows=n_rows
        )

    def outcome(order):
        if isinstance(order, Score):
            fits = [fit(member.number, order.fold) for member in order.members]
            return delivered(fits, b"" if order.keep_predictions else None, sum(each.seconds for each in fits))
        n_rows = 4000 if isinstance(order, Refit) else search.plan.n_train_rows
        return delivered(file=b"%d" % order.member.number, seconds=seconds(order.member.number, n_rows))

    now, running, serial = 0.0, [], itertools.count()
    while not schedule.is_over:
        assert now < 10_000
        schedule.watch_clock(now, n_workers)
        running = sorted(each for each in running if not schedule.abandons(each[2]))
        while len(running) < n_workers and not schedule.is_over and (order := schedule.next_order(n_workers)):
            done = outcome(order)
            heapq.heappush(running, (now + done.seconds, next(serial), order, done))
        if running and running[0][0] <= now + TICK_S:
            now, _, order, done = heapq.heappop(running)
            schedule.complete(order, done)
        elif not schedule.is_over:
            now += TICK_S
    return schedule, now


def winner_of(schedule):
    winner = choose_winner(schedule.plan, schedule.trials)
    assert schedule.wrap_up.model == b"%d" % winner.number
    assert all(trial.status != "unfinished" for trial in schedule.trials)
    return winner.number


@pytest.mark.parametrize("strategy", ["grid", "race"])
def test_with_time_enough_nothing_changes(strategy):
    schedule, _ = simulate([0.1] * 10, np.arange(10) / 10, strategy=strategy, time_budget_s=100)
    assert winner_of(schedule) == 9
    assert not any(trial.is_out_of_time for trial in schedule.trials)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    strategy=st.sampled_from(["grid", "race"]),
    n_workers=st.sampled_from([1, 2, 8]),
    return_predictions=st.booleans(),
    select=st.sampled_from(["best", "one_standard_error"]),
)
# Here a very slow candidate follows a very quick one, and must not join its batch.
@example(seed=403, strategy="grid", n_workers=1, return_predictions=False, select="best")
def test_it_ends_in_time_with_a_refitted_winner(seed, n_workers, **fields):
    rng = np.random.default_rng(seed)
    fold_seconds = [0.2, *rng.lognormal(0, 1.5, 39)]
    schedule, took = simulate(fold_seconds, rng.random(40) / 20, n_workers, time_budget_s=15, **fields)
    winner_of(schedule)
    assert took <= 16.5


def test_a_race_in_a_hurry_finds_a_better_candidate_than_a_grid():
    merits, found = np.random.default_rng(0).permutation(200) / 100, {}
    for strategy in ("grid", "race"):
        schedule, _ = simulate([1] * 200, merits, strategy=strategy, time_budget_s=12)
        found[strategy] = merits[winner_of(schedule)]
    assert found["race"] >= 1.9 > found["grid"]


def test_an_endless_fit_gives_way():
    schedule, took = simulate([0.2, 1000, 1000, 0.3], [0.1, 0.9, 0.9, 0.5], time_budget_s=10)
    assert winner_of(schedule) == 3
    assert took <= 10


def test_it_ends_in_time_although_a_screen_makes_every_candidate_look_too_slow():
    schedule, took = simulate([1] * 40, np.arange(40) / 40, fixed_seconds=2, strategy="race", time_budget_s=15)
    winner_of(schedule)
    assert took <= 16.5


def test_where_nothing_fits_it_ends_with_one_candidate():
    schedule, took = simulate([4] * 20, np.arange(20) / 20, time_budget_s=1)
    assert [trial.status for trial in schedule.trials].count("finished") == 1
    assert took < 20
