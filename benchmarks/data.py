"""Seeded predictions of a middling model. BENCH_SEED gives other ones."""

import os

import numpy as np
from scipy.special import expit, softmax

SEED = int(os.environ.get("BENCH_SEED", "0"))


def binary(n, prevalence=0.3):
    rng = np.random.default_rng([SEED, n])
    true = (rng.random(n) < prevalence).astype(np.int64)
    score = expit(rng.normal(size=n) * 1.5 + 2.5 * true - 1.8)
    return {"y_true": true, "y_pred": (score >= 0.5).astype(np.int64), "y_score": score}


def multiclass(n, n_classes):
    rng = np.random.default_rng([SEED, n])
    true, logits = rng.integers(0, n_classes, n), rng.normal(size=(n, n_classes))
    logits[np.arange(n), true] += 2
    return {"y_true": true, "y_score": softmax(logits, axis=1)}


def strings(n):
    names, rows = np.array(["billing", "delivery", "returns", "account access", "other"]), multiclass(n, 5)
    return {"y_true": names[rows["y_true"]].tolist(), "y_pred": names[rows["y_score"].argmax(1)].tolist()}


def regression(n):
    rng = np.random.default_rng([SEED, n])
    true = rng.lognormal(3, 0.5, n)
    return {"y_true": true, "y_pred": true * rng.lognormal(0, 0.2, n)}
