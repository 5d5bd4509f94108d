"""What intervals need to know about a family of tasks."""

import math
from collections.abc import Sequence
from typing import Any, Generic

import numpy as np
from typing_extensions import TypeVar

from scorewell.services.inputs.arrays import Mask
from scorewell.services.metrics.metric import Metric
from scorewell.services.notes import Remark
from scorewell.services.uncertainty.allowance import Allowance
from scorewell.services.uncertainty.interval import Method
from scorewell.services.uncertainty.margins import Margins, wilson
from scorewell.services.uncertainty.resampling import Resampling, row_draw
from scorewell.services.uncertainty.sample import FamilyRows, Sample

FamilyMetric = TypeVar("FamilyMetric", bound=Metric, default=Any)


class IntervalMethods(Generic[FamilyRows, FamilyMetric]):
    """These defaults suit any metric that is a weighted formula over rows. A family overrides what it knows better."""

    # What messages call the independent units, where those are not single rows.
    group_noun = "groups"
    # What they call the family's rows.
    row_noun = "rows"

    def describe_groups(self, rows: FamilyRows, n_groups: int) -> list[str]:
        """What a report says about them, after the number of rows."""
        return [f"in {n_groups:,} {self.group_noun}"]

    def are_one_model(self, one: FamilyRows, other: FamilyRows) -> bool:
        outputs = [name for name in one.row_fields if name not in ("true", "weight")]
        return all(np.array_equal(getattr(one, name), getattr(other, name)) for name in outputs)

    def by_formula(self, sample: Sample[FamilyRows], metric: FamilyMetric, value: float) -> Margins | None:
        """The margins of a value or a difference, where there is a better way than the bootstrap."""
        if metric.proportion is None or sample.is_paired:
            return None
        counted = metric.proportion(sample.rows)
        return None if counted is None else wilson(sample, *counted)

    def resampling(self, sample: Sample[FamilyRows], metrics: Sequence[FamilyMetric], prior_scale: float) -> Resampling:
        """`metrics` all read predictions, or none does. A prior row should weigh as `prior_scale` real rows do."""
        every_row = np.arange(len(sample.rows))
        return Resampling([model.take(every_row) for model in sample.models], sample.relative_weights, row_draw(sample))

    def has_enough_of_each(self, sample: Sample[FamilyRows], metric: FamilyMetric) -> bool:
        """False if the metric rests on a kind of row that is too rare for its influence values to show the risk."""
        return True

    def condensed(self, sample: Sample[FamilyRows], metric: FamilyMetric) -> Sample[FamilyRows]:
        """The same observations in fewer rows, where the metric cannot tell many of them apart."""
        return sample

    def strata(self, rows: FamilyRows) -> list[Mask]:
        """Parts of the rows that a metric needs enough of, each. Empty where any rows will do."""
        return []

    def effective_units(self, sample: Sample[FamilyRows], metric: FamilyMetric) -> float:
        """How many independent units the bootstrap of a metric rests on. Raises `Undefined` if they are too few."""
        strata = self.strata(sample.rows)
        return min(map(sample.effective_units, strata)) if strata else sample.effective_units()

    def term_size(self, rows: FamilyRows, metric: FamilyMetric) -> float:
        """For an average of separate scores, the typical number of rows behind each. May raise `Undefined` too."""
        return math.inf

    def unevenness(self, sample: Sample[FamilyRows], metric: Metric) -> float:
        """How much of the allowance for few units applies, from 0 to 1. Unless the rows can show otherwise, all."""
        return 1

    def targets(self, rows: FamilyRows) -> Sequence[FamilyRows]:
        """The rows of each target, where a metric is a mean over several. A `Loss` is of one target."""
        return [rows]

    def allowances(self, sample: Sample[FamilyRows], metric: FamilyMetric, method: Method) -> list[Allowance | None]:
        """The family's own, beside those for few units and for heavy tails. None is one that does not apply."""
        return []

    def remarks(self, sample: Sample[FamilyRows], method: Method) -> list[Remark]:
        """What an interval by this method leaves out, and a reader should know."""
        return []

    def support(self, sample: Sample[FamilyRows]) -> int:
        """The size of a slice, as a gate's `min_support` counts it."""
        return sample.rows.n_observations
