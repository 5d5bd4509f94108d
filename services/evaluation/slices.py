"""Rows divided by the values of some columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import Invalid, pointer_to
from scorewell.services.families.findings import Measurements, Slice, SliceFindings
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.metric import Metric, measure
from scorewell.services.metrics.values import MetricValue, MetricValues, note_remarks
from scorewell.services.notes import Notes, Remark
from scorewell.services.uncertainty.interval import IntervalSettings
from scorewell.services.uncertainty.intervals import intervals
from scorewell.services.uncertainty.sample import Sample

EMPTY_SLICE = Remark("empty_slice", "The slice has no rows of non-zero weight.")
# One metric of one slice in a reply, with its interval and its note.
_BYTES_PER_VALUE = 600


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
        within = sample.take(part.rows, stream) if len(part.rows) else None
        yield part, within


def measurements(
    sample: Sample, metrics: Sequence[Metric], values: MetricValues, settings: IntervalSettings | None, notes: Notes
) -> Measurements:
    """The values of one model, with their intervals if there are `settings`."""
    found = None if settings is None else intervals(sample, metrics, values, settings.confidence, notes)
    return Measurements(sample.rows.n_observations, values, found, notes)


def measure_slices(
    sample: Sample, slices: Sequence[Slice], metrics: Sequence[Metric], settings: IntervalSettings | None
) -> list[SliceFindings]:
    findings = []
    for part, within in samples_of(sample, slices):
        reserve(_BYTES_PER_VALUE * len(metrics))
        notes = Notes()
        if within is None:
            values = {metric.name: MetricValue.undefined(EMPTY_SLICE) for metric in metrics}
            notes.add(*EMPTY_SLICE, *values)
            measured = Measurements(0, values, None if settings is None else dict.fromkeys(values), notes)
        else:
            values = measure(metrics, within.rows)
            note_remarks(values, notes)
            measured = measurements(within, metrics, values, settings, notes)
        findings.append(SliceFindings(part, measured))
    return findings
