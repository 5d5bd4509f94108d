"""Intervals and p-values from resamples."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from scorewell.services.checkpoints import checked
from scorewell.services.families.classification.probability_metrics import calibration_bins
from scorewell.services.families.classification.rows import Classification
from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.rows import Rows, Undefined, Value
from scorewell.services.uncertainty.margins import Bounds, Margins, critical_value
from scorewell.services.uncertainty.resampling import Formula, resample
from scorewell.services.uncertainty.sample import Sample

# A percentile needs this many resamples beyond it; further out, the tail is extended like a normal one.
_TAIL_RESAMPLES = 10
# Heavy tails alone never widen an interval more than this few units would.
_FEWEST_DEGREES = 8
_MIN_CLASS_ROWS = 4


def _units(sample: Sample, metric: Metric) -> float:
    """How many independent units the metric rests on; for a binary model, those of the smaller class."""
    rows = sample.rows
    if isinstance(rows, Classification) and rows.task == "binary" and rows.n_true_classes == 2:
        classes = [rows.is_class(position) for position in range(2)]
        if metric.needs.endswith("scores"):
            for members in classes:
                sample.need_units(2, members, " of each class")
        return min(map(sample.effective_units, classes))
    return sample.effective_units()


def class_size(rows: Rows, metric: Metric) -> float:
    """The typical number of rows behind each term of an average over classes."""
    if not isinstance(rows, Classification) or rows.task == "binary" or metric.class_average is None:
        return math.inf
    sizes = rows.class_observations if rows.averaged is None else rows.class_observations[rows.averaged]
    sizes = sizes[sizes > 0]
    typical = 0 if not len(sizes) else sizes.mean() if metric.class_average == "weighted" else 1 / np.mean(1 / sizes)
    if typical < _MIN_CLASS_ROWS:
        raise Undefined(
            "too_little_data", f"An average over classes needs about {_MIN_CLASS_ROWS} rows of each for an interval."
        )
    return float(typical)


class Percentiles:
    """Resampled values by normal score: 0 is their median, and 1.96 their 97.5th percentile."""

    def __init__(self, values: Floats, centre: float, units: float, class_size: float, *, smooth: bool) -> None:
        self._values = values = np.sort(values[np.isfinite(values)])
        if len(values) < 5 * _TAIL_RESAMPLES or not math.isfinite(centre):
            raise Undefined("too_little_data", "The metric has no value on most resamples.")
        width = values[-1] - values[0]
        if width <= 1e-13 * abs(centre):
            raise Undefined("no_variation", "Every resample gives the same value, which says nothing of other rows.")
        offsets = (values - centre) / width
        bias, standard = offsets.mean() / offsets.std(), (offsets - offsets.mean()) / offsets.std()
        cubes = standard * standard * standard
        skew, kurtosis = (cubes.mean(), (cubes * standard).mean() - 3) if smooth else (0, 0)
        # The second-order correction that BCa makes, from moments instead of a jackknife.
        self._shift = skew / 4 - 2 * bias if smooth else 0
        # The spread is itself an estimate, and a poor one from few units or heavy tails: widen as Student did.
        self._degrees = max(min(units - 1, 12 / max(kurtosis, 1e-9)), min(units - 1, _FEWEST_DEGREES), 2)
        # Reweighting n units gives only (n - 1) / (n + 1) of their mean's variance.
        self._stretch = math.sqrt(1 + 2 / max(min(units, class_size) - 1, 2))
        self._deepest = -float(ndtri(_TAIL_RESAMPLES / len(values)))
        self._median = self._within(0)

    def _within(self, score: float) -> float:
        return float(np.interp(ndtr(score) * (len(self._values) - 1), np.arange(len(self._values)), self._values))

    def _at(self, score: float) -> float:
        beyond = max(abs(score) / self._deepest, 1)
        return self._median + (self._within(score / beyond) - self._median) * beyond

    def bounds(self, tail: float) -> Bounds:
        depth = self._stretch * critical_value(tail, self._degrees)
        # The correction is noisy too, so it only ever moves a bound outwards.
        return self._at(min(self._shift, 0) - depth), self._at(max(self._shift, 0) + depth)

    def p_value(self) -> float:
        """Twice the tail at which the interval would reach zero; never below what the resamples can show."""
        low, high = self._at(-self._deepest), self._at(self._deepest)
        if low <= 0 <= high:
            below = np.searchsorted(self._values, 0, "left") + np.searchsorted(self._values, 0, "right")
            score = float(ndtri(below / (2 * len(self._values))))
        else:
            reach = abs((low if low > 0 else high) - self._median)
            score = -self._deepest * self._median / reach if reach else math.inf
        tail = float(
            stdtr(self._degrees, -max(min(self._shift, 0) - score, score - max(self._shift, 0), 0) / self._stretch)
        )
        return max(2 * tail, 1 / (len(self._values) + 1))


def _calibration_noise(sample: Sample) -> Formula:
    """How far a resample's calibration gaps lie from the sample's."""

    def gaps(rows: Rows) -> Value:
        assert isinstance(rows, Classification)
        weight, claimed, hits = calibration_bins(rows)
        return (claimed - hits) / weight.sum(-1, keepdims=True)

    observed = gaps(sample.rows)
    return lambda batch: np.abs(gaps(batch) - observed).sum(-1)


def bootstrap(
    sample: Sample, metrics: Sequence[Metric], values: dict[str, float], prior_scale: float
) -> dict[str, Margins | Undefined]:
    """`metrics` all read predictions, or none does. `values` are their point values, or differences."""
    paired, rows = len(sample.models) == 2, sample.rows
    formulas = [metric.formula for metric in metrics]
    calibration = "expected_calibration_error"
    if not paired and calibration in (metric.name for metric in metrics):
        formulas.append(_calibration_noise(sample))
    labels_only = isinstance(rows, Classification) and metrics[0].needs == "predictions"
    own, *baseline = resample(sample, formulas, labels_only=labels_only, prior_scale=prior_scale)
    with np.errstate(all="ignore"):
        draws = own.values - baseline[0].values if paired else own.values
        centres = own.centre - baseline[0].centre if paired else own.centre
    estimates: dict[str, Margins | Undefined] = {}
    units: dict[str, float] = {}
    for metric, drawn, centre in checked(zip(metrics, draws, centres, strict=False)):
        try:
            if metric.needs not in units:
                units[metric.needs] = _units(sample, metric)
            percentiles = Percentiles(
                drawn, centre, units[metric.needs], class_size(rows, metric), smooth=metric.smooth
            )
            estimate = Margins("bootstrap", percentiles.bounds)
            if paired:
                estimate = Margins(
                    "paired_bootstrap", percentiles.bounds, percentiles.p_value() if values[metric.name] else 1.0
                )
            elif metric.name == calibration:
                estimate = _down_to_noise(estimate, values[calibration], draws[-1])
            estimates[metric.name] = estimate
        except Undefined as reason:
            estimates[metric.name] = reason
    return estimates


def _down_to_noise(estimate: Margins, value: float, noise: Floats) -> Margins:
    """Noise alone gives a calibration error, so only what exceeds the noise is sure to be real."""
    return Margins(
        estimate.method, lambda tail: (value - float(np.quantile(noise, 1 - tail)), estimate.bounds(tail)[1])
    )
