"""Metrics of predicted values. Each formula is for one output; several are averaged uniformly."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import xlogy

from scorewell.services.checkpoints import checked
from scorewell.services.families.regression.rows import Regression
from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.metric import AT_MOST_ONE, NON_NEGATIVE, Direction, Loss, Metric
from scorewell.services.metrics.rows import Undefined, Value

REGRESSION = ("regression",)
# A forecast is a predicted value too, and has all of these metrics.
_TASKS = (*REGRESSION, "forecast")


def _need_varying_target(rows: Regression) -> None:
    if not rows.target_varies:
        raise Undefined("constant_target", "y_true has the same value in every row.")


def r2(rows: Regression) -> Value:
    _need_varying_target(rows)
    return 1 - rows.squared_error / rows.target_variance


def explained_variance(rows: Regression) -> Value:
    _need_varying_target(rows)
    return 1 - rows.variance("error", rows.error) / rows.target_variance


def _percentages(rows: Regression) -> Floats:
    shares = rows.error / rows.true
    return np.abs(shares, out=shares)


def percentage_error(rows: Regression) -> Value:
    if not rows.true.all():
        raise Undefined("zero_target", "y_true holds a zero, and an error cannot be a percentage of it.")
    return rows.mean_of("percentage", lambda: _percentages(rows))


def _squared_log_errors(rows: Regression) -> Floats:
    return np.square(np.log1p(rows.true) - np.log1p(rows.pred))


def squared_log_error(rows: Regression) -> Value:
    if min(rows.true.min(), rows.pred.min()) <= -1:
        raise Undefined("out_of_domain", "log(1 + y) needs every value of y_true and y_pred above -1.")
    return rows.mean_of("log error", lambda: _squared_log_errors(rows))


def _pinball(error: Floats, alpha: float) -> Floats:
    return np.maximum(alpha * error, (alpha - 1) * error)


def pinball_loss(rows: Regression, alpha: float) -> Value:
    return rows.mean_of(("pinball", alpha), lambda: _pinball(rows.error, alpha))


def d2_pinball(rows: Regression, alpha: float) -> Value:
    _need_varying_target(rows)
    if alpha in (0, 1):
        raise Undefined("zero_denominator", "With alpha 0 or 1 a constant prediction has no loss.")
    best_constant = rows.quantile("true", rows.true, alpha)[..., None]
    return 1 - pinball_loss(rows, alpha) / rows.mean(_pinball(rows.true - best_constant, alpha))


def _unit_deviance(true: Floats, pred: Floats, power: float) -> Value:
    if power == 0:
        return np.square(true - pred)
    if power == 1:
        return 2 * (xlogy(true, true / pred) - true + pred)
    if power == 2:
        return 2 * (np.log(pred / true) + true / pred - 1)
    return 2 * (
        np.maximum(true, 0) ** (2 - power) / ((1 - power) * (2 - power))
        - true * pred ** (1 - power) / (1 - power)
        + pred ** (2 - power) / (2 - power)
    )


def deviance(rows: Regression, power: float) -> Value:
    if power != 0 and rows.pred.min() <= 0:
        raise Undefined("out_of_domain", f"A deviance of power {power:g} needs every y_pred above 0.")
    if power >= 1 and (rows.true.min() < 0 or (power >= 2 and rows.true.min() == 0)):
        bound = "above 0" if power >= 2 else "at 0 or above"
        raise Undefined("out_of_domain", f"A deviance of power {power:g} needs every y_true {bound}.")
    return rows.mean_of(("deviance", power), lambda: _unit_deviance(rows.true, rows.pred, power))


def d2_tweedie(rows: Regression) -> Value:
    power = rows.options.power
    if power == 0:
        return r2(rows)
    _need_varying_target(rows)
    loss, mean = deviance(rows, power), rows.mean(rows.true)[..., None]
    if not rows.is_batch and mean <= 0:
        raise Undefined("out_of_domain", f"A deviance of power {power:g} needs the mean of y_true above 0.")
    return 1 - loss / rows.mean(_unit_deviance(rows.true, mean, power))


def _over_outputs(formula: Callable[[Regression], Value], rows: Regression) -> Value:
    return sum(formula(output) / len(rows.outputs) for output in checked(rows.outputs))


def _loss(name: str, summary: str, formula: Callable[[Regression], Value], **facts: Any) -> Metric:
    over_outputs = partial(_over_outputs, formula)
    return Metric(name, summary, over_outputs, _TASKS, better=Direction.LOWER, range=NON_NEGATIVE, **facts)


def _score(name: str, summary: str, formula: Callable[[Regression], Value], **facts: Any) -> Metric:
    return Metric(name, summary, partial(_over_outputs, formula), _TASKS, range=AT_MOST_ONE, **facts)


def _squared_errors(rows: Regression) -> Floats:
    return np.square(rows.error)


_ABSOLUTE = Loss(lambda rows: rows.absolute_error, degree=1)
_PINBALL = Loss(lambda rows: _pinball(rows.error, rows.options.alpha), degree=1)
_TWEEDIE = Loss(lambda rows: _unit_deviance(rows.true, rows.pred, rows.options.power))

REGRESSION_METRICS = [
    _loss(
        "mean_absolute_error",
        "Mean size of the errors.",
        lambda r: r.mean(r.absolute_error),
        usual=_TASKS,
        loss=_ABSOLUTE,
    ),
    _loss(
        "mean_squared_error",
        "Mean of the squared errors.",
        lambda r: r.squared_error.value,
        usual=_TASKS,
        loss=Loss(_squared_errors),
    ),
    _loss(
        "root_mean_squared_error",
        "Root of that mean.",
        lambda r: r.squared_error.root,
        usual=_TASKS,
        loss=Loss(_squared_errors, power=0.5),
    ),
    _loss(
        "median_absolute_error",
        "Median size of the errors.",
        lambda rows: rows.quantile("error", rows.absolute_error, 0.5),
        smooth=False,
        usual=_TASKS,
    ),
    Metric(
        "max_error",
        "The largest error, over all outputs.",
        lambda rows: max(output.absolute_error.max() for output in rows.outputs),
        _TASKS,
        better=Direction.LOWER,
        range=NON_NEGATIVE,
        usual=_TASKS,
        follows_weights=False,
    ),
    _loss(
        "mean_absolute_percentage_error",
        "Mean size of the errors as a fraction of y_true (0.1 is 10%).",
        percentage_error,
        usual=_TASKS,
        loss=Loss(_percentages, degree=1),
    ),
    _score(
        "r2",
        "Share of the squared error around the mean that the model removes.",
        r2,
        usual=_TASKS,
        loss=Loss(_squared_errors),
    ),
    _score(
        "explained_variance",
        "As `r2`, but blind to a constant bias.",
        explained_variance,
        usual=_TASKS,
        loss=Loss(lambda rows: np.square(rows.error - rows.mean(rows.error))),
    ),
    _loss(
        "mean_squared_log_error", "Mean squared error of log(1 + y).", squared_log_error, loss=Loss(_squared_log_errors)
    ),
    _loss(
        "root_mean_squared_log_error",
        "Root of that mean.",
        lambda rows: np.sqrt(squared_log_error(rows)),
        loss=Loss(_squared_log_errors, power=0.5),
    ),
    _loss(
        "mean_poisson_deviance",
        "Mean deviance for counts.",
        partial(deviance, power=1),
        loss=Loss(lambda rows: _unit_deviance(rows.true, rows.pred, 1)),
    ),
    _loss(
        "mean_gamma_deviance",
        "Mean deviance for positive amounts.",
        partial(deviance, power=2),
        loss=Loss(lambda rows: _unit_deviance(rows.true, rows.pred, 2)),
    ),
    _loss(
        "mean_tweedie_deviance",
        "Mean Tweedie deviance of the given `power`.",
        lambda rows: deviance(rows, rows.options.power),
        options=("power",),
        loss=_TWEEDIE,
    ),
    _loss(
        "mean_pinball_loss",
        "Mean loss of a prediction of the quantile `alpha`.",
        lambda rows: pinball_loss(rows, rows.options.alpha),
        options=("alpha",),
        loss=_PINBALL,
    ),
    _score(
        "d2_absolute_error_score",
        "Share of the absolute error around the median that the model removes.",
        partial(d2_pinball, alpha=0.5),
        loss=_ABSOLUTE,
    ),
    _score(
        "d2_pinball_score",
        "Share of the best constant's pinball loss that the model removes.",
        lambda rows: d2_pinball(rows, rows.options.alpha),
        options=("alpha",),
        loss=_PINBALL,
    ),
    _score(
        "d2_tweedie_score",
        "Share of the mean's deviance that the model removes.",
        d2_tweedie,
        options=("power",),
        loss=_TWEEDIE,
    ),
]
