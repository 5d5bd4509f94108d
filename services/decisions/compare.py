"""/compare: paired differences between models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from operator import attrgetter

from scorewell.schemas.base import Reply
from scorewell.schemas.decisions import CompareRequest
from scorewell.services.checkpoints import reserve
from scorewell.services.decisions.models import ModelFindings, check_baseline, headline_metrics, read_study
from scorewell.services.evaluation.slices import samples_of
from scorewell.services.families.findings import Measurements
from scorewell.services.families.slice import Slice
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.metric import Metric
from scorewell.services.notes import Notes
from scorewell.services.uncertainty.interval import Interval, interval_fields
from scorewell.services.uncertainty.intervals import uncertainties
from scorewell.services.uncertainty.reach import Reach, depth_of, two_sided_p
from scorewell.services.uncertainty.sample import Sample
from scorewell.services.uncertainty.uncertain import Uncertain

_BYTES_PER_COMPARISON = 1000
# As a normal score, about what a thousand resamples reach.
_DEEPEST_RESAMPLED = 3.3


@dataclass
class Comparison:
    model: str
    baseline: str
    metric: str
    # As `Metric.difference` gives it.
    difference: float | None
    interval: Interval | None = None
    p_value: float | None = None
    p_adjusted: float | None = None

    def reply(self) -> Reply:
        return {
            "model": self.model,
            "baseline": self.baseline,
            "metric": self.metric,
            "difference": self.difference,
            **interval_fields(self.interval),
            "p_value": self.p_value,
            "p_adjusted": self.p_adjusted,
        }


@dataclass
class SliceComparisons:
    slice: Slice
    n_samples: int
    comparisons: list[Comparison]
    notes: Notes

    def reply(self) -> Reply:
        return {
            **self.slice.reply(),
            "n_samples": self.n_samples,
            "comparisons": [comparison.reply() for comparison in self.comparisons],
            "notes": self.notes.reply(),
        }


@dataclass
class CompareFindings(ModelFindings):
    comparisons: list[Comparison]
    slices: list[SliceComparisons]

    def reply(self) -> Reply:
        return {
            "comparisons": [comparison.reply() for comparison in self.comparisons],
            **({"slices": [each.reply() for each in self.slices]} if self.slices else {}),
            "models": self.bundles(),
            **self.settings.reply(),
            "notes": self.notes.reply(),
        }


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        highest = max(highest, (len(ranked) - rank) * p)
        adjusted[index] = min(highest, 1.0)
    return adjusted


def _pairs(names: Sequence[str], baseline: str | None) -> list[tuple[int, int]]:
    """The positions of each model and of the one that it is compared with."""
    if baseline is None:
        return [(later, earlier) for earlier, later in combinations(range(len(names)), 2)]
    return [(position, names.index(baseline)) for position, name in enumerate(names) if name != baseline]


def _far_p_value(found: Uncertain) -> float | None:
    """Resamples show no p-value below one in their number, which an adjustment for many slices would use up."""
    p_value = found.p_value
    if p_value is None or not found.margins.method.is_random:
        return p_value
    reach = Reach.of(found)
    depth = depth_of(reach.below if found.value > 0 else reach.above, abs(found.value))
    return min(p_value, two_sided_p(depth)) if depth > _DEEPEST_RESAMPLED else p_value


@dataclass(frozen=True)
class _Comparer:
    names: list[str]
    pairs: list[tuple[int, int]]
    metrics: Sequence[Metric]
    confidence: float

    def on(
        self,
        sample: Sample | None,
        measured: Sequence[Measurements],
        notes: Notes,
        p_value: Callable[[Uncertain], float | None] = attrgetter("p_value"),
    ) -> list[Comparison]:
        """Every pair on one set of rows, which is None if it is empty. `measured` is of each model on these rows."""
        comparisons = []
        for model, other in self.pairs:
            reserve(_BYTES_PER_COMPARISON * len(self.metrics))
            own, others = measured[model].values, measured[other].values
            differences = {
                metric.name: metric.difference(own[metric.name], others[metric.name]) for metric in self.metrics
            }
            found = {} if sample is None else uncertainties(sample.of(model, other), self.metrics, differences, notes)
            for name, difference in differences.items():
                comparison = Comparison(self.names[model], self.names[other], name, difference)
                if difference is None:
                    notes.add("not_comparable", "A model has no value for this metric; its notes say why.", name)
                if uncertain := found.get(name):
                    comparison.interval, comparison.p_value = uncertain.interval(self.confidence), p_value(uncertain)
                comparisons.append(comparison)
        return comparisons


def _adjust(comparisons: Sequence[Comparison]) -> None:
    for comparison, adjusted in zip(comparisons, holm([each.p_value for each in comparisons]), strict=True):
        comparison.p_adjusted = adjusted


def compare(request: CompareRequest, source: Source) -> CompareFindings:
    names = list(request.models)
    check_baseline(request.baseline, names)
    study, settings = read_study(request, request.models, source)
    metrics = headline_metrics(study) if request.metrics is None else study.choose(request.metrics)
    study.refuse_idle_options(metrics)
    models = {name: study.findings(position, metrics, Notes()) for position, name in enumerate(names)}

    comparer = _Comparer(names, _pairs(names, request.baseline), metrics, request.confidence)
    comparisons = comparer.on(study.sample, [model.overall for model in models.values()], source.notes)
    _adjust(comparisons)
    slices = []
    for position, (part, within) in enumerate(samples_of(study.sample, study.slices)):
        measured, notes = [model.slices[position].measurements for model in models.values()], Notes()
        slices.append(
            SliceComparisons(part, measured[0].n_samples, comparer.on(within, measured, notes, _far_p_value), notes)
        )
    # The slices are adjusted among themselves, so that asking for them leaves the overall tests as they are.
    _adjust([comparison for each in slices for comparison in each.comparisons])
    return CompareFindings(settings, models, source.notes, comparisons, slices)
