"""Candidates, and their state while a search goes on."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from scorewell.services.estimators.entry import Entry, Spec
from scorewell.services.estimators.table import ESTIMATORS
from scorewell.services.training.orders import Fit, Member

Status = Literal["unfinished", "finished", "dropped", "failed"]


class Drop(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why a candidate gets no more fits."""

    reason: Literal["race", "time_budget", "failed"]
    # The folds that count. It may have run further ones, ahead of the decision.
    n_folds: int
    # In a race: the training rows of the screen that dropped it, the leader then, and the gap between their scores.
    screen_rows: int | None = None
    leader: int | None = None
    behind_by: float | None = None


class Candidate(msgspec.Struct, omit_defaults=True):
    """As it is stored."""

    # The grid's values as the caller wrote them.
    params: dict[str, Any]
    # The preprocessors, then the estimator.
    steps: list[Spec]
    drop: Drop | None = None

    @property
    def entry(self) -> Entry:
        return ESTIMATORS[self.steps[-1]["name"]]


@dataclass
class Trial:
    """A candidate with its fits so far."""

    number: int
    candidate: Candidate
    n_folds: int
    # By their splits. A race's screens are numbered after the folds.
    fits: dict[int, Fit] = field(default_factory=dict)
    screens: dict[int, Fit] = field(default_factory=dict)

    def _kept_with(self, split: int) -> dict[int, Fit]:
        return self.fits if split < self.n_folds else self.screens

    def add(self, fit: Fit) -> None:
        self._kept_with(fit.fold)[fit.fold] = fit

    def has_run(self, split: int) -> bool:
        return split in self._kept_with(split)

    def fit_on(self, split: int) -> Fit:
        return self._kept_with(split)[split]

    @property
    def member(self) -> Member:
        return Member(self.number, self.candidate.steps)

    @property
    def all_fits(self) -> list[Fit]:
        """On the folds, and on the screens."""
        return [*self.fits.values(), *self.screens.values()]

    @property
    def is_dropped(self) -> bool:
        return self.candidate.drop is not None

    @property
    def is_out_of_time(self) -> bool:
        return self.candidate.drop is not None and self.candidate.drop.reason == "time_budget"

    @property
    def n_leading_folds(self) -> int:
        """How many folds it has run, from the first one on and without a gap."""
        return next((fold for fold in range(self.n_folds) if fold not in self.fits), self.n_folds)

    @property
    def n_counted(self) -> int:
        return self.n_folds if self.candidate.drop is None else self.candidate.drop.n_folds

    @property
    def counted_fits(self) -> list[Fit | None]:
        """One for each fold; None where it has not run, or no longer counts."""
        n_counted = self.n_counted
        return [self.fits.get(fold) if fold < n_counted else None for fold in range(self.n_folds)]

    @property
    def n_settled(self) -> int:
        """Its folds that have run or are no longer needed."""
        return self.n_folds if self.is_dropped else len(self.fits)

    @property
    def status(self) -> Status:
        if self.n_settled < self.n_folds:
            return "unfinished"
        if any(fit is not None and not has_score(fit) for fit in self.counted_fits):
            return "failed"
        return "dropped" if self.is_dropped else "finished"

    def error(self, score_name: str) -> str | None:
        """Why it has failed. `score_name` is that of the first score."""
        fits = [fit for fit in self.counted_fits if fit is not None]
        errors = [fit.error for fit in fits if fit.error]
        for fit in fits:
            if score_name in fit.undefined:
                errors.append(f"{score_name} has no value on fold {fit.fold}: {fit.undefined[score_name]}")
        return errors[0] if errors else None


def has_score(fit: Fit) -> bool:
    """Whether it has a value of the first score, by which candidates are ranked."""
    return bool(fit.scores) and fit.scores[0] is not None


def trials_of(candidates: Iterable[Candidate], fits: Iterable[Fit], n_folds: int) -> list[Trial]:
    trials = [Trial(number, candidate, n_folds) for number, candidate in enumerate(candidates)]
    for fit in fits:
        trials[fit.candidate].add(fit)
    return trials
