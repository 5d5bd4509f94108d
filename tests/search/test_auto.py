"""`auto`, its baseline, and the winner's spec."""

import json

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_multilabel_classification, make_regression
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold, cross_val_score

from scorewell.schemas.search import Job
from scorewell.services.estimators.boosting import Boosting
from tests.helpers import close, codes, plain
from tests.search.plans import planned

X, Y = make_classification(200, 5, random_state=0)
ROWS = plain({"X": X, "y": Y, "random_state": 0})


def test_it_races_each_kind_of_model_and_its_winner_can_be_sent_again(server):
    job = server.search(ROWS | {"auto": "classification", "time_budget_s": 6})
    Job.model_validate(job)
    result = job["result"]
    assert (job["strategy"], job["scoring"]) == ("race", ["roc_auc"])
    assert {"LogisticRegression", "RandomForestClassifier", "LGBMClassifier"} <= set(job["estimators"])
    assert result["baseline"] == {"value": 0.5, "guess": "the commonest class"}
    assert result["estimate"]["low"] > 0.8
    assert not {"no_better_than_baseline", "candidates_failed", "best_on_grid_edge"} & set(codes(result))
    again = server.search(ROWS | result["best_spec"] | {"cv": job["cv"], "scoring": "roc_auc"})
    close(again["result"]["best_score"], result["best_score"])
    assert "Always guessing the commonest class gives 0.5" in server.http.get(f"/search/{job['id']}?format=text").text


def test_on_noise_it_says_that_guessing_does_as_well(server):
    rng = np.random.default_rng(0)
    job = server.search(
        plain({"X": rng.normal(size=(150, 3)), "y": rng.normal(size=150)})
        | {"auto": "regression", "time_budget_s": 3, "random_state": 0}
    )
    assert "no_better_than_baseline" in codes(job["result"])


@pytest.mark.parametrize(("scoring", "guess"), [("r2", "mean"), ("neg_mean_absolute_error", "median")])
def test_the_baseline_is_the_dummy_that_suits_the_score(scoring, guess):
    y = np.random.default_rng(0).lognormal(size=len(X))
    plan = planned(ROWS | {"y": y.tolist(), "auto": "regression", "scoring": scoring}).plan
    folds = KFold(5, shuffle=True, random_state=0)
    close(plan.baseline.value, cross_val_score(DummyRegressor(strategy=guess), X, y, cv=folds, scoring=scoring).mean())
    assert plan.baseline.guess == f"the {guess}"


@pytest.mark.parametrize("n_rows", [100, 3000, 12_000])
@pytest.mark.parametrize(
    ("task", "make", "scoring"),
    [
        ("classification", lambda n: make_classification(n, 6, n_informative=4, n_classes=3), "neg_log_loss"),
        ("classification", lambda n: make_multilabel_classification(n, 6), "f1_micro"),
        ("regression", lambda n: make_regression(n, 4), "r2"),
        ("regression", lambda n: make_regression(n, 4, n_targets=2), "r2"),
    ],
)
def test_every_size_and_kind_of_target_has_a_list(task, make, scoring, n_rows):
    np.random.seed(0)
    features, y = make(n_rows)
    plan = planned(plain({"X": features, "y": y}) | {"auto": task}).plan
    assert (plan.setup.scoring, plan.time_budget_s) == ([scoring], 60)
    assert 3 <= plan.n_candidates <= 50


def test_without_the_boosting_libraries_scikit_learns_own_takes_their_place(monkeypatch):
    assert "HistGradientBoostingClassifier" not in planned(ROWS | {"auto": "classification"}).plan.estimators
    monkeypatch.setattr(Boosting, "load_error", lambda _: "It is not installed.")
    names = planned(ROWS | {"auto": "classification"}).plan.estimators
    assert "HistGradientBoostingClassifier" in names and "LGBMClassifier" not in names


def test_what_the_caller_sets_stays():
    plan = planned(ROWS | {"auto": "classification", "strategy": "grid", "scoring": "f1", "timeout_s": 20}).plan
    assert (plan.strategy, plan.setup.scoring, plan.time_budget_s) == ("grid", ["f1"], 16)


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"estimator": {"name": "SVC"}}, "/estimator"),
        ({"param_grid": {"C": [1]}}, "/param_grid"),
        ({"y": X[:, 0].tolist()}, "/y"),
    ],
)
def test_what_does_not_go_with_it_is_refused(server, change, place):
    problem = server.post("/search", ROWS | {"auto": "classification"} | change, 422)
    assert problem["errors"][0]["pointer"].startswith(place)


@pytest.mark.parametrize(
    "estimator",
    [
        {"name": "RandomForestClassifier", "params": {"n_estimators": 3, "max_features": {"fraction": 1}}},
        {
            "name": "DecisionTreeClassifier",
            "params": {"max_features": {"count": 1}, "class_weight": {"no": 1, "yes": 4}},
        },
        {"name": "HistGradientBoostingClassifier", "params": {"max_iter": 3, "class_weight": {"no": 1, "yes": 4}}},
        {"name": "AdaBoostClassifier", "params": {"n_estimators": 3, "estimator": {"name": "DecisionTreeClassifier"}}},
        {"name": "LogisticRegression", "params": {"C": "inf"}},
    ],
)
def test_any_winners_spec_means_the_same_when_a_javascript_caller_sends_it_again(server, estimator):
    rows = ROWS | {"y": np.where(Y, "yes", "no").tolist()}
    steps = {"estimator": estimator, "preprocessing": [{"name": "PCA"}], "param_grid": {"pca__n_components": [2, 3]}}
    first = server.search(rows | steps)["result"]
    spec = json.loads(json.dumps(first["best_spec"]).replace("1.0", "1"))
    again = server.search(rows | spec | {"random_state": 7})["result"]
    assert (again["best_spec"], again["best_score"]) == (first["best_spec"], first["best_score"])
