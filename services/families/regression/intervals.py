"""What intervals need to know about regression."""

import math
from collections.abc import Sequence

from scorewell.services.families.regression.median import median_margins
from scorewell.services.families.regression.rows import Regression
from scorewell.services.families.regression.untold_tails import untold_tail
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Undefined
from scorewell.services.uncertainty.allowance import Allowance
from scorewell.services.uncertainty.influence import has_many_units
from scorewell.services.uncertainty.interval import Method
from scorewell.services.uncertainty.margins import Margins
from scorewell.services.uncertainty.methods import IntervalMethods
from scorewell.services.uncertainty.sample import Sample

_OBSERVED_MAXIMUM = Method("observed_maximum", "observed maximum", is_final=True)


def largest_error(sample: Sample, value: float) -> Margins:
    if sample.is_paired:
        raise Undefined("too_little_data", "No sample bounds a largest error from above, so two cannot be compared.")
    return Margins(_OBSERVED_MAXIMUM, lambda _: (value, math.inf))


class RegressionIntervals(IntervalMethods[Regression, Metric]):
    def by_formula(self, sample: Sample[Regression], metric: Metric, value: float) -> Margins | None:
        if not metric.follows_weights:
            return largest_error(sample, value)
        is_one_median = metric.name == "median_absolute_error" and not sample.is_paired and sample.rows.true.ndim == 1
        if is_one_median and has_many_units(sample, metric):
            return median_margins(sample, value)
        return super().by_formula(sample, metric, value)

    def targets(self, rows: Regression) -> Sequence[Regression]:
        return rows.outputs

    def allowances(self, sample: Sample[Regression], metric: Metric, method: Method) -> list[Allowance | None]:
        return [untold_tail(sample, metric)]
