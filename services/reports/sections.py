"""Replies as titled tables of text, from which the plain-text, Markdown and HTML reports are all made."""

from dataclasses import dataclass, field
from typing import Any

Reply = dict[str, Any]
# A wider matrix is unreadable as text; the JSON reply and the plot have it.
_MAX_MATRIX_CLASSES = 30


@dataclass
class Section:
    title: str
    header: list[str]
    rows: list[list[str]]
    # The leading columns that hold names; the others hold numbers.
    n_text_columns: int = 1


@dataclass
class Report:
    title: str
    summary: str
    sections: list[Section] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def number(value: float | None) -> str:
    if value is None:
        return "n/a"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.4f}" if value == 0 or 0.001 <= abs(value) < 1e7 else f"{value:.3e}"


def label(value: Any) -> str:
    return "(none)" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def class_names(bundle: Reply) -> list[str]:
    return [entry.get("name", label(entry["label"])) for entry in bundle["per_class"]]


def note_lines(notes: list[Reply], prefix: str = "") -> list[str]:
    return [
        prefix + note["message"] + (f" ({', '.join(note['metrics'])})" if note["metrics"] else "") for note in notes
    ]


def _metrics(bundle: Reply) -> Section:
    return Section("Metrics", ["metric", "value"], [[name, number(value)] for name, value in bundle["metrics"].items()])


def _classes(bundle: Reply) -> list[Section]:
    names, entries = class_names(bundle), bundle["per_class"]
    columns = [key for key in ("precision", "recall", "f1", "roc_auc", "support") if key in entries[0]]
    rows = [[name, *(number(entry[key]) for key in columns)] for name, entry in zip(names, entries, strict=True)]
    sections = [Section("Classes", ["class", *columns], rows)]
    if bundle["confusion_matrix"] is not None and len(names) <= _MAX_MATRIX_CLASSES:
        cells = [
            [name, *map(number, row)] for name, row in zip(names, bundle["confusion_matrix"].tolist(), strict=True)
        ]
        sections.append(Section("Confusion matrix", ["true \\ predicted", *names], cells))
    return sections


def bundle_report(bundle: Reply) -> Report:
    summary = f"{bundle['n_samples']:,} rows"
    if bundle.get("pos_label") is not None:
        summary += f", positive class {label(bundle['pos_label'])}"
    if "threshold" in bundle:
        summary += f", threshold {bundle['threshold']:g}"
    title = bundle["task"].title() + (" classification" if "per_class" in bundle else "")
    report = Report(title, summary, [_metrics(bundle)], note_lines(bundle["notes"]))
    if "per_class" in bundle:
        report.sections += _classes(bundle)
    if "per_output" in bundle:
        rows = [[str(index), *map(number, values.values())] for index, values in enumerate(bundle["per_output"])]
        report.sections.append(Section("Outputs", ["output", *bundle["metrics"]], rows))
    return report
