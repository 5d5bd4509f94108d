"""Several estimators, races, budgets and honest predictions, on a running server."""

import signal

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from scorewell.schemas.search import Job, OutOfFold
from scorewell_client import Client, Problem
from tests.helpers import (
    ENDLESS,
    QUICK,
    SLOW_RACE,
    close,
    codes,
    fold_scores,
    peer_scores,
    plain,
    progress,
    without_times,
)
from tests.servers import Server, wait_for

X, Y = make_classification(300, 6, random_state=0)
FOREST_GRID = {"n_estimators": [3, 6], "max_depth": [2, 4, 6]}
SEVERAL = plain({"X": X, "y": Y, "random_state": 0}) | {
    "estimators": [
        {"name": "LogisticRegression", "preprocessing": [{"name": "StandardScaler"}], "param_grid": {"C": [0.001, 1]}},
        {"name": "RandomForestClassifier", "param_grid": FOREST_GRID, "n_iter": 4},
    ]
}


def test_several_estimators_share_the_folds_and_one_leaderboard(server):
    job = server.search(SEVERAL)
    Job.model_validate(job)
    linear = GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {"logisticregression__C": [0.001, 1]})
    forest = RandomizedSearchCV(RandomForestClassifier(random_state=0), FOREST_GRID, n_iter=4, random_state=0)
    expected = np.vstack([peer_scores(peer.fit(X, Y)) for peer in (linear, forest)])
    assert fold_scores(job, "accuracy") == close(expected)
    names = [candidate["estimator"] for candidate in job["result"]["candidates"]]
    assert names == ["LogisticRegression"] * 2 + ["RandomForestClassifier"] * 4
    assert job["result"]["best_estimator"] == names[expected.mean(1).argmax()]
    best = max((linear, forest), key=lambda peer: peer.best_score_)
    assert server.post(f"/search/{job['id']}/predict", {"X": X.tolist()})["y_pred"] == best.predict(X).tolist()


def test_the_client_takes_several_objects(server):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])
    estimators = [
        {"estimator": pipeline, "param_grid": {"model__C": [0.001, 1]}},
        {"estimator": RandomForestClassifier(), "param_grid": FOREST_GRID, "n_iter": 4},
    ]
    with Client(server.url) as client:
        job = client.search(X=X, y=Y, estimators=estimators, random_state=0)
        assert fold_scores(job, "accuracy") == close(fold_scores(server.search(SEVERAL), "accuracy"))
        assert job["result"]["candidates"][0]["params"] == {"model__C": 0.001}
        assert "Expect accuracy" in str(job)
        with pytest.raises(Problem, match="/estimators/1/param_grid/C"):
            client.search(
                X=X, y=Y, estimators=[LogisticRegression(), {"estimator": pipeline, "param_grid": {"C": [1]}}]
            )


@pytest.mark.parametrize(
    ("change", "pointer", "words"),
    [
        ({"estimators": None}, "/estimator", "Give estimator"),
        ({"estimator": {"name": "SVC"}}, "/estimator", "no effect"),
        ({"param_grid": {"C": [1]}}, "/param_grid", "no effect"),
        ({"estimators": [{"name": "SVC"}, {"name": "Ridge"}]}, "/estimators/1/name", "regressor"),
        (
            {"estimators": [{"name": "SVC"}, {"name": "SVC", "param_grid": {"c": [1]}}]},
            "/estimators/1/param_grid/c/0",
            '"C"',
        ),
        (
            {"estimators": [{"name": "SVC", "preprocessing": [{"name": "x"}]}]},
            "/estimators/0/preprocessing/0/name",
            "Unknown",
        ),
        ({"estimators": [{"name": "GaussianNB"}, {"name": "SVC"}], "scoring": "log_loss"}, "/scoring", "this SVC"),
        ({"time_budget_s": 10, "timeout_s": 5}, "/timeout_s", "time_budget_s"),
        ({"select": "one_standard_error", "cv": {"strategy": "train_test"}}, "/select", "two folds"),
        ({"strategy": "halving"}, "/strategy", "race"),
    ],
)
def test_refusals(server, change, pointer, words):
    (error,) = server.post("/search", SEVERAL | change, 422)["errors"]
    assert error["pointer"] == pointer
    assert words in error["detail"]


@pytest.mark.slow
def test_a_race_gives_the_same_result_with_other_workers_and_across_a_kill(server, tmp_path):
    expected = server.search(SLOW_RACE)
    Job.model_validate(expected)
    with Server(tmp_path, workers=1) as other:
        job = other.post("/search", SLOW_RACE, 202)
        wait_for(lambda: progress(other, job), "the first drops")
        other.stop(signal.SIGKILL)
        other.start()
        assert without_times(other.finish(job)) == without_times(expected)


def test_the_report_leads_with_the_estimate_and_says_what_was_dropped(server):
    job = server.search(
        SLOW_RACE | {"estimator": {"name": "GradientBoostingClassifier", "params": {"n_estimators": 3}}}
    )
    assert job["progress"]["done"] == job["progress"]["total"]
    text = server.http.get(f"/search/{job['id']}?format=text").text
    assert f"expect accuracy {job['result']['estimate']['value']:.4f}" in text.splitlines()[1]
    page = server.http.get(f"/search/{job['id']}?format=html").text
    for shown in (text, page):
        assert "a screen on" in shown
    assert "The race, fold by fold" in page
    n_dropped = [each["status"] for each in job["result"]["candidates"]].count("dropped")
    assert (text.count(" led "), page.count(" led<")) == (5, n_dropped)
    assert f"list {n_dropped - 5} more" in text


def test_a_budget_ends_an_endless_search_with_a_model(server):
    grid = {"n_estimators": [5], "max_depth": [1, 2]}, {"max_depth": [3, 4]}
    job = server.search(ENDLESS | {"param_grid": grid, "time_budget_s": 3, "return_predictions": True})
    assert [each.get("dropped", {}).get("reason") for each in job["result"]["candidates"]][2:] == ["time_budget"] * 2
    assert "out_of_time" in codes(job["result"])
    assert len(server.post(f"/search/{job['id']}/predict", {"X": QUICK["X"]})["y_pred"]) == 300
    assert len(server.get(f"/search/{job['id']}/predictions")["y_pred"]) == 300


def test_a_lucky_winners_predictions_do_not_pass_a_gate(server):
    rng = np.random.default_rng(1)
    noise = plain({"X": rng.normal(size=(120, 10)), "y": rng.permutation(np.arange(120) % 2), "random_state": 0})
    trees = {"name": "DecisionTreeClassifier", "params": {"max_depth": 3, "max_features": 2}}
    options = {"param_grid": {"random_state": list(range(300))}, "scoring": "roc_auc", "return_predictions": True}
    job = server.search(noise | {"estimator": trees} | options)
    predictions = server.get(f"/search/{job['id']}/predictions")
    OutOfFold.model_validate(predictions)
    rules = {"rules": [{"metric": "roc_auc", "min": 0.5}]}
    assert server.post("/gate", predictions | rules | {"selection_bias": None})["verdict"] == "pass"
    assert server.post("/gate", predictions | rules)["verdict"] == "inconclusive"

    bundle = server.post("/metrics/classification", predictions | {"confidence": 0.95})
    assert bundle["intervals"]["roc_auc"]["low"] < 0.5
    assert "selection_bias" in codes(server.post("/metrics/classification", predictions))
    assert "selection_bias" in codes(server.post("/thresholds", predictions | {"maximize": "f1"}))

    lucky = {name: predictions[name] for name in ("y_score", "selection_bias")}
    models = {"lucky": lucky, "coin": {"y_score": [0.5] * 120}}
    request = {"y_true": predictions["y_true"], "models": models, "baseline": "coin", "metrics": ["roc_auc"]}
    (comparison,) = server.post("/compare", request)["comparisons"]
    assert comparison["low"] < 0
    assert comparison["p_value"] > 0.05


def test_a_clear_winners_predictions_are_plain(server):
    estimators = [{"name": "DummyClassifier"}, {"name": "LogisticRegression"}]
    job = server.search(SEVERAL | {"estimators": estimators, "return_predictions": True})
    assert "selection_bias" not in server.get(f"/search/{job['id']}/predictions")
    assert job["result"]["estimate"]["value"] == job["result"]["best_score"]


def test_those_dropped_for_time_come_back_when_the_one_that_was_kept_fails(server):
    features = np.abs(X)
    # MultinomialNB refuses this row, which only the later folds train on.
    features[0, 0] = -1
    names = ["MultinomialNB", "LogisticRegression", "DecisionTreeClassifier"]
    body = plain({"X": features, "y": Y}) | {"estimators": [{"name": name} for name in names], "time_budget_s": 0.001}
    assert server.search(body)["result"]["best_estimator"] in names[1:]
