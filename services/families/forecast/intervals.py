"""Intervals of forecasts. Many series are resampled whole, and few are divided into blocks of time."""

import math
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from scorewell.services.families.forecast.dependence import Dependence
from scorewell.services.families.forecast.metrics import SCALED_METRICS, error_sizes
from scorewell.services.families.forecast.rows import Forecasts
from scorewell.services.families.regression.intervals import largest_error
from scorewell.services.inputs.arrays import Indices, Mask, code_numbers
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Undefined
from scorewell.services.notes import Remark
from scorewell.services.uncertainty.allowance import Allowance
from scorewell.services.uncertainty.blocks import Blocks, block_margins, variance_of_mean
from scorewell.services.uncertainty.interval import Bounds, Method
from scorewell.services.uncertainty.margins import Margins, critical_value
from scorewell.services.uncertainty.methods import IntervalMethods
from scorewell.services.uncertainty.sample import MIN_UNITS, Sample

# From this many series on, they are resampled even where there are enough times. docs/forecasts.md has the reasons
# for this and the other constants that were chosen by simulation.
_MANY_SERIES = 10
# Three blocks of two, where blocks are all that an interval rests on.
_FEWEST_TIMES = 6
# To allow for shared shocks. At one time a shock cannot be told from a bias. Two leave one degree of freedom, and
# Student's t of 12.7 would make the intervals of independent series useless.
_FEWEST_SHOCKS = 3
# The level of the test for shared shocks. It only chooses how they are allowed for, since it often misses them.
_SHOCK_LEVEL = 0.05
# Over many series a loss grows with the square of their shock. A squared normal error has a skew of 2.8, where its
# size has 1.
_SHOCK_SKEW = 2.8
# The standard deviation of the logarithm of the series' mean errors: what chance gives a short horizon, and from
# where the whole allowance for few units applies.
_EVEN, _UNEVEN = 0.35, 0.7
_LEAST_UNEVENNESS = 0.2

_ASK_FOR_SERIES = "For an interval that holds for these times only, set resample to series."
_SHOCKS = Remark(
    "shared_shocks",
    "The series err together, so more series do not make up for few times. The interval is widened for other times. "
    + _ASK_FOR_SERIES,
)
_SHOCKS_AT_FEW_TIMES = Remark(
    "shared_shocks", f"The series err together, and then an interval needs {_FEWEST_SHOCKS} times. {_ASK_FOR_SERIES}"
)
_POSSIBLE_SHOCKS = Remark(
    "few_times",
    "So few times cannot rule out that the series err together. The interval is widened for other times. "
    + _ASK_FOR_SERIES,
)
_THESE_TIMES = Remark(
    "these_times_only",
    "The interval is for other series like these at these very times. It says nothing about other times, at which "
    "the series might all err together.",
)


@dataclass(frozen=True)
class _Course:
    """A sample along time."""

    n_times: int
    blocks: Blocks
    persistence: float
    # Of the errors, or of the models' difference: whichever shows shocks most clearly, or else their mean.
    togetherness: float
    shares_shocks: bool
    # The times of the longest series.
    longest: int

    @classmethod
    def of(cls, sample: Sample[Forecasts]) -> "_Course":
        # The key holds the baseline's forecasts by their identity, since the memo is the first model's alone.
        return sample.rows.once(("course", *(id(model.pred) for model in sample.models)), lambda: cls._of(sample))

    @classmethod
    def _of(cls, sample: Sample[Forecasts]) -> "_Course":
        rows, times = sample.rows, code_numbers(sample.rows.time)
        errors = [model.error for model in sample.models]
        if sample.is_paired:
            errors.append(errors[0] - errors[1])
        units: Indices = rows.series if sample.groups is None else sample.groups
        found = [Dependence.of(each, rows, times.codes, units) for each in errors]
        clearest = min(found, key=lambda each: each.p_value)
        persistence = max(each.persistence for each in found[:2])
        blocks = Blocks.of(times.codes, len(times.values), persistence)
        shares_shocks = clearest.p_value * len(found) < _SHOCK_LEVEL
        togetherness = clearest.togetherness if shares_shocks else fmean(each.togetherness for each in found)
        return cls(len(times.values), blocks, persistence, togetherness, shares_shocks, int(rows.lengths.max()))


@dataclass(frozen=True)
class _OtherTimes:
    """The part of the uncertainty over time that resampling the series cannot see, since they all share it."""

    over_time: Margins | None
    # Of the variance over time.
    share: float
    remark: Remark | None

    def grown(self, times: float) -> "_OtherTimes":
        return replace(self, share=self.share / times)

    def widen(self, value: float, bounds: Bounds, tail: float) -> Bounds:
        if self.over_time is None:
            return -math.inf, math.inf
        low, high = self.over_time.bounds(tail)
        below, above = (math.sqrt(self.share) * max(reach, 0) for reach in (value - low, high - value))
        return value - math.hypot(value - bounds[0], below), value + math.hypot(bounds[1] - value, above)


@dataclass(frozen=True)
class _PossibleShocks:
    """Togetherness that the test puts down to chance. Large shocks look like that when a few happen to be alike.

    Blocks would also count errors that only grow with the horizon, and make the intervals of such series far too wide.
    """

    togetherness: float
    degrees: int
    remark: Remark | None = _POSSIBLE_SHOCKS

    def grown(self, times: float) -> "_PossibleShocks":
        return self

    def widen(self, value: float, bounds: Bounds, tail: float) -> Bounds:
        # What the series share rests on few times, so it takes Student's t where the rest takes the normal quantile.
        doubt = critical_value(tail, self.degrees) / critical_value(tail) if tail < 0.5 else 1
        # Chance explains a togetherness of 1. Taking off all of that covers down to 91% on three times, and taking
        # off 1 / doubt^2, which is the plain t interval, covers 99% for independent series. This gives 94% to 98%.
        shared = max(self.togetherness - 1 / doubt, 0)
        stretch = math.sqrt(1 + shared * doubt**2)
        return value - stretch * (value - bounds[0]), value + stretch * (bounds[1] - value)


@dataclass(frozen=True)
class _UnseenMisses:
    """Misses are rare and come in runs. A stretch without one has a low interval score, which also looks steady."""

    # The relative standard error that honest bounds around normal errors would have.
    relative_error: float
    remark: Remark | None = None

    @classmethod
    def of(cls, rows: Forecasts, course: _Course) -> "_UnseenMisses":
        assert rows.level is not None
        alpha = 1 - rows.level
        reach = critical_value(alpha / 2)
        density = math.exp(-(reach**2) / 2) / math.sqrt(2 * math.pi)
        # The first two moments of the distance outside the bounds.
        outside, squared = 2 * density - reach * alpha, (1 + reach**2) * alpha - 2 * reach * density
        variation = math.sqrt(max(squared - outside**2, 0)) / (alpha * reach + outside)
        # The sizes of errors are about as correlated as the square of the errors' own correlation.
        variance = variance_of_mean(course.n_times, min(max(course.persistence, 0), course.blocks.persistence) ** 2)
        n_series = max(len(rows) / course.n_times / max(course.togetherness, 1), 1)
        return cls(variation * math.sqrt(variance / n_series))

    def grown(self, times: float) -> "_UnseenMisses":
        return replace(self, relative_error=self.relative_error / math.sqrt(times))

    def widen(self, value: float, bounds: Bounds, tail: float) -> Bounds:
        return bounds[0], max(bounds[1], value * (1 + critical_value(tail) * self.relative_error))


def _counted(rows: Forecasts, metric: Metric) -> Mask | None:
    """The rows that a metric rests on; None for all."""
    return np.repeat(rows.has_scale, rows.lengths) if metric in SCALED_METRICS else None


def _n_units(sample: Sample[Forecasts], metric: Metric) -> int:
    among = _counted(sample.rows, metric)
    return sample.n_groups if among is None else int(np.count_nonzero(sample.by_unit(among.astype(np.float64))))


class ForecastIntervals(IntervalMethods[Forecasts, Metric]):
    group_noun = "series"

    def describe_groups(self, rows: Forecasts, n_groups: int) -> list[str]:
        return [] if n_groups == len(rows.starts) else [f"in {n_groups:,} groups"]

    def by_formula(self, sample: Sample[Forecasts], metric: Metric, value: float) -> Margins | None:
        if not metric.follows_weights:
            return largest_error(sample, value)
        wanted, course, n_units = sample.rows.resample, _Course.of(sample), _n_units(sample, metric)
        has_times = course.n_times >= _FEWEST_TIMES
        if wanted == "time" or (wanted is None and n_units < _MANY_SERIES and has_times):
            if not has_times:
                raise Undefined("too_little_data", f"An interval over time needs at least {_FEWEST_TIMES} times.")
            return block_margins(sample, metric, value, course.blocks)
        if n_units < MIN_UNITS:
            needs = f"{MIN_UNITS} series" if wanted else f"{MIN_UNITS} series or {_FEWEST_TIMES} times"
            raise Undefined("too_little_data", f"An interval needs at least {needs}.")
        if wanted is None and course.shares_shocks and course.n_times < _FEWEST_SHOCKS:
            raise Undefined(*_SHOCKS_AT_FEW_TIMES)
        return super().by_formula(sample, metric, value)

    def term_size(self, rows: Forecasts, metric: Metric) -> float:
        return float(np.count_nonzero(rows.has_scale)) if metric in SCALED_METRICS else math.inf

    def unevenness(self, sample: Sample[Forecasts], metric: Metric) -> float:
        """Series of very different sizes show as such even among ten, and others need no room for a giant."""
        rows = sample.rows
        if rows.weight is not None or sample.n_groups != len(rows.starts):
            return 1
        means = rows.by_series(error_sizes(rows, metric)) / rows.lengths
        means = means[(means > 0) & np.isfinite(means)]
        spread = float(np.log(means).std()) if len(means) >= MIN_UNITS else _UNEVEN
        return min(max((spread - _EVEN) / (_UNEVEN - _EVEN), _LEAST_UNEVENNESS), 1)

    def remarks(self, sample: Sample[Forecasts], method: Method) -> list[Remark]:
        if method.is_final or not method.rests_on_groups:
            return []
        course = _Course.of(sample)
        is_too_short = course.longest < _FEWEST_SHOCKS and not course.shares_shocks
        return [_THESE_TIMES] if sample.rows.resample == "series" or is_too_short else []

    def allowances(self, sample: Sample[Forecasts], metric: Metric, method: Method) -> list[Allowance | None]:
        course = _Course.of(sample)
        if not method.rests_on_groups:
            may_lack_misses = metric.name == "interval_score" and not sample.is_paired
            return [_UnseenMisses.of(sample.rows, course)] if may_lack_misses else []
        if sample.rows.resample:
            return []
        if not course.shares_shocks:
            can_show_shocks = course.longest >= _FEWEST_SHOCKS
            return [_PossibleShocks(course.togetherness, course.longest - 1)] if can_show_shocks else []
        try:
            over_time = block_margins(sample, metric, _value(sample, metric), replace(course.blocks, skew=_SHOCK_SKEW))
        except Undefined as reason:
            if reason.remark.code == "no_variation":
                return []
            over_time = None
        return [_OtherTimes(over_time, 1 - 1 / course.togetherness, _SHOCKS)]


def _value(sample: Sample[Forecasts], metric: Metric) -> float:
    own, *baselines = (float(metric.formula(model)) for model in sample.models)
    return own - sum(baselines)
