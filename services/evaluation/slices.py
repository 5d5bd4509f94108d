"""The metrics of each slice."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from scorewell.services.checkpoints import checked, reserve
from scorewell.services.errors import listed
from scorewell.services.families.findings import Measurements, SliceFindings
from scorewell.services.families.slice import Slice
from scorewell.services.metrics.metric import Metric, measure
from scorewell.services.metrics.values import MetricValue, MetricValues, comparable_numbers, note_remarks
from scorewell.services.notes import Notes, Remark
from scorewell.services.uncertainty.interval import IntervalSettings
from scorewell.services.uncertainty.intervals import uncertainties
from scorewell.services.uncertainty.reach import Reach
from scorewell.services.uncertainty.sample import Sample

_EMPTY_SLICE = Remark("empty_slice", "The slice has no rows of non-zero weight.")
_NO_LABELS = Remark("empty_slice", "No row of this period has a label yet.")
_EARLY_LABELS = "Labels that come early are often unlike the later ones, so the values may be biased."
_PARTLY_LABELLED = Remark("partly_labelled", f"Only some rows of this period have a label. {_EARLY_LABELS}")
# One metric of one slice in a reply, with its interval and its note.
_BYTES_PER_VALUE = 1000


def why_empty(part: Slice | None) -> Remark:
    return _NO_LABELS if part is not None and part.labelled_share == 0 else _EMPTY_SLICE


def samples_of(sample: Sample, slices: Sequence[Slice]) -> Iterator[tuple[Slice, Sample | None]]:
    """None for a slice without rows."""
    for stream, part in enumerate(checked(slices)):
        within = sample.take(part.rows, stream) if len(part.rows) else None
        yield part, within


def measurements(
    sample: Sample,
    metrics: Sequence[Metric],
    values: MetricValues,
    settings: IntervalSettings | None,
    notes: Notes,
    *,
    with_reaches: bool = False,
) -> Measurements:
    """The values of one model, with their intervals if there are `settings`."""
    measured = Measurements(sample.rows.n_observations, values, None, notes)
    if settings is not None:
        found = uncertainties(sample, metrics, comparable_numbers(values), notes)
        measured.intervals = {
            name: each.interval(settings.confidence) if each else None for name, each in found.items()
        }
        if with_reaches:
            measured.reaches = {name: Reach.of(each) for name, each in found.items() if each}
    return measured


def note_missing_labels(slices: Sequence[Slice], notes: Notes) -> None:
    partial = sorted(
        {part.period for part in slices if part.period and part.is_partly_labelled}, key=attrgetter("start")
    )
    if names := dict.fromkeys(period.name for period in reversed(partial)):
        notes.add("partly_labelled", f"These periods are only partly labelled: {listed(names)}. {_EARLY_LABELS}")


def measure_slices(
    sample: Sample, slices: Sequence[Slice], metrics: Sequence[Metric], settings: IntervalSettings | None
) -> list[SliceFindings]:
    findings = []
    for part, within in samples_of(sample, slices):
        reserve(_BYTES_PER_VALUE * len(metrics))
        notes = Notes()
        if within is None:
            values = {metric.name: MetricValue.undefined(why_empty(part)) for metric in metrics}
            notes.add(*why_empty(part), *values)
            measured = Measurements(0, values, None if settings is None else dict.fromkeys(values), notes)
        else:
            values = measure(metrics, within.rows)
            note_remarks(values, notes)
            if part.is_partly_labelled:
                notes.add(*_PARTLY_LABELLED)
            measured = measurements(within, metrics, values, settings, notes, with_reaches=True)
        findings.append(SliceFindings(part, measured))
    return findings
