"""Races from submit to result, beside a warm GridSearchCV(n_jobs=-1) and HalvingGridSearchCV. All refit the winner."""

import json
import os
import statistics
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from sklearn.base import is_classifier
from sklearn.datasets import make_classification, make_friedman1, make_regression
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingClassifier, RandomForestClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, PredefinedSplit, check_cv
from sklearn.svm import SVC
from xgboost import XGBClassifier

from benchmarks.search import ADULT_GRID, ADULT_SEARCH, run
from benchmarks.timing import Caller, duration, encoded, heading, row, scorewell, seconds
from scorewell.client.sklearn_objects import step_form
from tests.helpers import peer_scores
from tests.servers import SHARED_DATA

# The race's settings were chosen on other data and grids.
SEED = 41
N_FOLDS = 5


@dataclass
class Case:
    model: object
    grid: dict
    rows: tuple
    scoring: str


def classes(n_rows, n_classes=2, width=16):
    return make_classification(n_rows, width, n_informative=9, n_classes=n_classes, flip_y=0.08, random_state=SEED)


def rare_events(n_rows):
    rng = np.random.default_rng(SEED)
    X = rng.normal(size=(n_rows, 18))
    odds = X[:, 0] * X[:, 1] + np.abs(X[:, 2]) + np.sin(2 * X[:, 3]) + X[:, 4:8].sum(1) / 2 - 3.5
    return X, (rng.random(n_rows) < expit(odds)).astype(int)


def powers(low, high, count):
    return np.logspace(low, high, count).tolist()


def cases():
    lightgbm = {"n_jobs": 1, "verbose": -1, "random_state": 0}
    return {
        "LightGBM, rare events": Case(
            LGBMClassifier(**lightgbm),
            {"num_leaves": [5, 12, 30, 70], "learning_rate": [0.03, 0.08, 0.2], "min_child_samples": [5, 20, 60, 150]},
            rare_events(10_000),
            "roc_auc",
        ),
        "LightGBM, regression": Case(
            LGBMRegressor(**lightgbm),
            {
                "num_leaves": [6, 20, 60],
                "learning_rate": [0.03, 0.1, 0.25],
                "n_estimators": [50, 100, 200],
                "reg_lambda": [0, 20],
            },
            make_friedman1(8000, 10, noise=2, random_state=SEED),
            "r2",
        ),
        "XGBoost": Case(
            XGBClassifier(n_estimators=60, n_jobs=1, random_state=0),
            {
                "max_depth": [3, 5, 7],
                "learning_rate": [0.05, 0.1, 0.3],
                "min_child_weight": [1, 10],
                "colsample_bytree": [0.6, 1.0],
            },
            classes(8000),
            "accuracy",
        ),
        "Random forest": Case(
            RandomForestClassifier(n_estimators=30, random_state=0),
            {"max_depth": [5, 10, None], "min_samples_leaf": [1, 4, 12, 30], "max_features": [2, 6]},
            classes(5000, 3),
            "f1_macro",
        ),
        "Extra trees, regression": Case(
            ExtraTreesRegressor(random_state=0),
            {"n_estimators": [15, 30, 50], "min_samples_leaf": [1, 3, 8, 20], "max_features": [3, 6, 10]},
            make_friedman1(6000, 10, noise=3, random_state=SEED),
            "neg_mean_absolute_error",
        ),
        "SVC": Case(SVC(), {"C": powers(-1, 1.5, 6), "gamma": powers(-2.7, -0.7, 5)}, classes(5000), "roc_auc"),
        "Logistic regression": Case(
            LogisticRegression(max_iter=300),
            {"C": powers(-5, 2, 20), "class_weight": [None, "balanced"]},
            classes(20_000, 4, 60),
            "neg_log_loss",
        ),
        "Elastic net": Case(
            ElasticNet(),
            {"alpha": powers(-2, 1.5, 20), "l1_ratio": [0.1, 0.4, 0.7, 0.9, 1.0]},
            make_regression(10_000, 200, n_informative=30, noise=200, random_state=SEED),
            "r2",
        ),
    }


def regret(exhaustive, params):
    """How far the chosen candidate's mean lies below the best one, in standard errors of the best score."""
    scores = peer_scores(exhaustive)
    best, chosen = scores[exhaustive.best_index_], scores[exhaustive.cv_results_["params"].index(params)]
    return (best.mean() - chosen.mean()) / (best.std(ddof=1) / np.sqrt(N_FOLDS))


def fold_numbers(model, X, y):
    numbers = np.empty(len(y), int)
    for fold, (_, test) in enumerate(check_cv(N_FOLDS, y, classifier=is_classifier(model)).split(X, y)):
        numbers[test] = fold
    return numbers


def compare(call, case):
    """Each seed begins with another fold. The folds themselves stay, so one exhaustive search judges every run."""
    (X, y), options = case.rows, {"scoring": case.scoring, "n_jobs": -1}
    folds = fold_numbers(case.model, X, y)
    body = {"X": np.ascontiguousarray(X), "y": y, "estimator": step_form(case.model, ""), "scoring": case.scoring}
    GridSearchCV(case.model, {}, cv=4, n_jobs=-1).fit(X[::10], y[::10])
    run(call, encoded(body | {"X": X[::10].copy(), "y": y[::10].copy()}))
    exhaustive = GridSearchCV(case.model, case.grid, cv=PredefinedSplit(folds), **options)
    peer_seconds = seconds(lambda: exhaustive.fit(X, y))
    times, regrets, halving_regrets = [], [], []
    for seed in range(N_FOLDS):
        cv, jobs = {"strategy": "predefined", "test_fold": (folds + seed) % N_FOLDS}, []
        sent = encoded(body | {"param_grid": case.grid, "strategy": "race", "cv": cv, "random_state": seed})
        times.append(seconds(lambda: jobs.append(run(call, sent))))  # noqa: B023
        regrets.append(regret(exhaustive, jobs[0]["result"]["best_params"]))
    for seed in range(2):
        halving = HalvingGridSearchCV(case.model, case.grid, cv=N_FOLDS, random_state=seed, refit=False, **options)
        halving_regrets.append(regret(exhaustive, halving.fit(X, y).best_params_))
    return len(exhaustive.cv_results_["params"]), statistics.median(times), peer_seconds, regrets, halving_regrets


def adult(server):
    path = SHARED_DATA / "adult.csv"
    if not path.exists():
        print("\nThe Adult grid is skipped: ../shared/data/adult.csv is absent.")
        return
    heading("The Adult grid", "Search", "Time", "Times as long as the race", "Regret")
    table, jobs = pd.read_csv(path, skipinitialspace=True), []
    X, y = pd.get_dummies(table.drop(columns="class")).to_numpy(float), table["class"]
    request = json.dumps(ADULT_SEARCH | {"strategy": "race"})
    ours = seconds(lambda: jobs.append(server.search(files={"data": path.read_bytes()}, data={"request": request})))
    arguments, options = (GradientBoostingClassifier(random_state=0), ADULT_GRID), {"scoring": "f1_macro", "n_jobs": -1}
    exhaustive, halving = (
        GridSearchCV(*arguments, **options),
        HalvingGridSearchCV(*arguments, random_state=0, **options),
    )
    peers = {search: seconds(lambda: search.fit(X, y)) for search in (exhaustive, halving)}  # noqa: B023
    row("Race, from the raw file", duration(ours), "", f"{regret(exhaustive, jobs[0]['result']['best_params']):.2f}")
    for search, took in peers.items():
        row(
            f"`{type(search).__name__}`",
            duration(took),
            f"{took / ours:.1f}x",
            f"{regret(exhaustive, search.best_params_):.2f}",
        )


def main():
    # The peers' workers inherit this. Their warnings would break up the table.
    os.environ["PYTHONWARNINGS"] = "ignore"
    warnings.simplefilter("ignore")
    columns = "Search, 5 folds", "Rows", "Candidates", "Race", "GridSearchCV", "Ratio", "Regret", "Halving's regret"
    heading("Races", *columns)
    ratios, regrets, halving_regrets = [], [], []
    with scorewell() as server:
        call = Caller(server)
        for title, case in cases().items():
            n_candidates, ours, theirs, own, halving = compare(call, case)
            timing = duration(ours), duration(theirs), f"{theirs / ours:.1f}x"
            row(
                title, f"{len(case.rows[1]):,}", n_candidates, *timing, f"{np.mean(own):.2f}", f"{np.mean(halving):.2f}"
            )
            ratios.append(theirs / ours)
            regrets += own
            halving_regrets += halving
        means = (
            f"{statistics.geometric_mean(ratios):.1f}x",
            f"{np.mean(regrets):.2f}",
            f"{np.mean(halving_regrets):.2f}",
        )
        row("Mean; of the ratios, geometric", "", "", "", "", *means)
        shares = (f"{np.mean(np.array(each) > 1):.1%}" for each in (regrets, halving_regrets))
        row("Runs with a regret over 1", "", "", "", "", "", *shares)
        adult(server)
