"""Every kind of page, with long names and many columns, and a script that finds text which cannot be read."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from tests.helpers import answer

FAULTS = Path(__file__).with_name("layout_faults.js").read_text()

RNG, N = np.random.default_rng(0), 600
ROW = np.arange(N)
NEW, OLD = "gradient_boosting_with_all_features_2026_03", "logistic_regression_in_production"
REGION = "customer_region_at_the_time_of_the_order"
REGIONS = np.array(["Mecklenburg-Western Pomerania and Brandenburg", "north_rhine_westphalia_without_cologne"])
TRUE = RNG.integers(0, 2, N)
VALUE = RNG.normal(200_000, 50_000, N)


def scores(skill):
    return 1 / (1 + np.exp(RNG.normal(size=N) + skill * (1 - 2 * TRUE)))


def classes(n_classes):
    names = np.array([f"card_payment_was_not_recognised_by_the_customer_{number}" for number in range(n_classes)])
    guessed = np.where(RNG.random(N) < 0.8, ROW, RNG.integers(0, n_classes, N))
    return pl.DataFrame({"y_true": names[ROW % n_classes], "y_pred": names[guessed % n_classes]})


SCORED = pl.DataFrame(
    {
        "y_true": TRUE,
        NEW: scores(np.where(ROW < 450, 1.5, 0)),
        OLD: scores(0.4),
        "third": scores(0.4),
        REGION: REGIONS[ROW % 2],
        "day": [date(2026, 3, 2) + timedelta(int(row) // 22) for row in ROW],
        **{f"a_feature_with_a_long_name_{number}": RNG.normal(size=N) for number in range(8)},
    }
)
VALUES = pl.DataFrame({"a": VALUE, "b": VALUE / 7, "c": VALUE + RNG.normal(0, 9000, N), "d": VALUE / 7.2})
RANKED = SCORED.with_columns(query=ROW // 10, item=ROW % 10)
SERIES = pl.DataFrame(
    {
        "series": [f"{REGIONS[0]} {row // 100}" for row in ROW],
        "time": [date(2026, 1, 1) + timedelta(int(row) % 100) for row in ROW],
        "y_true": VALUE,
        "y_pred": pl.Series(np.where(ROW % 100 < 80, np.nan, VALUES["c"])).fill_nan(None),
    }
)
MODELS = {"models": {NEW: {"y_score": NEW}, OLD: {"y_score": OLD}}, "baseline": OLD}
SURE = {"confidence": 0.95, "n_resamples": 100, "random_state": 0}
WEEKS = {"column": "day", "every": "week"}
RULES = [
    {"metric": "roc_auc", "max_degradation": 0.01},
    {"metric": "recall", "min": 0.99999, "per_slice": True},
    {"metric": "selection_rate", "by": REGION, "max_gap": 0.1},
]
REPORTS = {
    "binary": (
        "/metrics/classification",
        SCORED,
        SURE | {"y_score": NEW, "target_names": list(REGIONS), "curves": ["roc", "det", "lift"], "max_fpr": 0.1},
    ),
    "slices": (
        "/metrics/classification",
        SCORED,
        SURE | {"y_score": NEW, "curves": [], "n_worst_rows": 3, "slices": [REGION, WEEKS]},
    ),
    "classes": ("/metrics/classification", classes(4), {}),
    "many_classes": ("/metrics/classification", classes(77), {}),
    "regression": ("/metrics/regression", VALUES, SURE | {"y_true": ["a", "b"], "y_pred": ["c", "d"]}),
    "clustering": ("/metrics/clustering", classes(4), {}),
    "ranking": ("/compare", RANKED, SURE | MODELS | {"task": "ranking"}),
    "forecast": ("/metrics/forecast", SERIES, {"series": "series", "time": "time", "n_worst_rows": 2}),
    "comparison": (
        "/compare",
        SCORED,
        SURE | {"models": MODELS["models"] | {"third": {"y_score": "third"}}, "slices": [REGION]},
    ),
    "gate": ("/gate", SCORED, SURE | MODELS | {"rules": RULES, "slices": [REGION]}),
    "threshold": (
        "/thresholds",
        SCORED,
        {"y_score": NEW, "maximize": "recall", "subject_to": [{"metric": "precision", "min": 0.9}]},
    ),
}
_TRAINING = {"X": SCORED.drop("y_true", "day")[:200].to_dicts(), "y": TRUE[:200], "random_state": 0}
SEARCHES = {
    "race": _TRAINING
    | {
        "estimator": {"name": "DecisionTreeClassifier"},
        "param_grid": {"max_depth": [1, 3, 9], "min_samples_leaf": [1, 90], "criterion": ["gini", "entropy"]},
        "scoring": ["balanced_accuracy", "roc_auc", "neg_log_loss"],
        "strategy": "race",
        "importance": True,
    },
    "auto": _TRAINING | {"auto": "classification", "time_budget_s": 2},
}


def splits_page():
    return answer("splits", {"n_samples": N, "cv": {"strategy": "kfold", "n_splits": 3}}).render("html")
