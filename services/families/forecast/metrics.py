"""The metrics that forecasts have beside those of regression."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from scorewell.services.errors import listed
from scorewell.services.families.forecast.rows import Forecasts
from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.metric import NON_NEGATIVE, UNBOUNDED, Direction, Loss, Metric
from scorewell.services.metrics.rows import Undefined, Value, only_if, total
from scorewell.services.metrics.values import Caveat, Status
from scorewell.services.notes import Remark

FORECAST = ("forecast",)


def wape(rows: Forecasts) -> Value:
    size = rows.mean_of("size", lambda: np.abs(rows.true))
    # A total that overflows would make any error look like 0.
    share = rows.mean(rows.absolute_error) / np.where(np.isinf(size), np.nan, size)
    return only_if(size > 0, share, "zero_target", "y_true is zero in every row.")


def _symmetric_errors(rows: Forecasts) -> Floats:
    # Halved first, since the sum could overflow.
    size = np.abs(rows.true) / 2 + np.abs(rows.pred) / 2
    return np.divide(rows.absolute_error, size, out=np.zeros(len(rows)), where=size > 0)


def _scaled_errors(rows: Forecasts, scales: Floats) -> Floats:
    """0 in a series without a scale."""
    return rows.absolute_error / np.repeat(np.where(rows.has_scale, scales[rows.present], np.inf), rows.lengths)


def _absolute_scaled(rows: Forecasts) -> Floats:
    return rows.once("absolute scaled", lambda: _scaled_errors(rows, rows.history.scales.absolute))


def _squared_scaled(rows: Forecasts) -> Floats:
    return rows.once("squared scaled", lambda: np.square(_scaled_errors(rows, rows.history.scales.root_square)))


def _why_no_scale(rows: Forecasts) -> str:
    scales, lacking = rows.history.scales, rows.present[~rows.has_scale]
    n_short = int(np.count_nonzero(scales.n_pairs[lacking] == 0))
    counts = {
        f"too short a history, without two values that are a season ({rows.history.season:,}) apart": n_short,
        "a history that is constant or repeats exactly": len(lacking) - n_short,
    }
    if rows.names == [None]:
        return f"The series has {next(cause for cause, count in counts.items() if count)}."
    causes = "; ".join(f"{count:,} with {cause}" for cause, count in counts.items() if count)
    return f"Series without a scale are left out: {causes}. They are {listed(rows.names[code] for code in lacking)}."


def _left_out(rows: Forecasts) -> Caveat | None:
    if rows.has_scale.all() or not rows.has_scale.any():
        return None
    return Caveat(Status.PARTIAL, Remark("no_scale", _why_no_scale(rows)))


def _over_series(losses: Callable[[Forecasts], Floats], power: float, rows: Forecasts) -> Value:
    """The mean over series of a power of each one's mean loss. A series weighs what its rows do on average."""
    if not rows.has_scale.any():
        raise Undefined("no_scale", f"{_why_no_scale(rows)} A history is rows with y_true before the first y_pred.")
    weights = rows.by_series(rows.each_weight)
    means = rows.by_series(rows.each_weight * losses(rows)) / np.where(weights > 0, weights, 1)
    shares = weights * (rows.has_scale / rows.lengths)
    return total(shares * means**power) / total(shares)


def error_sizes(rows: Forecasts, metric: Metric) -> Floats:
    """In the terms of a metric: scaled, relative or as they are."""
    if metric in SCALED_METRICS:
        return _absolute_scaled(rows)
    is_relative = metric.name in ("smape", "mean_absolute_percentage_error", "interval_coverage")
    return _symmetric_errors(rows) if is_relative else rows.absolute_error


def _interval_scores(rows: Forecasts) -> Floats:
    assert rows.lower is not None and rows.upper is not None and rows.level is not None
    outside = np.maximum(rows.lower - rows.true, 0) + np.maximum(rows.true - rows.upper, 0)
    return rows.upper - rows.lower + 2 / (1 - rows.level) * outside


def _loss(name: str, summary: str, formula: Callable[[Forecasts], Value], **facts: Any) -> Metric:
    facts.setdefault("range", NON_NEGATIVE)
    return Metric(name, summary, formula, FORECAST, better=Direction.LOWER, usual=FORECAST, **facts)


SCALED_METRICS = [
    _loss(
        "mase",
        "Mean over series of the mean error size, divided by that of the seasonal naive forecast on the history.",
        partial(_over_series, _absolute_scaled, 1),
        caveat=_left_out,
        loss=Loss(_absolute_scaled, degree=1),
    ),
    _loss(
        "rmsse",
        "The same with root mean squared errors.",
        partial(_over_series, _squared_scaled, 0.5),
        caveat=_left_out,
        loss=Loss(_squared_scaled, power=0.5),
    ),
]
POINT_METRICS = [
    _loss(
        "wape",
        "Total size of the errors as a fraction of the total size of y_true.",
        wape,
        loss=Loss(lambda rows: rows.absolute_error, degree=1),
    ),
    _loss(
        "smape",
        "Mean size of the errors as a fraction of the mean size of y_true and y_pred, from 0 to 2.",
        lambda rows: rows.mean_of("symmetric", lambda: _symmetric_errors(rows)),
        range=(0.0, 2.0),
    ),
    Metric(
        "bias",
        "Mean of y_pred - y_true: above 0, the forecasts are too high.",
        lambda rows: -rows.mean(rows.error),
        FORECAST,
        better=Direction.NEAREST_ZERO,
        range=UNBOUNDED,
        usual=FORECAST,
    ),
]
BOUND_METRICS = [
    Metric(
        "interval_coverage",
        "Share of y_true between y_lower and y_upper, both included.",
        lambda rows: rows.mean(rows.is_covered),
        FORECAST,
        better=Direction.NEAREST_ZERO,
        aims_at="level",
        usual=FORECAST,
        proportion=lambda rows: (rows.is_covered, np.ones(len(rows), bool)),
    ),
    _loss(
        "interval_score",
        "Winkler's score: the mean width, plus 2 / (1 - `level`) times the distance of y_true outside the bounds.",
        lambda rows: rows.mean_of("interval score", lambda: _interval_scores(rows)),
        loss=Loss(_interval_scores, degree=1),
    ),
]
