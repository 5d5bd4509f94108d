"""/metrics: from a request to what is found about its model."""

from typing import Any

from scorewell.services.evaluation.study import Study
from scorewell.services.families.family import Family
from scorewell.services.families.findings import Findings
from scorewell.services.inputs.source import Source


def evaluate(family: Family, request: Any, source: Source) -> Findings:
    study = Study.read(family, request, {"": request}, source)
    metrics = study.choose(request.metrics)
    study.refuse_idle_options(metrics)
    return study.findings(0, metrics, source.notes)
