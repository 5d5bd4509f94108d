"""The report of a chosen threshold."""

from scorewell.services.decisions.thresholds import ThresholdFindings
from scorewell.services.metrics.values import comparable_numbers, numbers
from scorewell.services.reports.formats import Formats
from scorewell.services.reports.sections import Report, Section, note_line
from scorewell.services.reports.values import limit_text, value_text
from scorewell.services.wording import in_words, number, spelt


def _goal(findings: ThresholdFindings) -> str:
    goal = f"the {'highest' if findings.objective.higher_is_better else 'lowest'} {findings.objective.name}"
    if findings.costs is not None:
        costs = [f"{limit_text(cost)} for a {name.replace('_', ' ')}" for name, cost in findings.costs if cost]
        goal += f" ({in_words(costs)})"
    limits = [
        f"{constraint.metric} {words} {limit_text(bound)}"
        for constraint in findings.constraints
        for words, bound in (("at least", constraint.min), ("at most", constraint.max))
        if bound is not None
    ]
    return f"{goal} with {in_words(limits)}" if limits else goal


def _finding(findings: ThresholdFindings) -> str:
    if findings.threshold is None:
        return "no threshold qualifies"
    finding = f"predict class {spelt(findings.pos_label)} from a score of {findings.threshold!r} up"
    if (held_out := findings.held_out) is None:
        return finding
    names = dict.fromkeys([findings.objective.name, *(constraint.metric for constraint in findings.constraints)])
    expected = [f"{name} {value_text(held_out.values[name])}" for name in names]
    finding += f", and expect {in_words(expected)} on as many new rows"
    return finding if held_out.constraints_met else f"{finding}, which misses a constraint"


def _report(findings: ThresholdFindings) -> Report:
    columns, caption = {}, ""
    if findings.values is not None:
        columns["at the threshold"] = numbers(findings.values)
    if findings.held_out is not None:
        columns["cross-validated"] = numbers(findings.held_out.values)
        caption = "Expect the cross-validated figures: the threshold was chosen on the very rows of the first column."
    if findings.current is not None:
        columns["current"] = comparable_numbers(findings.current)
    report = Report(
        "No threshold" if findings.threshold is None else f"Threshold {findings.threshold!r}",
        f"{findings.n_samples:,} rows, positive class {spelt(findings.pos_label)}, seed {findings.seed}",
        notes=[note_line(note) for note in findings.notes],
        subject=f"The threshold for {_goal(findings)} was sought on {findings.n_samples:,} rows",
        finding=_finding(findings),
    )
    if columns:
        names, *_ = columns.values()
        rows = [[name, *(number(values[name]) for values in columns.values())] for name in names]
        report.leads.append(Section("Metrics", ["metric", *columns], rows, caption=caption))
    return report


THRESHOLDS = Formats(_report, reply=ThresholdFindings.reply)
