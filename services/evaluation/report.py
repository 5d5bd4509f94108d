"""The report of one model."""

from collections.abc import Iterable

from scorewell.services.families.findings import Findings, Measurements
from scorewell.services.plots.drawing import Drawing
from scorewell.services.reports.formats import Formats
from scorewell.services.reports.sections import Report, Section, merged_note_lines, note_line
from scorewell.services.reports.values import interval_title, method_title, seed_caption, span, value_text
from scorewell.services.uncertainty.interval import IntervalSettings
from scorewell.services.wording import number

_MAX_HEADLINES = 5


def describe_rows(findings: Findings, settings: IntervalSettings | None) -> str:
    """All that a reader needs to tell this run from another on the same file."""
    rows = findings.rows
    noun = "observations" if rows.weights_are_counts else "rows"
    parts = [f"{findings.overall.n_samples:,} {noun}", *findings.details.row_facts()]
    if rows.weights_are_counts:
        parts.append(f"sent as {len(rows):,} rows whose weights are counts")
    elif rows.weight is not None:
        parts.append("weighted")
    if settings is not None and settings.n_groups is not None:
        parts.append(f"in {settings.n_groups:,} {findings.family.intervals.group_noun}")
    return ", ".join(parts)


def _headline_names(findings: Findings) -> list[str]:
    """Of a long list of metrics, the few that people quote."""
    values = findings.overall.values
    if len(values) <= _MAX_HEADLINES:
        return list(values)
    headlines = findings.family.headlines[findings.rows.task]
    usual = [name for name in headlines if name in values and values[name].number is not None]
    return usual or list(values)[:_MAX_HEADLINES]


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


def _slice_cell(measurements: Measurements, name: str, *, is_worst: bool) -> str:
    text = value_text(measurements.values[name])
    if interval := measurements.interval(name):
        text += f" ({span(interval)})"
    return f"* {text}" if is_worst else text


def slices_section(findings: Findings, title: str = "Slices") -> Section:
    names, rows = _headline_names(findings), []
    worst = findings.worst_slices
    for each in findings.slices:
        cells = [_slice_cell(each.measurements, name, is_worst=each is worst[name]) for name in names]
        rows.append([each.slice.title, number(each.measurements.n_samples), *cells])
    return Section(title, ["slice", "rows", *names], rows, caption="* marks each metric's worst slice.")


def slice_notes(findings: Findings) -> list[str]:
    """Why values in the table of slices are missing."""
    shown = _headline_names(findings)
    return merged_note_lines((each.slice.title, each.measurements.notes.about(shown)) for each in findings.slices)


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
    )
    for name in _headline_names(findings):
        interval = overall.interval(name)
        report.headlines.append((name, value_text(overall.values[name]), span(interval) if interval else ""))
    if findings.slices:
        report.sections.append(slices_section(findings))
    if findings.worst_rows:
        report.sections.append(findings.worst_rows.section())
    return report


def _drawings(findings: Findings) -> Iterable[Drawing]:
    return findings.family.drawings({"": findings})


BUNDLE = Formats(_report, _drawings, Findings.reply)
