"""The report of one model."""

from collections.abc import Iterable, Mapping

from scorewell.services.evaluation.over_time import over_time, plotted_metrics
from scorewell.services.evaluation.slice_report import (
    changes_sections,
    changes_sentence,
    gaps_sections,
    headline_names,
    slice_notes,
    slices_section,
)
from scorewell.services.families.findings import Findings
from scorewell.services.plots.drawing import Drawing
from scorewell.services.reports.formats import Formats
from scorewell.services.reports.sections import Report, Section, note_line
from scorewell.services.reports.values import interval_title, method_title, seed_caption, span, value_text
from scorewell.services.uncertainty.interval import IntervalSettings


def describe_rows(findings: Findings, settings: IntervalSettings | None) -> str:
    """All that a reader needs to tell this run from another on the same file."""
    rows, row_noun = findings.rows, findings.family.intervals.row_noun
    noun = "observations" if rows.weights_are_counts else row_noun
    parts = [f"{findings.overall.n_samples:,} {noun}", *findings.details.row_facts()]
    if rows.weights_are_counts:
        parts.append(f"sent as {len(rows):,} {row_noun} whose weights are counts")
    elif rows.weight is not None:
        parts.append("weighted")
    if settings is not None and settings.n_groups is not None:
        parts += findings.family.intervals.describe_groups(rows, settings.n_groups)
    return ", ".join(parts)


def _metrics_section(findings: Findings) -> Section:
    overall, settings = findings.overall, findings.settings
    if settings is None:
        return Section(
            "Metrics", ["metric", "value"], [[name, value_text(value)] for name, value in overall.values.items()]
        )
    rows = [
        [name, value_text(value), span(overall.interval(name)), method_title(overall.interval(name))]
        for name, value in overall.values.items()
    ]
    caption = seed_caption(settings, map(overall.interval, overall.values))
    return Section("Metrics", ["metric", "value", interval_title(settings), "method"], rows, caption=caption)


def _report(findings: Findings) -> Report:
    overall = findings.overall
    summary = [describe_rows(findings, findings.settings)]
    summary += [f"{name} {value:g}" for name, value in findings.details.settings().items()]
    if findings.settings is not None:
        summary.append(f"{interval_title(findings.settings)}s")
    report = Report(
        findings.family.title(findings.rows.task),
        ", ".join(summary),
        sections=[_metrics_section(findings), *findings.details.sections()],
        notes=[*map(note_line, overall.notes), *slice_notes(findings)],
        lead_sentence=changes_sentence(findings),
    )
    for name in headline_names(findings):
        interval = overall.interval(name)
        report.headlines.append((name, value_text(overall.values[name]), span(interval) if interval else ""))
    if findings.slices:
        report.sections += [*changes_sections(findings), *gaps_sections(findings), slices_section(findings)]
    if findings.worst_rows:
        report.sections.append(findings.worst_rows.section())
    return report


def report_drawings(models: Mapping[str, Findings]) -> Iterable[Drawing]:
    """The plot over time, where there are periods, and then the family's own."""
    first, *_ = models.values()
    names = [
        name
        for name in plotted_metrics(first, headline_names(first))
        if all(name in model.overall.values for model in models.values())
    ]
    if drawing := over_time(models, names):
        yield drawing
    yield from first.family.drawings(models)


def _drawings(findings: Findings) -> Iterable[Drawing]:
    return report_drawings({"": findings})


BUNDLE = Formats(_report, _drawings, Findings.reply)
