"""For a family whose rows are each made of several rows of the table, as a query is made of its items."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewell.services.errors import shown
from scorewell.services.inputs.arrays import Coded, Indices, Mask, Place


@dataclass(frozen=True)
class Gathering:
    # What one of the family's rows is called, and the name of each.
    noun: str
    names: list[Any]
    # For each row of the table, the family's row. One past the last is for those that are left out.
    owners: Indices

    @classmethod
    def of(cls, noun: str, labels: Coded) -> "Gathering":
        return cls(noun, labels.values, labels.codes.astype(np.min_scalar_type(len(labels.values)), copy=False))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def is_gathered(self) -> Mask:
        return self.owners < len(self)

    def only(self, kept: Mask) -> "Gathering":
        if kept.all():
            return self
        positions = np.flatnonzero(kept)
        new_owner = np.full(len(self) + 1, len(positions), np.min_scalar_type(len(positions)))
        new_owner[positions] = np.arange(len(positions))
        return Gathering(self.noun, [self.names[each] for each in positions.tolist()], new_owner.take(self.owners))

    def one_each(self, values: NDArray[Any], is_missing: Mask, place: Place, *, required: bool = False) -> NDArray[Any]:
        """The value that each one's rows share. Some of them may lack it, as those that a join has added do."""
        rows = np.flatnonzero(self.is_gathered & ~is_missing)
        chosen = np.empty(len(self) + 1, np.intp)
        chosen[self.owners] = np.arange(len(values))
        owners = self.owners[rows]
        chosen[owners] = rows
        chosen = chosen[:-1]
        shared = values[chosen]
        if len(differing := owners[values[rows] != shared[owners]]):
            raise place.invalid(
                f"The value varies within {self.noun} {shown(self.names[differing[0]])}. A slice, a weight or a group "
                f"takes each {self.noun} whole, so it must be the same in all of its rows."
            )
        if required and len(lacking := np.flatnonzero(is_missing[chosen])):
            raise place.invalid(f"The value is missing in every row of {self.noun} {shown(self.names[lacking[0]])}.")
        return shared

    def labels(self, labels: Coded, place: Place, *, required: bool = False) -> Coded:
        """One label each, without the values that none of them has. None is a missing label."""
        is_missing = np.array([value is None for value in labels.values]).take(labels.codes)
        codes = self.one_each(labels.codes, is_missing, place, required=required)
        return Coded(codes, labels.values, labels.kind).take(np.arange(len(codes)))
