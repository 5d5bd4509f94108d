"""The strategy that drops candidates once the rows show them to be worse.

A race runs in rounds: any screens on fewer rows, and then the folds. After each round every candidate is compared
with the leader on the same rows. The rounds are replayed from the start each time, so that the decisions depend
neither on the order in which fits came back nor on a restart.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from scorewell.services.inputs.arrays import Floats, Indices, Mask
from scorewell.services.search.choice import preferred_to
from scorewell.services.search.decision import Decision, missing_fits
from scorewell.services.search.evidence import Evidence
from scorewell.services.search.plan import Plan
from scorewell.services.search.simplicity import simplest_first
from scorewell.services.search.trials import Drop, Trial, has_score

# A candidate stays while it can be expected to add this many standard errors to the best score. These two bars and
# _SCREEN_KEEPS come from replaying twelve full searches: with harsher ones, over 5% of the races lost a whole
# standard error.
_WORTH_FITTING = 0.05
# The bar is higher here, since a screen settles no fold: the doubt is larger, and staying costs every fold.
_WORTH_FITTING_AFTER_A_SCREEN = 0.3
# Whatever a screen says, this many times the root of the number of candidates stay. In a larger grid, more are alike.
_SCREEN_KEEPS = 0.75
# A screen on few rows can misjudge the order of the best, so it never decides alone.
_SCREEN_KEEPS_AT_LEAST = 3
# With less, a difference of a row or two would decide.
_FEWEST_ROWS = 100
_FEWEST_BLOCKS = 8
# Even two candidates that agree on every row so far may differ on this many, by the rule of three.
_UNSEEN_DIFFERENCES = 3
# In standard errors of the difference. Two is the usual bound of a 95% interval.
_CLEAR_LOSS = 2
# With many folds, a round ends after these shares of them. Most ends come early, where a drop saves the most fits.
_ROUND_ENDS = (0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1)


@dataclass(frozen=True)
class _Round:
    # Its own splits, and all that its decision rests on.
    splits: Sequence[int]
    judged_on: Sequence[int]
    # Folds that have run by its end.
    n_folds: int
    screen_rows: int | None = None
    # Whether it is a screen, and a larger one follows.
    is_before_another: bool = False


def _rounds(plan: Plan) -> list[_Round]:
    screens = enumerate(plan.screen_rows, plan.n_splits)
    rounds = [_Round([split], [split], 0, n_rows, n_rows < plan.screen_rows[-1]) for split, n_rows in screens]
    ends = {math.ceil(share * plan.n_splits) for share in _ROUND_ENDS}
    if plan.follows_time:
        # The first fold learns from the fewest rows, and tests a single period.
        ends = {max(end, min(2, plan.n_splits)) for end in ends}
    start = 0
    for end in sorted(ends):
        rounds.append(_Round(range(start, end), range(end), end))
        start = end
    return rounds


def race(plan: Plan, trials: Sequence[Trial]) -> Decision:
    entrants, failed = [trial for trial in trials if not trial.is_out_of_time], dict[int, Drop]()
    while True:
        decision, finishers = _replay(plan, entrants)
        failures = {number: drop for number, drop in decision.drops.items() if drop.reason == "failed"}
        if decision.wanted or finishers or not failures:
            return Decision(decision.wanted, decision.drops | failed, decision.favourites, decision.time_share)
        # All that led have failed, so those that they beat get their turn.
        failed |= failures
        entrants = [trial for trial in entrants if trial.number not in failed]


def _replay(plan: Plan, runners: list[Trial]) -> tuple[Decision, list[Trial]]:
    """The decision, and the candidates that are still in the race."""
    drops: dict[int, Drop] = {}
    for each in _rounds(plan):
        if each.screen_rows and len(runners) <= _SCREEN_KEEPS_AT_LEAST:
            continue
        if wanted := missing_fits(runners, each.splits):
            # They stand best first once some were dropped, and so does the list of `auto`.
            favourites = [trial.number for trial in runners] if drops or plan.auto else []
            # A screen may use only part of the time that is left, since no candidate can win without its folds.
            return Decision(wanted, drops, favourites, 0.4 if each.screen_rows else 1), runners
        scored = [trial for trial in runners if _has_scores(trial, each)]
        unscored = [trial for trial in runners if not _has_scores(trial, each)]
        if not each.screen_rows:
            drops |= {trial.number: Drop("failed", each.n_folds) for trial in unscored}
        if scored and each.n_folds < plan.n_splits:
            scored, beaten = _judge(plan, scored, each)
            drops |= beaten
        # What fails on few rows, as many neighbours do, may work on all of them.
        runners = scored + unscored if each.screen_rows else scored
    return Decision({}, drops), runners


def _has_scores(trial: Trial, after: _Round) -> bool:
    return all(has_score(trial.fit_on(split)) for split in after.splits)


def _judge(plan: Plan, trials: list[Trial], after: _Round) -> tuple[list[Trial], dict[int, Drop]]:
    """The candidates that stay, best first, and the others."""
    trials = sorted(trials, key=lambda trial: trial.number)
    evidence = Evidence.of(trials, after.judged_on, plan.sign)
    order = np.argsort(-evidence.means, kind="stable")
    with np.errstate(all="ignore"):
        stays = _may_still_win(plan, trials, evidence, int(order[0]), after)
        if after.screen_rows:
            stays[_most_promising(trials, evidence, int(order[0]), after)] = True
    stays[order[0]] = True
    leader, gaps = trials[order[0]].number, evidence.means[order[0]] - evidence.means
    drops = {
        trials[position].number: Drop("race", after.n_folds, after.screen_rows, leader, float(gaps[position]))
        for position in np.flatnonzero(~stays)
    }
    return [trials[position] for position in order if stays[position]], drops


def _most_promising(trials: list[Trial], evidence: Evidence, leader: int, after: _Round) -> Indices:
    """Few rows favour simple models, so the more flexible ones get a start of up to one standard error."""
    flexibility = np.argsort(simplest_first(trials)) / max(len(trials) - 1, 1)
    promise = evidence.means + evidence.standard_errors[leader] * flexibility
    n_kept = max(math.ceil(_SCREEN_KEEPS * math.sqrt(len(trials))), _SCREEN_KEEPS_AT_LEAST)
    if after.is_before_another:
        # The smallest screen is the least reliable, and the next one is still cheap.
        n_kept = max(n_kept, len(trials) // 3)
    return np.argsort(-promise, kind="stable")[:n_kept]


def _may_still_win(plan: Plan, trials: list[Trial], evidence: Evidence, leader: int, after: _Round) -> Mask:
    seen = len(after.judged_on) / plan.n_splits
    n_rows = plan.n_telling_rows * seen
    if n_rows < _FEWEST_ROWS or evidence.n_blocks < _FEWEST_BLOCKS:
        return np.ones(len(trials), bool)
    differences, error_so_far = evidence.minus(leader), evidence.standard_errors[leader]
    if error_so_far == 0:
        # The leader is flawless so far, which gives no measure of noise. Only a clear loss counts.
        may_be_level: Mask = differences.means + _CLEAR_LOSS * differences.standard_errors >= 0
        return may_be_level
    # The unit of all that follows: the standard error that the leader's score will have over all the folds.
    unit = error_so_far * math.sqrt(seen)
    noise = np.hypot(differences.standard_errors, error_so_far * math.sqrt(_UNSEEN_DIFFERENCES / n_rows))
    # The folds that have run are settled. Only the others can still move the final difference.
    doubt = noise * math.sqrt(1 if after.screen_rows else 1 - seen)
    # Few blocks measure the noise poorly, so it is widened as Student's t widens a normal bound.
    doubt *= stdtrit(evidence.n_blocks - 1, 0.95) / stdtrit(math.inf, 0.95)
    leads = differences.means + unit * preferred_to(plan, trials, leader)
    # A score that overflows gives NaN here, which is not worth fitting.
    worth = _WORTH_FITTING_AFTER_A_SCREEN if after.screen_rows else _WORTH_FITTING
    stays: Mask = _expected_gain(leads, doubt) > worth * unit
    return stays


def _expected_gain(lead: Floats, doubt: Floats) -> Floats:
    """The mean of max(D, 0), where the final difference D is normal around `lead`."""
    z = lead / doubt
    return lead * ndtr(z) + doubt * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
