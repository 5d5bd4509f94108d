"""Notes on how far to trust a search's winner."""

import math

from scorewell.schemas.base import Reply
from scorewell.services.errors import listed, shown
from scorewell.services.notes import Notes


def note_edges(best: Reply, ranked: list[Reply], notes: Notes) -> None:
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


def note_close_runners_up(best: Reply, ranked: list[Reply], name: str, notes: Notes) -> None:
    scores = best["scores"][name]
    if len(scores["folds"]) < 2:
        return
    error = scores["std"] / math.sqrt(len(scores["folds"]) - 1)
    close = [e["index"] for e in ranked if e is not best and abs(e["scores"][name]["mean"] - scores["mean"]) <= error]
    if close:
        message = f"Candidate {listed(close)} scored within one standard error ({error:.2g}) of the best."
        notes.add("within_one_standard_error", message + " The folds cannot tell them apart.", name)
