"""/gate: rules that pass only when the rows are enough to show it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from schemas.base import Reply, Wire
from schemas.decisions import GateRequest, Model, Rule
from services.errors import Invalid, pointer_to
from services.inference.compare import baseline_position, differences
from services.inference.intervals import Uncertain, finite, uncertainties
from services.inference.sample import Sample
from services.inference.slices import EMPTY_SLICE, samples_of
from services.inference.study import Study
from services.inputs.source import Source
from services.metrics.metric import Metric
from services.metrics.registry import choose, evaluate, find, obstacle
from services.notes import Notes

_WORST_FIRST = ("fail", "inconclusive", "pass")


@dataclass(frozen=True)
class _Rule:
    given: Rule
    metric: Metric
    limit: float

    @property
    def is_relative(self) -> bool:
        return self.given.max_degradation is not None

    @property
    def side(self) -> int:
        """1 if values must stay below the limit, -1 if above."""
        return 1 if self.given.min is None else -1


def _read_rule(rule: Rule, pointer: str, sample: Sample, has_slices: bool) -> _Rule:
    kinds = [name for name in ("min", "max", "max_degradation") if rule.given(name)]
    if len(kinds) != 1:
        raise Invalid.at(pointer, "A rule has exactly one of min, max and max_degradation.")
    is_relative, limit = kinds == ["max_degradation"], getattr(rule, kinds[0])
    if is_relative and len(sample.models) < 2:
        raise Invalid.at(f"{pointer}/max_degradation", "This needs a baseline: a second model, named in baseline.")
    if rule.per_slice and not has_slices:
        raise Invalid.at(f"{pointer}/per_slice", "This needs slices.")
    metric = find(rule.metric, sample.rows, f"{pointer}/metric")
    low, high = metric.range
    if is_relative:
        find(rule.metric, sample.models[1], f"{pointer}/metric")
    if not (abs(limit) < high - low if is_relative else low <= limit <= high):
        raise Invalid.at(
            f"{pointer}/{kinds[0]}", f"{metric.name} lies between {low:g} and {high:g}; 80% is written 0.8."
        )
    return _Rule(rule, metric, limit)


def _judge(rule: _Rule, found: Uncertain, n_rows: int, tail: float, n_checks: int) -> Reply:
    """A pass needs every slice to pass, so only the bound that can fail a rule is widened for their number."""
    flip = -1 if rule.is_relative and rule.metric.higher_is_better else 1
    both = found.bounds(tail), found.bounds(tail / n_checks, exact=True)
    near, far = (sorted(flip * bound + 0.0 for bound in bounds) for bounds in both)
    low, high = (far[0], near[1]) if rule.side == 1 else (near[0], far[1])
    value, (best, worst) = flip * found.value + 0.0, (low, high)[:: rule.side]
    margin = rule.side * (rule.limit - value)
    passes, fails = rule.side * (rule.limit - worst) >= 0, rule.side * (best - rule.limit) > 0
    verdict = "pass" if passes else "fail" if fails else "inconclusive"
    rows_needed = None
    if verdict == "inconclusive" and margin:
        # Intervals narrow with the root of the number of rows.
        needed = n_rows * (ratio := ((worst if margin > 0 else best) - value) / margin) * ratio
        rows_needed = math.ceil(round(needed + 1, 1 - int(math.log10(needed)))) if needed < 1e15 else None
    figures = {"value": value, "low": finite(low), "high": finite(high), "method": found.estimate.method}
    return {"verdict": verdict, **figures, "rows_needed": rows_needed and max(rows_needed, n_rows + 1)}


def _check(rules: Sequence[_Rule], sample: Sample | None, confidence: float, n_checks: int) -> list[Reply]:
    """The rules on one set of rows. Those of a kind share their resamples."""
    n_rows, checks = 0 if sample is None else len(sample.rows), {}
    for relative in {rule.is_relative for rule in rules}:
        metrics = list({rule.metric.name: rule.metric for rule in rules if rule.is_relative == relative}.values())
        notes, values, found = Notes(), {}, {}
        if sample is None:
            notes.add(*EMPTY_SLICE, *(metric.name for metric in metrics))
        else:
            judged = replace(sample, models=sample.models[: 1 + relative])
            own, *baseline = (evaluate(metrics, model, notes) for model in judged.models)
            values = differences(own, *baseline) if relative else own
            found = uncertainties(judged, metrics, values, notes)
        for index, rule in enumerate(rules):
            if rule.is_relative != relative:
                continue
            name, value = rule.metric.name, values.get(rule.metric.name)
            if value is not None and relative and rule.metric.higher_is_better:
                value = 0.0 - value
            check = {
                "verdict": "inconclusive",
                "value": value,
                **dict.fromkeys(("low", "high", "method", "rows_needed")),
            }
            if uncertain := found.get(name):
                check = _judge(rule, uncertain, n_rows, (1 - confidence) / 2, n_checks)
            own_notes = [note | {"metrics": [name]} for note in notes.reply() if name in note["metrics"]]
            checks[index] = check | {"n_samples": n_rows, "notes": own_notes}
    return [checks[index] for index in range(len(rules))]


def _worst_verdict(checks: Iterable[Reply]) -> str:
    return min((check["verdict"] for check in checks), key=_WORST_FIRST.index)


def _worst_slice(rule: _Rule, checks: list[Reply]) -> Reply:
    verdict = _worst_verdict(checks)
    deciding = (check for check in checks if check["verdict"] == verdict)
    return max(deciding, key=lambda check: math.inf if check["value"] is None else rule.side * check["value"])


def _models(request: GateRequest) -> dict[str, tuple[str, Wire]]:
    """Each model's pointer and outputs by its name, the candidate first."""
    if request.models is None:
        baseline_position(request.baseline, [])
        return {"candidate": ("", request)}
    for name in filter(request.given, Model.model_fields):
        raise Invalid.at(f"/{name}", f"{name} has no effect beside models. Move it into a model.")
    names = list(request.models)
    if (baseline_position(request.baseline, names) is None) != (len(names) == 1):
        raise Invalid.at("/baseline", "A gate judges one candidate. With two models, baseline names the other one.")
    names.sort(key=lambda name: name == request.baseline)
    return {name: (pointer_to("/models", name), request.models[name]) for name in names}


def gate(request: GateRequest, source: Source) -> Reply:
    models = _models(request)
    study = Study.read(request, dict(models.values()), source)
    sample, slices = study.sample, study.slices
    rules = [_read_rule(rule, pointer_to("/rules", i), sample, bool(slices)) for i, rule in enumerate(request.rules)]
    reported = {
        metric.name: metric for metric in [*(r.metric for r in rules), *choose(request.metrics or [], sample.rows)]
    }
    study.refuse_idle_options(list(reported.values()))

    overall = iter(_check([rule for rule in rules if not rule.given.per_slice], sample, request.confidence, 1))
    sliced_rules = [rule for rule in rules if rule.given.per_slice]
    by_slice = [
        [check | {"slice": part.name} for check in _check(sliced_rules, within, request.confidence, len(slices))]
        for part, within in samples_of(sample, slices if sliced_rules else [])
    ]
    by_rule, results = iter(zip(*by_slice, strict=True)), []
    for rule in rules:
        checks = list(next(by_rule)) if rule.given.per_slice else None
        outcome = next(overall) if checks is None else _worst_slice(rule, checks) | {"slices": checks}
        results.append(rule.given.model_dump(exclude_none=True) | outcome)
    bundles = {
        name: study.bundle(
            position, [m for m in reported.values() if not obstacle(m, sample.models[position])], Notes(), None
        )
        for position, name in enumerate(models)
    }
    reply = {
        "verdict": _worst_verdict(results),
        "rules": results,
        "candidate": next(iter(models)),
        "baseline": request.baseline,
    }
    return reply | study.sampling | {"models": bundles, "notes": source.notes.reply()}
