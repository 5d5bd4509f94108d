"""/gate: rules that pass only when the rows are enough to show it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from scorewell.schemas.base import Reply
from scorewell.schemas.decisions import GateRequest, Model
from scorewell.services.checkpoints import reserve
from scorewell.services.decisions.gap_rules import check_gap
from scorewell.services.decisions.models import ModelFindings, check_baseline, read_study
from scorewell.services.decisions.rules import Check, CheckedRule, note_values
from scorewell.services.errors import Invalid, pointer_to
from scorewell.services.evaluation.slices import samples_of, why_empty
from scorewell.services.evaluation.study import Study
from scorewell.services.families.choosing import named_metrics
from scorewell.services.families.slice import Slice
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.metric import Metric, measure
from scorewell.services.metrics.values import comparable_numbers
from scorewell.services.notes import Note, Notes
from scorewell.services.uncertainty.interval import IntervalSettings
from scorewell.services.uncertainty.intervals import uncertainties
from scorewell.services.uncertainty.sample import Sample
from scorewell.services.uncertainty.uncertain import Uncertain

_WORST_FIRST = ("fail", "inconclusive", "pass", "skipped")
_BYTES_PER_CHECK = 2000


@dataclass
class RuleFindings:
    rule: CheckedRule
    # With `per_slice`, that of the worst slice.
    check: Check
    by_slice: Sequence[Check] = ()

    def reply(self) -> Reply:
        reply = self.rule.given.model_dump(exclude_none=True) | self.check.reply()
        if self.rule.given.per_slice:
            reply["slices"] = [check.reply() for check in self.by_slice]
        return reply


@dataclass
class GateFindings(ModelFindings):
    rules: list[RuleFindings]
    candidate: str
    baseline: str | None

    @property
    def verdict(self) -> str:
        return _worst_verdict(each.check for each in self.rules)

    def reply(self) -> Reply:
        return {
            "verdict": self.verdict,
            "rules": [each.reply() for each in self.rules],
            "candidate": self.candidate,
            "baseline": self.baseline,
            **self.settings.reply(),
            "models": self.bundles(),
            "notes": self.notes.reply(),
        }


@dataclass
class _Evidence:
    """Some metrics on one set of rows: the candidate's values, or their differences from the baseline's."""

    values: dict[str, float | None]
    uncertainties: dict[str, Uncertain | None]
    notes: Notes


def _evidence(sample: Sample, metrics: Sequence[Metric], *, relative: bool) -> _Evidence:
    notes, own = Notes(), measure(metrics, sample.rows)
    note_values(own, notes)
    if relative:
        baseline = measure(metrics, sample.models[1])
        note_values(baseline, notes)
        values = {metric.name: metric.difference(own[metric.name], baseline[metric.name]) for metric in metrics}
    else:
        sample = replace(sample, models=(sample.rows,))
        values = comparable_numbers(own)
    return _Evidence(values, uncertainties(sample, metrics, values, notes), notes)


def _distinct(metrics: Iterable[Metric]) -> list[Metric]:
    return list({metric.name: metric for metric in metrics}.values())


def _judge(rule: CheckedRule, evidence: _Evidence, n_rows: int, tail: float, n_checks: int) -> Check:
    name = rule.metric.name
    value, found = evidence.values[name], evidence.uncertainties[name]
    check = Check(n_rows, evidence.notes.about([name]))
    if value is not None:
        check.value = rule.judged(value)
    if found is not None:
        check.judge(rule, found, tail, n_checks)
    return check


def _check(
    rules: Sequence[CheckedRule], sample: Sample | None, tail: float, n_checks: int, part: Slice | None = None
) -> list[Check]:
    """The rules on one set of rows, which is None if it is empty."""
    reserve(_BYTES_PER_CHECK * len(rules))
    if sample is None:
        checks = [Check(0, [Note(*why_empty(part), [rule.metric.name])]) for rule in rules]
        support = 0
    else:
        # Rules of one kind share their resamples.
        evidence = {}
        for relative in (False, True):
            if metrics := _distinct(rule.metric for rule in rules if rule.is_relative == relative):
                evidence[relative] = _evidence(sample, metrics, relative=relative)
        n_rows = sample.rows.n_observations
        checks = [_judge(rule, evidence[rule.is_relative], n_rows, tail, n_checks) for rule in rules]
        support = sample.methods.support(sample)
    for rule, check in zip(rules, checks, strict=True):
        check.slice, min_support = part, rule.given.min_support
        if check.verdict == "inconclusive" and min_support is not None and support < min_support:
            check.verdict = "skipped"
    return checks


def _worst_verdict(checks: Iterable[Check]) -> str:
    return min((check.verdict for check in checks), key=_WORST_FIRST.index)


def _worst_check(rule: CheckedRule, checks: Sequence[Check]) -> Check:
    verdict = _worst_verdict(checks)
    deciding = [check for check in checks if check.verdict == verdict]
    worst = max(deciding, key=lambda check: -math.inf if check.value is None else rule.badness(check.value))
    # A rule that skipped every slice has shown nothing.
    return replace(worst, verdict="inconclusive") if verdict == "skipped" else worst


def _apply(rules: Sequence[CheckedRule], study: Study, settings: IntervalSettings) -> list[RuleFindings]:
    tail = (1 - settings.confidence) / 2
    overall = {position: rule for position, rule in enumerate(rules) if not rule.given.per_slice and not rule.is_gap}
    sliced = {position: rule for position, rule in enumerate(rules) if rule.given.per_slice}
    findings = {
        position: RuleFindings(rule, check_gap(rule, study.sample.of(0), settings))
        for position, rule in enumerate(rules)
        if rule.is_gap
    }
    for position, check in zip(overall, _check(list(overall.values()), study.sample, tail, 1), strict=True):
        findings[position] = RuleFindings(rules[position], check)
    if sliced:
        by_slice: dict[int, list[Check]] = {position: [] for position in sliced}
        for part, within in samples_of(study.sample, study.slices):
            checks = _check(list(sliced.values()), within, tail, len(study.slices), part)
            for position, check in zip(sliced, checks, strict=True):
                by_slice[position].append(check)
        for position, rule in sliced.items():
            findings[position] = RuleFindings(rule, _worst_check(rule, by_slice[position]), by_slice[position])
    return [findings[position] for position in range(len(rules))]


def _candidate_first(request: GateRequest) -> dict[str, Model] | None:
    if request.models is None:
        if request.baseline is not None:
            raise Invalid.at("/baseline", "A baseline is one of models, which then holds the candidate too.")
        return None
    check_baseline(request.baseline, list(request.models))
    candidates = {name: model for name, model in request.models.items() if name != request.baseline}
    if len(candidates) != 1:
        raise Invalid.at("/baseline", "A gate judges one candidate. With two models, baseline names the other one.")
    return candidates | request.models


def gate(request: GateRequest, source: Source) -> GateFindings:
    given_models = _candidate_first(request)
    names = list(given_models or ["candidate"])
    study, settings = read_study(request, given_models, source)
    rules = [
        CheckedRule.read(rule, pointer_to("/rules", index), study, source) for index, rule in enumerate(request.rules)
    ]
    further = named_metrics(study.family, request.metrics or [], study.sample.rows)
    reported = _distinct([*(rule.metric for rule in rules), *further])
    study.refuse_idle_options(reported)

    results = _apply(rules, study, settings)
    models = {}
    for position, (name, rows) in enumerate(zip(names, study.sample.models, strict=True)):
        possible = [metric for metric in reported if not study.family.missing_input(metric, rows)]
        models[name] = study.findings(position, possible, Notes(), with_intervals=False)
    return GateFindings(settings, models, source.notes, results, names[0], request.baseline)
