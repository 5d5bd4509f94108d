"""Stored fits as a ranked result, with notes on how far to trust the winner."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from scorewell.schemas.base import Reply
from scorewell.services.errors import listed, shown
from scorewell.services.jobs.task import Fit
from scorewell.services.notes import Notes
from scorewell.services.search.plan import Plan
from scorewell.services.search.scoring import higher_is_better


@dataclass(frozen=True)
class _Finished:
    """A candidate whose folds have all been fitted."""

    entry: Reply
    converged: bool
    # Why a score has no value, by its name.
    undefined: dict[str, str]


def _summaries(names: list[str], candidates: list[list[list[float | None]]]) -> list[dict[str, Any]]:
    """From each candidate's scores on each fold. A fit that failed has none."""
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


def _error(fits: list[Fit], ranking_score: str) -> str | None:
    errors = [fit.error for fit in fits if fit.error] + [
        f"{ranking_score} has no value on fold {fit.fold}: {fit.undefined[ranking_score]}"
        for fit in fits
        if ranking_score in fit.undefined
    ]
    return errors[0] if errors else None


class Ranking:
    """The result over the candidates whose folds have all finished. Each of them is summarised once."""

    def __init__(self, plan: Plan) -> None:
        self._setup, self._n_splits, self._plan_notes = plan.setup, plan.n_splits, plan.notes
        self._params = [candidate.params for candidate in plan.candidates]
        self._unfinished: dict[int, dict[int, Fit]] = defaultdict(dict)
        self._finished: dict[int, _Finished] = {}
        self._result: Reply | None = None

    def add(self, fits: Iterable[Fit]) -> None:
        complete = []
        for fit in fits:
            folds = self._unfinished[fit.candidate]
            folds[fit.fold] = fit
            if len(folds) == self._n_splits:
                complete.append([folds[fold] for fold in range(self._n_splits)])
                del self._unfinished[fit.candidate]
        if complete:
            self._summarise(complete)
            self._result = None

    def _summarise(self, candidates: list[list[Fit]]) -> None:
        names = self._setup.scoring
        summaries = {"scores": _summaries(names, [[fit.scores for fit in fits] for fits in candidates])}
        if self._setup.return_train_score:
            summaries["train_scores"] = _summaries(names, [[fit.train_scores for fit in fits] for fits in candidates])
        for position, fits in enumerate(candidates):
            index = fits[0].candidate
            entry = {
                "index": index,
                "params": self._params[index],
                "rank": None,
                "error": _error(fits, names[0]),
                "fit_time": None if any(fit.error for fit in fits) else sum(fit.fit_time for fit in fits) / len(fits),
                **{kind: each[position] for kind, each in summaries.items()},
            }
            undefined = {name: why for fit in fits for name, why in fit.undefined.items()}
            self._finished[index] = _Finished(entry, all(fit.converged for fit in fits), undefined)

    def result(self) -> Reply:
        """It stays the same object until another candidate finishes."""
        if self._result is None:
            self._result = self._rank([self._finished[index] for index in sorted(self._finished)])
        return self._result

    def _rank(self, finished: list[_Finished]) -> Reply:
        # Copies, since an earlier result with other ranks may still be on its way to a caller.
        entries = [candidate.entry.copy() for candidate in finished]
        ranked, first = [entry for entry in entries if entry["error"] is None], self._setup.scoring[0]
        sign = -1 if higher_is_better(first) else 1
        places = rankdata([sign * entry["scores"][first]["mean"] for entry in ranked], "min")
        for entry, place in zip(ranked, places.tolist(), strict=True):
            entry["rank"] = int(place)
        best = min(ranked, key=lambda entry: entry["rank"], default=None)

        notes = Notes()
        notes.extend(self._plan_notes)
        if failed := len(entries) - len(ranked):
            notes.add("candidates_failed", f"{failed:,} of {len(entries):,} candidates failed; each carries its error.")
        _note_doubtful_fits(finished, best, notes)
        if best:
            _note_edges(best, ranked, notes)
            _note_close_runners_up(best, ranked, first, notes)
        return {
            "best_index": best and entries.index(best),
            "best_params": best and best["params"],
            "best_score": best and best["scores"][first]["mean"],
            "notes": notes.reply(),
            "candidates": entries,
        }


def _note_doubtful_fits(finished: list[_Finished], best: Reply | None, notes: Notes) -> None:
    if stuck := [candidate.entry["index"] for candidate in finished if not candidate.converged]:
        whom = " (the winner too)" if best and best["index"] in stuck else ""
        message = f"Fits of candidate {listed(stuck)}{whom} did not converge. Raise max_iter, or scale the features."
        notes.add("not_converged", message)
    reasons = {name: why for candidate in finished for name, why in candidate.undefined.items()}
    for name, reason in reasons.items():
        notes.add("undefined_score", reason, name)


def _note_edges(best: Reply, ranked: list[Reply], notes: Notes) -> None:
    for name, value in best["params"].items():
        tried = [entry["params"][name] for entry in ranked if name in entry["params"]]
        numbers = {number for number in tried if type(number) in (int, float)}
        has_effect = all(entry["params"].get(name, value) == value for entry in ranked if entry["rank"] == 1)
        if not has_effect or type(value) not in (int, float) or len(numbers) < 2 or name.endswith("random_state"):
            continue
        # Null and "inf" stand for no limit, and nothing lies below 0 or a count of 1.
        open_above = not any(other is None or other == "inf" for other in tried)
        is_count = name.rpartition("__")[2].startswith(("n_", "max_", "min_", "k", "degree"))
        at_floor = value == 0 or (value == 1 and is_count)
        if value == max(numbers) and open_above:
            edge = "largest"
        elif value == min(numbers) and not at_floor:
            edge = "smallest"
        else:
            continue
        notes.add(
            "best_on_grid_edge", f"The best {name}, {shown(value)}, is the {edge} tried. A wider grid may do better."
        )


def _note_close_runners_up(best: Reply, ranked: list[Reply], name: str, notes: Notes) -> None:
    scores = best["scores"][name]
    if len(scores["folds"]) < 2:
        return
    error = scores["std"] / math.sqrt(len(scores["folds"]) - 1)
    close = [e["index"] for e in ranked if e is not best and abs(e["scores"][name]["mean"] - scores["mean"]) <= error]
    if close:
        message = f"Candidate {listed(close)} scored within one standard error ({error:.2g}) of the best."
        notes.add("within_one_standard_error", message + " The folds cannot tell them apart.", name)


def winner(plan: Plan, fits: Iterable[Fit]) -> tuple[int | None, str | None]:
    """The best candidate of a finished search, or why there is none."""
    ranking = Ranking(plan)
    ranking.add(fits)
    result = ranking.result()
    if result["best_index"] is None:
        return None, f"No candidate has a score. The first one failed with: {result['candidates'][0]['error']}"
    return result["candidates"][result["best_index"]]["index"], None
