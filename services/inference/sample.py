"""Models' rows together with what makes them a sample: which rows are independent of each other."""

from dataclasses import dataclass, replace

import numpy as np

from services.inputs.arrays import Floats, Indices, Mask, code_numbers
from services.metrics.rows import Rows, Undefined, dot

# With fewer independent units than this, their spread says too little about the population's.
MIN_UNITS = 5


@dataclass(frozen=True)
class Sample:
    # One model, or a model and its baseline. They have the same true values and weights.
    models: tuple[Rows, ...]
    groups: Indices | None
    n_resamples: int
    seed: tuple[int, ...]

    @property
    def rows(self) -> Rows:
        return self.models[0]

    @property
    def n_groups(self) -> int:
        return 0 if self.groups is None else int(self.groups.max()) + 1

    @property
    def is_simple(self) -> bool:
        """Whether the rows are independent and count equally, as the textbook formulas assume."""
        weight = self.rows.weight
        return self.groups is None and (weight is None or weight.min() == weight.max())

    @property
    def relative_weights(self) -> Floats:
        """Sampling weights have no unit, so scale them to where their squares are safe."""
        weight = self.rows.weight
        return np.ones(len(self.rows)) if weight is None else weight / weight.max()

    def take(self, rows: Indices, stream: int) -> "Sample":
        groups = None if self.groups is None else code_numbers(self.groups[rows]).codes
        models = tuple(model.take(rows) for model in self.models)
        return replace(self, models=models, groups=groups, seed=(*self.seed, stream))

    def by_unit(self, values: Floats) -> Floats:
        """Each independent unit's total."""
        return values if self.groups is None else np.bincount(self.groups, values).astype(np.float64)

    def effective_units(self, among: Mask | None = None) -> float:
        """How many equal units carry as much information as these unequal ones (Kish)."""
        sizes = self.by_unit(self.relative_weights if among is None else self.relative_weights * among)
        sizes = sizes / sizes.max()
        return float(sizes.sum() ** 2 / dot(sizes, sizes))

    def need_units(self, least: int = MIN_UNITS, among: Mask | None = None, what: str = "") -> None:
        present = np.ones(len(self.rows)) if among is None else among.astype(np.float64)
        if np.count_nonzero(self.by_unit(present)) < least:
            units = "rows" if self.groups is None else "groups"
            raise Undefined("too_little_data", f"An interval needs at least {least} {units}{what}.")
