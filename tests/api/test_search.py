import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats
from sklearn import model_selection as sk
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_diabetes, load_iris, make_classification
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from scorewell.schemas.search import Job, JobPage, OutOfFold, PlanSize
from tests.helpers import close, codes, fold_scores, peer_scores, plain

X, Y = load_iris(return_X_y=True)
IRIS = plain({"X": X, "y": Y, "estimator": {"name": "DecisionTreeClassifier"}, "random_state": 0})
X2, Y2 = make_classification(120, 4, flip_y=0.2, random_state=0)
TWO = plain({"X": X2, "y": Y2, "estimator": {"name": "LogisticRegression"}, "random_state": 0})
XR, YR = load_diabetes(return_X_y=True)
DIABETES = plain({"X": XR, "y": YR, "estimator": {"name": "Ridge"}})


def named(name, **params):
    return {"estimator": {"name": name, "params": params}}


def test_a_job_from_submit_to_delete(server):
    accepted = server.http.post("/search", json=IRIS | {"param_grid": {"max_depth": [1, 3]}})
    path = accepted.headers["location"]
    assert (accepted.status_code, path) == (202, f"/search/{accepted.json()['id']}")
    with server.http.stream("GET", f"{path}/events") as stream:
        events = [json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:")]
    assert (events[-1]["status"], events[-1]["progress"]) == ("succeeded", {"done": 10, "total": 10})
    job = Job.model_validate(server.get(path))
    assert job.result.best_params == {"max_depth": 3}
    assert job.created_at <= job.started_at <= job.finished_at
    assert server.post(f"{path}/cancel") == server.get(path)
    assert server.get(f"{path}/predictions", 409)["detail"].count("return_predictions")
    assert [server.http.delete(path).status_code for _ in range(2)] == [204, 204]
    assert server.get(path, 404)["status"] == server.get(f"{path}/events", 404)["status"]
    assert not (server.folder / "scorewell-data" / "jobs" / job.id).exists()


def test_listing_is_newest_first_by_cursor(server):
    ids = [server.search(IRIS | {"refit": False})["id"] for _ in range(3)]
    first = JobPage.model_validate(server.get("/search?limit=2&status=succeeded"))
    second = server.get("/search", params={"limit": 1, "cursor": first.next_cursor, "status": "succeeded"})
    assert [job.id for job in first.jobs] + [second["jobs"][0]["id"]] == ids[::-1]
    assert server.get("/search?status=done", 422)["errors"][0]["pointer"] == "status"
    assert '"status"' in server.get("/search?state=failed", 422)["detail"]


def test_racing_requests_with_one_idempotency_key_get_one_job(server):
    key = {"Idempotency-Key": "race"}
    with ThreadPoolExecutor(8) as callers:
        assert len(set(callers.map(lambda _: server.post("/search", IRIS, 202, headers=key)["id"], range(8)))) == 1
    assert server.post("/search", TWO, 422, headers=key)["errors"][0]["pointer"] == "Idempotency-Key"


def test_a_dry_run_stores_nothing(server):
    before, body = server.get("/search"), DIABETES | {"param_grid": {"alpha": [1, 2, 3]}}
    size = PlanSize.model_validate(server.post("/search?dry_run=true", body))
    assert (size.n_candidates, size.n_fits, size.n_shared_fits) == (3, 15, 5)
    assert [job["id"] for job in server.get("/search")["jobs"]] == [job["id"] for job in before["jobs"]]


def test_weights_groups_train_scores_and_a_list_of_grids(server):
    rng = np.random.default_rng(0)
    weight, groups = rng.integers(0, 4, 120), rng.integers(0, 15, 120)
    grid = [{"C": [0.01, 1]}, {"fit_intercept": [False], "C": [3]}]
    extra = {"sample_weight": weight, "groups": groups, "param_grid": grid, "return_train_score": True}
    job = server.search(TWO | plain(extra) | {"scoring": ["log_loss", "fbeta"], "scoring_params": {"beta": 2}})
    scoring = {"loss": "neg_log_loss", "f": make_scorer(fbeta_score, beta=2)}
    peer = sk.GridSearchCV(
        LogisticRegression(), grid, scoring=scoring, refit="loss", cv=sk.StratifiedGroupKFold(), return_train_score=True
    )
    peer.fit(X2, Y2, groups=groups, sample_weight=weight)
    assert fold_scores(job, "log_loss") == close(-peer_scores(peer, "loss"))
    train = [candidate["train_scores"]["fbeta"]["folds"] for candidate in job["result"]["candidates"]]
    assert np.array(train) == close(peer_scores(peer, "f", "train"))
    assert job["result"]["best_index"] == peer.best_index_


def test_sampling_equals_randomized_search(server):
    grid = {"alpha": {"distribution": "loguniform", "low": 0.001, "high": 10}, "fit_intercept": [True, False]}
    job = server.search(DIABETES | {"param_grid": grid, "n_iter": 6, "random_state": 5})
    peer = sk.RandomizedSearchCV(Ridge(), grid | {"alpha": stats.loguniform(0.001, 10)}, n_iter=6, random_state=5)
    assert fold_scores(job, "r2") == close(peer_scores(peer.fit(XR, YR)))


def test_the_picked_seed_repeats_the_result(server):
    body = (
        TWO
        | named("ExtraTreesClassifier", n_estimators=3)
        | {"random_state": None, "cv": {"strategy": "shuffle_split"}}
    )
    first = server.search(body)
    again = server.search(body | {"random_state": first["random_state"]})
    assert fold_scores(again, "accuracy").tolist() == fold_scores(first, "accuracy").tolist()


@pytest.mark.parametrize("grid", [None, {"C": [1e-4, 1]}])
@pytest.mark.parametrize("pos_label", [None, "no"])
def test_out_of_fold_predictions_are_a_body_for_metrics(server, grid, pos_label):
    y = np.array(["no", "yes"])[Y2]
    body = {
        "y": y.tolist(),
        "param_grid": grid,
        "return_predictions": True,
        "pos_label": pos_label,
        "scoring": "log_loss",
    }
    predictions = server.get(f"/search/{server.search(TWO | body)['id']}/predictions")
    OutOfFold.model_validate(predictions)
    expected = sk.cross_val_predict(LogisticRegression(), X2, y, method="predict_proba")
    assert np.array(predictions["y_score"]) == close(expected[:, 0] if pos_label else expected)
    assert predictions["y_pred"] == sk.cross_val_predict(LogisticRegression(), X2, y).tolist()
    assert server.post("/metrics/classification", predictions)["metrics"]["roc_auc"] > 0.7


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (named("LogisticRegression", C="inf"), LogisticRegression(C=np.inf)),
        (named("LogisticRegression", penalty=None), LogisticRegression(C=np.inf)),
        (
            named("LogisticRegression", penalty="l1", solver="liblinear"),
            LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0),
        ),
        (
            named("LogisticRegression", class_weight={"0": 1, "1": 5}, max_iter=50.0),
            LogisticRegression(class_weight={0: 1, 1: 5}),
        ),
        (named("SVC", probability=True), CalibratedClassifierCV(SVC(), ensemble=False)),
        (
            named("DecisionTreeClassifier", max_features={"count": 1}),
            DecisionTreeClassifier(max_features=1, random_state=0),
        ),
        (
            named("DecisionTreeClassifier", max_features={"fraction": 1}),
            DecisionTreeClassifier(max_features=1.0, random_state=0),
        ),
        (
            named("DecisionTreeClassifier") | {"param_grid": {"max_features": [1, 2]}},
            DecisionTreeClassifier(max_features=1, random_state=0),
        ),
    ],
)
def test_json_spellings(server, ours, theirs):
    job = server.search(TWO | ours | {"scoring": "neg_brier_score"})
    assert fold_scores(job, "neg_brier_score")[0] == close(
        sk.cross_val_score(theirs, X2, Y2, scoring="neg_brier_score")
    )


@pytest.mark.parametrize(
    ("body", "pointer", "words"),
    [
        (IRIS | {"scoring": "f1"}, "/scoring", ["f1_macro"]),
        (IRIS | {"scoring": ["accuracy", "r2"]}, "/scoring/1", ["regression"]),
        (IRIS | {"scoring": "neg_logloss"}, "/scoring", ["neg_log_loss"]),
        (DIABETES | {"cv": {"strategy": "leave_one_out"}}, "/scoring", ["neg_mean_absolute_error"]),
        (TWO | {"y": [1] * 3 + [0] * 117, "scoring": "roc_auc"}, "/scoring", ["fold", "single class"]),
        (IRIS | {"cv": {"strategy": "kfold"}, "scoring": "roc_auc_ovr"}, "/scoring", ["fold 0"]),
        (TWO | {"y": ["a", "b"] * 60, "scoring": "f1"}, "/scoring", ["pos_label"]),
        (TWO | named("SVC") | {"scoring": "log_loss"}, "/scoring", ["probability"]),
        (IRIS | {"param_grid": {"max_dept": [1]}}, "/param_grid/max_dept/0", ['"max_depth"']),
        (IRIS | {"param_grid": {"max_depth": [1, -2]}}, "/param_grid/max_depth/1", ["range"]),
        (IRIS | {"param_grid": {"max_depth": [True]}}, "/param_grid/max_depth/0", ["range"]),
        (IRIS | {"param_grid": {"max_depth": 3}}, "/param_grid/max_depth", ["list"]),
        (IRIS | {"param_grid": {"pca__n_components": [2]}}, "/param_grid/pca__n_components/0", ["step"]),
        (IRIS | {"param_grid": {"max_features": [0.5, 1]}}, "/param_grid/max_features/1", ['{"count": 1}']),
        (IRIS | named("RandomForestClassifier", max_features=1), "/estimator/params/max_features", ['{"fraction": 1}']),
        (IRIS | named("RandomForestClassifier", min_samples_split=1), "/estimator/params/min_samples_split", ["range"]),
        (IRIS | named("RandomForestClassifier", n_jobs=-1), "/estimator/params/n_jobs", ["service"]),
        (IRIS | named("LogisticRegression", class_weight={"7": 2}), "/estimator/params/class_weight/7", ["classes"]),
        (TWO | named("SVC", kernel="precomputed"), "/estimator/params/kernel", ["features"]),
        (
            TWO | named("SVC", probability=True, class_weight={"1": 9}) | {"y": (Y2 + 1).tolist()},
            "/estimator/params/class_weight",
            ["balanced"],
        ),
        (IRIS | named("os.system"), "/estimator/name", ["Unknown"]),
        (IRIS | named("OneVsRestClassifier"), "/estimator/params/estimator", ["needs an estimator"]),
        (IRIS | named("KNeighborsClassifier") | {"sample_weight": [1] * 150}, "/sample_weight", ["weights"]),
        (
            IRIS | {"param_grid": {"ccp_alpha": {"distribution": "uniform", "low": 0, "high": 1}}},
            "/param_grid/ccp_alpha",
            ["n_iter"],
        ),
        (
            IRIS
            | {"param_grid": {name: list(range(2, 200)) for name in ("max_depth", "max_leaf_nodes", "random_state")}},
            "/param_grid",
            ["7,762,392"],
        ),
        (IRIS | {"y": (Y + 0.5).tolist()}, "/y/0", ["regressor"]),
        (IRIS | {"groups": Y.tolist(), "cv": {"strategy": "kfold"}}, "/groups", ["leak"]),
    ],
)
def test_refusals_before_the_queue(server, body, pointer, words):
    fault = server.post("/search", body, 422)["errors"][0]
    assert fault["pointer"] == pointer
    assert all(word in fault["detail"] for word in words), fault


def test_failed_candidates_carry_their_error_and_the_rest_are_ranked(server):
    body = IRIS | named("KNeighborsClassifier")
    result = server.search(body | {"param_grid": {"n_neighbors": [500, 5]}})["result"]
    assert [(c["rank"], c["error"] and "n_neighbors" in c["error"]) for c in result["candidates"]] == [
        (None, True),
        (1, None),
    ]
    job = server.finish(server.post("/search", body | {"param_grid": {"metric": ["haversine"]}}, 202))
    assert job["status"] == "failed"
    assert "Haversine" in job["error"]
    server.post(f"/search/{job['id']}/predict", {"X": [[1, 2, 3, 4]]}, 409)


def test_notes_on_how_far_to_trust_the_winner(server):
    def notes(body):
        return codes(server.search(body)["result"])

    assert notes(DIABETES | {"param_grid": {"alpha": [1, 10, 100]}}) == {"best_on_grid_edge"}
    assert notes(DIABETES | {"param_grid": {"alpha": [0, 0.001, 100]}}) == {"within_one_standard_error"}
    assert notes(IRIS | named("LogisticRegression", max_iter=2)) == {"not_converged"}
    assert notes(IRIS | {"X": np.column_stack([X, Y]).tolist()}) == {"feature_equals_target"}
    assert notes(IRIS) == set()


def test_a_training_fold_that_lacks_a_class_still_scores(server):
    job = server.search(IRIS | {"cv": {"strategy": "kfold", "n_splits": 3}, "scoring": ["accuracy", "brier_score"]})
    assert (fold_scores(job, "brier_score").tolist(), codes(job["result"])) == (
        [[2, 2, 2]],
        {"class_missing_from_train"},
    )


def test_gaps_are_imputed_inside_each_fold(server):
    gappy = np.where(np.random.default_rng(0).random(XR.shape) < 0.1, np.nan, XR)
    job = server.search(DIABETES | {"X": np.where(np.isnan(gappy), None, gappy).tolist()})
    peer = make_pipeline(SimpleImputer(strategy="median"), Ridge())
    assert fold_scores(job, "r2")[0] == close(sk.cross_val_score(peer, gappy, YR))
    assert "10 features" in server.post(f"/search/{job['id']}/predict", {"X": [[1, 2]]}, 422)["detail"]


TWO_TARGETS = np.column_stack([Y2, X2[:, 0] > 0])
LOGISTIC = {"name": "LogisticRegression"}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (named("Ridge", alpha=[1, 200]), Ridge(alpha=[1, 200])),
        (named("OneVsRestClassifier", estimator=LOGISTIC), OneVsRestClassifier(LogisticRegression())),
        (
            named("DecisionTreeClassifier", class_weight=[{"0": 1, "1": 9}] * 2, max_depth=2),
            DecisionTreeClassifier(class_weight=[{0: 1, 1: 9}] * 2, max_depth=2, random_state=0),
        ),
    ],
)
def test_several_targets(server, ours, theirs):
    job = server.search(TWO | ours | {"y": TWO_TARGETS.tolist()})
    assert fold_scores(job, job["scoring"][0])[0] == close(sk.cross_val_score(theirs, X2, TWO_TARGETS))


@pytest.mark.parametrize(
    "estimator",
    [
        lambda weights: named("HistGradientBoostingClassifier", class_weight=weights, max_iter=5),
        lambda weights: named(
            "AdaBoostClassifier", n_estimators=3, **named("DecisionTreeClassifier", class_weight=weights, max_depth=1)
        ),
    ],
)
def test_class_weights_follow_the_labels(server, estimator):
    first = server.search(TWO | estimator({"0": 9, "1": 1}))
    renamed = server.search(TWO | estimator({"1": 9, "2": 1}) | {"y": (Y2 + 1).tolist()})
    assert fold_scores(renamed, "accuracy").tolist() == fold_scores(first, "accuracy").tolist()
