"""Each kind of reply in a few lines of text, and the tables that it has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import tables
from .fields import Body
from .tables import Columns, Tables

_MOST_ROWS = 30
_MOST_CANDIDATES = 5
_MOST_NOTES = 5
_MOST_FINDINGS = 5
_CELL_CHARACTERS = 40
_LINE_CHARACTERS = 240


def _printable(text: str, limit: int) -> str:
    """A label must not move a terminal's cursor or start a line of its own."""
    text = text if len(text) <= limit else text[: limit - 3] + "..."
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.4f}" if 0.001 <= abs(value) < 1000 or value == 0 else f"{value:.5g}"
    return _printable(str(value), _CELL_CHARACTERS)


def _table(columns: Columns, without: tuple[str, ...] = (), most_rows: int = _MOST_ROWS) -> list[str]:
    padded, n_rows = [], 0
    for name, values in columns.items():
        n_rows, shown = len(values), values[:most_rows]
        if name in without or all(value is None for value in shown):
            continue
        cells = [_cell(value) for value in (name, *shown)]
        pad = str.ljust if any(isinstance(value, str) for value in shown) else str.rjust
        width = max(map(len, cells))
        padded.append([pad(cell, width) for cell in cells])
    lines = ["  " + "  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    return [*lines, f"  and {n_rows - most_rows:,} more in to_frame()"] if n_rows > most_rows else lines


def _level(reply: Body) -> str:
    return f", {100 * reply['confidence']:g}% intervals" if reply.get("confidence") else ""


def _between_slices(bundle: Body) -> list[str]:
    lines = []
    if changes := bundle.get("changes"):
        lines.append(f'Periods that are worse than before, from to_frame("changes") ({len(changes):,}):')
        lines += _table(tables.columns_of(changes[:_MOST_FINDINGS]), ("parts",))
    elif "changes" in bundle:
        lines.append("No period is shown to be worse than those before it.")
    # The gaps between periods would only repeat the changes.
    periods = {part["by"] for part in bundle.get("slices", ()) if "every" in part}
    if gaps := [gap for gap in bundle.get("gaps", ()) if gap["low"] and gap["by"] not in periods]:
        lines.append(f'Gaps beyond chance, from to_frame("gaps") ({len(gaps):,}):')
        lines += _table(tables.columns_of(gaps[:_MOST_FINDINGS]))
    return lines


def _bundle(reply: Body, table: Columns) -> list[str]:
    task = f"{reply['task']} classification" if "per_class" in reply else reply["task"]
    slices = f", {len(reply['slices']):,} slices" if reply.get("slices") else ""
    noun = "queries" if task == "ranking" else "rows"
    heading = f"{task.capitalize()}: {reply['n_samples']:,} {noun}{slices}{_level(reply)}"
    return [heading, *_table(table, ("method",)), *_between_slices(reply)]


def _comparison(reply: Body, table: Columns) -> list[str]:
    return [f"Comparison of {len(reply['models'])} models{_level(reply)}", *_table(table, ("method", "p_value"))]


def _gate(reply: Body, table: Columns) -> list[str]:
    details = ("method", "per_slice", "min_support", "n_samples")
    return [f"Gate: {reply['verdict'].upper()}{_level(reply)}", *_table(table, details)]


def _thresholds(reply: Body, table: Columns) -> list[str]:
    chosen = "none qualifies" if reply["threshold"] is None else f"{reply['threshold']:.6g}"
    return [f"Threshold: {chosen}, on {reply['n_samples']:,} rows", *_table(table)]


def _splits(reply: Body) -> list[str]:
    settings = ", ".join(f"{name}={value}" for name, value in reply["cv"].items() if value is not None)
    return [f"{reply['n_splits']:,} splits of {reply['n_samples']:,} rows: {settings}"]


def _search(job: Body, table: Columns) -> list[str]:
    fits = f"{job['progress']['done']:,} of {job['progress']['total']:,} fits"
    lines = [f"Search of {', '.join(job['estimators'])}: {job['status']}, {fits}, seed {job['random_state']}"]
    if estimate := (job["result"] or {}).get("estimate"):
        interval = "" if estimate["low"] is None else f" ({_cell(estimate['low'])} to {_cell(estimate['high'])})"
        lines.append(f"Expect {job['scoring'][0]} {_cell(estimate['value'])}{interval} on new rows.")
    if job.get("name"):
        lines[0] = f"{job['name']}. {lines[0]}"
    importance = (job["result"] or {}).get("importance") or ()
    if telling := [each["column"] for each in importance if (each["low"] or 0) > 0]:
        lines.append(f"Columns that matter most: {', '.join(telling[:_MOST_CANDIDATES])}")
    if baseline := (job["result"] or {}).get("baseline"):
        lines.append(f"Always guessing {baseline['guess']} gives {_cell(baseline['value'])}.")
    if job["error"]:
        lines.append(job["error"])
    if dropped := [use["name"] for use in job.get("columns") or () if use["treatment"] == "dropped"]:
        lines.append(f"Columns left out: {', '.join(dropped)}")
    hidden = (
        ("index", "fit_time", "status") if len(job["estimators"]) > 1 else ("index", "fit_time", "status", "estimator")
    )
    # Candidates that a race dropped have no score, so they are shown only where none has one.
    n_ranked = sum(rank is not None for rank in table.get("rank", ()))
    return lines + _table(table, hidden, min(n_ranked or _MOST_CANDIDATES, _MOST_CANDIDATES))


def _predictions(reply: Body, table: Columns) -> list[str]:
    return [f"Predictions: {len(reply['y_pred']):,} rows", *_table(table, most_rows=_MOST_CANDIDATES)]


@dataclass(frozen=True)
class View:
    # The first table is the main one.
    tables: Callable[[Body], Tables]
    lines: Callable[[Body], list[str]]

    @classmethod
    def with_table(cls, tables: Callable[[Body], Tables], lines: Callable[[Body, Columns], list[str]]) -> "View":
        """For a summary that shows the main table."""

        def with_main_table(reply: Body) -> list[str]:
            main = next(iter(tables(reply).values()))
            return lines(reply, main())

        return cls(tables, with_main_table)


# By a key that only this kind of reply has.
_VIEWS = {
    "task": View.with_table(tables.of_bundle, _bundle),
    "comparisons": View.with_table(tables.of_comparison, _comparison),
    "rules": View.with_table(tables.of_gate, _gate),
    "cross_validated": View.with_table(tables.of_thresholds, _thresholds),
    "n_splits": View(tables.of_splits, _splits),
    "result": View.with_table(tables.of_search, _search),
    "y_pred": View.with_table(tables.of_predictions, _predictions),
}


def view_of(reply: Body) -> View:
    for key, view in _VIEWS.items():
        if key in reply:
            return view
    raise KeyError("This is not a whole reply.")


def summary(reply: Body) -> str:
    lines = view_of(reply).lines(reply)
    notes = (reply.get("result") or reply).get("notes", [])
    lines += [f"Note: {note['message']}" for note in notes[:_MOST_NOTES]]
    if len(notes) > _MOST_NOTES:
        lines.append(f"and {len(notes) - _MOST_NOTES:,} more notes")
    return "\n".join(_printable(line, _LINE_CHARACTERS) for line in lines)
