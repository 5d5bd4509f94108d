"""Fits that are sure to fail are refused at once, and notes claim no more than a search has tried."""

import itertools
import warnings

import numpy as np
import pytest

from scorewell.services.estimators.entry import FitSize
from scorewell.services.estimators.table import ESTIMATORS, build
from tests.helpers import QUICK, SLOW, codes, plain
from tests.servers import wait_for

X = np.array(QUICK["X"])
L1 = {"name": "LogisticRegression", "params": {"penalty": "l1"}}
ONE_CLASS_FIRST = {"y": [0] * 200 + [1] * 100, "cv": {"strategy": "kfold", "n_splits": 3}}


def pca(n_components):
    return {"name": "PCA", "params": {"n_components": n_components}}


@pytest.mark.parametrize(
    ("body", "pointer", "words"),
    [
        (ONE_CLASS_FIRST | {"estimator": {"name": "SVC"}}, "/cv", "fold 2 holds only the class 0"),
        (ONE_CLASS_FIRST | {"estimator": {"name": "SVC"}, "cv": 3, "time": list(range(300))}, "/cv", "first window"),
        ({"estimator": L1}, "/estimator/params/solver", '"saga"'),
        ({"estimator": L1, "param_grid": {"solver": ["lbfgs", "sag"]}}, "/param_grid/solver", "No other candidate"),
        (
            {"estimator": {"name": "OneVsRestClassifier", "params": {"estimator": L1}}},
            "/estimator/params/estimator",
            "l1",
        ),
        ({"preprocessing": [pca(6)]}, "/preprocessing/0/params/n_components", "only 5 features"),
        ({"preprocessing": [pca(3), pca(4)]}, "/preprocessing/1/params/n_components", "only 3 features"),
        (
            {"estimator": {"name": "KNeighborsClassifier", "params": {"n_neighbors": 241}}},
            "/estimator/params/n_neighbors",
            "only 240 rows",
        ),
        ({"estimator": {"name": "KMeans"}, "param_grid": {"n_clusters": [250]}}, "/param_grid/n_clusters", "240 rows"),
    ],
)
def test_refusals(server, body, pointer, words):
    fault = server.post("/search", QUICK | body, 422)["errors"][0]
    assert fault["pointer"] == pointer
    assert words in fault["detail"]


@pytest.mark.parametrize(
    ("body", "statuses"),
    [
        ({"estimator": L1, "param_grid": {"solver": ["lbfgs", "liblinear"]}}, ["failed", "finished"]),
        ({"preprocessing": [{"name": "PCA"}], "param_grid": {"pca__n_components": [5, 6]}}, ["finished", "failed"]),
        ({"preprocessing": [{"name": "PolynomialFeatures"}, pca(9)]}, ["finished"]),
        ({"X": [{"kind": "abcdef"[row % 6]} for row in range(300)], "preprocessing": [pca(5)]}, ["finished"]),
        ({"estimator": {"name": "KNeighborsClassifier", "params": {"n_neighbors": 240}}}, ["finished"]),
        (ONE_CLASS_FIRST | {"estimator": {"name": "DecisionTreeClassifier"}}, ["finished"]),
    ],
)
def test_a_search_in_which_something_works_runs(server, body, statuses):
    assert [candidate["status"] for candidate in server.search(QUICK | body)["result"]["candidates"]] == statuses


@pytest.mark.parametrize(
    ("column", "width"),
    [
        ([f"2024-01-{row % 28 + 1:02}" for row in range(300)], 12),
        ([f"leave it at door {row}" for row in range(300)], 100),
    ],
    ids=["date", "text"],
)
def test_pca_is_held_against_the_width_of_encoded_columns(server, column, width):
    body = QUICK | {"X": [{"cell": cell} for cell in column], "cv": 2}
    assert f"only {width} features" in server.post("/search", body | {"preprocessing": [pca(width + 1)]}, 422)["detail"]
    assert server.search(body | {"preprocessing": [pca(width)]})["result"]["best_score"] is not None


def fails(name, params, y):
    with warnings.catch_warnings(action="ignore"):
        try:
            build({"name": name, "params": params}).fit(np.abs(X[:30]), y).predict(np.abs(X[:3]))
        except ValueError:
            return True
    return False


@pytest.mark.parametrize("name", [name for name, entry in ESTIMATORS.items() if entry.role == "classifier"])
def test_the_entries_know_which_classifiers_need_two_classes(name):
    if error := ESTIMATORS[name].load_error():
        pytest.skip(error)
    params = {"estimator": {"name": "SVC", "params": {}}} if name == "OneVsRestClassifier" else {}
    assert ESTIMATORS[name].needs_two_classes == fails(name, params, np.zeros(30, int))


SOLVERS = ["lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"]


@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("LogisticRegression", {"solver": SOLVERS, "penalty": ["l1", "l2", None], "dual": [False, True]}),
        ("LogisticRegression", {"solver": SOLVERS, "l1_ratio": [0, 0.5, 1], "C": [1, "inf"]}),
        ("LinearSVC", {"penalty": ["l1", "l2"], "loss": ["hinge", "squared_hinge"], "dual": ["auto", True, False]}),
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_obstacle_is_foreseen_exactly_where_scikit_learn_fails(name, grid, n_classes):
    for values in itertools.product(*grid.values()):
        params = dict(zip(grid, values, strict=True))
        is_foreseen = ESTIMATORS[name].obstacle(params, FitSize(30, 5, n_classes)) is not None
        assert is_foreseen == fails(name, params, np.arange(30) % n_classes), params


def test_an_unfinished_search_gives_the_best_so_far(server):
    path = f"/search/{server.post('/search', SLOW, 202)['id']}"

    def with_a_leader():
        result = server.get(path)["result"]
        return result if result and result["best_params"] else None

    running = wait_for(with_a_leader, "a finished candidate")
    for result in (running, server.post(f"{path}/cancel")["result"]):
        notes = {note["code"]: note["message"] for note in result["notes"]}
        assert notes["best_so_far"].startswith(f"Best so far, {len(result['candidates'])} of 12")
        assert "best_on_grid_edge" not in notes


def test_drawn_values_have_no_edge(server):
    body = plain({"X": X, "y": X.sum(1), "estimator": {"name": "Ridge"}, "random_state": 0})
    drawn = {"alpha": {"distribution": "uniform", "low": 1, "high": 99}}
    assert "best_on_grid_edge" in codes(server.search(body | {"param_grid": {"alpha": [1, 99]}})["result"])
    assert "best_on_grid_edge" not in codes(server.search(body | {"param_grid": drawn, "n_iter": 3})["result"])
