"""Stored fits as a ranked result, with notes on how far to trust the winner."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.stats import rankdata

from schemas.base import Reply
from services.errors import listed, shown
from services.jobs.task import Fit
from services.notes import Notes
from services.search.plan import Plan
from services.search.scoring import higher_is_better


def _summaries(names: list[str], per_fold: list[list[float | None]]) -> dict[str, Any]:
    summaries = {}
    for name, folds in zip(names, zip(*per_fold, strict=True), strict=True):
        values = None if None in folds else np.array(folds)
        mean, std = (None, None) if values is None else (float(values.mean()), float(values.std()))
        summaries[name] = {"mean": mean, "std": std, "folds": list(folds)}
    return summaries


def _entry(plan: Plan, fits: list[Fit]) -> Reply:
    names, index = plan.setup.scoring, fits[0].candidate
    errors = [fit.error for fit in fits if fit.error] + [
        f"{names[0]} has no value on fold {fit.fold}: {fit.undefined[names[0]]}"
        for fit in fits
        if names[0] in fit.undefined
    ]
    blank: list[float | None] = [None] * len(names)
    entry = {
        "index": index,
        "params": plan.candidates[index].params,
        "rank": None,
        "error": errors[0] if errors else None,
        "fit_time": None if any(fit.error for fit in fits) else sum(fit.fit_time for fit in fits) / len(fits),
        "scores": _summaries(names, [fit.scores or blank for fit in fits]),
    }
    if plan.setup.return_train_score:
        entry["train_scores"] = _summaries(names, [fit.train_scores or blank for fit in fits])
    return entry


def rank(plan: Plan, fits: Iterable[Fit]) -> dict[str, Any]:
    """The result over the candidates whose folds have all finished."""
    by_candidate = defaultdict(list)
    for fit in sorted(fits, key=lambda fit: (fit.candidate, fit.fold)):
        by_candidate[fit.candidate].append(fit)
    finished = [folds for folds in by_candidate.values() if len(folds) == plan.n_splits]
    with np.errstate(all="ignore"):
        entries = [_entry(plan, folds) for folds in finished]
    ranked, first = [entry for entry in entries if entry["error"] is None], plan.setup.scoring[0]
    sign = -1 if higher_is_better(first) else 1
    for entry, place in zip(ranked, rankdata([sign * e["scores"][first]["mean"] for e in ranked], "min"), strict=True):
        entry["rank"] = int(place)
    best = min(ranked, key=lambda entry: entry["rank"], default=None)

    notes = Notes()
    notes.extend(plan.notes)
    if failed := len(entries) - len(ranked):
        notes.add("candidates_failed", f"{failed:,} of {len(entries):,} candidates failed; each carries its error.")
    if stuck := [folds[0].candidate for folds in finished if not all(fit.converged for fit in folds)]:
        whom = " (the winner too)" if best and best["index"] in stuck else ""
        message = f"Fits of candidate {listed(stuck)}{whom} did not converge. Raise max_iter, or scale the features."
        notes.add("not_converged", message)
    for name, reason in {
        name: why for folds in finished for fit in folds for name, why in fit.undefined.items()
    }.items():
        notes.add("undefined_score", reason, name)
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
    result = rank(plan, fits)
    if result["best_index"] is None:
        return None, f"No candidate has a score. The first one failed with: {result['candidates'][0]['error']}"
    return result["best_index"], None
