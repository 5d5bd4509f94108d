"""/gate: rules that pass only when the rows are enough to show it."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from scorewell.schemas.base import Reply
from scorewell.schemas.decisions import GateRequest, Model, Rule
from scorewell.services.checkpoints import reserve
from scorewell.services.decisions.compare import baseline_position, differences
from scorewell.services.errors import Invalid, pointer_to
from scorewell.services.evaluation.slices import EMPTY_SLICE, samples_of
from scorewell.services.evaluation.study import Study
from scorewell.services.families.choosing import choose, evaluate, find, obstacle
from scorewell.services.families.classification.ratios import measured
from scorewell.services.families.classification.rows import Classification
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.metric import Metric
from scorewell.services.notes import Notes
from scorewell.services.uncertainty.intervals import uncertainties
from scorewell.services.uncertainty.sample import Sample
from scorewell.services.uncertainty.uncertain import Uncertain, finite

_WORST_FIRST = ("fail", "inconclusive", "pass", "skipped")
_UNDECIDED: Reply = {"verdict": "inconclusive", **dict.fromkeys(("value", "low", "high", "method", "rows_needed"))}
# How many times as many rows are tried for settling a rule, in steps of 2%.
_GROWTHS = [1.02**step for step in range(1, 1200)]
_BYTES_PER_CHECK = 2000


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

    def judged(self, value: float) -> float:
        """What the limit applies to: a metric as it is, and a difference as how much worse it is."""
        return (-value if self.is_relative and self.metric.higher_is_better else value) + 0.0


def _read_rule(rule: Rule, pointer: str, sample: Sample, has_slices: bool) -> _Rule:
    kinds = [name for name in ("min", "max", "max_degradation") if rule.given(name)]
    if len(kinds) != 1:
        raise Invalid.at(pointer, "A rule has exactly one of min, max and max_degradation.")
    is_relative, limit = kinds == ["max_degradation"], getattr(rule, kinds[0])
    if is_relative and len(sample.models) < 2:
        raise Invalid.at(f"{pointer}/max_degradation", "This needs a baseline: a second model, named in baseline.")
    if rule.per_slice and not has_slices:
        raise Invalid.at(f"{pointer}/per_slice", "This needs slices.")
    if rule.given("min_support") and not rule.per_slice:
        raise Invalid.at(f"{pointer}/min_support", "min_support has no effect without per_slice.")
    metric = find(rule.metric, sample.rows, f"{pointer}/metric")
    low, high = metric.range
    if is_relative:
        find(rule.metric, sample.models[1], f"{pointer}/metric")
    if not (abs(limit) < high - low if is_relative else low <= limit <= high):
        raise Invalid.at(
            f"{pointer}/{kinds[0]}", f"{metric.name} lies between {low:g} and {high:g}; 80% is written 0.8."
        )
    return _Rule(rule, metric, limit)


def _verdict(rule: _Rule, found: Uncertain, tail: float, n_checks: int) -> tuple[str, float, float]:
    """A pass needs every slice to pass, so only the bound that can fail a rule is widened for their number."""
    both = found.bounds(tail), found.bounds(tail / n_checks, exact=True)
    near, far = (sorted(map(rule.judged, bounds)) for bounds in both)
    low, high = (far[0], near[1]) if rule.side == 1 else (near[0], far[1])
    best, worst = (low, high) if rule.side == 1 else (high, low)
    passes, fails = rule.side * (rule.limit - worst) >= 0, rule.side * (best - rule.limit) > 0
    return "pass" if passes else "fail" if fails else "inconclusive", low, high


def _judge(rule: _Rule, found: Uncertain, n_rows: int, tail: float, n_checks: int) -> Reply:
    def settles(times: float) -> bool:
        return _verdict(rule, found.grown(times), tail, n_checks)[0] != "inconclusive"

    verdict, low, high = _verdict(rule, found, tail, n_checks)
    check: Reply = {"verdict": verdict, "low": finite(low), "high": finite(high), "method": found.estimate.method}
    if verdict == "inconclusive" and rule.judged(found.value) != rule.limit and settles(_GROWTHS[-1]):
        needed = n_rows * _GROWTHS[bisect_left(_GROWTHS, True, key=settles)]
        two_digits = 10 ** max(int(math.log10(needed)) - 1, 0)
        check["rows_needed"] = math.ceil(needed / two_digits) * two_digits
    return check


def _support(sample: Sample | None) -> int:
    if sample is not None and isinstance(sample.rows, Classification) and sample.rows.task == "binary":
        return int(sample.rows.class_observations.min())
    return 0 if sample is None else sample.rows.n_observations


def _check(rules: Sequence[_Rule], sample: Sample | None, confidence: float, n_checks: int) -> list[Reply]:
    """The rules on one set of rows. Those of a kind share their resamples."""
    n_rows, checks = 0 if sample is None else sample.rows.n_observations, {}
    for relative in {rule.is_relative for rule in rules}:
        metrics = list({rule.metric.name: rule.metric for rule in rules if rule.is_relative == relative}.values())
        notes, values, found = Notes(), {}, {}
        if sample is None:
            notes.add(*EMPTY_SLICE, *(metric.name for metric in metrics))
        else:
            judged = replace(sample, models=sample.models[: 1 + relative])
            own, *baseline = (evaluate(metrics, model, notes) for model in judged.models)
            values = measured(differences(own, *baseline) if relative else own, notes.reply())
            found = uncertainties(judged, metrics, values, notes)
        for index, rule in enumerate(rules):
            if rule.is_relative != relative:
                continue
            reserve(_BYTES_PER_CHECK)
            name, value = rule.metric.name, values.get(rule.metric.name)
            check = _UNDECIDED | {"value": None if value is None else rule.judged(value)}
            if uncertain := found.get(name):
                check |= _judge(rule, uncertain, n_rows, (1 - confidence) / 2, n_checks)
            if check["verdict"] == "inconclusive" and _support(sample) < (rule.given.min_support or 0):
                check["verdict"] = "skipped"
            own_notes = [note | {"metrics": [name]} for note in notes.reply() if name in note["metrics"]]
            for note in own_notes if value is None else ():
                if note["code"] == "zero_division":
                    note["message"] = f"{name} is 0/0 on these rows, so it cannot be judged."
            checks[index] = check | {"n_samples": n_rows, "notes": own_notes}
    return [checks[index] for index in range(len(rules))]


def _worst_verdict(checks: Iterable[Reply]) -> str:
    return min((check["verdict"] for check in checks), key=_WORST_FIRST.index)


def _worst_slice(rule: _Rule, checks: list[Reply]) -> Reply:
    verdict = _worst_verdict(checks)
    deciding = (check for check in checks if check["verdict"] == verdict)
    worst = max(deciding, key=lambda check: -math.inf if check["value"] is None else rule.side * check["value"])
    # A rule that skipped every slice has shown nothing.
    return worst | {"verdict": "inconclusive"} if verdict == "skipped" else worst


def _candidate_first(request: GateRequest) -> dict[str, Model] | None:
    if request.models is None:
        if request.baseline is not None:
            raise Invalid.at("/baseline", "A baseline is one of models, which then holds the candidate too.")
        return None
    if (baseline_position(request.baseline, list(request.models)) is None) != (len(request.models) == 1):
        raise Invalid.at("/baseline", "A gate judges one candidate. With two models, baseline names the other one.")
    return dict(sorted(request.models.items(), key=lambda model: model[0] == request.baseline))


def gate(request: GateRequest, source: Source) -> Reply:
    models = _candidate_first(request)
    study, names = Study.read(request, source, models), list(models or ["candidate"])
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
        for position, name in enumerate(names)
    }
    reply = {
        "verdict": _worst_verdict(results),
        "rules": results,
        "candidate": names[0],
        "baseline": request.baseline,
    }
    return reply | study.sampling | {"models": bundles, "notes": source.notes.reply()}
