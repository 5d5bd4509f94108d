"""One or several models on the same rows, read from a request once: what /metrics, /compare and /gate start from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scorewell.schemas.base import Wire
from scorewell.schemas.metrics import Sampling
from scorewell.services.checkpoints import borrowed
from scorewell.services.errors import Invalid, pointer_to
from scorewell.services.evaluation.changes import find_changes, note_untested_periods
from scorewell.services.evaluation.gaps import find_gaps
from scorewell.services.evaluation.slices import measure_slices, measurements, note_missing_labels
from scorewell.services.evaluation.slicing import read_slices
from scorewell.services.evaluation.worst import worst_slices
from scorewell.services.families.choosing import default_metrics, named_metrics, refuse_idle_options
from scorewell.services.families.family import Family
from scorewell.services.families.findings import Findings
from scorewell.services.families.slice import Slice
from scorewell.services.families.table import all_families
from scorewell.services.families.worst_rows import WorstRows, find_worst_rows
from scorewell.services.inputs.source import BYTES_PER_CELL, Source, seed_or_new
from scorewell.services.limits import Limits
from scorewell.services.metrics.metric import Metric, measure
from scorewell.services.metrics.rows import Rows
from scorewell.services.metrics.values import note_remarks
from scorewell.services.notes import Notes
from scorewell.services.uncertainty.counts import look_like_counts, with_meaning_of_weights
from scorewell.services.uncertainty.interval import IntervalSettings
from scorewell.services.uncertainty.sample import DEFAULT_RESAMPLES, Sample
from scorewell.services.uncertainty.selection import CHOSEN_ON_THESE_ROWS, with_selection_bias


def by_pointer(request: Wire, models: Mapping[str, Wire] | None, limits: Limits) -> dict[str, Wire]:
    """The parts of a request that hold a model's outputs. Without `models`, that is the request itself."""
    if models is None:
        return {"": request}
    of_one_model = [*(name for family in all_families() for name in family.output_fields), "selection_bias"]
    misplaced = [name for name in of_one_model if request.given(name)]
    if misplaced:
        name = misplaced[0]
        raise Invalid.at(f"/{name}", f"{name} has no effect beside models. Move it into a model.")
    limits.check("max_models", len(models), "/models", "models")
    return {pointer_to("/models", name): model for name, model in models.items()}


def _read_sample(family: Family, request: Sampling, rows: tuple[Rows, ...], source: Source) -> Sample:
    n_resamples = request.n_resamples or DEFAULT_RESAMPLES
    source.limits.check("max_resamples", n_resamples, "/n_resamples", "resamples")
    seed = seed_or_new(request.random_state)
    groups = family.read_units(request, rows[0], source)
    return Sample(
        rows,
        family.intervals,
        groups,
        n_resamples,
        (seed,),
        may_be_counts=request.weights_are is None and groups is None and look_like_counts(rows[0]),
        asks_for_resamples=request.n_resamples is not None,
        keeps_pulls=len(rows) > 1,
    )


def _refuse_sampling(request: Wire) -> None:
    for name in ("groups", "n_resamples", "random_state"):
        if request.given(name):
            raise Invalid.at(f"/{name}", f"{name} has no effect without confidence, which asks for intervals.")


def _worst_rows(family: Family, request: Any, rows: Rows, source: Source) -> WorstRows | None:
    if getattr(request, "n_worst_rows", None) is None:
        return None
    source.limits.check("max_worst_rows", request.n_worst_rows, "/n_worst_rows", "rows")
    with np.errstate(all="ignore"), borrowed(BYTES_PER_CELL * rows.n_values):
        losses = family.row_losses(rows)
    return find_worst_rows(losses, request.n_worst_rows, source)


@dataclass
class Study:
    family: Family
    request: Wire
    # Its models are all those of the request.
    sample: Sample
    # For each model, what `Family.read_extras` gave.
    extras: list[Any]
    slices: list[Slice]
    # None where the request asks for no intervals.
    settings: IntervalSettings | None
    # For each model, None unless the request asks for them.
    worst_rows: list[WorstRows | None]

    @classmethod
    def read(cls, family: Family, request: Any, models: dict[str, Wire], source: Source) -> "Study":
        """`models` is what `by_pointer` gives."""
        rows = with_selection_bias(family.read(request, models, source), models.values())
        if family.has_intervals:
            rows = tuple(with_meaning_of_weights(rows, request, source))
        extras = [family.read_extras(request, model, source.limits, len(rows)) for model in rows]
        if family.has_intervals and request.confidence is not None:
            sample = _read_sample(family, request, rows, source)
            settings = IntervalSettings(request.confidence, sample.seed[0], sample.n_groups or None)
        else:
            _refuse_sampling(request)
            sample, settings = Sample(rows, family.intervals), None
        slices = read_slices(request.slices, source, rows[0].repeats)
        worst_rows = [_worst_rows(family, request, model, source) for model in rows]
        return cls(family, request, sample, extras, slices, settings, worst_rows)

    def choose(self, names: Sequence[str] | None) -> list[Metric]:
        """The named metrics, which every model must allow; without names, the usual ones that all allow."""
        if names is not None:
            chosen, *_ = [named_metrics(self.family, names, model) for model in self.sample.models]
            return chosen
        chosen, *others = [default_metrics(self.family, self.request, model) for model in self.sample.models]
        for allowed in others:
            chosen = [metric for metric in chosen if metric in allowed]
        return chosen

    def refuse_idle_options(self, metrics: Sequence[Metric]) -> None:
        used = [option for extras in self.extras for option in self.family.options_used_by(extras)]
        refuse_idle_options(self.request, metrics, used)

    def findings(
        self, position: int, metrics: Sequence[Metric], notes: Notes, *, with_intervals: bool = True
    ) -> Findings:
        """Of one model. They have intervals only if the request asks for those too."""
        sample = self.sample.of(position)
        settings = self.settings if with_intervals else None
        values = measure(metrics, sample.rows)
        note_remarks(values, notes)
        if sample.rows.selection_bias:
            notes.add(*CHOSEN_ON_THESE_ROWS)
        with np.errstate(all="ignore"):
            details = self.family.details(sample.rows, metrics, self.extras[position], notes)
        overall = measurements(sample, metrics, values, settings, notes)
        slices = measure_slices(sample, self.slices, metrics, settings)
        worst = worst_slices(sample, slices, metrics, has_intervals=self.family.has_intervals)
        findings = Findings(self.family, sample.rows, metrics, overall, details, settings, slices, worst)
        findings.worst_rows = self.worst_rows[position]
        note_missing_labels(self.slices, notes)
        if settings is not None:
            findings.gaps = find_gaps(slices, metrics)
            findings.changes = find_changes(slices, metrics, settings.confidence)
            note_untested_periods(slices, notes)
        return findings
