"""The report of one model's bundle."""

from scorewell.schemas.base import Reply
from scorewell.services.families.choosing import HEADLINES
from scorewell.services.families.classification.details import Bundle
from scorewell.services.families.classification.ratios import measured
from scorewell.services.families.classification.rows import Classification
from scorewell.services.reports.sections import (
    Report,
    Section,
    class_names,
    interval_title,
    merged_note_lines,
    method_name,
    note_lines,
    seed_caption,
    slice_name,
    span,
)
from scorewell.services.wording import number, spelt

# A wider matrix is unreadable as text; the JSON reply and the plot have it.
_MAX_MATRIX_CLASSES = 30
_MAX_HEADLINES = 5


def describe_rows(bundle: Bundle, sampling: Reply) -> str:
    """All that a reader needs to tell this run from another on the same file."""
    rows = bundle.rows
    parts = [f"{bundle['n_samples']:,} {'observations' if rows.weights_are_counts else 'rows'}"]
    if isinstance(rows, Classification) and rows.positive is not None:
        parts.append(
            f"{rows.class_observations[rows.positive]:,.0f} of the positive class {spelt(bundle['pos_label'])}"
        )
    if rows.weights_are_counts:
        parts.append(f"sent as {len(rows):,} rows whose weights are counts")
    elif rows.weight is not None:
        parts.append("weighted")
    parts += [f"in {sampling['n_groups']:,} groups"] if "n_groups" in sampling else []
    return ", ".join(parts)


def value_text(scores: Reply, name: str) -> str:
    value = scores["metrics"].get(name)
    return "0/0" if value is not None and measured({name: value}, scores["notes"])[name] is None else number(value)


def with_interval(scores: Reply, name: str) -> str:
    interval = scores.get("intervals", {}).get(name)
    return value_text(scores, name) + (f" ({span(interval)})" if interval else "")


def headline_names(bundle: Reply) -> list[str]:
    """Of a long list of metrics, the few that people quote."""
    names = list(bundle["metrics"])
    usual = [name for name in HEADLINES[bundle["task"]] if bundle["metrics"].get(name) is not None]
    return names if len(names) <= _MAX_HEADLINES else usual or names[:_MAX_HEADLINES]


def _metrics(bundle: Reply) -> Section:
    section = Section("Metrics", ["metric", "value"], [[name, value_text(bundle, name)] for name in bundle["metrics"]])
    if "intervals" in bundle:
        section.header += [interval_title(bundle), "method"]
        for row, interval in zip(section.rows, bundle["intervals"].values(), strict=True):
            row += [span(interval), method_name(interval)]
        section.caption = seed_caption(bundle, bundle["intervals"].values())
    return section


def _classes(bundle: Reply) -> list[Section]:
    names, entries = class_names(bundle), bundle["per_class"]
    columns = [key for key in ("precision", "recall", "f1", "roc_auc", "support") if key in entries[0]]
    rows = [[name, *(number(entry[key]) for key in columns)] for name, entry in zip(names, entries, strict=True)]
    sections = [Section("Classes", ["class", *columns], rows)]
    if bundle["confusion_matrix"] is not None and len(names) <= _MAX_MATRIX_CLASSES:
        cells = [
            [name, *map(number, row)] for name, row in zip(names, bundle["confusion_matrix"].tolist(), strict=True)
        ]
        sections.append(Section("Confusion matrix", ["true \\ predicted", *names], cells, is_plotted=True))
    return sections


def slices_section(bundle: Reply, title: str = "Slices") -> Section:
    names, rows = headline_names(bundle), []
    for entry in bundle["slices"]:
        worst = [name for name in names if (w := bundle["worst_slices"][name]) and slice_name(w) == slice_name(entry)]
        cells = ["* " * (name in worst) + with_interval(entry, name) for name in names]
        rows.append([slice_name(entry), number(entry["n_samples"]), *cells])
    return Section(title, ["slice", "rows", *names], rows, caption="* marks each metric's worst slice.")


def slice_notes(bundle: Reply) -> list[str]:
    """Why values in the table of slices are missing."""
    shown = set(headline_names(bundle))

    def relevant(entry: Reply) -> list[Reply]:
        notes = (note | {"metrics": [name for name in note["metrics"] if name in shown]} for note in entry["notes"])
        return [note for note in notes if note["metrics"]]

    return merged_note_lines((slice_name(entry), relevant(entry)) for entry in bundle.get("slices", ()))


def bundle_report(bundle: Bundle) -> Report:
    summary = describe_rows(bundle, bundle) + (f", threshold {bundle['threshold']:g}" if "threshold" in bundle else "")
    title = bundle["task"].title() + (" classification" if "per_class" in bundle else "")
    report = Report(
        title, summary, sections=[_metrics(bundle)], notes=note_lines(bundle["notes"]) + slice_notes(bundle)
    )
    for name in headline_names(bundle):
        interval = bundle.get("intervals", {}).get(name)
        report.headlines.append((name, value_text(bundle, name), span(interval) if interval else ""))
    if "intervals" in bundle:
        report.summary += f", {interval_title(bundle)}s"
    if "per_class" in bundle:
        report.sections += _classes(bundle)
    if "per_output" in bundle:
        rows = [[str(index), *map(number, values.values())] for index, values in enumerate(bundle["per_output"])]
        report.sections.append(Section("Outputs", ["output", *bundle["metrics"]], rows))
    if "slices" in bundle:
        report.sections.append(slices_section(bundle))
    return report
