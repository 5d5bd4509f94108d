"""The parts of a reply as tables: columns by name."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from .fields import Body

Columns = dict[str, list[Any]]
Tables = dict[str, Callable[[], Columns]]


def columns_of(rows: Iterable[Body]) -> Columns:
    rows = list(rows)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _single_values(entry: Body) -> Body:
    return {name: value for name, value in entry.items() if not isinstance(value, list | dict)}


def _metric_rows(scores: Body) -> list[Body]:
    intervals = scores.get("intervals") or {}
    return [
        {"metric": name, "value": value, **(intervals.get(name) or {})} for name, value in scores["metrics"].items()
    ]


def _slice_cells(entry: Body) -> Body:
    """With a cell for each of its crossed columns, unless that name is taken."""
    own = _single_values(entry)
    return own | {part["by"]: part["value"] for part in entry.get("parts", ()) if part["by"] not in own}


def _slices(bundle: Body) -> Columns:
    def bounds(part: Body) -> Body:
        intervals = part.get("intervals") or {}
        return {
            f"{name}_{side}": (each or {}).get(side) for name, each in intervals.items() for side in ("low", "high")
        }

    return columns_of(_slice_cells(part) | part["metrics"] | bounds(part) for part in bundle["slices"])


def _changes(bundle: Body) -> Columns:
    """No change is an answer too, so the table is there even if it is empty."""
    names = ("by", "value", "metric", "metric_value", "baseline", "difference", "p_adjusted")
    return columns_of(map(_slice_cells, bundle["changes"])) or {name: [] for name in names}


def _curve(curve: Body) -> Columns:
    return {name: values for name, values in curve.items() if isinstance(values, list)}


def _worst_rows(bundle: Body) -> Columns:
    def cells(row: Body) -> Body:
        own = {name: value for name, value in row.items() if name != "columns"}
        return own | {f"input_{name}" if name in own else name: value for name, value in row["columns"].items()}

    return columns_of(map(cells, bundle["worst_rows"]))


def _matrix_cells(bundle: Body) -> Columns:
    labels = bundle["labels"]
    return columns_of(
        {"true": true, "pred": pred, "value": value}
        for true, row in zip(labels, bundle["confusion_matrix"], strict=True)
        for pred, value in zip(labels, row, strict=True)
    )


def of_bundle(bundle: Body) -> Tables:
    optional: Tables = {
        "per_class": lambda: columns_of(map(_single_values, bundle["per_class"])),
        "per_output": lambda: columns_of(bundle["per_output"]),
        "confusion_matrix": partial(_matrix_cells, bundle),
        "confusions": lambda: columns_of(bundle["confusions"]),
        "worst_rows": partial(_worst_rows, bundle),
        "slices": partial(_slices, bundle),
        "gaps": lambda: columns_of(bundle["gaps"]),
    }
    return {
        "metrics": lambda: columns_of(_metric_rows(bundle)),
        **{name: table for name, table in optional.items() if bundle.get(name)},
        **({"changes": partial(_changes, bundle)} if "changes" in bundle else {}),
        **{name: partial(_curve, curve) for name, curve in bundle.get("curves", {}).items() if curve},
    }


def _models(reply: Body) -> Columns:
    return columns_of({"model": name} | row for name, bundle in reply["models"].items() for row in _metric_rows(bundle))


def of_comparison(reply: Body) -> Tables:
    def by_slice() -> Columns:
        return columns_of(_slice_cells(part) | each for part in reply["slices"] for each in part["comparisons"])

    tables: Tables = {"comparisons": lambda: columns_of(reply["comparisons"]), "models": partial(_models, reply)}
    return tables | {"slices": by_slice} if reply.get("slices") else tables


def of_gate(reply: Body) -> Tables:
    def row(rule: Body) -> Body:
        worst = rule.get("slice")
        return _single_values(rule) | ({"slice": f"{worst['by']} = {worst['value']}"} if worst else {})

    return {"rules": lambda: columns_of(map(row, reply["rules"])), "models": partial(_models, reply)}


def of_thresholds(reply: Body) -> Tables:
    sides = {
        "chosen": reply["metrics"],
        "cross_validated": (reply["cross_validated"] or {}).get("metrics"),
        "current": reply["current"],
    }
    known = {side: values for side, values in sides.items() if values}
    names = dict.fromkeys(name for values in known.values() for name in values)
    rows = [{"metric": name} | {side: values.get(name) for side, values in known.items()} for name in names]
    return {"metrics": partial(columns_of, rows)}


def of_splits(reply: Body) -> Tables:
    def rows() -> Columns:
        if reply.get("fold_ids"):
            return {"row": list(range(reply["n_samples"])), "fold": reply["fold_ids"]}
        columns: Columns = {"split": [], "set": [], "row": []}
        for number, split in enumerate(reply["splits"]):
            for side, indices in split.items():
                columns["split"] += [number] * len(indices)
                columns["set"] += [side] * len(indices)
                columns["row"] += indices
        return columns

    return {"rows": rows}


def of_search(job: Body) -> Tables:
    candidates = (job["result"] or {}).get("candidates", [])

    def row(candidate: Body) -> Body:
        cells = {"rank": candidate["rank"], "index": candidate["index"]}
        cells |= {f"param_{name}": value for name, value in candidate["params"].items()}
        for side, scores in (("test", candidate["scores"]), ("train", candidate.get("train_scores") or {})):
            for name, score in scores.items():
                cells |= {f"mean_{side}_{name}": score["mean"], f"std_{side}_{name}": score["std"]}
        return cells | _single_values(candidate)

    def folds() -> Columns:
        return columns_of(
            {"index": candidate["index"], "score": name, "fold": fold, "value": value}
            for candidate in candidates
            for name, score in candidate["scores"].items()
            for fold, value in enumerate(score["folds"])
        )

    best_first = sorted(candidates, key=lambda candidate: candidate["rank"] or float("inf"))
    tables: Tables = {"candidates": lambda: columns_of(map(row, best_first)), "folds": folds}
    if importance := (job["result"] or {}).get("importance"):
        tables["importance"] = partial(columns_of, importance)
    return tables | {"columns": lambda: columns_of(job["columns"])} if job.get("columns") else tables


def of_predictions(reply: Body) -> Tables:
    def rows() -> Columns:
        columns = {}
        for name in ("y_true", "y_pred", "y_score", "sample_weight"):
            values = reply.get(name)
            if values and isinstance(values[0], list):
                for position, label in enumerate(reply.get("labels") or range(len(values[0]))):
                    columns[f"{name}_{label}"] = [row[position] for row in values]
            elif values:
                columns[name] = values
        return columns

    return {"rows": rows}
