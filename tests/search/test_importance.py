"""`importance`, against scikit-learn's `permutation_importance` and on columns of noise."""

import signal

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import scorewell
from scorewell.schemas.search import Job
from scorewell.services.search.budget import Clock
from scorewell.services.search.importance import importance
from scorewell.services.search.schedule import Schedule
from scorewell.services.training.data import unpack_arrays
from scorewell_client import Client
from tests.helpers import QUICK, SLOW, plain
from tests.search.plans import carry_out, planned, searched, trials
from tests.servers import Server, wait_for
from tests.stores.checks import run_sql

LOGISTIC = {"estimator": {"name": "LogisticRegression"}, "importance": True, "random_state": 0}
RIDGE = LOGISTIC | {"estimator": {"name": "Ridge"}}


def by_column(entries):
    return {entry["column"]: entry for entry in entries}


def in_process(body, **options):
    schedule, _ = searched(body | {"refit": False}, **options)
    folds = [unpack_arrays(packed) for _, packed in sorted(schedule.wrap_up.new_predictions)]
    return importance(schedule.plan, folds)


def oracle(model, X, y, cv, scoring, weight=None):
    means = []
    for train, test in cv.split(X, y):
        model.fit(X.iloc[train], y[train], **({} if weight is None else {"sample_weight": weight[train]}))
        options = {"scoring": scoring, "n_repeats": 10, "sample_weight": None if weight is None else weight[test]}
        means.append(permutation_importance(model, X.iloc[test], y[test], random_state=0, **options).importances_mean)
    return dict(zip(map(str, X.columns), np.mean(means, axis=0), strict=True))


def customers(n_rows=1500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.normal(size=n_rows), "<b>plan": rng.choice(list("abcd"), n_rows)})
    X["age"] = rng.normal(size=n_rows)
    return X, (2 * X["age"] + 2 * (X["<b>plan"] == "a") + rng.logistic(size=n_rows) > 0).to_numpy(int)


def test_a_tables_own_columns_are_shuffled_as_scikit_learn_does(server):
    X, y = customers()
    fields = LOGISTIC | {"data": X.assign(y=y), "y": "y", "scoring": "roc_auc"}
    with Client(server.url) as client:
        job = client.search(**fields)
    Job.model_validate(dict(job))
    encoding = make_column_transformer((OneHotEncoder(), ["<b>plan"]), remainder="passthrough")
    expected = oracle(make_pipeline(encoding, LogisticRegression()), X, y, StratifiedKFold(), "roc_auc")
    found = job["result"]["importance"]
    assert [entry["column"] for entry in found] == ["age", "<b>plan", "noise"]
    assert {entry["column"]: entry["mean"] for entry in found} == pytest.approx(expected, rel=0.1, abs=0.003)
    assert found[1]["low"] > 0
    assert found[2]["low"] < 0 < found[2]["high"]

    own = scorewell.search(**fields)
    assert own["result"]["importance"] == found
    for result in (job, own):
        assert list(result.to_frame("importance")["column"]) == ["age", "<b>plan", "noise"]
        assert "Importance of each column" in result.plot("importance").svg
        assert "&lt;b&gt;plan" in result.report()
        assert "<b>plan" not in result.report()
        assert "matter most: age, <b>plan" in repr(result)


def test_a_date_a_text_and_a_category_of_many_values_each_count_as_one_column():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(300, size=6000), "D")
    shops, is_angry = rng.integers(1200, size=6000), rng.random(6000) < 0.5
    words = rng.choice([f"word{number}" for number in range(60)], (6000, 6))
    texts = [" ".join([*row, "angry" if angry else "calm"]) for row, angry in zip(words, is_angry, strict=True)]
    y = 2 * (days.day_of_week >= 5) + 2 * is_angry + rng.normal(size=1200)[shops] + rng.normal(size=6000)
    table = pd.DataFrame({"day": days, "shop": [f"s{shop}" for shop in shops], "review": texts, "y": y})
    job = scorewell.search(data=table.assign(noise=rng.normal(size=6000)), y="y", **RIDGE)
    assert {use["treatment"] for use in job["columns"]} == {"date", "target_encoded", "text", "number"}
    found = by_column(job["result"]["importance"])
    assert all(found[column]["low"] > 0.05 for column in ("day", "shop", "review"))
    assert abs(found["noise"]["mean"]) < 0.005


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_absolute_error", "mean_absolute_error"])
def test_weights_count_and_worse_is_positive_for_any_score(scoring):
    rng = np.random.default_rng(1)
    X, weight = rng.normal(size=(2000, 3)), rng.choice([0, 0.1, 5], 2000)
    y = np.where(weight > 1, 3 * X[:, 1] + X[:, 2], 3 * X[:, 0]) + rng.normal(size=2000)
    found = in_process(RIDGE | {"X": X, "y": y, "sample_weight": weight, "scoring": scoring})
    peer = "r2" if scoring == "r2" else "neg_mean_absolute_error"
    expected = oracle(Ridge(), pd.DataFrame(X), y, KFold(), peer, weight)
    assert {entry["column"]: entry["mean"] for entry in found} == pytest.approx(expected, rel=0.1, abs=0.02)


def test_a_sample_of_many_rows_keeps_a_rare_class():
    rng = np.random.default_rng(2)
    y = (np.arange(100_000) % 4000 == 0).astype(int)
    X = rng.normal(size=(len(y), 2)) + np.outer(y, [6, 0])
    first, _ = in_process(LOGISTIC | {"X": X, "y": y, "scoring": "roc_auc"})
    assert first["column"] == "0"
    assert 0.2 < first["mean"] < 0.8


def noisy(seed, kind):
    """Column 0 tells the target, and the nine others do not."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(60), 10)
    X, errors = rng.normal(size=(600, 10)), rng.normal(size=600)
    if kind == "groups":
        X, errors = X[groups], errors[groups]
    body = {"X": X, "y": X[:, 0] + errors, "random_state": seed}
    if kind == "classes":
        return LOGISTIC | body | {"y": body["y"] > 0, "scoring": "neg_log_loss"}
    options = {"groups": {"groups": groups}, "time": {"cv": {"strategy": "time_series"}}}
    return RIDGE | body | options.get(kind, {})


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["rows", "classes", "groups", "time"])
def test_the_interval_of_noise_holds_zero(kind):
    runs = [by_column(in_process(noisy(seed, kind))) for seed in range(40)]
    covered = [run[column]["low"] <= 0 <= run[column]["high"] for run in runs for column in "123456789"]
    assert 0.91 <= np.mean(covered) < 1
    assert np.mean([run["0"]["low"] > 0 for run in runs]) > 0.9


def test_the_result_does_not_depend_on_the_workers():
    body = QUICK | {"importance": True, "param_grid": {"var_smoothing": [0.1, 1]}, "strategy": "race"}
    assert in_process(body) == in_process(body, n_workers=3, rng=np.random.default_rng(0))


def test_few_groups_give_no_interval():
    first, *_ = in_process(QUICK | {"importance": True, "groups": np.arange(300) % 3, "cv": 3})
    assert first["mean"] > 0
    assert first["low"] is None


def test_the_time_budget_counts_the_shuffles():
    search = planned(QUICK | {"importance": True, "time_budget_s": 10})
    (trial,) = carry_out(Schedule(search.plan, trials(search), []), search.data).trials
    for fit in trial.fits.values():
        fit.seconds, fit.row_microseconds = 0, 1000
    # 300 rows, 5 columns and 5 shuffles.
    assert Clock(search.plan, 0, 1).seconds_to_predict(trial) == pytest.approx(7.5)


def test_too_few_test_rows_are_refused(server):
    problem = server.post("/search", QUICK | {"importance": True, "cv": {"strategy": "leave_one_out"}}, 422)
    assert problem["errors"][0]["pointer"] == "/importance"
    assert "Use fewer folds" in problem["detail"]


@pytest.mark.slow
def test_it_survives_a_kill_between_two_folds(tmp_path):
    body = plain(SLOW | {"param_grid": None, "importance": True, "calibrate": "sigmoid", "cv": 10})
    with Server(tmp_path, workers=1) as server:
        job = server.post("/search", body, 202)
        stored = "SELECT fold FROM predictions"
        wait_for(lambda: run_sql(tmp_path / "scorewell-data", stored), "a fold's shuffles")
        server.stop(signal.SIGKILL)
        assert len(run_sql(tmp_path / "scorewell-data", stored)) < 10
        server.start()
        assert server.finish(job)["result"]["importance"] == in_process(body)
        assert len(server.post(f"/search/{job['id']}/predict", {"X": body["X"]})["y_score"]) == 300
