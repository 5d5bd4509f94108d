"""A model's lists, and the queries as the rows that metrics average over."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from scorewell.services.checkpoints import reserve
from scorewell.services.families.ranking.places import Places
from scorewell.services.inputs.arrays import Floats, Indices
from scorewell.services.metrics.rows import Rows
from scorewell.services.notes import Remark


class Measure(NamedTuple):
    """A metric of single queries."""

    formula: Callable[["Lists", int | None], Floats]
    cutoff: int | None


@dataclass(eq=False)
class Lists:
    """What one model retrieved for all the queries that count. Slices and resamples share it."""

    names: Sequence[Any]
    places: Places
    ideal: Places
    n_retrieved: Indices
    n_relevant: Indices
    remarks: Sequence[Remark]
    _values: dict[Measure, Floats] = field(default_factory=dict)

    def total(self, places: Places, terms: Floats, cutoff: int | None) -> Floats:
        """For each query, the sum of a term of its places down to the cut-off."""
        within = terms if cutoff is None else np.where(places.rank <= cutoff, terms, 0)
        return np.bincount(places.query, within, len(self.names)).astype(np.float64, copy=False)

    def values(self, measure: Measure) -> Floats:
        if measure not in self._values:
            reserve(8 * len(self.names))
            self._values[measure] = measure.formula(self, measure.cutoff)
        return self._values[measure]


@dataclass(kw_only=True)
class Queries(Rows):
    """`true` holds each query's position in `lists`."""

    lists: Lists
    # The name of the metric by which the worst queries are chosen.
    leading_metric: str

    row_fields = ("true", "weight")

    @property
    def task(self) -> str:
        return "ranking"

    def values(self, measure: Measure) -> Floats:
        return self.lists.values(measure).take(self.true)
