"""Models' rows together with what makes them a sample: which rows are independent of each other."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, Self

import numpy as np
from typing_extensions import TypeVar

from scorewell.services.inputs.arrays import Floats, Indices, Mask, code_numbers
from scorewell.services.metrics.rows import Rows, Undefined, dot

if TYPE_CHECKING:
    from scorewell.services.uncertainty.methods import IntervalMethods

FamilyRows = TypeVar("FamilyRows", bound=Rows, default=Any)
# With fewer independent units than this, their spread says too little about the population's.
MIN_UNITS = 5


@dataclass(frozen=True)
class Sample(Generic[FamilyRows]):
    # One model, or a model and its baseline. They have the same true values and weights.
    models: tuple[FamilyRows, ...]
    methods: "IntervalMethods"
    # The independent unit that each row belongs to; None where each row is one.
    groups: Indices | None = None
    n_resamples: int = 0
    seed: tuple[int, ...] = ()
    # The request does not say what its weights are, and they look like counts.
    may_be_counts: bool = False

    @property
    def rows(self) -> FamilyRows:
        return self.models[0]

    @property
    def is_paired(self) -> bool:
        return len(self.models) == 2

    @property
    def n_groups(self) -> int:
        return 0 if self.groups is None else int(self.groups.max()) + 1

    @property
    def is_simple(self) -> bool:
        """Whether the observations are independent and weigh the same, as the textbook formulas assume."""
        if self.groups is not None:
            return False
        weight = self.rows.weight
        return weight is None or self.rows.weights_are_counts or weight.min() == weight.max()

    @property
    def relative_weights(self) -> Floats:
        """Sampling weights have no unit, so scale them to where their squares are safe. Counts stay as they are."""
        weight = self.rows.each_weight
        return weight if self.rows.weight is None or self.rows.weights_are_counts else weight / weight.max()

    @property
    def observation_weights(self) -> Floats:
        """The relative weight of a single observation in each row."""
        return np.ones(len(self.rows)) if self.rows.weights_are_counts else self.relative_weights

    @property
    def unit_repeats(self) -> Floats | None:
        """How many equal units each total of `by_unit` adds up; None where that is always one."""
        return self.rows.repeats if self.groups is None else None

    def of(self, *positions: int) -> Self:
        """The sample of one of the models, or of a model and its baseline."""
        if len(self.models) == 1:
            return self
        return replace(self, models=tuple(self.models[position] for position in positions))

    def take(self, rows: Indices, stream: int) -> Self:
        groups = None if self.groups is None else code_numbers(self.groups[rows]).codes
        models = tuple(model.take(rows) for model in self.models)
        return replace(self, models=models, groups=groups, seed=(*self.seed, stream))

    def by_unit(self, values: Floats) -> Floats:
        """Each group's total, or without groups each row's."""
        return values if self.groups is None else np.bincount(self.groups, values).astype(np.float64)

    def sum_of_squares(self, values: Floats) -> float:
        """The sum of each independent unit's squared total. The observations of a row share its value equally."""
        totals, repeats = self.by_unit(values), self.unit_repeats
        return float(dot(totals, totals if repeats is None else totals / repeats))

    def effective_units(self, among: Mask | None = None) -> float:
        """How many equal units carry as much information as these unequal ones (Kish)."""
        if self.is_simple:
            return self.rows.n_observations if among is None else self.rows.count(among)
        sizes = self.relative_weights if among is None else self.relative_weights * among
        sizes = sizes / sizes.max()
        return float(sizes.sum() ** 2 / self.sum_of_squares(sizes))

    def need_units(self, least: int = MIN_UNITS, among: Mask | None = None, what: str = "") -> None:
        members = np.ones(len(self.rows), bool) if among is None else among
        if self.groups is None:
            present = self.rows.count(members)
        else:
            present = int(np.count_nonzero(self.by_unit(members.astype(np.float64))))
        if present < least:
            units = self.methods.row_noun if self.groups is None else self.methods.group_noun
            raise Undefined("too_little_data", f"An interval needs at least {least} {units}{what}.")
