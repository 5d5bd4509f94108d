"""The report of a chosen threshold."""

from scorewell.services.decisions.thresholds import ThresholdFindings
from scorewell.services.metrics.values import comparable_numbers, numbers
from scorewell.services.reports.formats import Formats
from scorewell.services.reports.sections import Report, Section, note_line
from scorewell.services.wording import number, spelt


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
    )
    if columns:
        names, *_ = columns.values()
        rows = [[name, *(number(values[name]) for values in columns.values())] for name in names]
        report.leads.append(Section("Metrics", ["metric", *columns], rows, caption=caption))
    return report


THRESHOLDS = Formats(_report, reply=ThresholdFindings.reply)
