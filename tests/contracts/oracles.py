"""Each metric as scikit-learn, or else SciPy or its plain definition, computes it.

An oracle takes a `Case` and returns NaN, or raises ValueError, where the metric has no value.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from fairlearn.metrics import selection_rate
from scipy.stats import ks_2samp
from sklearn import metrics as sk


@dataclass
class Case:
    task: str
    true: np.ndarray
    pred: np.ndarray
    score: np.ndarray | None
    weight: np.ndarray | None
    labels: list | None
    options: dict

    def option(self, *names):
        return {name: self.options[name] for name in names if name in self.options}

    def repeated(self):
        """Whole weights as repeated rows, for oracles that take no weights."""
        rows = np.repeat(np.arange(len(self.true)), 1 if self.weight is None else self.weight.astype(int))
        return self.true[rows], self.pred[rows], None if self.score is None else self.score[rows]

    @property
    def one_hot(self):
        return self.true if self.true.ndim == 2 else (self.true[:, None] == np.array(self.labels)).astype(int)


def on_labels(function, *options, **fixed):
    return lambda c: function(c.true, c.pred, sample_weight=c.weight, **c.option(*options), **fixed)


def on_scores(function, *options, **fixed):
    return lambda c: function(c.true, c.score, sample_weight=c.weight, **c.option(*options), **fixed)


def on_probabilities(function, *options):
    return lambda c: function(c.true, c.score, sample_weight=c.weight, labels=c.labels, **c.option(*options))


def needs(condition, oracle):
    return lambda c: oracle(c) if condition(c) else np.nan


def two_classes(c):
    return len(np.unique(c.true)) > 1


def varies(c):
    return np.all(np.ptp(c.true, axis=0) > 0)


def ratio(function, average):
    def oracle(c):
        zero_division = {"exclude": np.nan}.get(given := c.options.get("zero_division", 0), given)
        options = {"beta": c.options.get("beta", 1.0)} if function is sk.fbeta_score else {}
        labels = None if average == "binary" else c.labels
        if function is sk.jaccard_score:
            # jaccard_score cannot exclude, but J = F / (2 - F) for each class, row or pool.
            if np.isnan(zero_division):
                return _jaccard_excluding(c, average, labels)
            options = {}
        return function(
            c.true,
            c.pred,
            labels=labels,
            average=average,
            sample_weight=c.weight,
            zero_division=zero_division,
            **options,
        )

    return oracle


def _jaccard_excluding(c, average, labels):
    if average == "samples":
        union = (c.true | c.pred).sum(1)
        kept = union > 0
        weight = None if c.weight is None else c.weight[kept]
        return np.average((c.true & c.pred).sum(1)[kept] / union[kept], weights=weight) if kept.any() else np.nan
    pooled = average in ("binary", "micro")
    f1 = sk.f1_score(
        c.true, c.pred, labels=labels, average=average if pooled else None, sample_weight=c.weight, zero_division=np.nan
    )
    values, kept = f1 / (2 - f1), ~np.isnan(f1)
    if pooled or not kept.any():
        return values if pooled else np.nan
    support = np.average(c.one_hot, axis=0, weights=c.weight)[kept]
    return np.average(values[kept], weights=support if average == "weighted" and support.any() else None)


def rate(cell, other):
    def oracle(c):
        matrix = sk.confusion_matrix(c.true, c.pred, labels=[0, 1], sample_weight=c.weight).ravel()
        counts = dict(zip(("tn", "fp", "fn", "tp"), matrix, strict=True))
        return counts[cell] / (counts[cell] + counts[other]) if counts[cell] + counts[other] else np.nan

    return oracle


def likelihood_ratio(which):
    return needs(two_classes, lambda c: sk.class_likelihood_ratios(c.true, c.pred, sample_weight=c.weight)[which])


def ranked(function, average, *options):
    """Over the classes that have rows on both sides."""

    def oracle(c):
        true, score = (c.true[:, None], c.score[:, None]) if c.score.ndim == 1 else (c.one_hot, c.score)
        weight = c.weight
        if average == "micro":
            weight = None if weight is None else np.repeat(weight, true.shape[1])
            true, score = true.reshape(-1, 1), score.reshape(-1, 1)
        used = [column for column in range(true.shape[1]) if np.ptp(true[:, column])]
        values = [function(true[:, i], score[:, i], sample_weight=weight, **c.option(*options)) for i in used]
        support = np.average(true, axis=0, weights=weight)[used] if average == "weighted" else None
        return np.average(values, weights=support) if used else np.nan

    return oracle


def per_row(function, has_value):
    def oracle(c):
        rows = [row for row in range(len(c.true)) if has_value(c.true[row])]
        values = [function(c.true[row], c.score[row]) for row in rows]
        return np.average(values, weights=None if c.weight is None else c.weight[rows]) if rows else np.nan

    return oracle


def one_vs_one(average):
    def oracle(c):
        true, _, score = c.repeated()
        if score.ndim == 1 or set(true) == set(c.labels):
            return sk.roc_auc_score(true, score, multi_class="ovo", average=average)
        pairs = [(a, b, np.isin(true, [a, b])) for a, b in combinations(np.unique(true), 2)]
        values = [np.mean([sk.roc_auc_score(true[rows] == i, score[rows, i]) for i in (a, b)]) for a, b, rows in pairs]
        return np.average(values, weights=[rows.sum() for *_, rows in pairs] if average == "weighted" else None)

    return needs(two_classes, oracle)


def kolmogorov_smirnov(c):
    true, _, score = c.repeated()
    return ks_2samp(score[true == 1], score[true == 0], method="asymp").statistic


def calibration_error(c):
    true, _, score = c.repeated()
    if score.ndim > true.ndim:
        true, score = score.argmax(1) == true, score.max(1)
    bins = np.digitize(score.ravel(), np.linspace(0, 1, c.options.get("n_bins", 10) + 1)[1:-1], right=True)
    return sum(abs((true.ravel() - score.ravel())[bins == i].sum()) for i in set(bins)) / len(bins)


def hinge(c):
    if c.score.ndim == 2 and two_classes(c):
        return sk.hinge_loss(c.true, c.score, labels=c.labels, sample_weight=c.weight)
    if c.score.ndim == 2:
        margin = c.score[c.one_hot == 1] - np.where(c.one_hot, -np.inf, c.score).max(1)
    else:
        margin = (2 * c.true - 1) * c.score
    return np.average(np.maximum(1 - margin, 0), weights=c.weight)


def clustering(function):
    return lambda c: function(*c.repeated()[:2])


RATIOS = {
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "fbeta": sk.fbeta_score,
    "jaccard": sk.jaccard_score,
}
CLUSTERING = (
    "rand_score",
    "adjusted_rand_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "adjusted_mutual_info_score",
    "homogeneity_score",
    "completeness_score",
    "v_measure_score",
    "fowlkes_mallows_score",
)
PLAIN_LOSSES = (
    "mean_absolute_error",
    "mean_squared_error",
    "root_mean_squared_error",
    "median_absolute_error",
    "mean_squared_log_error",
    "root_mean_squared_log_error",
    "zero_one_loss",
    "hamming_loss",
)


def per_output(oracle):
    def mean(c):
        columns = zip(np.atleast_2d(c.true.T), np.atleast_2d(c.pred.T), strict=True)
        return np.mean([oracle(Case(c.task, true, pred, None, c.weight, None, c.options)) for true, pred in columns])

    return mean


ORACLES = {
    **{name: ratio(function, "binary") for name, function in RATIOS.items()},
    **{
        f"{name}_{average}": ratio(function, average)
        for name, function in RATIOS.items()
        for average in ("macro", "micro", "weighted", "samples")
    },
    **{name: clustering(getattr(sk, name)) for name in CLUSTERING},
    **{name: on_labels(getattr(sk, name)) for name in PLAIN_LOSSES},
    "accuracy": on_labels(sk.accuracy_score),
    "n_correct": on_labels(sk.accuracy_score, normalize=False),
    "balanced_accuracy": on_labels(sk.balanced_accuracy_score),
    "matthews_corrcoef": needs(two_classes, on_labels(sk.matthews_corrcoef)),
    "cohen_kappa": lambda c: sk.cohen_kappa_score(
        c.true, c.pred, labels=c.labels, weights=c.options.get("kappa_weights"), sample_weight=c.weight
    ),
    "selection_rate": on_labels(selection_rate),
    "specificity": rate("tn", "fp"),
    "npv": rate("tn", "fn"),
    "false_positive_rate": rate("fp", "tn"),
    "false_negative_rate": rate("fn", "tp"),
    "positive_likelihood_ratio": likelihood_ratio(0),
    "negative_likelihood_ratio": likelihood_ratio(1),
    "roc_auc": ranked(sk.roc_auc_score, "macro", "max_fpr"),
    "roc_auc_ovr": ranked(sk.roc_auc_score, "macro"),
    "roc_auc_ovr_weighted": ranked(sk.roc_auc_score, "weighted"),
    "roc_auc_micro": ranked(sk.roc_auc_score, "micro"),
    "roc_auc_samples": per_row(sk.roc_auc_score, np.ptp),
    "roc_auc_ovo": one_vs_one("macro"),
    "roc_auc_ovo_weighted": one_vs_one("weighted"),
    "average_precision": ranked(sk.average_precision_score, "macro"),
    "average_precision_weighted": ranked(sk.average_precision_score, "weighted"),
    "average_precision_micro": ranked(sk.average_precision_score, "micro"),
    "average_precision_samples": per_row(sk.average_precision_score, np.any),
    "ks_statistic": needs(two_classes, kolmogorov_smirnov),
    "top_k_accuracy": needs(
        lambda c: c.options.get("k", 2) < len(c.labels), on_probabilities(sk.top_k_accuracy_score, "k")
    ),
    "hinge_loss": hinge,
    "coverage_error": on_scores(sk.coverage_error),
    "label_ranking_average_precision": on_scores(sk.label_ranking_average_precision_score),
    "label_ranking_loss": on_scores(sk.label_ranking_loss),
    "log_loss": on_probabilities(sk.log_loss),
    "brier_score": on_probabilities(sk.brier_score_loss),
    "d2_log_loss_score": needs(two_classes, on_probabilities(sk.d2_log_loss_score)),
    "d2_brier_score": needs(two_classes, on_probabilities(sk.d2_brier_score)),
    "expected_calibration_error": calibration_error,
    "max_error": lambda c: sk.max_error(c.true.ravel(), c.pred.ravel()),
    "mean_absolute_percentage_error": needs(lambda c: c.true.all(), on_labels(sk.mean_absolute_percentage_error)),
    "r2": needs(varies, on_labels(sk.r2_score)),
    "explained_variance": needs(varies, on_labels(sk.explained_variance_score)),
    "mean_poisson_deviance": per_output(on_labels(sk.mean_poisson_deviance)),
    "mean_gamma_deviance": per_output(on_labels(sk.mean_gamma_deviance)),
    "mean_tweedie_deviance": per_output(on_labels(sk.mean_tweedie_deviance, "power")),
    "mean_pinball_loss": on_labels(sk.mean_pinball_loss, "alpha"),
    "d2_absolute_error_score": needs(varies, on_labels(sk.d2_absolute_error_score)),
    "d2_pinball_score": needs(varies, on_labels(sk.d2_pinball_score, "alpha")),
    "d2_tweedie_score": needs(varies, per_output(on_labels(sk.d2_tweedie_score, "power"))),
}
# Their oracles take weights only as repeated rows.
WHOLE_WEIGHTS = {*CLUSTERING, "roc_auc_ovo", "roc_auc_ovo_weighted", "ks_statistic", "expected_calibration_error"}
