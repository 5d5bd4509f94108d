"""/compare: paired differences between models."""

from collections.abc import Sequence
from itertools import combinations

from scorewell.schemas.base import Reply
from scorewell.schemas.decisions import CompareRequest
from scorewell.services.checkpoints import reserve
from scorewell.services.errors import Invalid, unknown
from scorewell.services.evaluation.study import Study
from scorewell.services.families.choosing import HEADLINES, METRICS, obstacle
from scorewell.services.families.classification.ratios import measured
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Values
from scorewell.services.notes import Notes
from scorewell.services.uncertainty.intervals import uncertainties
from scorewell.services.uncertainty.uncertain import finite

_BYTES_PER_COMPARISON = 1000


def baseline_position(baseline: str | None, names: Sequence[str]) -> int | None:
    if baseline is not None and baseline not in names:
        raise Invalid.at("/baseline", unknown("model", baseline, names))
    return None if baseline is None else names.index(baseline)


def differences(values: Values, baseline: Values) -> Values:
    pairs = ((name, value, baseline[name]) for name, value in values.items())
    return {name: None if a is None or b is None else finite(a - b) for name, a, b in pairs}


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        adjusted[index] = highest = min(max(highest, (len(ranked) - rank) * p), 1.0)
    return adjusted


def _metrics(request: CompareRequest, study: Study) -> list[Metric]:
    models = study.sample.models
    if request.metrics is not None:
        return study.choose(request.metrics)
    headlines = [METRICS[name] for name in HEADLINES[models[0].task]]
    usable = [metric for metric in headlines if not any(obstacle(metric, model) for model in models)]
    predicts = all(getattr(model, "pred", None) is not None for model in models)
    probabilities = all(getattr(model, "probabilities", False) for model in models)
    defined = [m for m in usable if {"predictions": predicts, "probabilities": probabilities}.get(m.needs, True)]
    return defined or usable


def compare(request: CompareRequest, source: Source) -> Reply:
    names = list(request.models)
    baseline = baseline_position(request.baseline, names)
    study = Study.read(request, source, request.models)
    metrics = _metrics(request, study)
    study.refuse_idle_options(metrics)
    bundles = [study.bundle(position, metrics, Notes(), request.confidence) for position in range(len(names))]
    if baseline is None:
        pairs = [(later, earlier) for earlier, later in combinations(range(len(names)), 2)]
    else:
        pairs = [(position, baseline) for position in range(len(names)) if position != baseline]

    comparisons: list[Reply] = []
    for model, other in pairs:
        reserve(_BYTES_PER_COMPARISON * len(metrics))
        values = differences(*(measured(bundles[each]["metrics"], bundles[each]["notes"]) for each in (model, other)))
        for name, found in uncertainties(study.of(model, other), metrics, values, source.notes).items():
            if values[name] is None:
                source.notes.add("not_comparable", "A model has no value for this metric; its notes say why.", name)
            interval = found.interval(request.confidence) if found else dict.fromkeys(("low", "high", "method"))
            entry: Reply = {"model": names[model], "baseline": names[other], "metric": name, "difference": values[name]}
            comparisons.append(entry | interval | {"p_value": found.p_value if found else None})
    for entry, adjusted in zip(comparisons, holm([entry["p_value"] for entry in comparisons]), strict=True):
        entry["p_adjusted"] = adjusted
    reply = {"comparisons": comparisons, "models": dict(zip(names, bundles, strict=True))}
    return reply | study.sampling | {"notes": source.notes.reply()}
