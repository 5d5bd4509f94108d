"""An order of candidates from the simplest to the most flexible, for `select`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from scorewell.services.estimators.entry import INFINITY, Spec
from scorewell.services.estimators.table import STEPS, all_params
from scorewell.services.search.trials import Trial

# A step's name and one of its parameters.
Dial = tuple[str, str]


def simplest_first(trials: Sequence[Trial]) -> list[int]:
    """Positions in `trials`. The kind of estimator counts first, and then the parameters' places among those tried."""
    dials = [dict(pair for spec in trial.candidate.steps for pair in _dials(spec)) for trial in trials]
    tried: dict[Dial, set[float]] = defaultdict(set)
    for settings in dials:
        for dial, value in settings.items():
            tried[dial].add(value)
    # Places rather than values are added up, since a depth and a penalty have no common scale.
    places = {
        (dial, value): place / len(values)
        for dial, values in tried.items()
        for place, value in enumerate(sorted(values))
    }

    def complexity(position: int) -> tuple[int, float]:
        return trials[position].candidate.entry.flexibility, sum(places[setting] for setting in dials[position].items())

    return sorted(range(len(trials)), key=complexity)


def _dials(spec: Spec) -> Iterator[tuple[Dial, float]]:
    """Each parameter that bears on complexity, with a number that grows with it."""
    entry, params = STEPS[spec["name"]], all_params(spec)
    for names, sign in ((entry.more_complex, 1), (entry.less_complex, -1)):
        for name in names:
            if name in params and (size := _size(name, params[name])) is not None:
                yield (entry.name, name), sign * size
    if isinstance(params.get("estimator"), dict):
        yield from _dials(params["estimator"])


def _size(name: str, value: Any) -> float | None:
    if isinstance(value, list | tuple):
        return float(sum(item for item in value if isinstance(item, int | float)))
    is_unlimited_maximum = name.startswith("max_") and value in (0, -1)
    if value is None or value in (*INFINITY, "all") or is_unlimited_maximum:
        return math.inf
    return float(value) if isinstance(value, int | float) else None
