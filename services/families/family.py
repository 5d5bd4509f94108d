"""What a family of tasks tells the rest of the service. Each family's folder has one subclass of `Family`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic

from scorewell.schemas.base import RowsRequest, Wire
from scorewell.schemas.metrics import AnyBundle, Sampling
from scorewell.services.families.findings import Details, Findings
from scorewell.services.families.join_rules import JoinRules
from scorewell.services.inputs.arrays import Indices
from scorewell.services.inputs.source import Source
from scorewell.services.limits import Limits
from scorewell.services.metrics.losses import RowLosses
from scorewell.services.notes import Notes
from scorewell.services.plots.drawing import Drawing
from scorewell.services.uncertainty.methods import FamilyMetric, IntervalMethods
from scorewell.services.uncertainty.sample import FamilyRows


@dataclass(frozen=True)
class PlotKind:
    """One path under /plots."""

    request: type[RowsRequest]
    # Takes each model's findings by its name. None if they do not hold what the plot shows.
    drawing: Callable[[Mapping[str, Findings]], Drawing | None]
    # The metric whose value and interval the legend gives.
    legend_metric: str | None = None
    # Changes a request so that its findings hold what the plot shows.
    adjust: Callable[[Any], Any] = lambda request: request


class Family(ABC, Generic[FamilyRows, FamilyMetric]):
    """Methods that take a `request` get the family's own, or that of /compare or /gate, which has the same fields."""

    name: str
    # What `Rows.task` can be.
    tasks: tuple[str, ...]
    # The body and the reply of /metrics/<name>. A request that is a `Sampling` gets intervals, /compare and /gate.
    request: type[RowsRequest]
    reply: type[AnyBundle]
    # The fields of the request that belong to one model, and so stand under `models` when there are several.
    output_fields: tuple[str, ...] = ("y_pred",)
    # The fields that together name a row of the table. Joins are on their columns by default.
    key_fields: tuple[str, ...] = ()
    join_rules: type[JoinRules] = JoinRules
    # Reading options for the family's files, where the request does not set them.
    reading_defaults: Mapping[str, Any] = {}

    metrics: Sequence[FamilyMetric]
    # Common names that `metric_named` knows too. Generated clients can use only the names that are listed.
    further_metric_names: Sequence[str] = ()
    # For each task, the few metrics that a report leads with, and that /compare tests unless told otherwise.
    headlines: Mapping[str, Sequence[str]]
    # What other fields call a metric, for the hint after an unknown name.
    synonyms: Mapping[str, Sequence[str]] = {}
    # Setting one of these options asks for the metrics that it belongs to.
    selecting_options: frozenset[str] = frozenset()
    # Codes of notes that, where they name no metric, concern only the sections of `Details`.
    detail_note_codes: frozenset[str] = frozenset()

    intervals: IntervalMethods[FamilyRows, FamilyMetric] = IntervalMethods()
    plots: Mapping[str, PlotKind] = {}

    @abstractmethod
    def read(self, request: Any, models: dict[str, Wire], source: Source) -> Sequence[FamilyRows]:
        """Each model's checked rows. `models` are the parts of the request that hold predictions, by their pointers."""

    def read_units(self, request: Any, rows: FamilyRows, source: Source) -> Indices | None:
        """The unit that is resampled, for each row, numbered from 0. None where the rows are independent."""
        return source.kept_groups(request)

    def read_extras(self, request: Any, rows: FamilyRows, limits: Limits, n_models: int) -> Any:
        """What the request wants beside metrics, checked before anything is computed. `details` gets it back."""
        return None

    def options_used_by(self, extras: Any) -> Collection[str]:
        """Options of metrics that change the details too, and so have an effect whichever metrics are chosen."""
        return ()

    def details(self, rows: FamilyRows, metrics: Sequence[FamilyMetric], extras: Any, notes: Notes) -> Details:
        """Works out the family's own parts of a bundle, and notes the mistakes that the rows give away."""
        return Details()

    def row_losses(self, rows: FamilyRows) -> RowLosses:
        """A family whose request has `n_worst_rows` says here how wrong each row is."""
        raise NotImplementedError

    def metric_named(self, name: str) -> FamilyMetric | None:
        """A family may also make a metric from its name, as for a cut-off."""
        return self._metrics_by_name.get(name)

    def missing_input(self, metric: FamilyMetric, rows: FamilyRows) -> str | None:
        """What the request must add before a metric of this task can be computed, as a sentence."""
        return None

    def can_have_value(self, metric: FamilyMetric, rows: FamilyRows) -> bool:
        """False where the form of a model's outputs already shows that the metric will be undefined."""
        return True

    def title(self, task: str) -> str:
        return self.name.title()

    def drawings(self, models: Mapping[str, Findings]) -> Iterable[Drawing]:
        """The plots of a report. By default, every plot for a single model, and none for several."""
        if len(models) > 1:
            return ()
        return filter(None, (plot.drawing(models) for plot in self.plots.values()))

    @property
    def known_fields(self) -> Collection[str]:
        """In /compare and /gate, another family's field is refused unless it is one of these."""
        return self.request.model_fields

    @cached_property
    def has_intervals(self) -> bool:
        return issubclass(self.request, Sampling)

    @cached_property
    def options(self) -> frozenset[str]:
        return frozenset(option for metric in self.metrics for option in metric.options)

    @cached_property
    def usual_metrics(self) -> dict[str, list[FamilyMetric]]:
        return {task: [metric for metric in self.metrics if task in metric.usual] for task in self.tasks}

    @cached_property
    def _metrics_by_name(self) -> dict[str, FamilyMetric]:
        return {metric.name: metric for metric in self.metrics}
