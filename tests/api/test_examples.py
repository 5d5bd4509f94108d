"""Published worked examples (scikit-learn's tutorials, yardstick), over HTTP."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from tests.helpers import close, digits, fold_scores, peer_scores, shared_file

MATRIX = [[11437, 27, 0, 293], [72, 93, 0, 17], [63, 10, 1, 62], [328, 7, 0, 2590]]
CELLS = np.repeat(np.arange(16), np.ravel(MATRIX))
NINE = [0, 1, 2, 3, 2, 6, 3, 5, 9], [0, 2, 1, 3, 9, 9, 8, 5, 8]
FOURTEEN = [1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4], [1, 1, 1, 3, 3, 2, 2, 3, 3, 3, 4, 3, 4, 3]


@pytest.mark.parametrize(
    ("true", "pred", "expected"),
    [
        (*FOURTEEN, {"accuracy": 0.571429, "precision_macro": 0.696429, "precision_weighted": 0.775510}),
        (*FOURTEEN, {"recall_macro": 0.566667, "f1_macro": 0.579167, "f1_micro": 0.571429, "f1_weighted": 0.615476}),
        (*NINE, {"accuracy": 0.333333, "n_correct": 3, "precision_macro": 0.375, "recall_macro": 0.3125}),
        (*NINE, {"f1_weighted": 0.370370}),
        ([2, 0, 2, 2, 0, 1], [0, 0, 2, 2, 0, 2], {"cohen_kappa": 0.428571}),
        ([2, 2, 3, 4], [1, 2, 3, 4], {"hamming_loss": 0.25}),
        ([0, 1, 2, 3, 4], [0, 2, 1, 3, 4], {"jaccard_macro": 0.6}),
    ],
)
def test_label_metrics(server, true, pred, expected):
    reply = server.post("/metrics/classification", {"y_true": true, "y_pred": pred, "metrics": list(expected)})
    assert reply["metrics"] == digits(expected)


def test_matrices(server):
    reply = server.post("/metrics/classification", {"y_true": FOURTEEN[0], "y_pred": FOURTEEN[1]})
    assert reply["confusion_matrix"] == [[3, 0, 2, 0], [0, 2, 2, 0], [0, 0, 2, 1], [0, 0, 1, 1]]
    reply = server.post("/metrics/classification", {"y_true": (CELLS // 4).tolist(), "y_pred": (CELLS % 4).tolist()})
    assert reply["confusion_matrix"] == MATRIX
    expected = {"f1_macro": 0.6111193724134587, "accuracy": 0.9414, "recall_macro": 0.5941485524896096}
    assert {name: reply["metrics"][name] for name in expected} == close(expected, 1e-15)


def test_average_over_some_classes(server):
    body = {"y_true": NINE[0], "y_pred": NINE[1], "average_over": [0, 1, 2, 3]}
    assert server.post("/metrics/classification", body)["metrics"]["precision_macro"] == 0.5


def test_roc(server):
    body = {"y_true": [1, 1, 2, 2], "y_score": [0.1, 0.4, 0.35, 0.8], "pos_label": 2}
    assert server.post("/metrics/classification", body)["curves"]["roc"] == {
        "fpr": [0, 0, 0.5, 0.5, 1],
        "tpr": [0, 0.5, 0.5, 1, 1],
        "thresholds": [None, 0.8, 0.4, 0.35, 0.1],
        "area": 0.75,
    }


ERRORS = ("mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "r2")


def test_regression(server):
    metrics = server.post("/metrics/regression", {"y_true": [3, -0.5, 2, 7], "y_pred": [2.5, 0, 2, 8]})["metrics"]
    assert [metrics[name] for name in ERRORS] == digits([0.5, 0.375, 0.612372, 0.948608])
    assert (metrics["explained_variance"], metrics["median_absolute_error"]) == digits((0.957173, 0.5))
    body = {"y_true": [0.7, 0.2, 1.8, 0.4, 1.4], "y_pred": [0.7, -0.8, 3.8, 0.9, 2.9], "metrics": ERRORS}
    assert list(server.post("/metrics/regression", body)["metrics"].values()) == digits([1, 1.5, 1.224745, -3.076087])


def test_yardsticks_two_classes(server):
    table = pd.read_csv(shared_file("two_class_example.csv")).to_dict("list")
    body = {"y_true": table["truth"], "y_pred": table["predicted"], "y_score": table["Class1"], "pos_label": "Class1"}
    reply = server.post("/metrics/classification", body)
    assert reply["metrics"]["roc_auc"] == close(0.939313857389967, 1e-14)
    found = [reply["metrics"][name] for name in ("brier_score", "average_precision", "accuracy")]
    assert (found, reply["notes"]) == (close([0.10561859, 0.9465570, 0.838], 1e-7), [])


def test_yardsticks_solubility(server):
    table = pd.read_csv(shared_file("solubility_test.csv")).to_dict("list")
    metrics = server.post("/metrics/regression", {"y_true": table["solubility"], "y_pred": table["prediction"]})[
        "metrics"
    ]
    found = [metrics[name] for name in ("root_mean_squared_error", "mean_absolute_error", "r2")]
    assert found == close([0.7221107, 0.5450709, 0.8789135], 1e-7)
    assert metrics["mean_absolute_percentage_error"] is None


@pytest.mark.parametrize(
    ("cv", "rows", "expected"),
    [
        ({"strategy": "kfold", "n_splits": 3}, {"n_samples": 4}, [[0, 1], [2], [3]]),
        ({"strategy": "stratified_kfold", "n_splits": 4}, {"y": [0] * 4 + [1] * 4}, [[0, 4], [1, 5], [2, 6], [3, 7]]),
        (
            {"strategy": "stratified_kfold", "n_splits": 3},
            {"y": [0] * 4 + [1] * 6},
            [[0, 1, 4, 5], [2, 6, 7], [3, 8, 9]],
        ),
        (
            {"strategy": "shuffle_split", "n_splits": 3, "test_size": 0.25, "random_state": 0},
            {"n_samples": 9},
            [[7, 2, 1], [3, 1, 7], [5, 2, 3]],
        ),
        (
            {"strategy": "group_kfold", "n_splits": 3},
            {"groups": [1, 1, 1, 2, 2, 2, 3, 3, 3, 3]},
            [[6, 7, 8, 9], [3, 4, 5], [0, 1, 2]],
        ),
        ({"strategy": "leave_p_out", "p": 2}, {"n_samples": 9}, [[a, b] for a in range(9) for b in range(a + 1, 9)]),
    ],
)
def test_splits(server, cv, rows, expected):
    assert [split["test"] for split in server.post("/splits", {"cv": cv, **rows})["splits"]] == expected


THIRDS = {"strategy": "shuffle_split", "n_splits": 3, "test_size": 0.3, "random_state": 0}
LINEAR = {"estimator": {"name": "SVC", "params": {"kernel": "linear"}}}
SCALED = {"preprocessing": [{"name": "StandardScaler"}], "estimator": {"name": "SVC"}}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (LINEAR | {"cv": 5}, [0.966667, 1, 0.966667, 0.966667, 1]),
        (LINEAR | {"cv": THIRDS}, [0.977778, 0.977778, 1]),
        (SCALED | {"cv": THIRDS}, [0.977778, 0.933333, 0.955556]),
    ],
)
def test_iris(server, body, expected):
    X, y = load_iris(return_X_y=True)
    assert list(fold_scores(server.search({"X": X.tolist(), "y": y.tolist(), **body}), "accuracy")[0]) == digits(
        expected
    )


def test_a_grid_on_pima_equals_grid_search_while_requests_are_answered(server):
    table = pd.read_csv(shared_file("pima.csv"))
    X, y, grid = table.to_numpy()[:, :-1], table["class"], {"C": [0.1, 1, 10, 100], "gamma": [1e-5, 1e-4, "scale"]}
    job = server.post(
        "/search", {"X": X.tolist(), "y": y.tolist(), "estimator": {"name": "SVC"}, "param_grid": grid}, 202
    )
    assert server.get("/health")["status"] == "ok"
    assert server.post("/metrics/classification", {"y_true": [0, 1], "y_pred": [0, 1]})["metrics"]["accuracy"] == 1
    job, expected = server.finish(job), GridSearchCV(SVC(), grid).fit(X, y)
    assert fold_scores(job, "accuracy") == close(peer_scores(expected))
    assert [candidate["rank"] for candidate in job["result"]["candidates"]] == list(
        expected.cv_results_["rank_test_score"]
    )
