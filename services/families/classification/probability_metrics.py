"""Metrics of predicted probabilities."""

import numpy as np
from scipy.special import xlogy

from scorewell.services.families.classification.metric import CLASSIFICATION, SINGLE_LABEL, ClassMetric
from scorewell.services.families.classification.rows import Classification, others
from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.metric import AT_MOST_ONE, NON_NEGATIVE, Direction, Formula, Loss
from scorewell.services.metrics.rows import Undefined, Value, dot, only_if, tally
from scorewell.services.metrics.values import ONE_TRUE_CLASS

_EPSILON = np.finfo(np.float64).eps


def _probabilities(rows: Classification) -> Floats:
    if not rows.probabilities:
        rule = "lie between 0 and 1"
        if rows.scores.ndim > rows.true.ndim:
            rule += " and add up to 1 in each row"
        raise Undefined(
            "not_probabilities", f"y_score does not hold probabilities, which {rule}. {rows.improbable_row}".strip()
        )
    return rows.scores


def _log_likelihoods(rows: Classification) -> Floats:
    score = _probabilities(rows)
    if score.ndim == rows.true.ndim:
        is_negative = ~rows.true if rows.task == "multilabel" else rows.true != rows.scored_class
        # |0 - p| for a positive and |1 - p| for a negative, without a branch for each row.
        likelihood = np.subtract(is_negative, score)
        np.abs(likelihood, out=likelihood)
    else:
        likelihood = score[np.arange(len(score)), rows.true]
    likelihood.clip(_EPSILON, 1 - _EPSILON, out=likelihood)
    return np.log(likelihood, out=likelihood)


def log_losses(rows: Classification) -> Floats:
    """Of each row, and for multilabel input of each label too."""
    return -_log_likelihoods(rows)


def log_loss(rows: Classification) -> Value:
    return -rows.mean_of("log likelihood", lambda: _log_likelihoods(rows))


def brier_score(rows: Classification) -> Value:
    score = _probabilities(rows)

    def squared_errors() -> Floats:
        if score.ndim == 1:
            error = score - rows.is_class(rows.scored_class)
            return np.square(error, out=error)
        return np.maximum(dot(score, score) - 2 * score[np.arange(len(score)), rows.true] + 1, 0)

    # Like scikit-learn, count the error of two classes once.
    return rows.mean_of("brier", squared_errors) / (2 if score.ndim == 2 and rows.task == "binary" else 1)


def _skill(rows: Classification, loss: Value, loss_of_base_rates: Value) -> Value:
    return only_if(rows.n_true_classes > 1, 1 - loss / loss_of_base_rates, *ONE_TRUE_CLASS)


def d2_log_loss_score(rows: Classification) -> Value:
    rates = rows.support / rows.total[..., None]
    return _skill(rows, log_loss(rows), -xlogy(rates, rates).sum(-1))


def d2_brier_score(rows: Classification) -> Value:
    rates = rows.support / rows.total[..., None]
    return _skill(rows, brier_score(rows), dot(rates, others(rates)) / (2 if rows.task == "binary" else 1))


def calibration_bins(rows: Classification) -> tuple[Floats, Floats, Floats]:
    """For each bin: its weight, its predicted probability and its hits, each as a total.

    The probability is that of `pos_label`; without one, that of the top class; for multilabel, every label's.
    """
    score, weight, n_bins = _probabilities(rows), rows.weight, rows.options.n_bins
    if rows.task == "multilabel":
        claimed, hit = score.ravel(), rows.true.ravel()
        weight = None if weight is None else np.repeat(weight, score.shape[1], axis=-1)
    elif rows.ranks_one_class:
        claimed, hit = rows.class_score(rows.scored_class), rows.is_class(rows.scored_class)
    else:
        claimed, hit = rows.once("top label", lambda: (score.max(1), score.argmax(1) == rows.true))
    bins = rows.once("bins", lambda: np.searchsorted(np.linspace(0, 1, n_bins + 1)[1:-1], claimed))
    each = 1.0 if weight is None else weight
    return tally(bins, n_bins, weight), tally(bins, n_bins, each * claimed), tally(bins, n_bins, each * hit)


def expected_calibration_error(rows: Classification) -> Value:
    weight, claimed, hits = calibration_bins(rows)
    return np.abs(claimed - hits).sum(-1) / weight.sum(-1)


def _calibration_noise(sample: Classification) -> Formula:
    """How far a resample's calibration gaps lie from the sample's."""

    def gaps(rows: Classification) -> Value:
        weight, claimed, hits = calibration_bins(rows)
        return (claimed - hits) / weight.sum(-1, keepdims=True)

    observed = gaps(sample)
    return lambda batch: np.abs(gaps(batch) - observed).sum(-1)


_LOG_LOSS = Loss(log_losses, is_logarithmic=True)

PROBABILITY_METRICS = [
    ClassMetric(
        "log_loss",
        "Mean negative log of the true class's probability.",
        log_loss,
        SINGLE_LABEL,
        "probabilities",
        better=Direction.LOWER,
        range=NON_NEGATIVE,
        loss=_LOG_LOSS,
        usual=SINGLE_LABEL,
    ),
    ClassMetric(
        "brier_score",
        "Mean squared error of the probabilities.",
        brier_score,
        SINGLE_LABEL,
        "probabilities",
        better=Direction.LOWER,
        range=(0, 2),
        usual=SINGLE_LABEL,
    ),
    ClassMetric(
        "d2_log_loss_score",
        "Share of the base rates' log loss that the model removes.",
        d2_log_loss_score,
        SINGLE_LABEL,
        "probabilities",
        range=AT_MOST_ONE,
        loss=_LOG_LOSS,
    ),
    ClassMetric(
        "d2_brier_score",
        "Share of the base rates' Brier score that the model removes.",
        d2_brier_score,
        SINGLE_LABEL,
        "probabilities",
        range=AT_MOST_ONE,
    ),
    ClassMetric(
        "expected_calibration_error",
        "Mean gap between predicted and observed frequency over `n_bins` bins.",
        expected_calibration_error,
        CLASSIFICATION,
        "probabilities",
        better=Direction.LOWER,
        options=("n_bins",),
        noise=_calibration_noise,
    ),
]
