"""Which method each metric gets, for one model's value or for the difference of two."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from scorewell.services.checkpoints import borrowed, checked
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows, Undefined
from scorewell.services.notes import Notes
from scorewell.services.uncertainty.allowance import Allowance
from scorewell.services.uncertainty.bootstrap import bootstrap
from scorewell.services.uncertainty.counts import MAY_BE_COUNTS
from scorewell.services.uncertainty.few_units import few_units
from scorewell.services.uncertainty.heavy_tails import heavy_tail
from scorewell.services.uncertainty.influence import by_influence
from scorewell.services.uncertainty.interval import Method
from scorewell.services.uncertainty.margins import Margins
from scorewell.services.uncertainty.pull_bootstrap import bootstrap_of_pulls
from scorewell.services.uncertainty.sample import Sample
from scorewell.services.uncertainty.selection import Flattery
from scorewell.services.uncertainty.uncertain import Uncertain

# Sorted scores, and what a formula and its derivative make of them.
_BYTES_PER_VALUE = 120
_ONE_STANDARD_ERROR_TAIL = 0.1587
_NO_DIFFERENCE = Margins(Method("identical", "identical models", is_final=True), lambda _: (0, 0), p_value=1.0)


def _prior_scale(sample: Sample, metric: Metric, value: float) -> float:
    """Without a mistake to show how they cluster, the prior must allow for a whole group of them."""
    is_flawless = value == 0 if sample.is_paired else value in metric.range
    if sample.groups is not None and is_flawless:
        return sample.rows.n_observations / sample.effective_units()
    return 1


def _without_resamples(sample: Sample, metric: Metric, value: float) -> Margins | None:
    margins = sample.methods.by_formula(sample, metric, value)
    if margins is not None:
        return margins
    sample.need_units()
    return by_influence(sample, metric, value)


def _margins(sample: Sample, metrics: Sequence[Metric], values: dict[str, float]) -> dict[str, Margins | Undefined]:
    if sample.is_paired and sample.methods.are_one_model(*sample.models):
        return {metric.name: _NO_DIFFERENCE for metric in metrics}
    found: dict[str, Margins | Undefined] = {}
    # The metrics that can share their resamples.
    passes: dict[tuple[bool, float], list[Metric]] = defaultdict(list)
    n_traced = sample.rows.n_values if sample.may_skip_resampling else len(sample.rows)
    with np.errstate(all="ignore"), borrowed(_BYTES_PER_VALUE * len(sample.models) * n_traced):
        for metric in checked(metrics):
            value = values[metric.name]
            try:
                if margins := _without_resamples(sample, metric, value):
                    found[metric.name] = margins
                else:
                    passes[metric.needs == "predictions", _prior_scale(sample, metric, value)].append(metric)
            except Undefined as reason:
                # Its traceback would keep the traced rows.
                found[metric.name] = reason.with_traceback(None)
        sample.scratch.clear()
    for (_, prior_scale), together in passes.items():
        found |= bootstrap_of_pulls(sample, together, values, prior_scale)
        if left := [metric for metric in together if metric.name not in found]:
            found |= bootstrap(sample, left, values, prior_scale)
    return found


def _allowances(sample: Sample, metric: Metric, method: Method) -> tuple[Allowance, ...]:
    if method.is_final:
        return ()
    if not method.rests_on_groups:
        sample = replace(sample, groups=None)
    with np.errstate(all="ignore"):
        found = [
            few_units(sample, metric),
            heavy_tail(sample, metric),
            *sample.methods.allowances(sample, metric, method),
        ]
    return tuple(allowance for allowance in found if allowance is not None)


def _flattery(sample: Sample, metric: Metric, model: Rows) -> float:
    """A model's `selection_bias` in the metric's units."""
    if not model.selection_bias:
        return 0
    with np.errstate(all="ignore"):
        value = float(metric.formula(model))
    margins = _margins(replace(sample, models=(model,)), [metric], {metric.name: value})[metric.name]
    if isinstance(margins, Undefined) or margins.method.is_final:
        return 0
    low, high = margins.bounds(_ONE_STANDARD_ERROR_TAIL)
    return model.selection_bias * (high - low) / 2


def _uncertain(sample: Sample, metric: Metric, value: float, margins: Margins) -> Uncertain:
    judged = metric.compared if sample.is_paired else metric
    allowances = _allowances(sample, judged, margins.method)
    if not margins.method.is_final and any(model.selection_bias for model in sample.models):
        own, *baselines = (_flattery(sample, metric, model) for model in sample.models)
        allowances += (Flattery(judged, own, sum(baselines)),)
    low, high = judged.range
    return Uncertain(value, margins, (low - high, high - low) if sample.is_paired else (low, high), allowances)


def uncertainties(
    sample: Sample, metrics: Sequence[Metric], values: Mapping[str, float | None], notes: Notes
) -> dict[str, Uncertain | None]:
    """`values` are the metrics of one model, or for two what `Metric.difference` gives."""
    known = {name: value for name, value in values.items() if value is not None}
    with_value = [metric for metric in metrics if metric.name in known]
    found = _margins(sample, with_value, known)
    result: dict[str, Uncertain | None] = dict.fromkeys(metric.name for metric in metrics)
    for metric in checked(with_value):
        if sample.may_be_counts:
            notes.add(*MAY_BE_COUNTS, metric.name)
        margins = found[metric.name]
        if isinstance(margins, Undefined):
            notes.add(*margins.remark, metric.name)
            continue
        uncertain = _uncertain(sample, metric, known[metric.name], margins)
        for remark in (*uncertain.remarks(), *sample.methods.remarks(sample, margins.method)):
            notes.add(*remark, metric.name)
        result[metric.name] = uncertain
    sample.scratch.clear()
    return result
