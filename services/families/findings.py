"""What was found about one model. Its bundle, its report and its plots are all made from this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from scorewell.schemas.base import Reply
from scorewell.services.families.slice import Slice
from scorewell.services.families.worst_rows import WorstRows
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows
from scorewell.services.metrics.values import MetricValues, numbers
from scorewell.services.notes import Notes
from scorewell.services.reports.sections import Section
from scorewell.services.uncertainty.interval import Interval, IntervalSettings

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
        share = self.slice.labelled_share
        return {
            **self.slice.reply(),
            "n_samples": self.measurements.n_samples,
            **({} if share is None else {"labelled_share": share}),
            "metrics": numbers(self.measurements.values),
            **self.measurements.intervals_field(),
            "notes": self.measurements.notes.reply(),
        }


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
        if self.worst_rows is not None:
            reply["worst_rows"] = self.worst_rows.reply()
        reply["notes"] = self.overall.notes.reply()
        return reply
