"""Searches, from submit to result, beside a warm GridSearchCV(n_jobs=-1). Both refit the winner."""

import json
import statistics

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris, make_classification, make_regression
from sklearn.model_selection import GridSearchCV
from sklearn.utils import all_estimators

from benchmarks.data import SEED
from benchmarks.timing import Caller, encoded, heading, ratio_row, row, scorewell, side_by_side
from tests.helpers import fold_scores, peer_scores
from tests.servers import SHARED_DATA

CLASSES = dict(all_estimators())
ADULT_GRID = {"learning_rate": [0.1, 1, 0.01], "n_estimators": [20, 50, 100], "max_depth": [2, 3, 4]}
ADULT_SEARCH = {
    "y": "class",
    "estimator": {"name": "GradientBoostingClassifier"},
    "param_grid": ADULT_GRID,
    "scoring": "f1_macro",
    "random_state": 0,
}


def classes(n, width=20):
    return make_classification(n, width, n_informative=10, flip_y=0.1, random_state=SEED)


def sharing_grids():
    return {
        "Boosting, 4 sizes x 2 depths": (
            "GradientBoostingClassifier",
            {"n_estimators": [25, 50, 75, 100], "max_depth": [2, 3]},
            classes(2000),
        ),
        "Forest, 4 sizes": ("RandomForestClassifier", {"n_estimators": [50, 100, 150, 200]}, classes(3000)),
        "SVC, 5 C x 3 gamma": ("SVC", {"C": [0.1, 0.3, 1, 3, 10], "gamma": [0.003, 0.01, 0.1]}, classes(3000)),
        "k-NN, 20 k": ("KNeighborsClassifier", {"n_neighbors": list(range(1, 21))}, classes(10_000)),
        "Ridge, 30 alphas": (
            "Ridge",
            {"alpha": np.logspace(-2, 4, 30).tolist()},
            make_regression(20_000, 100, noise=50, random_state=SEED),
        ),
    }


def preparing_grids():
    """Each candidate needs a fit of its own, so only the checking, centring and binning are shared."""
    return {
        "Logistic regression, 20 C": (
            "LogisticRegression",
            {"C": np.logspace(-3, 3, 20).tolist()},
            classes(10_000, 30),
        ),
        "Lasso, 20 alphas": (
            "Lasso",
            {"alpha": np.logspace(-3, 1, 20).tolist()},
            make_regression(10_000, 100, noise=50, random_state=SEED),
        ),
        "Histogram boosting, 3 rates x 2 leaf counts": (
            "HistGradientBoostingClassifier",
            {"learning_rate": [0.03, 0.1, 0.3], "max_leaf_nodes": [7, 15]},
            classes(5000),
        ),
    }


def run(call, body):
    job = json.loads(call("/search", body))
    return json.loads(call(f"/search/{job['id']}?wait=300"))


def compare(call, name, grid, arrays, rounds):
    (X, y), model, jobs = arrays, CLASSES[name](), []
    model.set_params(**({"random_state": 0} if "random_state" in model.get_params() else {}))
    peer = GridSearchCV(model, grid, n_jobs=-1)
    body = encoded(
        {"X": np.ascontiguousarray(X), "y": y, "estimator": {"name": name}, "param_grid": grid, "random_state": 0}
    )
    GridSearchCV(model, {}, cv=4, n_jobs=-1).fit(X[::5], y[::5])
    timing = side_by_side(lambda: jobs.append(run(call, body)), lambda: peer.fit(X, y), rounds)
    assert np.abs(fold_scores(jobs[-1], jobs[-1]["scoring"][0]) - peer_scores(peer)).max() < 1e-9
    return timing


def adult(server):
    path, jobs = SHARED_DATA / "adult.csv", []
    if not path.exists():
        row("The Adult grid", "skipped: ../shared/data/adult.csv is absent", "", "", "")
        return
    table = pd.read_csv(path, skipinitialspace=True)
    X, y = pd.get_dummies(table.drop(columns="class")).to_numpy(float), table["class"]
    peer = GridSearchCV(
        CLASSES["GradientBoostingClassifier"](random_state=0), ADULT_GRID, scoring="f1_macro", n_jobs=-1
    )
    sent = {"files": {"data": path.read_bytes()}, "data": {"request": json.dumps(ADULT_SEARCH)}}
    timing = side_by_side(lambda: jobs.append(server.search(**sent)), lambda: peer.fit(X, y), 1)
    result = jobs[0]["result"]
    assert result["best_params"] == peer.best_params_ == {"learning_rate": 1, "max_depth": 3, "n_estimators": 50}
    assert abs(result["best_score"] - peer.best_score_) < 0.001
    gap = np.abs(fold_scores(jobs[0], "f1_macro").mean(1) - peer.cv_results_["mean_test_score"]).max()
    ratio_row(f"The Adult grid from the raw file (best {result['best_score']:.4f}, means within {gap:.4f})", timing)


def main():
    heading("Search", "Grid, 5 folds", "Scorewell", "GridSearchCV", "Ratio")
    with scorewell() as server:
        call, ratios = Caller(server), []
        for title, case in sharing_grids().items():
            timing = compare(call, *case, rounds=3)
            ratio_row(title, timing)
            ratios.append(timing[2])
        mean = statistics.geometric_mean(ratios)
        row("Geometric mean of these", "", "", f"{mean:.2f}x")
        for title, case in preparing_grids().items():
            ratio_row(title, compare(call, *case, rounds=3))
        tiny = {"max_depth": list(range(1, 11)), "min_samples_leaf": [1, 2, 4, 8]}
        ratio_row("200 tiny fits on iris", compare(call, "DecisionTreeClassifier", tiny, load_iris(return_X_y=True), 9))
        unshared = {"max_depth": [4, 8, 16, None], "criterion": ["gini", "entropy"]}
        ratio_row("Nothing to share: 8 trees", compare(call, "DecisionTreeClassifier", unshared, classes(15_000), 3))
        adult(server)
