"""What a report says of one model's slices, gaps and changes."""

from collections import defaultdict
from collections.abc import Sequence

from scorewell.services.evaluation.changes import untested_periods
from scorewell.services.families.findings import Change, Findings, Measurements
from scorewell.services.families.slice import Slice, parts_title
from scorewell.services.reports.sections import Section, merged_note_lines, some_names
from scorewell.services.reports.values import interval_title, p_text, span, value_text
from scorewell.services.wording import number, spelt

_MAX_HEADLINES = 5
_MOST_TEXT_CHANGES = 20
_MOST_NAMED = 3


def headline_names(findings: Findings) -> list[str]:
    """Of a long list of metrics, the few that people quote."""
    values = findings.overall.values
    if len(values) <= _MAX_HEADLINES:
        return list(values)
    headlines = findings.family.headlines[findings.rows.task]
    usual = [name for name in headlines if name in values and values[name].number is not None]
    return usual or list(values)[:_MAX_HEADLINES]


def _slice_cell(measurements: Measurements, name: str, *, is_worst: bool) -> str:
    text = value_text(measurements.values[name])
    if interval := measurements.interval(name):
        text += f" ({span(interval)})"
    return f"* {text}" if is_worst else text


def _share_text(part: Slice) -> str:
    return "" if part.labelled_share is None else f"{part.labelled_share:.1%}"


def _with_shares(section: Section, slices: Sequence[Slice], column: int) -> Section:
    """Adds a column with each row's share of labelled rows, where a join has told them."""
    if any(part.labelled_share is not None for part in slices):
        section.header.insert(column, "labelled")
        for row, part in zip(section.rows, slices, strict=True):
            row.insert(column, _share_text(part))
    return section


def slices_section(findings: Findings, title: str = "Slices") -> Section:
    names, rows, worst = headline_names(findings), [], findings.worst_slices
    for each in findings.slices:
        cells = [_slice_cell(each.measurements, name, is_worst=each is worst[name]) for name in names]
        rows.append([each.slice.title, number(each.measurements.n_samples), *cells])
    section = Section(
        title, ["slice", findings.family.intervals.row_noun, *names], rows, caption="* marks each metric's worst slice."
    )
    return _with_shares(section, [each.slice for each in findings.slices], 2)


def slice_notes(findings: Findings) -> list[str]:
    """Why values in the table of slices are missing."""
    shown = headline_names(findings)
    return merged_note_lines((each.slice.title, each.measurements.notes.about(shown)) for each in findings.slices)


def gaps_sections(findings: Findings, title: str = "Gaps") -> list[Section]:
    settings = findings.settings
    if settings is None or not findings.gaps:
        return []
    rows = []
    for gap in findings.gaps:
        ends = [spelt(gap.highest.value), spelt(gap.lowest.value)]
        interval = gap.found.interval(settings.confidence)
        rows.append([gap.highest.by, gap.metric, *ends, number(gap.found.value), span(interval)])
    header = ["by", "metric", "highest", "lowest", "gap", interval_title(settings)]
    return [Section(title, header, rows, 4, "A gap whose interval starts at 0 may be noise alone.")]


def gaps_sentence(findings: Findings) -> str:
    """The first gap between slices that is more than noise. Periods have a sentence of their own."""
    settings, shown = findings.settings, headline_names(findings)
    gaps = [gap for gap in findings.gaps if gap.metric in shown and gap.highest.period is None]
    if settings is None or not gaps:
        return ""
    for gap in gaps:
        if (gap.found.interval(settings.confidence).low or 0) > 0:
            ends = f"for {gap.highest.title} than for {gap.lowest.title}"
            return f"The slices differ by more than chance: {gap.metric} is {number(gap.found.value)} higher {ends}."
    return f"The rows show no gap between the slices in {some_names(list(dict.fromkeys(g.metric for g in gaps)))}."


def changes_sections(findings: Findings, title: str = "Changes") -> list[Section]:
    if not findings.changes:
        return []

    def row(change: Change) -> list[str]:
        figures = map(number, (change.value, change.baseline, change.difference))
        return [change.slice.title, change.metric, *figures, p_text(change.p_adjusted)]

    header = ["period", "metric", "value", "before", "difference", "adjusted p"]
    caption = "These periods are worse than those before them, by more than chance."
    section = Section(title, header, list(map(row, findings.changes)), 2, caption, most_text_rows=_MOST_TEXT_CHANGES)
    return [_with_shares(section, [change.slice for change in findings.changes], len(header))]


def changes_sentence(findings: Findings) -> str:
    """Where each run of periods first got worse."""
    if findings.changes is None:
        return ""
    if not findings.changes:
        untested = [each.slice.title for each in untested_periods(findings.slices)]
        caveat = f" These have no interval, and so were not tested: {some_names(untested)}." if untested else ""
        return f"No period is shown to be worse than those before it.{caveat}"
    by_timeline = defaultdict(list)
    for change in sorted(findings.changes, key=lambda change: change.period.start):
        by_timeline[change.slice.by, change.period.within].append(change)
    sentences = []
    for (_, within), changes in list(by_timeline.items())[:_MOST_NAMED]:
        first = changes[0]
        metrics = some_names([change.metric for change in changes if change.slice is first.slice])
        where = f" for {parts_title(within)}" if within else ""
        sentences.append(
            f"The model first got worse{where} in the {first.period.every} of {first.period.name} ({metrics})."
        )
    if len(by_timeline) > _MOST_NAMED:
        sentences.append("The table of changes lists more.")
    return " ".join(sentences)
