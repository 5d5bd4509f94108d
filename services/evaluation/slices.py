"""Rows divided by the values of some columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import Invalid, pointer_to
from scorewell.services.families.choosing import evaluate
from scorewell.services.families.classification.ratios import measured
from scorewell.services.inputs.arrays import Indices
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.metric import Metric
from scorewell.services.notes import Notes
from scorewell.services.uncertainty.intervals import intervals
from scorewell.services.uncertainty.sample import Sample

EMPTY_SLICE = ("empty_slice", "The slice has no rows of non-zero weight.")
# One metric of one slice in a reply, with its interval and its note.
_BYTES_PER_VALUE = 600


@dataclass(frozen=True)
class Slice:
    by: str
    value: Any
    rows: Indices

    @property
    def name(self) -> dict[str, Any]:
        return {"by": self.by, "value": self.value}


def read_slices(given: dict[str, Any] | list[str] | None, source: Source) -> list[Slice]:
    if given is None:
        return []
    if not given:
        raise Invalid.at("/slices", "Name at least one column to slice by.")
    columns = given.items() if isinstance(given, dict) else zip(given, given, strict=True)
    slices: list[Slice] = []
    for index, (by, value) in enumerate(columns):
        pointer = pointer_to("/slices", by if isinstance(given, dict) else index)
        labels = source.categories(value, pointer)
        source.limits.check("max_slices", len(slices) + len(labels.values), pointer, "slices")
        # Codes are narrow integers, which a stable sort handles in one pass.
        codes = source.keep(labels.positions_in(labels.values))
        ends = np.bincount(codes, minlength=len(labels.values)).cumsum()
        parts = np.split(np.argsort(codes, kind="stable"), ends[:-1])
        slices += [Slice(by, label, rows) for label, rows in zip(labels.values, parts, strict=True)]
    return slices


def samples_of(sample: Sample, slices: Sequence[Slice]) -> Iterator[tuple[Slice, Sample | None]]:
    """None for a slice without rows."""
    for stream, part in enumerate(checked(slices)):
        yield part, sample.take(part.rows, stream) if len(part.rows) else None


def sliced(
    sample: Sample, slices: Sequence[Slice], metrics: Sequence[Metric], confidence: float | None
) -> dict[str, Any]:
    entries: list[dict[str, Any]] = []
    for part, within in samples_of(sample, slices):
        reserve(_BYTES_PER_VALUE * len(metrics))
        notes, nothing = Notes(), dict.fromkeys(metric.name for metric in metrics)
        values = nothing if within is None else evaluate(metrics, within.rows, notes)
        entry = part.name | {"n_samples": len(part.rows), "metrics": values}
        if within is None:
            notes.add(*EMPTY_SLICE, *nothing)
        if confidence is not None:
            entry["intervals"] = nothing if within is None else intervals(within, metrics, values, confidence, notes)
        entries.append(entry | {"notes": notes.reply()})
    rivals = [entry | {"metrics": measured(entry["metrics"], entry["notes"])} for entry in entries]
    return {"slices": entries, "worst_slices": {metric.name: _worst(rivals, metric) for metric in metrics}}


def _worst(entries: list[dict[str, Any]], metric: Metric) -> dict[str, Any] | None:
    defined = [entry for entry in entries if entry["metrics"][metric.name] is not None]
    pick = min if metric.higher_is_better else max
    worst = pick(defined, key=lambda entry: entry["metrics"][metric.name], default=None)
    return worst and {"by": worst["by"], "value": worst["value"], "metric_value": worst["metrics"][metric.name]}
