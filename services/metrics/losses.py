"""How wrong a model is on each single row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scorewell.schemas.base import Reply
from scorewell.services.inputs.arrays import Floats, Indices


@dataclass(frozen=True)
class RowLosses:
    # What a loss is, in words that can follow "The loss is".
    meaning: str
    # 0 for a row without a mistake.
    values: Floats
    # A row's truth and what the model said, as the fields of a reply.
    outcome: Callable[[int], Reply]


def largest(values: Floats, n: int) -> Indices:
    """The positions of the n largest values above 0, the largest first. Of equal ones, the earlier comes first."""
    positions = np.flatnonzero(values > 0)
    if len(positions) > n:
        least = np.partition(values[positions], -n)[-n]
        above, level = np.flatnonzero(values > least), np.flatnonzero(values == least)
        positions = np.concatenate([above, level[: n - len(above)]])
    return positions[np.argsort(-values[positions], kind="stable")]
