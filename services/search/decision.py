"""What a search strategy decides."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from scorewell.services.search.trials import Drop, Trial


@dataclass(frozen=True)
class Decision:
    # For each split, the candidates that are still to be fitted on it. Without any, the search is over.
    wanted: dict[int, list[int]]
    # All the candidates that it has dropped so far.
    drops: dict[int, Drop] = field(default_factory=dict)
    # Under a time budget: the candidates that should go first, and the share of the time left that these fits may take.
    favourites: Sequence[int] = ()
    time_share: float = 1


def missing_fits(trials: Sequence[Trial], splits: Sequence[int]) -> dict[int, list[int]]:
    missing = {split: [trial.number for trial in trials if not trial.has_run(split)] for split in splits}
    return {split: numbers for split, numbers in missing.items() if numbers}
