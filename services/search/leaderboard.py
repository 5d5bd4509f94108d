"""A search's candidates as a ranked result."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from scipy.stats import rankdata

from scorewell.schemas.base import Reply
from scorewell.services.errors import listed
from scorewell.services.notes import Notes
from scorewell.services.search.best_spec import as_request
from scorewell.services.search.choice import choose_winner
from scorewell.services.search.estimate import Estimate, estimate
from scorewell.services.search.plan import Plan
from scorewell.services.search.remarks import (
    note_baseline,
    note_close_runners_up,
    note_drops,
    note_edges,
    note_estimate,
)
from scorewell.services.search.store import Changes
from scorewell.services.search.trials import Status, Trial
from scorewell.services.training.orders import Fit


@dataclass(frozen=True)
class _Settled:
    """A candidate that needs no more fits."""

    trial: Trial
    status: Status
    entry: Reply
    converged: bool
    # Why a score has no value, by its name.
    undefined: dict[str, str]


def _summaries(names: list[str], candidates: list[list[list[float | None]]]) -> list[dict[str, Any]]:
    """From each candidate's scores on each fold. A fit that failed or did not run has none."""
    summaries: list[dict[str, Any]] = [{} for _ in candidates]
    for place, name in enumerate(names):
        by_fold = [[scores[place] if scores else None for scores in folds] for folds in candidates]
        values = np.array(by_fold, float)
        with np.errstate(all="ignore"):
            means, deviations = values.mean(axis=1).tolist(), values.std(axis=1).tolist()
        for summary, folds, mean, std in zip(summaries, by_fold, means, deviations, strict=True):
            has_value = None not in folds
            summary[name] = {"mean": mean if has_value else None, "std": std if has_value else None, "folds": folds}
    return summaries


def _mean_fit_time(fits: list[Fit]) -> float | None:
    if not fits or any(fit.error for fit in fits):
        return None
    return sum(fit.fit_time for fit in fits) / len(fits)


class Leaderboard:
    """The result over the candidates that are settled. Each is summarised again only when it has changed."""

    def __init__(self, plan: Plan, trials: list[Trial]) -> None:
        self._plan, self._trials = plan, trials
        self._settled: dict[int, _Settled] = {}
        self._result: Reply | None = None
        self._final: tuple[Reply, Estimate | None] | None = None
        self._summarise(trials)

    def update(self, changes: Changes) -> None:
        for number, candidate in changes.candidates.items():
            self._trials[number].candidate = candidate
        for fit in changes.fits:
            self._trials[fit.candidate].add(fit)
        changed = changes.candidates.keys() | {fit.candidate for fit in changes.fits}
        self._summarise([self._trials[number] for number in changed])

    def _summarise(self, changed: list[Trial]) -> None:
        for trial in changed:
            if self._settled.pop(trial.number, None):
                self._result = None
        trials = [trial for trial in changed if trial.n_settled == trial.n_folds]
        if not trials:
            return
        self._result, names = None, self._plan.setup.scoring
        by_fold = [trial.counted_fits for trial in trials]
        summaries = {"scores": _summaries(names, [[fit.scores if fit else [] for fit in fits] for fits in by_fold])}
        if self._plan.setup.return_train_score:
            train_scores = [[fit.train_scores if fit else [] for fit in fits] for fits in by_fold]
            summaries["train_scores"] = _summaries(names, train_scores)
        for position, trial in enumerate(trials):
            fits, status = [fit for fit in by_fold[position] if fit is not None], trial.status
            entry = {
                "index": trial.number,
                "estimator": trial.candidate.entry.name,
                "status": status,
                "params": trial.candidate.params,
                "rank": None,
                "error": trial.error(names[0]) if status == "failed" else None,
                "fit_time": _mean_fit_time(fits),
                **{kind: each[position] for kind, each in summaries.items()},
            }
            if status == "dropped" and trial.candidate.drop is not None:
                entry["dropped"] = msgspec.structs.asdict(trial.candidate.drop)
            undefined = {name: why for fit in fits for name, why in fit.undefined.items()}
            self._settled[trial.number] = _Settled(trial, status, entry, all(fit.converged for fit in fits), undefined)

    def result(self) -> Reply:
        """Of a job that goes on. It stays the same object until a candidate changes."""
        if self._result is None:
            self._result = self._rank(self._winner(), None)
        return self._result

    def final_result(self) -> tuple[Reply, Estimate | None]:
        """Of a job that has ended."""
        if self._final is None:
            winner = self._winner()
            found = None if winner is None else estimate(self._plan, self._trials, winner)
            self._final = self._rank(winner, found), found
        return self._final

    def _winner(self) -> Trial | None:
        return choose_winner(self._plan, self._trials)

    def _rank(self, winner: Trial | None, found: Estimate | None) -> Reply:
        plan, first = self._plan, self._plan.setup.scoring[0]
        settled = [self._settled[number] for number in sorted(self._settled)]
        # Copies, since an earlier result with other ranks may still be on its way to a caller.
        entries = {each.trial.number: each.entry.copy() for each in settled}
        ranked = [entries[each.trial.number] for each in settled if each.status == "finished"]
        means = np.array([entry["scores"][first]["mean"] for entry in ranked])
        for entry, place in zip(ranked, rankdata(-plan.sign * means, "min").tolist(), strict=True):
            entry["rank"] = int(place)
        best = None if winner is None else entries[winner.number]

        notes = Notes()
        notes.extend(plan.notes)
        if failed := sum(each.status == "failed" for each in settled):
            notes.add("candidates_failed", f"{failed:,} of {len(entries):,} candidates failed; each carries its error.")
        _note_doubtful_fits(settled, best, notes)
        note_drops(plan, [each.trial for each in settled if each.status == "dropped"], notes)
        reply: Reply = dict.fromkeys(("estimate", "best_estimator", "best_index", "best_params", "best_score"))
        reply |= {"best_spec": None if winner is None else as_request(winner.candidate, plan.setup.labels)}
        if plan.baseline:
            reply["baseline"] = msgspec.structs.asdict(plan.baseline)
        if best is not None:
            _note_reach(plan, list(entries.values()), best, notes)
            note_close_runners_up(plan, best, ranked, first, notes)
            if found is not None:
                note_estimate(found, best["scores"][first]["mean"], first, notes)
                note_baseline(plan, found, notes)
                reply["estimate"] = found.reply()
            reply["best_estimator"] = best["estimator"]
            reply["best_index"] = list(entries).index(best["index"])
            reply |= {"best_params": best["params"], "best_score": best["scores"][first]["mean"]}
        return reply | {"notes": notes.reply(), "candidates": list(entries.values())}


def _note_reach(plan: Plan, entries: list[Reply], best: Reply, notes: Notes) -> None:
    """Whether a better candidate may lie among those not yet tried, or else beyond the grid."""
    if len(entries) < plan.n_candidates:
        message = f"Best so far, {len(entries):,} of {plan.n_candidates:,} candidates. The others have not finished."
        notes.add("best_so_far", message)
        return
    rivals = [entry for entry in entries if entry["estimator"] == best["estimator"] and entry["status"] != "failed"]
    ran_out_of_time = any(entry["dropped"]["reason"] == "time_budget" for entry in rivals if "dropped" in entry)
    # The caller of `auto` has no grid to widen.
    if not ran_out_of_time and not plan.auto:
        note_edges(best, rivals, plan.drawn.get(best["estimator"], []), notes)


def _note_doubtful_fits(settled: list[_Settled], best: Reply | None, notes: Notes) -> None:
    if stuck := [each.trial.number for each in settled if not each.converged]:
        whom = " (the winner too)" if best and best["index"] in stuck else ""
        message = f"Fits of candidate {listed(stuck)}{whom} did not converge. Raise max_iter, or scale the features."
        notes.add("not_converged", message)
    reasons = {name: why for each in settled for name, why in each.undefined.items()}
    for name, reason in reasons.items():
        notes.add("undefined_score", reason, name)
