"""Which method each metric gets, for one model's value or for the difference of two."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from scorewell.services.checkpoints import borrowed, checked
from scorewell.services.families.classification.ratios import measured
from scorewell.services.families.classification.rows import Classification
from scorewell.services.families.classification.small_classes import class_bias, few_misranked
from scorewell.services.families.regression.untold_tails import untold_tail
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Undefined, Values
from scorewell.services.notes import Notes
from scorewell.services.uncertainty.allowance import Allowance
from scorewell.services.uncertainty.bootstrap import bootstrap
from scorewell.services.uncertainty.counts import MAY_BE_COUNTS
from scorewell.services.uncertainty.few_units import few_units
from scorewell.services.uncertainty.heavy_tails import heavy_tail
from scorewell.services.uncertainty.margins import Margins, delong, mcnemar, wilson
from scorewell.services.uncertainty.sample import Sample
from scorewell.services.uncertainty.uncertain import Uncertain

# What a formula such as DeLong's works with.
_BYTES_PER_ROW = 120


def _are_one_model(sample: Sample) -> bool:
    """Equal labels can be luck, but equal scores or values on every row are the same model."""
    one, other = sample.models
    names = [name for name in ("pred", "score") if name in one.row_fields]
    if not all(np.array_equal(getattr(one, name), getattr(other, name)) for name in names):
        return False
    return not isinstance(one, Classification) or (one.score is not None and len(np.unique(one.score[:1000])) > 2)


def _by_formula(sample: Sample, metric: Metric, value: float) -> Margins | None:
    """The estimate, where there is a better way than the bootstrap."""
    rows, paired = sample.rows, len(sample.models) == 2
    if metric.name == "max_error":
        if paired:
            raise Undefined(
                "too_little_data", "No sample bounds a largest error from above, so two cannot be compared."
            )
        return Margins("observed_maximum", lambda _: (value, math.inf))
    if metric.name == "roc_auc" and rows.task == "binary" and rows.options.max_fpr in (None, 1):
        return delong(sample)
    if metric.proportion is None:
        return None
    if not paired:
        counted = metric.proportion(rows)
        return None if counted is None else wilson(sample, *counted)
    if metric.name == "accuracy" and sample.is_simple:
        return mcnemar(rows, *(metric.proportion(model)[0] for model in sample.models))  # type: ignore[index]
    return None


def _allowances(sample: Sample, metric: Metric, method: str) -> tuple[Allowance, ...]:
    if method in ("identical", "observed_maximum"):
        return ()
    with np.errstate(all="ignore"):
        found: list[Allowance | None] = [few_units(sample, metric), heavy_tail(sample, metric)]
        found.append(untold_tail(sample, metric))
        if method in ("delong", "delong_logit"):
            found.append(few_misranked(sample, metric))
        if method == "bootstrap":
            found.append(class_bias(sample, metric))
    return tuple(allowance for allowance in found if allowance is not None)


def uncertainties(
    sample: Sample, metrics: Sequence[Metric], values: Values, notes: Notes
) -> dict[str, Uncertain | None]:
    """`values` are the metrics of one model, or for two the first one's minus the second's."""
    known = {name: value for name, value in values.items() if value is not None}
    paired = len(sample.models) == 2
    same = paired and _are_one_model(sample)
    found: dict[str, Margins | Undefined] = {}
    passes: dict[tuple[bool, float], list[Metric]] = defaultdict(list)
    for metric in checked(metric for metric in metrics if metric.name in known):
        try:
            with np.errstate(all="ignore"), borrowed(_BYTES_PER_ROW * len(sample.rows)):
                estimate = (
                    Margins("identical", lambda _: (0, 0), 1.0)
                    if same
                    else _by_formula(sample, metric, known[metric.name])
                )
            if estimate is not None:
                found[metric.name] = estimate
                continue
            sample.need_units()
            # Without a mistake to show how they cluster, the prior must allow for a whole group of them.
            flawless = sample.groups is not None and known[metric.name] in ((0,) if paired else metric.range)
            prior_scale = sample.rows.n_observations / sample.effective_units() if flawless else 1
            passes[metric.needs == "predictions", prior_scale].append(metric)
        except Undefined as reason:
            found[metric.name] = reason
    for (_, prior_scale), together in passes.items():
        found |= bootstrap(sample, together, known, prior_scale)

    result: dict[str, Uncertain | None] = dict.fromkeys(metric.name for metric in metrics)
    for metric in checked(metrics):
        if sample.may_be_counts and metric.name in known:
            notes.add(*MAY_BE_COUNTS, metric.name)
        outcome, (low, high) = found.get(metric.name), metric.range
        if isinstance(outcome, Undefined):
            notes.add(*outcome.args, metric.name)
        elif outcome is not None:
            possible = (low - high, high - low) if paired else (low, high)
            uncertain = Uncertain(known[metric.name], outcome, possible, _allowances(sample, metric, outcome.method))
            for remark in uncertain.remarks():
                notes.add(*remark, metric.name)
            result[metric.name] = uncertain
    return result


def intervals(
    sample: Sample, metrics: Sequence[Metric], values: Values, confidence: float, notes: Notes
) -> dict[str, Any]:
    found = uncertainties(sample, metrics, measured(values, notes.reply()), notes)
    return {name: uncertain and uncertain.interval(confidence) for name, uncertain in found.items()}
