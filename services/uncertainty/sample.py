"""Models' rows together with what makes them a sample: which rows are independent of each other."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Self

import numpy as np
from typing_extensions import TypeVar

from scorewell.services.checkpoints import reserve
from scorewell.services.inputs.arrays import Floats, Indices, Mask, code_numbers
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows, Undefined, dot
from scorewell.services.uncertainty.pulls import Pulls, TracedModel

if TYPE_CHECKING:
    from scorewell.services.uncertainty.methods import IntervalMethods

T = TypeVar("T")
FamilyRows = TypeVar("FamilyRows", bound=Rows, default=Any)
# With fewer independent units than this, their spread says too little about the population's.
MIN_UNITS = 5
DEFAULT_RESAMPLES = 1000
# From here on, intervals may come from influence values. On fewer rows, the bootstrap takes only milliseconds.
MANY_ROWS = 2000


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
    # The request names its number of resamples, and so gets them on any number of rows.
    asks_for_resamples: bool = False
    # Whether each model's pulls are kept, because its comparisons will need them again.
    keeps_pulls: bool = False
    # What the intervals of several metrics share. It can be large, so it is emptied after each stage of the work.
    scratch: dict[Hashable, Any] = field(default_factory=dict, init=False, compare=False)

    @property
    def rows(self) -> FamilyRows:
        return self.models[0]

    @property
    def is_paired(self) -> bool:
        return len(self.models) == 2

    @cached_property
    def n_groups(self) -> int:
        return 0 if self.groups is None else int(self.groups.max()) + 1

    @cached_property
    def is_simple(self) -> bool:
        """Whether the observations are independent and weigh the same, as the textbook formulas assume."""
        if self.groups is not None:
            return False
        weight = self.rows.weight
        return weight is None or self.rows.weights_are_counts or weight.min() == weight.max()

    @property
    def may_skip_resampling(self) -> bool:
        return not self.asks_for_resamples and self.rows.n_observations >= MANY_ROWS

    @cached_property
    def relative_weights(self) -> Floats:
        """Sampling weights have no unit, so scale them to where their squares are safe. Counts stay as they are."""
        weight = self.rows.each_weight
        return weight / weight.max() if self.rows.has_sampling_weights else weight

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
        return replace(self, models=models, groups=groups, seed=(*self.seed, stream), keeps_pulls=False)

    def once(self, key: Hashable, build: Callable[[], T]) -> T:
        if key not in self.scratch:
            self.scratch[key] = build()
        result: T = self.scratch[key]
        return result

    def pulls(self, model: FamilyRows, metric: Metric) -> Pulls:
        """Of one of the models. Raises `NoDerivative` if the metric's formula has none."""

        def traced() -> Pulls:
            return self.once(("traced", id(model)), lambda: TracedModel(model, self.relative_weights)).pulls(metric)

        def kept() -> Pulls:
            reserve(8 * len(model))
            return traced()

        return model.once(("pulls", metric.name), kept) if self.keeps_pulls else traced()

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
        if self.groups is None:
            present = self.rows.n_observations if among is None else self.rows.count(among)
        else:
            members = np.ones(len(self.rows), bool) if among is None else among
            present = int(np.count_nonzero(self.by_unit(members.astype(np.float64))))
        if present < least:
            units = self.methods.row_noun if self.groups is None else self.methods.group_noun
            raise Undefined("too_little_data", f"An interval needs at least {least} {units}{what}.")
