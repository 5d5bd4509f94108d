"""A gate's rules on the gap between the slices of a column."""

from collections import defaultdict
from collections.abc import Sequence

from scorewell.services.decisions.rules import Check, CheckedRule, note_values
from scorewell.services.errors import listed
from scorewell.services.evaluation.gaps import gap_of
from scorewell.services.evaluation.slices import measure_slices, samples_of
from scorewell.services.families.findings import SliceFindings
from scorewell.services.notes import Note, Notes
from scorewell.services.uncertainty.interval import IntervalSettings
from scorewell.services.uncertainty.sample import Sample

_ONE_SLICE = "A gap needs two slices that have a value."


def _notes(slices: Sequence[SliceFindings], name: str) -> list[Note]:
    """A note that several slices have stands once, after their values."""
    values_by_remark = defaultdict(list)
    for each in slices:
        own = Notes()
        note_values({name: each.measurements.values[name]}, own)
        of_interval = [note for note in each.measurements.notes.about([name]) if note.code != "zero_division"]
        for remark in dict.fromkeys((note.code, note.message) for note in (*own, *of_interval)):
            values_by_remark[remark].append(each.slice.value)
    return [Note(code, f"{listed(values)}: {message}", [name]) for (code, message), values in values_by_remark.items()]


def _among(slices: Sequence[SliceFindings], rule: CheckedRule, tail: float) -> Check:
    name = rule.metric.name
    check = Check(sum(each.measurements.n_samples for each in slices), _notes(slices, name))
    check.gap = gap_of(slices, rule.metric)
    if check.gap is None:
        check.notes.append(Note("too_little_data", _ONE_SLICE, [name]))
        return check
    check.judge(rule, check.gap.found, tail, 1)
    # A slice without a value could lie anywhere.
    if check.verdict != "fail" and any(each.measurements.values[name].comparable is None for each in slices):
        check.verdict, check.rows_needed = "inconclusive", None
    return check


def check_gap(rule: CheckedRule, sample: Sample, settings: IntervalSettings) -> Check:
    """Small slices are skipped only if the rule is inconclusive with them, so that none excuses a failure."""
    tail, min_support = (1 - settings.confidence) / 2, rule.given.min_support
    slices = measure_slices(sample, rule.slices, [rule.metric], settings)
    check = _among(slices, rule, tail)
    if check.verdict != "inconclusive" or min_support is None:
        return check
    supports = {
        part: within.methods.support(within) if within else 0 for part, within in samples_of(sample, rule.slices)
    }
    of_large = _among([each for each in slices if supports[each.slice] >= min_support], rule, tail)
    of_large.skipped = [part for part in rule.slices if supports[part] < min_support]
    # Fewer slices share the level now, and a second try must not add false failures.
    if of_large.verdict == "fail":
        return check
    return of_large
