"""The metrics of each slice."""

from collections.abc import Iterator, Sequence

from scorewell.services.checkpoints import checked, reserve
from scorewell.services.families.findings import Measurements, SliceFindings
from scorewell.services.families.slice import Slice
from scorewell.services.metrics.metric import Metric, measure
from scorewell.services.metrics.values import MetricValue, MetricValues, note_remarks
from scorewell.services.notes import Notes, Remark
from scorewell.services.uncertainty.interval import IntervalSettings
from scorewell.services.uncertainty.intervals import intervals
from scorewell.services.uncertainty.sample import Sample

_EMPTY_SLICE = Remark("empty_slice", "The slice has no rows of non-zero weight.")
_NO_LABELS = Remark("empty_slice", "No row of this period has a label yet.")
_PARTLY_LABELLED = Remark(
    "partly_labelled",
    "Only some rows of this period have a label. Labels that come early are often unlike the later ones.",
)
# One metric of one slice in a reply, with its interval and its note.
_BYTES_PER_VALUE = 600


def why_empty(part: Slice | None) -> Remark:
    return _NO_LABELS if part is not None and part.labelled_share == 0 else _EMPTY_SLICE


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
            values = {metric.name: MetricValue.undefined(why_empty(part)) for metric in metrics}
            notes.add(*why_empty(part), *values)
            measured = Measurements(0, values, None if settings is None else dict.fromkeys(values), notes)
        else:
            values = measure(metrics, within.rows)
            note_remarks(values, notes)
            if part.is_partly_labelled:
                notes.add(*_PARTLY_LABELLED, *values)
            measured = measurements(within, metrics, values, settings, notes)
        findings.append(SliceFindings(part, measured))
    return findings
