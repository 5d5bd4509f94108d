"""What was found about one model. Its bundle, its report and its plots are all made from this."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from scorewell.schemas.base import Reply
from scorewell.services.families.slice import Part, Period, Slice
from scorewell.services.families.worst_rows import WorstRows
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows
from scorewell.services.metrics.values import MetricValues, numbers
from scorewell.services.notes import Notes
from scorewell.services.reports.sections import Section
from scorewell.services.uncertainty.interval import Interval, IntervalSettings
from scorewell.services.uncertainty.reach import Reach
from scorewell.services.uncertainty.uncertain import Uncertain

if TYPE_CHECKING:
    from scorewell.services.families.family import Family


class Details:
    """A family's own parts of a bundle and of its report. This base has none."""

    def leading_fields(self) -> Reply:
        """Those of the bundle that stand before `metrics`."""
        return {}

    def fields(self) -> Reply:
        return {}

    def sections(self) -> list[Section]:
        return []

    def conclusions(self) -> list[str]:
        """Sentences for the top of a report."""
        return []

    def row_facts(self) -> list[str]:
        """What a report says after the number of rows."""
        return []

    def settings(self) -> dict[str, float]:
        """The numbers by which the model's outputs became predictions, by their names."""
        return {}


FamilyDetails = TypeVar("FamilyDetails", bound=Details, default=Any, covariant=True)


@dataclass
class Measurements:
    """The metrics on one set of rows."""

    n_samples: int
    values: MetricValues
    # None where the request asks for no intervals.
    intervals: dict[str, Interval | None] | None
    notes: Notes
    # Of a slice: each interval at every level, for telling it from other slices.
    reaches: dict[str, Reach] = field(default_factory=dict)

    def interval(self, name: str) -> Interval | None:
        return None if self.intervals is None else self.intervals.get(name)

    def intervals_field(self) -> Reply:
        if self.intervals is None:
            return {}
        return {"intervals": {name: None if each is None else each.reply() for name, each in self.intervals.items()}}


@dataclass
class SliceFindings:
    slice: Slice
    measurements: Measurements

    def reply(self) -> Reply:
        return {
            **self.slice.reply(),
            **self.slice.period_fields(),
            "n_samples": self.measurements.n_samples,
            "metrics": numbers(self.measurements.values),
            **self.measurements.intervals_field(),
            "notes": self.measurements.notes.reply(),
        }


# What the periods are slices of, and the values of the columns that they are crossed with.
Timeline = tuple[str, tuple[Part, ...]]


def timelines(slices: Sequence[SliceFindings]) -> dict[Timeline, list[SliceFindings]]:
    """The slices that are periods, as runs in the order of time."""
    found = defaultdict(list)
    for each in slices:
        if period := each.slice.period:
            found[each.slice.by, period.within].append(each)
    return found


@dataclass(frozen=True)
class Gap:
    metric: str
    highest: Slice
    lowest: Slice
    found: Uncertain

    def ends(self) -> Reply:
        return {"highest": self.highest.value, "lowest": self.lowest.value}

    def reply(self, confidence: float) -> Reply:
        interval = self.found.interval(confidence)
        figures = {"gap": self.found.value, "low": interval.low, "high": interval.high}
        return {"by": self.highest.by, "metric": self.metric, **self.ends(), **figures}


@dataclass(frozen=True)
class Change:
    slice: Slice
    metric: str
    value: float
    # The metric in the earlier periods.
    baseline: float
    difference: float
    p_adjusted: float

    @property
    def period(self) -> Period:
        assert self.slice.period is not None
        return self.slice.period

    def reply(self) -> Reply:
        figures = {"metric_value": self.value, "baseline": self.baseline, "difference": self.difference}
        return {**self.slice.reply(), "metric": self.metric, **figures, "p_adjusted": self.p_adjusted}


@dataclass
class Findings(Generic[FamilyDetails]):
    family: "Family"
    rows: Rows
    metrics: Sequence[Metric]
    overall: Measurements
    details: FamilyDetails
    # None without intervals.
    settings: IntervalSettings | None
    slices: list[SliceFindings]
    # By the name of the metric.
    worst_slices: dict[str, SliceFindings | None]
    worst_rows: WorstRows | None = field(default=None, kw_only=True)
    # These need intervals, and changes also need periods.
    gaps: list[Gap] = field(default_factory=list, kw_only=True)
    changes: list[Change] | None = field(default=None, kw_only=True)

    def _worst_slice_reply(self, metric: Metric) -> Reply | None:
        worst = self.worst_slices[metric.name]
        if worst is None:
            return None
        return worst.slice.reply() | {"metric_value": worst.measurements.values[metric.name].number}

    def reply(self) -> Reply:
        """The bundle."""
        reply = {
            "task": self.rows.task,
            "n_samples": self.overall.n_samples,
            **self.details.leading_fields(),
            "metrics": numbers(self.overall.values),
            **self.details.fields(),
        }
        if self.settings is not None:
            reply |= self.settings.reply() | self.overall.intervals_field()
        if self.slices:
            reply["slices"] = [each.reply() for each in self.slices]
            reply["worst_slices"] = {metric.name: self._worst_slice_reply(metric) for metric in self.metrics}
        if self.slices and self.settings is not None:
            reply["gaps"] = [gap.reply(self.settings.confidence) for gap in self.gaps]
        if self.changes is not None:
            reply["changes"] = [change.reply() for change in self.changes]
        if self.worst_rows is not None:
            reply["worst_rows"] = self.worst_rows.reply()
        reply["notes"] = self.overall.notes.reply()
        return reply
