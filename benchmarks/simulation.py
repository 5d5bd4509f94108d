"""How often intervals hold the true value, and how often a gate passes a model that is exactly at its limit.

The true value is the metric on two million rows of the same process. The tests run a short version of this.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
import orjson
from scipy.special import expit, softmax

from benchmarks.data import SEED
from schemas.decisions import CompareRequest, GateRequest
from schemas.metrics import ClassificationRequest, RegressionRequest
from services.evaluation import evaluate
from services.inference.compare import compare
from services.inference.gate import gate
from services.inputs.body import parse
from services.inputs.source import Source
from services.limits import Limits

POPULATION = 2_000_000
METRICS = {
    "binary": [
        *("accuracy", "precision", "recall", "f1", "balanced_accuracy", "matthews_corrcoef"),
        *("roc_auc", "average_precision", "log_loss", "brier_score"),
    ],
    "multiclass": ["accuracy", "f1_macro", "cohen_kappa", "roc_auc_ovr", "log_loss"],
    "regression": ["mean_absolute_error", "root_mean_squared_error", "median_absolute_error", "r2"],
}


@dataclass(frozen=True)
class Design:
    task: str
    n: int
    prevalence: float = 0.5
    weighted: bool = False
    group_size: int = 1
    negative_weight: float = 1

    def draw(self, rng, n):
        """The rows, and the outputs of a new and an old model."""
        groups = np.arange(n) // self.group_size

        def noise():
            # In a group, half of a model's error is common to its rows.
            own = rng.normal(size=n)
            return own if self.group_size == 1 else (own + rng.normal(size=groups[-1] + 1)[groups]) / np.sqrt(2)

        shared, rows = noise(), {}
        errors = [0.8 * shared + 0.6 * noise(), 0.8 * shared + 0.75 * noise()]
        if self.task == "regression":
            true = 2 * noise()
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
        if self.weighted:
            # Harder rows weigh more, so ignoring the weights would miss the true value.
            rows["sample_weight"] = rng.lognormal(0, 0.7, n) * (1 + (np.abs(shared) > 1))
        if self.negative_weight != 1:
            rows["sample_weight"] = np.where(true, 1, self.negative_weight)
        return rows | {"y_true": true} | ({"groups": groups} if self.group_size > 1 else {}), models


DESIGNS = {
    "Balanced, 500 rows": Design("binary", 500),
    "2% positive, 3,000 rows": Design("binary", 3000, prevalence=0.02),
    "Weighted, 1,000 rows": Design("binary", 1000, prevalence=0.3, weighted=True),
    "60 groups of 20 rows": Design("binary", 1200, prevalence=0.3, group_size=20),
    "Negatives weighted 20-fold, 2,000 rows": Design("binary", 2000, prevalence=0.1, negative_weight=20),
    "Four classes, 500 rows": Design("multiclass", 500),
    "Regression, 300 rows": Design("regression", 300),
    "Regression, weighted, 600 rows": Design("regression", 600, weighted=True),
    "Regression, 60 groups of 10 rows": Design("regression", 600, group_size=10),
}


def _call(service, model, body):
    return service(parse(orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY), model, Limits()), Source(Limits()))


@cache
def true_values(design):
    rows, models = design.draw(np.random.default_rng(SEED), POPULATION)
    rows.pop("groups", None)
    request = RegressionRequest if design.task == "regression" else ClassificationRequest
    return [_call(evaluate, request, rows | model | {"metrics": METRICS[design.task]})["metrics"] for model in models]


def simulate(design, n_trials, n_resamples=1000):
    """For each of "level", "difference" and "gate": by metric, the share of trials that covered, or passed."""
    (new, old), names, counts = true_values(design), METRICS[design.task], Counter()
    for trial in range(n_trials):
        rows, models = design.draw(np.random.default_rng([SEED, 1, trial]), design.n)
        task = "regression" if design.task == "regression" else "classification"
        body = (
            rows
            | {"task": task, "random_state": trial, "n_resamples": n_resamples}
            | ({} if task == "regression" else {"curves": []})
        )
        both = {"models": {"new": models[0], "old": models[1]}, "baseline": "old", "metrics": names}
        reply = _call(compare, CompareRequest, body | both)
        for name, entry in zip(names, reply["comparisons"], strict=True):
            interval = reply["models"]["new"]["intervals"][name]
            counts["level", name] += bool(interval and interval["low"] <= new[name] <= interval["high"])
            counts["difference", name] += bool(
                entry["method"] and entry["low"] <= new[name] - old[name] <= entry["high"]
            )
        rules = [
            {"metric": name, "max" if "loss" in name or "error" in name or "brier" in name else "min": new[name]}
            for name in names
        ]
        for rule in _call(gate, GateRequest, body | models[0] | {"rules": rules})["rules"]:
            counts["gate", rule["metric"]] += rule["verdict"] == "pass"
    return {kind: {name: counts[kind, name] / n_trials for name in names} for kind in ("level", "difference", "gate")}
