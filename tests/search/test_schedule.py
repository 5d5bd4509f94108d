"""The strategy, the schedule, the backlog and the leaderboard, each called directly."""

import random

from scorewell.services.jobs.task import Outcome
from scorewell.services.search.backlog import Backlog
from scorewell.services.search.choice import choose_winner
from scorewell.services.search.leaderboard import Leaderboard
from scorewell.services.search.schedule import MAX_ATTEMPTS, Schedule
from scorewell.services.search.store import Changes
from scorewell.services.search.strategies import grid
from scorewell.services.training.orders import Fit, Predict, Refit, Score
from tests.helpers import QUICK
from tests.search.plans import FOUR_CANDIDATES, delivered, planned, trials

SEARCH = planned(FOUR_CANDIDATES | {"return_predictions": True})
FITS = [Fit(candidate, fold, [candidate / 10 + fold / 100]) for candidate in range(4) for fold in range(2)]
DEATH = Outcome(interruption="It died.", may_retry=True)


def answer(order):
    if isinstance(order, Score):
        return delivered(FITS[2 * member.number + order.fold] for member in order.members)
    return delivered(file=b"model %d" % order.member.number if isinstance(order, Refit) else b"predictions")


def run(schedule, outcome_of=answer):
    orders = []
    while not schedule.is_over:
        orders.append(schedule.next_order(1))
        schedule.complete(orders[-1], outcome_of(orders[-1]))
    return orders


def test_a_grid_wants_every_fit_that_is_missing():
    assert grid(SEARCH.plan, trials(SEARCH)).wanted == {0: [0, 1, 2, 3], 1: [0, 1, 2, 3]}
    assert grid(SEARCH.plan, trials(SEARCH, FITS[1:7])).wanted == {0: [0], 1: [3]}
    assert grid(SEARCH.plan, trials(SEARCH, FITS)).wanted == {}


def test_a_search_fits_each_candidate_once_and_then_refits_and_predicts_with_the_winner():
    schedule = Schedule(SEARCH.plan, trials(SEARCH), [])
    *scoring, refit, first, second = run(schedule)
    assert sorted((m.number, order.fold) for order in scoring for m in order.members) == [
        (fit.candidate, fit.fold) for fit in FITS
    ]
    winner = schedule.trials[3].member
    assert [refit, first, second] == [Refit(winner), Predict(0, winner), Predict(1, winner)]
    assert schedule.wrap_up.model == b"model 3"
    assert schedule.ledger.n_settled == 8


def test_a_resumed_search_does_only_what_is_left():
    schedule = Schedule(SEARCH.plan, trials(SEARCH, FITS[1:]), [0])
    loser, winner = schedule.trials[0].member, schedule.trials[3].member
    assert run(schedule) == [Score(0, [[loser]]), Refit(winner), Predict(1, winner)]


def test_an_early_refit_of_a_leader_that_then_loses_is_not_the_model():
    schedule = Schedule(SEARCH.plan, trials(SEARCH, FITS[:6]), [0, 1])
    *last_folds, early = [schedule.next_order(3) for _ in range(3)]
    assert early == Refit(schedule.trials[2].member)
    for order in (early, *last_folds):
        schedule.complete(order, answer(order))
    assert run(schedule) == [Refit(schedule.trials[3].member)]
    assert schedule.wrap_up.model == b"model 3"


def test_a_candidate_that_kills_its_workers_fails_alone():
    def is_deadly(order):
        return isinstance(order, Score) and schedule.trials[3].member in order.members

    schedule = Schedule(SEARCH.plan, trials(SEARCH), [])
    orders = run(schedule, lambda order: DEATH if is_deadly(order) else answer(order))
    assert [trial.status for trial in schedule.trials] == ["finished", "finished", "finished", "failed"]
    assert orders.count(Score(0, [[schedule.trials[3].member]])) <= MAX_ATTEMPTS
    assert schedule.wrap_up.model == b"model 2"


def test_the_backlog_gives_the_cheapest_fit_and_then_the_longest():
    search = planned(QUICK | {"estimator": {"name": "DecisionTreeClassifier"}, "param_grid": {"max_depth": [3, 1, 9]}})
    backlog = Backlog(trials(search), {0: [0, 1, 2]})
    assert [backlog.take(2)[1][0][0].number for _ in range(3)] == [1, 2, 0]


def test_the_backlog_batches_fits_once_they_prove_tiny():
    search = planned(QUICK | {"param_grid": {"var_smoothing": [step / 1000 for step in range(1, 101)]}})
    backlog = Backlog(trials(search), {0: list(range(100))})
    _, first = backlog.take(2)
    backlog.learn(first, 0.001, 0)
    assert [len(first), len(backlog.take(2)[1])] == [1, 8]


def test_a_leaderboard_that_grows_fit_by_fit_equals_one_made_at_once_and_leaves_earlier_results_alone():
    fits, board, results = random.Random(0).sample(FITS, len(FITS)), Leaderboard(SEARCH.plan, trials(SEARCH)), []
    for fit in fits:
        board.update(Changes({}, [fit]))
        results.append(board.result())
    assert results == [Leaderboard(SEARCH.plan, trials(SEARCH, fits[: n + 1])).result() for n in range(len(fits))]


def test_the_winner_is_named_by_its_place_in_the_grid_although_a_candidate_is_incomplete():
    assert choose_winner(SEARCH.plan, trials(SEARCH, FITS[1:])).number == 3
