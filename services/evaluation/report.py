"""The report of one model."""

from collections.abc import Iterable, Mapping

from scorewell.services.evaluation.over_time import over_time, plotted_metrics
from scorewell.services.evaluation.slice_report import (
    changes_sections,
    changes_sentence,
    gaps_sections,
    gaps_sentence,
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
from scorewell.services.wording import in_words

_METRICS_IN_THE_OPENING = 2


def count_rows(findings: Findings) -> str:
    noun = "observations" if findings.rows.weights_are_counts else findings.family.intervals.row_noun
    return f"{findings.overall.n_samples:,} {noun}"


def describe_rows(findings: Findings, settings: IntervalSettings | None) -> str:
    """All that a reader needs to tell this run from another on the same file."""
    rows, row_noun = findings.rows, findings.family.intervals.row_noun
    parts = [count_rows(findings), *findings.details.row_facts()]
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


def _finding(findings: Findings) -> str:
    overall, clauses = findings.overall, []
    measured = [name for name in headline_names(findings) if overall.values[name].comparable is not None]
    for name in measured[:_METRICS_IN_THE_OPENING]:
        clause = f"{name} is {value_text(overall.values[name])}"
        if findings.settings is not None and (interval := overall.interval(name)):
            clause += f" ({interval_title(findings.settings)} {span(interval)})"
        clauses.append(clause)
    if not clauses:
        return "these rows give no value of its main metrics"
    finding = f"its {in_words(clauses)}"
    if any(note.code == "no_better_than_baseline" for note in overall.notes):
        finding += ", but always predicting the same would do at least as well (see the notes)"
    return finding


def _conclusions(findings: Findings) -> list[str]:
    return list(filter(None, [changes_sentence(findings), gaps_sentence(findings), *findings.details.conclusions()]))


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
        subject=f"A {findings.family.name} model was measured on {count_rows(findings)}",
        finding=_finding(findings),
        conclusions=_conclusions(findings),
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
