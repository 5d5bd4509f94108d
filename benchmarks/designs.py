"""The kinds of data on which intervals and gates are simulated. Each draws rows with a new and an old model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import expit, softmax

METRICS = {
    "binary": (
        *("accuracy", "precision", "recall", "f1", "balanced_accuracy", "matthews_corrcoef"),
        *("roc_auc", "average_precision", "log_loss", "brier_score"),
    ),
    "multiclass": ("accuracy", "f1_macro", "cohen_kappa", "roc_auc_ovr", "log_loss"),
    "regression": ("mean_absolute_error", "root_mean_squared_error", "median_absolute_error", "r2"),
}
# The standard deviation of the part of a regression target that a model can predict.
SIGNAL = 2


@dataclass(frozen=True)
class Design:
    task: str
    n: int
    prevalence: float = 0.5
    group_size: int = 1
    negative_weight: float = 1
    # Distributions: of weights, of the noise in scores, and of a group's size and error size relative to the usual.
    weights: Any = None
    score_noise: Any = None
    group_sizes: Any = None
    difficulty: Any = None

    @property
    def metrics(self):
        return METRICS[self.task]

    def exact_values(self):
        return {}, {}

    def _groups(self, rng, n):
        if self.group_sizes is None:
            return np.arange(n) // self.group_size
        sizes = np.ceil(self.group_size * self.group_sizes.rvs(n // self.group_size, random_state=rng))
        return np.repeat(np.arange(len(sizes)), sizes.astype(int))

    def draw(self, rng, n):
        """The rows, and the outputs of a new and an old model."""
        groups = self._groups(rng, n)
        n = len(groups)

        def noise():
            # In a group, half of a model's error is common to its rows.
            own = rng.normal(size=n) if self.score_noise is None else self.score_noise.rvs(n, random_state=rng)
            return own if self.group_size == 1 else (own + rng.normal(size=groups[-1] + 1)[groups]) / np.sqrt(2)

        shared, rows = noise(), {}
        errors = [0.8 * shared + 0.6 * noise(), 0.8 * shared + 0.75 * noise()]
        if self.difficulty is not None:
            # Only the new model finds some groups far harder, which is the worse case for a comparison.
            errors[0] *= self.difficulty.rvs(groups[-1] + 1, random_state=rng)[groups]
        if self.task == "regression":
            true = SIGNAL * noise()
            models = [{"y_pred": true + error} for error in errors]
        elif self.task == "multiclass":
            true = rng.choice(4, n, p=[0.5, 0.25, 0.15, 0.1])
            others = rng.normal(size=(n, 4))
            models = [{"y_score": softmax(others + np.eye(4)[true] * (2 + error[:, None]), 1)} for error in errors]
        else:
            true = (rng.random(n) < self.prevalence).astype(np.int64)
            odds = np.log(self.prevalence / (1 - self.prevalence))
            scores = [expit(1.8 * (error + 1.8 * true - 0.9) + odds) for error in errors]
            models = [{"y_score": score, "threshold": min(0.5, 5 * self.prevalence)} for score in scores]
        if self.weights is not None:
            # Harder rows weigh more, so ignoring the weights would miss the true value.
            rows["sample_weight"] = self.weights.rvs(n, random_state=rng) * (1 + (np.abs(shared) > 1))
        if self.negative_weight != 1:
            rows["sample_weight"] = np.where(true, 1, self.negative_weight)
        return rows | {"y_true": true} | ({"groups": groups} if self.group_size > 1 else {}), models


@dataclass(frozen=True)
class Outliers:
    """Normal errors, of which a share are so many times as large. It has the methods of scipy's distributions."""

    share: float
    times: float

    def rvs(self, n, random_state):
        return random_state.normal(size=n) * np.where(random_state.random(n) < self.share, self.times, 1)

    def expect(self, function):
        usual, outlying = (stats.norm(0, scale).expect(function) for scale in (1, self.times))
        return (1 - self.share) * usual + self.share * outlying


@dataclass(frozen=True)
class HeavyTailed:
    """The new model's errors have a heavy tail. The old one's are normal, which is the worse case for a comparison."""

    errors: Any
    n: int
    task = "regression"
    metrics = METRICS["regression"]

    def draw(self, rng, n):
        signal, error = SIGNAL * rng.normal(size=n), self.errors.rvs(n, random_state=rng) * rng.choice([-1, 1], n)
        true = signal + error
        return {"y_true": true}, [{"y_pred": signal}, {"y_pred": true + rng.normal(size=n)}]

    def exact_values(self):
        """From the distribution: even millions of rows miss a part of such a tail."""
        square = self.errors.expect(np.square)
        variance = SIGNAL**2 + square
        new = {
            "mean_absolute_error": self.errors.expect(np.abs),
            "root_mean_squared_error": np.sqrt(square),
            "r2": 1 - square / variance,
        }
        return new, {"r2": 1 - 1 / variance}


@dataclass(frozen=True)
class SmallClasses:
    """Many classes, some far easier than others."""

    n_classes: int
    n: int
    task = "multiclass"
    metrics = ("f1_macro", "precision_macro", "recall_macro", "f1_weighted")

    def draw(self, rng, n):
        true = rng.integers(self.n_classes, size=n)
        luck, recall = rng.random(n), np.linspace(0.4, 0.95, self.n_classes)[true]
        guesses = rng.integers(self.n_classes, size=(2, n))
        preds = np.where(luck < recall, true, guesses[0]), np.where(luck < 0.9 * recall, true, guesses[1])
        return {"y_true": true}, [{"y_pred": pred} for pred in preds]

    def exact_values(self):
        return {}, {}


@dataclass(frozen=True)
class Scored:
    """Scores for each of several classes, or of several labels, whose shares differ up to fourfold."""

    task: str
    n_classes: int
    n: int
    metrics = ("f1_macro", "precision_weighted", "roc_auc_ovr", "roc_auc_micro", "average_precision")

    def draw(self, rng, n):
        shares = np.linspace(1, 4, self.n_classes) / (2.5 * self.n_classes)
        is_multilabel = self.task == "multilabel"
        true = rng.random((n, self.n_classes)) < shares if is_multilabel else rng.choice(self.n_classes, n, p=shares)
        shared = 2 * (true if is_multilabel else np.eye(self.n_classes)[true]) + rng.normal(size=(n, self.n_classes))
        logits = [shared + noise * rng.normal(size=shared.shape) for noise in (0.4, 0.6)]
        return {"y_true": true}, [
            {"y_score": expit(each - 1.5) if is_multilabel else softmax(each, 1)} for each in logits
        ]

    def exact_values(self):
        return {}, {}


ORDINARY = {
    "Balanced, 500 rows": Design("binary", 500),
    "2% positive, 3,000 rows": Design("binary", 3000, prevalence=0.02),
    "Weighted, 1,000 rows": Design("binary", 1000, prevalence=0.3, weights=stats.lognorm(0.7)),
    "60 groups of 20 rows": Design("binary", 1200, prevalence=0.3, group_size=20),
    "Negatives weighted 20-fold, 2,000 rows": Design("binary", 2000, prevalence=0.1, negative_weight=20),
    "Four classes, 500 rows": Design("multiclass", 500),
    "Regression, 300 rows": Design("regression", 300),
    "Regression, weighted, 600 rows": Design("regression", 600, weights=stats.lognorm(0.7)),
    "Regression, 60 groups of 10 rows": Design("regression", 600, group_size=10),
}
HARD = {
    "Lognormal errors (sigma 1), 300 rows": HeavyTailed(stats.lognorm(1), 300),
    "Lognormal errors (sigma 1.5), 300 rows": HeavyTailed(stats.lognorm(1.5), 300),
    "Student's t errors (3 degrees), 50 rows": HeavyTailed(stats.t(3), 50),
    "5% of errors 5-fold, 100 rows": HeavyTailed(Outliers(0.05, 5), 100),
    "Normal errors, 50 rows": Design("regression", 50),
    "Regression, 6 groups, lognormal difficulty": Design(
        "regression", 300, group_size=50, difficulty=stats.lognorm(0.5)
    ),
    "6 groups, lognormal difficulty": Design("binary", 300, group_size=50, difficulty=stats.lognorm(0.7, scale=0.6)),
    "Lognormal weights (sigma 2), 300 rows": Design("binary", 300, weights=stats.lognorm(2)),
}
# No constant of the methods was chosen on these distributions.
HELD_BACK = {
    "Weibull errors (shape 0.5), 200 rows": HeavyTailed(stats.weibull_min(0.5), 200),
    "Log-logistic errors (shape 3), 2,000 rows": HeavyTailed(stats.fisk(3), 2000),
    "Lomax errors (shape 2.7), 500 rows": HeavyTailed(stats.lomax(2.7), 500),
    "Gamma errors (shape 0.3), 40 rows": HeavyTailed(stats.gamma(0.3), 40),
    "Student's t errors (2.5 degrees), 120 rows": HeavyTailed(stats.t(2.5), 120),
    "0.7% of errors 25-fold, 800 rows": HeavyTailed(Outliers(0.007, 25), 800),
    "Cauchy noise in scores, 400 rows": Design("binary", 400, score_noise=stats.cauchy(0, 0.1)),
    "5 groups, exponential difficulty": Design("binary", 400, group_size=80, difficulty=stats.expon(0, 0.7)),
    "16 unequal groups, gamma difficulty": Design(
        "binary", 480, prevalence=0.3, group_size=30, group_sizes=stats.expon(), difficulty=stats.gamma(2, scale=0.4)
    ),
    "Regression, 9 unequal groups, gamma difficulty": Design(
        "regression", 360, group_size=40, group_sizes=stats.expon(), difficulty=stats.gamma(2)
    ),
    "Weibull weights (shape 0.35), 400 rows": Design("binary", 400, prevalence=0.3, weights=stats.weibull_min(0.35)),
    "Regression, log-logistic weights (shape 1.2), 500 rows": Design("regression", 500, weights=stats.fisk(1.2)),
    "About 8 positives, logistic noise, 160 rows": Design(
        "binary", 160, prevalence=0.05, score_noise=stats.logistic(0, 0.55)
    ),
    "60 unlike classes of about 8 rows": SmallClasses(60, 480),
}
# At the smallest sizes at which influence values take over: 2,000 rows, 100 groups, and 50 rows of a class.
MANY_ROWS = {
    "Balanced, 2,000 rows": Design("binary", 2000),
    "3% positive, 2,000 rows": Design("binary", 2000, prevalence=0.03),
    "8% positive, 2,000 rows": Design("binary", 2000, prevalence=0.08),
    "Weighted, 2,000 rows": Design("binary", 2000, prevalence=0.3, weights=stats.lognorm(0.7)),
    "125 groups of 16 rows": Design("binary", 2000, prevalence=0.3, group_size=16),
    "Negatives weighted 5-fold, 2,000 rows": Design("binary", 2000, prevalence=0.4, negative_weight=5),
    "Four classes, 2,000 rows": Design("multiclass", 2000),
    "12 classes, 2,000 rows": Scored("multiclass", 12, 2000),
    "Five labels, 2,000 rows": Scored("multilabel", 5, 2000),
    "Regression, 2,000 rows": Design("regression", 2000),
    "Regression, weighted, 2,000 rows": Design("regression", 2000, weights=stats.lognorm(0.7)),
    "Regression, 125 groups of 16 rows": Design("regression", 2000, group_size=16),
}
# These were first run when the rules for influence values were settled.
MANY_ROWS_HELD_BACK = {
    "Laplace errors, 2,000 rows": HeavyTailed(stats.laplace(), 2000),
    "Student's t errors (6 degrees), 2,000 rows": HeavyTailed(stats.t(6), 2000),
    "Logistic noise, gamma weights, 2,000 rows": Design(
        "binary", 2000, prevalence=0.2, score_noise=stats.logistic(0, 0.55), weights=stats.gamma(2)
    ),
    "250 unequal groups, gamma difficulty": Design(
        "binary", 2500, prevalence=0.4, group_size=10, group_sizes=stats.expon(), difficulty=stats.gamma(4, scale=0.25)
    ),
    "28 unlike classes of about 70 rows": SmallClasses(28, 2000),
    "50 unlike classes of about 105 rows": SmallClasses(50, 5250),
}
DESIGNS = ORDINARY | HARD | HELD_BACK | MANY_ROWS | MANY_ROWS_HELD_BACK
