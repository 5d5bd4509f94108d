"""A search's `estimate` against its winner's score on fresh rows, and gates on the winner's own predictions."""

import os
import warnings

import numpy as np
import skops.io
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

from benchmarks.timing import heading, row
from scorewell import gate
from scorewell.services.search.leaderboard import Leaderboard
from scorewell.services.training.data import unpack_arrays
from tests.search.plans import searched

TRIALS = int(os.environ.get("TRIALS", 200))
N_FRESH = 20_000
TREES = {
    "estimator": {"name": "DecisionTreeClassifier"},
    "param_grid": {"max_depth": [2, 4, 6], "max_features": [2, 5], "random_state": [0, 1, 2, 3]},
}
LINEAR = {
    "preprocessing": [{"name": "SelectKBest"}],
    "estimator": {"name": "GaussianNB"},
    "param_grid": {"selectkbest__k": [2, 4, 10], "var_smoothing": [1e-9, 0.1, 1]},
}


def rows(rng, n_rows, signal, group_size=1):
    """Rows of one group share most of their features and of their noise."""
    groups = np.arange(n_rows) // group_size
    X, noise = rng.normal(size=(n_rows, 10)), rng.logistic(size=n_rows)
    if group_size > 1:
        X, noise = 0.5 * X + X[groups * group_size], 0.5 * noise + noise[groups * group_size]
    y = (signal * (X[:, 0] + X[:, 1] - X[:, 2] / 2) + noise > 0).astype(int)
    return {"X": X, "y": y} | ({"groups": groups} if group_size > 1 else {})


DESIGNS = {
    "Noise, 24 trees, 300 rows": (TREES, 300, 0, 1),
    "Weak signal, 24 trees, 600 rows": (TREES, 600, 0.4, 1),
    "Strong signal, 24 trees, 600 rows": (TREES, 600, 3, 1),
    "Weak signal, 9 linear models, 1,000 rows": (LINEAR, 1000, 0.4, 1),
    "Groups, 24 trees, 100 groups of 8": (TREES, 800, 1, 8),
    "Weak signal, 24 trees, 4,000 rows": (TREES, 4000, 0.3, 1),
}


def one_trial(design, strategy, seed):
    warnings.simplefilter("ignore")
    (search, n_rows, signal, group_size), rng = DESIGNS[design], np.random.default_rng(seed)
    options = {"scoring": "roc_auc", "strategy": strategy, "random_state": seed}
    schedule, result = searched(search | rows(rng, n_rows, signal, group_size) | options)
    packed, fresh = schedule.wrap_up.model, rows(rng, N_FRESH, signal, group_size)
    model = skops.io.loads(packed, trusted=skops.io.get_untrusted_types(data=packed))
    truth, estimate = roc_auc_score(fresh["y"], model.predict_proba(fresh["X"])[:, 1]), result["estimate"]
    covers, width = estimate["low"] <= truth <= estimate["high"], estimate["high"] - estimate["low"]
    return covers, estimate["value"] - truth, width, result["best_score"] - truth


def passes_on_noise(strategy, seed):
    """Whether a gate of AUC 0.5 passes the best of 300 trees on noise: without `selection_bias`, and with it."""
    warnings.simplefilter("ignore")
    data = rows(np.random.default_rng(seed), 120, 0)
    grid = {"param_grid": {"max_depth": [2, 3, 5], "max_features": [2], "random_state": list(range(100))}}
    options = {"scoring": "roc_auc", "strategy": strategy, "random_state": seed, "return_predictions": True}
    halves = {"strategy": "predefined", "test_fold": np.arange(120) // 24}
    schedule, _ = searched(TREES | grid | data | options | {"cv": halves, "refit": False})
    folds = [unpack_arrays(packed)["y_score"] for _, packed in sorted(schedule.wrap_up.new_predictions)]
    bias = Leaderboard(schedule.plan, schedule.trials).final_result()[1].selection_bias
    body = {"y_true": data["y"], "y_score": np.concatenate(folds), "rules": [{"metric": "roc_auc", "min": 0.5}]}
    return [gate(**body, **fields)["verdict"] == "pass" for fields in ({}, {"selection_bias": bias})]


def main():
    columns = "Design", "Strategy", "Covers", "Bias of `estimate`", "Width", "Bias over width", "Bias of `best_score`"
    heading(f"The estimate, {TRIALS} searches each", *columns)
    with Parallel(n_jobs=-1) as parallel:
        for design in DESIGNS:
            for strategy in ("grid", "race"):
                trials = parallel(delayed(one_trial)(design, strategy, seed) for seed in range(TRIALS))
                covers, bias, width, flattery = np.mean(trials, axis=0)
                row(
                    design,
                    strategy,
                    f"{covers:.1%}",
                    f"{bias:+.4f}",
                    f"{width:.3f}",
                    f"{bias / width:+.2f}",
                    f"{flattery:+.4f}",
                )
        heading("Gates on the best of 300 trees on noise", "Strategy", "Passes without `selection_bias`", "With it")
        for strategy in ("grid", "race"):
            trials = parallel(delayed(passes_on_noise)(strategy, seed) for seed in range(TRIALS // 2))
            row(strategy, *(f"{share:.0%}" for share in np.mean(trials, axis=0)))
