"""What /compare and /gate share: reading several models of one family, and what is found about each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from scorewell.schemas.base import Reply, Wire
from scorewell.schemas.decisions import DecisionRequest
from scorewell.services.errors import Invalid, unknown
from scorewell.services.evaluation.report import report_drawings
from scorewell.services.evaluation.study import Study, by_pointer
from scorewell.services.families.family import Family
from scorewell.services.families.findings import Findings
from scorewell.services.families.table import comparable_families
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.metric import Metric
from scorewell.services.notes import Notes
from scorewell.services.plots.drawing import Drawing
from scorewell.services.uncertainty.interval import IntervalSettings


def check_baseline(baseline: str | None, names: Sequence[str]) -> None:
    if baseline is not None and baseline not in names:
        raise Invalid.at("/baseline", unknown("model", baseline, names))


def _refuse_foreign_fields(family: Family, parts: Mapping[str, Wire]) -> None:
    every_field = [name for other in comparable_families().values() for name in other.request.model_fields]
    known = family.known_fields
    for pointer, part in parts.items():
        for name in every_field:
            if part.given(name) and name not in known:
                raise Invalid.at(f"{pointer}/{name}", f"{name} has no effect in {family.name}.")


def headline_metrics(study: Study) -> list[Metric]:
    """Those that every model can have a value of. If there are none, those whose notes will say why."""
    family, models = study.family, study.sample.models
    headlines = filter(None, map(family.metric_named, family.headlines[models[0].task]))
    usable = [metric for metric in headlines if not any(family.missing_input(metric, model) for model in models)]
    defined = [metric for metric in usable if all(family.can_have_value(metric, model) for model in models)]
    return [metric.aimed(models[0]) for metric in defined or usable]


def study_of_task(request: DecisionRequest, models: Mapping[str, Wire] | None, source: Source) -> Study:
    """Without `models`, the request holds one model's outputs itself."""
    families = comparable_families()
    if request.task not in families:
        raise Invalid.at("/task", unknown("task", request.task, families))
    family, parts = families[request.task], by_pointer(request, models, source.limits)
    _refuse_foreign_fields(family, {"": request, **parts})
    return Study.read(family, request, parts, source)


def read_study(
    request: DecisionRequest, models: Mapping[str, Wire] | None, source: Source
) -> tuple[Study, IntervalSettings]:
    study = study_of_task(request, models, source)
    assert study.settings is not None, "a decision always has a confidence"
    return study, study.settings


@dataclass
class ModelFindings:
    settings: IntervalSettings
    # By name. In a gate, the candidate comes first.
    models: dict[str, Findings]
    # Those on the request as a whole.
    notes: Notes

    @property
    def first(self) -> Findings:
        return next(iter(self.models.values()))

    def bundles(self) -> Reply:
        return {name: findings.reply() for name, findings in self.models.items()}

    def drawings(self) -> Iterable[Drawing]:
        return report_drawings(self.models)
