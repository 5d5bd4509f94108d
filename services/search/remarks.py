"""Notes on how far to trust a search's winner."""

import math
from collections import Counter

from scorewell.schemas.base import Reply
from scorewell.services.errors import listed, shown
from scorewell.services.notes import Notes
from scorewell.services.search.estimate import Estimate
from scorewell.services.search.plan import Plan
from scorewell.services.search.trials import Trial
from scorewell.services.wording import when_dropped

# In standard errors.
_LARGE_BIAS = 0.5


def note_edges(best: Reply, ranked: list[Reply], drawn: list[str], notes: Notes) -> None:
    """`ranked` are the candidates that it was compared with. Values that were `drawn` have no grid to widen."""
    if best["rank"] > 1:
        # It was not chosen for its score alone, and the simplest candidate is always on an edge.
        return
    for name, value in best["params"].items():
        if name in drawn or type(value) not in (int, float) or name.endswith("random_state"):
            continue
        tried = [entry["params"][name] for entry in ranked if name in entry["params"]]
        numbers = {number for number in tried if type(number) in (int, float)}
        has_effect = all(entry["params"].get(name, value) == value for entry in ranked if entry["rank"] == 1)
        if not has_effect or len(numbers) < 2:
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


def note_close_runners_up(plan: Plan, best: Reply, ranked: list[Reply], name: str, notes: Notes) -> None:
    if best["rank"] > 1:
        top = min(ranked, key=lambda entry: entry["rank"])
        kind = "simplest" if plan.select == "one_standard_error" else "best nonlinear"
        message = f"Candidate {top['index']} scored best. The winner is the {kind} one within a standard error of it."
        notes.add("within_one_standard_error", message, name)
        return
    scores = best["scores"][name]
    if len(scores["folds"]) < 2:
        return
    error = scores["std"] / math.sqrt(len(scores["folds"]) - 1)
    others = [entry for entry in ranked if entry is not best]
    close = [entry["index"] for entry in others if abs(entry["scores"][name]["mean"] - scores["mean"]) <= error]
    if close:
        message = f"Candidate {listed(close)} scored within one standard error ({error:.2g}) of the best."
        notes.add("within_one_standard_error", message + " The folds cannot tell them apart.", name)


def note_drops(plan: Plan, dropped: list[Trial], notes: Notes) -> None:
    drops = [trial.candidate.drop for trial in dropped if trial.candidate.drop is not None]
    if by_round := Counter((drop.n_folds, drop.screen_rows or 0) for drop in drops if drop.reason == "race"):
        parts = [f"{count:,} after {when_dropped(*moment)}" for moment, count in sorted(by_round.items())]
        message = f"The race dropped {by_round.total():,} of {plan.n_candidates:,} candidates: {', '.join(parts)}."
        notes.add("candidates_dropped", message)
    if n_late := sum(drop.reason == "time_budget" for drop in drops):
        message = f"{n_late:,} of {plan.n_candidates:,} candidates could not finish within time_budget_s."
        notes.add("out_of_time", f"{message} With more time, one of them might win.")


def note_estimate(found: Estimate, best_score: float, name: str, notes: Notes) -> None:
    if found.low is None:
        notes.add("too_little_data", "There are too few rows or groups for an interval around the estimate.", name)
    if found.selection_bias >= _LARGE_BIAS:
        message = f"The winner scored {best_score:.4g} on the rows that chose it. Expect {found.value:.4g} on new rows."
        notes.add("selection_bias", message, name)


def note_baseline(plan: Plan, found: Estimate, notes: Notes) -> None:
    if plan.baseline is None:
        return
    values = [value for value in (found.low, found.value, found.high) if value is not None]
    if any(plan.sign * value <= plan.sign * plan.baseline.value for value in values):
        message = f"The rows do not show that the winner beats always guessing {plan.baseline.guess}."
        notes.add("no_better_than_baseline", message, plan.setup.scoring[0])
