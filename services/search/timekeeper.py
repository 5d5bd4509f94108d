"""Keeps a search within `time_budget_s`.

The strategy goes on as usual. When the leader could only just be finished and refitted in the time that is left, its
fits go first, so that there is a winner whatever comes after. At the end, all that could not win in time are dropped.
"""

import math
from collections.abc import Mapping

from scorewell.services.search.budget import Clock
from scorewell.services.search.ledger import Ledger
from scorewell.services.search.trials import Trial
from scorewell.services.search.wrap_up import WrapUp

# Of the time that the quickest candidate needs.
_SHARE_TO_WAIT = 0.05


class Timekeeper:
    def __init__(self, ledger: Ledger, wrap_up: WrapUp) -> None:
        self._ledger, self._wrap_up = ledger, wrap_up
        # The candidates whose fits went first. No strategy may drop them.
        self.secured: set[int] = set()
        self._time_share, self._round_ends_s = 1.0, math.inf

    def begin_round(self, time_share: float) -> None:
        self._time_share, self._round_ends_s = time_share, math.inf

    def _is_ready(self, trial: Trial) -> bool:
        """Whether it could be the winner now."""
        return trial.status == "finished" and self._wrap_up.has_refit_of(trial.number)

    def _seconds_to_win(self, trial: Trial, clock: Clock) -> float:
        return clock.seconds_to_win(trial, is_refitted=self._wrap_up.has_refit_of(trial.number))

    def to_secure(self, clock: Clock) -> Trial | None:
        """The candidate whose remaining fits must start now, if any."""
        if any(self._is_under_way(self._ledger.trials[number]) for number in self.secured):
            return None
        leader = self._ledger.leader(lambda trial: self._seconds_to_win(trial, clock) <= clock.left_s)
        if leader is None and not any(map(self._is_ready, self._ledger.trials)):
            leader = self._last_resort(clock)
        if leader is None or self._is_ready(leader) or not clock.is_last_call_for(leader):
            return None
        self.secured.add(leader.number)
        return leader

    def _last_resort(self, clock: Clock) -> Trial | None:
        """Where nothing seems to fit into the time: the quickest so far, once a wait for a quicker one costs too much.

        A forecast from a screen's few rows is too long, so this one often ends in time after all.
        """
        quickest = min(self._ledger.runners(), key=lambda trial: self._seconds_to_win(trial, clock), default=None)
        if quickest is None:
            return None
        has_waited_its_share = clock.elapsed_s > _SHARE_TO_WAIT * self._seconds_to_win(quickest, clock)
        is_nearly_over = clock.left_s < 0.5 * clock.elapsed_s
        return quickest if has_waited_its_share or is_nearly_over else None

    def _is_under_way(self, trial: Trial) -> bool:
        return not self._is_ready(trial) and trial.status in ("unfinished", "finished")

    def to_drop(self, clock: Clock, running_s: Mapping[int, float], waited_for: set[int]) -> list[Trial]:
        """`running_s` says how long each candidate's oldest fit has run. The present round lacks `waited_for`."""
        trials, runners = self._ledger.trials, self._ledger.runners()
        ready = [trial for trial in runners if self._is_ready(trial)]
        if ready and clock.left_s <= max(clock.seconds_to_predict(trial) for trial in ready):
            return self._all_but_the_ready(ready)
        if not runners:
            return []
        # Some candidate must stay, although it ends late.
        quickest = min(runners, key=lambda trial: self._seconds_to_win(trial, clock))
        unfinished = [trial for trial in runners if trial.status == "unfinished"]
        late = [trial for trial in unfinished if self._seconds_to_win(trial, clock) > clock.left_s]
        late += [trials[number] for number, seconds in running_s.items() if clock.is_too_long(seconds, trials[number])]
        if math.isinf(self._round_ends_s):
            self._round_ends_s = clock.elapsed_s + self._time_share * clock.left_s
        if clock.elapsed_s > self._round_ends_s:
            late += [trials[number] for number in waited_for - running_s.keys()]
        return [trial for trial in late if trial is not quickest and trial.number not in self.secured]

    def _all_but_the_ready(self, ready: list[Trial]) -> list[Trial]:
        """A finished candidate keeps its rank, unless it would win and has no refit."""
        sign = self._ledger.plan.sign

        def merit(trial: Trial) -> float:
            return sum(sign * (fit.scores[0] or 0) for fit in trial.fits.values())

        best = max(map(merit, ready))
        others = [trial for trial in self._ledger.trials if not trial.is_dropped and not self._is_ready(trial)]
        late = [trial for trial in others if trial.status == "unfinished"]
        return late + [trial for trial in others if trial.status == "finished" and merit(trial) >= best]
