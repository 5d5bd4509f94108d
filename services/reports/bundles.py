"""The report of one model's bundle."""

from schemas.base import Reply
from services.metrics.registry import HEADLINES
from services.reports.sections import (
    Report,
    Section,
    class_names,
    interval_title,
    note_lines,
    number,
    slice_name,
    span,
    spelt,
)

# A wider matrix is unreadable as text; the JSON reply and the plot have it.
_MAX_MATRIX_CLASSES = 30
_MAX_HEADLINES = 5


def describe_rows(bundle: Reply) -> str:
    positive = "" if bundle.get("pos_label") is None else f", positive class {spelt(bundle['pos_label'])}"
    return f"{bundle['n_samples']:,} rows{positive}"


def with_interval(scores: Reply, name: str) -> str:
    interval = scores.get("intervals", {}).get(name)
    return number(scores["metrics"].get(name)) + (f" ({span(interval)})" if interval else "")


def headline_names(bundle: Reply) -> list[str]:
    """Of a long list of metrics, the few that people quote."""
    names = list(bundle["metrics"])
    usual = [name for name in HEADLINES[bundle["task"]] if bundle["metrics"].get(name) is not None]
    return names if len(names) <= _MAX_HEADLINES else usual or names[:_MAX_HEADLINES]


def _metrics(bundle: Reply) -> Section:
    section = Section("Metrics", ["metric", "value"], [[name, number(v)] for name, v in bundle["metrics"].items()])
    if "intervals" in bundle:
        section.header += [interval_title(bundle), "method"]
        for row, interval in zip(section.rows, bundle["intervals"].values(), strict=True):
            row += [span(interval), interval["method"] if interval else ""]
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


def bundle_report(bundle: Reply) -> Report:
    summary = describe_rows(bundle) + (f", threshold {bundle['threshold']:g}" if "threshold" in bundle else "")
    title = bundle["task"].title() + (" classification" if "per_class" in bundle else "")
    report = Report(title, summary, sections=[_metrics(bundle)], notes=note_lines(bundle["notes"]))
    for name in headline_names(bundle):
        interval = bundle.get("intervals", {}).get(name)
        report.headlines.append((name, number(bundle["metrics"][name]), span(interval) if interval else ""))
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
