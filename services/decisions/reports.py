"""The reports of comparisons and gates."""

from collections import defaultdict
from functools import partial

from scorewell.services.decisions.compare import CompareFindings, Comparison
from scorewell.services.decisions.conclusions import comparison_conclusions
from scorewell.services.decisions.gate import GateFindings, RuleFindings
from scorewell.services.decisions.models import ModelFindings
from scorewell.services.decisions.rules import Check, CheckedRule
from scorewell.services.evaluation.report import count_rows, describe_rows
from scorewell.services.evaluation.slice_report import changes_sections, gaps_sections, slice_notes, slices_section
from scorewell.services.metrics.metric import Direction
from scorewell.services.notes import Note
from scorewell.services.reports.formats import Formats
from scorewell.services.reports.sections import Report, Section, merged_note_lines, note_line
from scorewell.services.reports.values import (
    interval_title,
    limit_text,
    method_title,
    number_beside,
    p_text,
    seed_caption,
    span,
    value_text,
)
from scorewell.services.wording import in_words, number, spelt

_MOST_NAMES = 4


def _sentences(*texts: str) -> str:
    return " ".join(text for text in texts if text)


def _judges_predictions(findings: ModelFindings) -> bool:
    return any(metric.needs == "predictions" for model in findings.models.values() for metric in model.metrics)


def _settings_caption(findings: ModelFindings) -> str:
    """How each model's predictions were made, as in "Thresholds: new 0.7, old 0.5."."""
    if not _judges_predictions(findings):
        return ""
    by_setting = defaultdict(list)
    for name, model in findings.models.items():
        for setting, value in model.details.settings().items():
            by_setting[setting].append(f"{name} {value:g}")
    return " ".join(f"{setting.title()}s: {', '.join(used)}." for setting, used in by_setting.items())


def _sizes_caption(findings: ModelFindings) -> str:
    aimed = [metric for metric in findings.first.metrics if metric.better is Direction.NEAREST_ZERO]
    distances = [f"how far {metric.name} lies from {metric.target:g}" for metric in aimed]
    return f"Models are compared by {' and '.join(distances)}." if aimed else ""


def _model_notes(findings: ModelFindings) -> list[str]:
    # A model also has notes on its details, which these reports leave out.
    idle_codes = set(findings.first.family.detail_note_codes)
    if not _judges_predictions(findings):
        idle_codes.add("no_better_than_baseline")

    def is_shown(note: Note) -> bool:
        return bool(note.metrics) or note.code not in idle_codes

    own = [(name, filter(is_shown, model.overall.notes)) for name, model in findings.models.items()]
    return [*map(note_line, findings.notes), *merged_note_lines(own)]


def _worst_rows_sections(findings: ModelFindings) -> list[Section]:
    models = findings.models.items()
    return [model.worst_rows.section(f"Worst rows of {name}") for name, model in models if model.worst_rows]


def _values_section(findings: CompareFindings) -> Section:
    rows, intervals = [], [comparison.interval for comparison in findings.comparisons]
    for metric in findings.first.metrics:
        for name, model in findings.models.items():
            value, interval = model.overall.values[metric.name], model.overall.interval(metric.name)
            rows.append([name, metric.name, value_text(value), span(interval), method_title(interval)])
            intervals.append(interval)
    caption = _sentences(_settings_caption(findings), seed_caption(findings.settings, intervals))
    return Section(
        "Models", ["model", "metric", "value", interval_title(findings.settings), "method"], rows, 2, caption
    )


def _difference_row(comparison: Comparison) -> list[str]:
    return [
        f"{comparison.model} minus {comparison.baseline}",
        comparison.metric,
        number(comparison.difference),
        span(comparison.interval),
        p_text(comparison.p_value),
        p_text(comparison.p_adjusted),
        method_title(comparison.interval),
    ]


def _differences_section(findings: CompareFindings, title: str, leading: list[str], rows: list[list[str]]) -> Section:
    header = [*leading, "pair", "metric", "difference", interval_title(findings.settings), "p", "adjusted p", "method"]
    tests = "Two-sided tests on the same rows, Holm-adjusted over this table. The intervals are not adjusted."
    return Section(title, header, rows, len(leading) + 2, _sentences(tests, _sizes_caption(findings)))


def _slice_sections(findings: CompareFindings) -> list[Section]:
    if not findings.slices:
        return []
    rows = [[each.slice.title, *_difference_row(pair)] for each in findings.slices for pair in each.comparisons]
    sections = [_differences_section(findings, "Differences by slice", ["slice"], rows)]
    for name, model in findings.models.items():
        sections += changes_sections(model, f"Changes of {name}") + gaps_sections(model, f"Gaps of {name}")
        sections.append(slices_section(model, f"Slices of {name}"))
    return sections


def _comparison_report(findings: CompareFindings) -> Report:
    on_slices = [line for model in findings.models.values() for line in slice_notes(model)]
    on_slices += merged_note_lines((each.slice.title, each.notes) for each in findings.slices)
    differences = _differences_section(findings, "Differences", [], list(map(_difference_row, findings.comparisons)))
    names = in_words(list(findings.models), _MOST_NAMES)
    finding, conclusions = comparison_conclusions(findings)
    return Report(
        "Model comparison",
        describe_rows(findings.first, findings.settings),
        leads=[_values_section(findings), differences],
        sections=_slice_sections(findings) + _worst_rows_sections(findings),
        notes=[*_model_notes(findings), *dict.fromkeys(on_slices)],
        subject=f"The models {names} were compared on {count_rows(findings.first)}",
        finding=finding,
        conclusions=conclusions,
    )


def gap_ends(check: Check) -> str:
    gap = check.gap
    return "" if gap is None else f" (highest: {spelt(gap.highest.value)}, lowest: {spelt(gap.lowest.value)})"


def rule_text(findings: RuleFindings) -> str:
    rule = findings.rule
    if rule.is_relative:
        bound = "worse by at most"
    elif rule.is_gap:
        bound = f"gap by {rule.given.by} at most"
    elif rule.is_minimum:
        bound = "at least"
    else:
        bound = "at most"
    text = f"{rule.metric.name} {bound} {limit_text(rule.limit)}"
    if rule.given.per_slice:
        text += " in every slice"
    if n_skipped := sum(check.verdict == "skipped" for check in findings.by_slice):
        text += f" but {n_skipped:,} too small"
    if findings.check.skipped:
        text += f", without {len(findings.check.skipped):,} too small"
    return text


def check_figures(rule: CheckedRule, check: Check) -> tuple[str, str]:
    """The value and its interval, with the digits that it takes to see the verdict."""
    beside_limit = partial(number_beside, rule.limit)
    if not rule.is_relative:
        return "n/a" if check.value is None else beside_limit(check.value), span(check.interval, beside_limit)

    def change(worse_by: float) -> str:
        if worse_by == 0:
            return "no change"
        return f"{'worse' if worse_by > 0 else 'better'} by {beside_limit(worse_by).removeprefix('-')}"

    return "n/a" if check.value is None else change(check.value), span(check.interval, change)


def _check_row(rule: CheckedRule, check: Check, title: str) -> list[str]:
    needed = f"about {check.rows_needed:,}" if check.rows_needed else ""
    return [check.verdict, title, *check_figures(rule, check), number(check.n_samples), needed]


def _checks_section(findings: GateFindings, title: str, what: str, rows: list[list[str]], caption: str) -> Section:
    noun = findings.first.family.intervals.row_noun
    header = ["verdict", what, "value", interval_title(findings.settings), noun, f"{noun} to settle"]
    return Section(title, header, rows, 2, caption)


def _rules_section(findings: GateFindings) -> Section:
    rows = []
    for each in findings.rules:
        worst = gap_ends(each.check) if each.check.slice is None else f" (worst: {each.check.slice.title})"
        rows.append(_check_row(each.rule, each.check, rule_text(each) + worst))
    parts = ["A rule passes when its whole interval clears the limit, and fails when all of it is past the limit."]
    if any(each.rule.is_relative for each in findings.rules):
        parts.append("Against the baseline, the value is how much better or worse the candidate is.")
    if any(each.rule.is_gap for each in findings.rules):
        parts.append("A gap is the highest slice's value minus the lowest one's.")
    intervals = [check.interval for each in findings.rules for check in (each.check, *each.by_slice)]
    caption = _sentences(*parts, _settings_caption(findings), seed_caption(findings.settings, intervals))
    return _checks_section(findings, "Rules", "rule", rows, caption)


def _gate_finding(findings: GateFindings) -> str:
    if findings.verdict == "pass":
        return "it passes, since the rows show that it meets every rule"
    deciding = [each for each in findings.rules if each.check.verdict == findings.verdict]
    rules = in_words([f"“{rule_text(each)}”" for each in deciding], _MOST_NAMES)
    rules = f"the rule {rules}" if len(deciding) == 1 else f"the rules {rules}"
    if findings.verdict == "fail":
        return f"it fails, since it breaks {rules}"
    return f"it does not pass, since the rows cannot show whether it meets {rules}"


def _gate_report(findings: GateFindings) -> Report:
    sections: list[Section] = []
    rule_notes: list[str] = []
    notes_by_slice: list[tuple[str, list[Note]]] = []
    for each in findings.rules:
        if not each.rule.given.per_slice:
            rule_notes += map(note_line, each.check.notes)
            continue
        titled = [(check.slice.title, check) for check in each.by_slice if check.slice is not None]
        notes_by_slice += [(title, check.notes) for title, check in titled]
        rows = [_check_row(each.rule, check, title) for title, check in titled]
        caption = "The bound that could fail a slice is widened for the number of slices."
        sections.append(_checks_section(findings, rule_text(each), "slice", rows, caption))
    values = [
        [name, *(value_text(model.overall.values.get(name)) for model in findings.models.values())]
        for name in findings.first.overall.values
    ]
    against = "" if findings.baseline is None else f" against {findings.baseline}"
    distinct_notes = dict.fromkeys([*rule_notes, *merged_note_lines(notes_by_slice)])
    return Report(
        "Release gate",
        describe_rows(findings.first, findings.settings),
        leads=[_rules_section(findings)],
        sections=[*sections, Section("Models", ["metric", *findings.models], values), *_worst_rows_sections(findings)],
        notes=[*distinct_notes, *_model_notes(findings)],
        verdict=findings.verdict,
        subject=f"The model {findings.candidate} was checked{against} on {count_rows(findings.first)}",
        finding=_gate_finding(findings),
    )


COMPARISON = Formats(_comparison_report, CompareFindings.drawings, CompareFindings.reply)
GATE = Formats(_gate_report, GateFindings.drawings, GateFindings.reply)
