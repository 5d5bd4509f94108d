"""/compare: paired differences between models."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from scorewell.schemas.base import Reply
from scorewell.schemas.decisions import CompareRequest
from scorewell.services.checkpoints import reserve
from scorewell.services.decisions.models import ModelFindings, check_baseline, read_study
from scorewell.services.evaluation.study import Study
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.metric import Metric
from scorewell.services.notes import Notes
from scorewell.services.uncertainty.interval import Interval, interval_fields
from scorewell.services.uncertainty.intervals import uncertainties

_BYTES_PER_COMPARISON = 1000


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
class CompareFindings(ModelFindings):
    comparisons: list[Comparison]

    def reply(self) -> Reply:
        return {
            "comparisons": [comparison.reply() for comparison in self.comparisons],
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


def _headline_metrics(study: Study) -> list[Metric]:
    """Those that every model can have a value of. If there are none, those whose notes will say why."""
    family, models = study.family, study.sample.models
    headlines = filter(None, map(family.metric_named, family.headlines[models[0].task]))
    usable = [metric for metric in headlines if not any(family.missing_input(metric, model) for model in models)]
    defined = [metric for metric in usable if all(family.can_have_value(metric, model) for model in models)]
    return defined or usable


def _pairs(names: Sequence[str], baseline: str | None) -> list[tuple[int, int]]:
    """The positions of each model and of the one that it is compared with."""
    if baseline is None:
        return [(later, earlier) for earlier, later in combinations(range(len(names)), 2)]
    return [(position, names.index(baseline)) for position, name in enumerate(names) if name != baseline]


def compare(request: CompareRequest, source: Source) -> CompareFindings:
    names = list(request.models)
    check_baseline(request.baseline, names)
    study, settings = read_study(request, request.models, source)
    metrics = _headline_metrics(study) if request.metrics is None else study.choose(request.metrics)
    study.refuse_idle_options(metrics)
    models = {name: study.findings(position, metrics, Notes()) for position, name in enumerate(names)}

    comparisons = []
    for model, other in _pairs(names, request.baseline):
        reserve(_BYTES_PER_COMPARISON * len(metrics))
        own_values, other_values = models[names[model]].overall.values, models[names[other]].overall.values
        differences = {
            metric.name: metric.difference(own_values[metric.name], other_values[metric.name]) for metric in metrics
        }
        for name, found in uncertainties(study.of(model, other), metrics, differences, source.notes).items():
            comparison = Comparison(names[model], names[other], name, differences[name])
            if comparison.difference is None:
                source.notes.add("not_comparable", "A model has no value for this metric; its notes say why.", name)
            if found is not None:
                comparison.interval, comparison.p_value = found.interval(request.confidence), found.p_value
            comparisons.append(comparison)
    for comparison, adjusted in zip(comparisons, holm([each.p_value for each in comparisons]), strict=True):
        comparison.p_adjusted = adjusted
    return CompareFindings(settings, models, source.notes, comparisons)
