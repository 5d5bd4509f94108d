"""The out-of-fold predictions as a table, and that table sent back to be judged."""

import csv
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import StratifiedGroupKFold

import scorewell
from scorewell_client import Client, Problem
from tests.helpers import QUICK, close, codes

N_ROWS = 200
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N_ROWS, 2))
SIGNAL = X[:, 0] + RNG.normal(size=N_ROWS)
TABLE = pd.DataFrame({"id": np.arange(N_ROWS) + 1000, "a": X[:, 0], "region": RNG.choice(["north", "south"], N_ROWS)})
BAYES = {"estimator": {"name": "GaussianNB"}, "return_predictions": True, "random_state": 0}


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


def download(server, job, format):
    reply = server.http.get(f"/search/{job['id']}/predictions", params={"format": format})
    assert reply.status_code == 200, reply.text
    return reply.content


@pytest.mark.parametrize("way", ["file", "dataset", "in_process"])
def test_it_has_the_rows_the_folds_and_every_other_column(client, way):
    table = TABLE.assign(shop=np.arange(N_ROWS) // 5, w=1.5, churn=SIGNAL > 0, day=pd.Timestamp("2026-03-01"))
    rows = {"dataset": client.upload(table)["id"]} if way == "dataset" else {"data": table}
    caller = scorewell if way == "in_process" else client
    job = caller.search(**rows, X=["a"], y="churn", groups="shop", sample_weight="w", **BAYES)
    found, body = job.prediction_table(), job.predictions()
    others = ["id", "a", "region", "shop", "day"]
    assert list(found) == ["row", "fold", "y_true", "y_pred", "y_score", "sample_weight", *others]
    pd.testing.assert_frame_equal(found[others], table[others], check_dtype=False)
    assert found["row"].tolist() == list(range(N_ROWS))
    for name in ("y_true", "y_pred", "y_score", "sample_weight"):
        assert found[name].tolist() == body[name]
    for fold, (_, test) in enumerate(StratifiedGroupKFold().split(table, table["churn"], table["shop"])):
        assert np.flatnonzero(found["fold"] == fold).tolist() == test.tolist()


THREE = np.digitize(SIGNAL, [-0.5, 0.5])
TARGETS = {
    "binary": ("classification", {"y": (SIGNAL > 0).astype(int)}),
    "other_pos_label": ("classification", {"y": (SIGNAL > 0).astype(int), "pos_label": 0}),
    "two_names": ("classification", {"y": np.where(SIGNAL > 0, "cat", "dog")}),
    "named_pos_label": ("classification", {"y": np.where(SIGNAL > 0, "cat", "dog"), "pos_label": "cat"}),
    "multiclass": ("classification", {"y": THREE}),
    "signs": ("classification", {"y": np.array(["+", "-", "none"])[THREE]}),
    "multilabel": ("classification", {"y": (X > 0).astype(int), "estimator": {"name": "KNeighborsClassifier"}}),
    "regression": ("regression", {"y": SIGNAL, "estimator": {"name": "Ridge"}}),
    "two_outputs": ("regression", {"y": X + SIGNAL[:, None], "estimator": {"name": "Ridge"}}),
    "clusters": ("clustering", {"y": THREE, "estimator": {"name": "KMeans"}}),
}


@pytest.mark.parametrize("kind", TARGETS)
def test_it_goes_into_metrics_as_it_is(server, client, kind):
    task, fields = TARGETS[kind]
    job = client.search(X=TABLE[["a", "region"]], **BAYES | fields)
    measure = getattr(client, task)
    expected = measure(**job.predictions(), slices={"region": TABLE["region"]})
    for format in ("csv", "parquet"):
        found = measure(data=download(server, job, format), slices={"region": "region"})
        assert found["metrics"] == close(expected["metrics"])
        assert found["slices"][1]["metrics"] == close(expected["slices"][1]["metrics"])


def test_a_hold_out_has_only_its_test_rows_with_their_inline_groups(client):
    groups = [f"g{row // 3}" for row in range(300)]
    cv = {"strategy": "group_shuffle_split", "n_splits": 1}
    job = client.search(**QUICK | BAYES, groups=groups, cv=cv)
    found = client.prediction_table(job["id"])
    assert found["row"].tolist() == client.splits(cv, groups=groups, random_state=0)["splits"][0]["test"]
    assert found["groups"].tolist() == [groups[row] for row in found["row"]]


def test_a_backtest_has_the_inline_time_of_each_tested_row(client):
    days = [f"2026-03-{day:02}" for day in np.random.default_rng(0).integers(1, 31, 300)]
    found = client.search(**QUICK | BAYES, time=days).prediction_table()
    assert found["time"].tolist() == [days[row] for row in found["row"]]
    assert found.sort_values("time")["fold"].is_monotonic_increasing


def test_large_arrays_that_the_client_sends_as_a_file_keep_their_names(client):
    rows = np.random.default_rng(0).normal(size=(6000, 4))
    found = client.search(X=rows, y=rows[:, 0] > 0, groups=np.arange(6000) // 10, **BAYES).prediction_table()
    assert list(found) == ["row", "fold", "y_true", "y_pred", "y_score", "groups"]


def test_columns_with_the_tables_own_names_take_no_role(client):
    clashing = dict.fromkeys(["fold", "input_fold", "y_score", "Sample Weight", "groups", "selection_bias"], -1)
    table = TABLE.assign(y=SIGNAL > 0, **clashing)
    job = client.search(data=table, X=["a"], y="y", groups=None, sample_weight=None, **BAYES)
    found = job.prediction_table()
    renamed = ["input_fold", "input_y_score", "input_Sample Weight", "input_groups", "input_selection_bias"]
    assert list(found)[8:] == ["input_input_fold", *renamed]
    assert client.classification(data=found)["metrics"] == close(client.classification(**job.predictions())["metrics"])


def test_no_cell_of_a_csv_file_is_a_formula(server, client):
    texts = ["=1+1", "@SUM(A1)", "+a", "-a", " =b", "-5", "a=b", None]
    table = TABLE.assign(y=SIGNAL > 0, **{"=note": texts * 25})
    job = client.search(data=table, X=["a"], y="y", **BAYES)
    header, *lines = csv.reader(io.StringIO(download(server, job, "csv").decode()))
    assert header[-1] == "'=note"
    assert [line[-1] for line in lines[:8]] == ["'=1+1", "'@SUM(A1)", "'+a", "'-a", "' =b", "-5", "a=b", ""]
    assert pl.read_parquet(download(server, job, "parquet"))["=note"].to_list()[:8] == texts


def test_a_lucky_winners_table_does_not_pass_a_gate(server, client):
    rng = np.random.default_rng(1)
    noise = {"X": rng.normal(size=(120, 10)), "y": rng.permutation(np.arange(120) % 2), "scoring": "roc_auc"}
    trees = {"name": "DecisionTreeClassifier", "params": {"max_depth": 3, "max_features": 2}}
    job = client.search(**noise | BAYES | {"estimator": trees}, param_grid={"random_state": list(range(300))})
    file, rules = download(server, job, "csv"), [{"metric": "roc_auc", "min": 0.5}]
    assert client.gate(data=file, rules=rules, selection_bias=None)["verdict"] == "pass"
    assert client.gate(data=file, rules=rules, slices={"fold": "fold"})["verdict"] == "inconclusive"
    table = job.prediction_table()
    assert scorewell.gate(data=table, rules=rules)["verdict"] == "inconclusive"
    assert "selection_bias" in codes(client.thresholds(data=file, maximize="f1"))
    models = {"lucky": {"y_score": "y_score"}, "coin": {"y_score": "half"}}
    compared = client.compare(data=table.assign(half=0.5), models=models, baseline="coin", metrics=["roc_auc"])
    assert compared["comparisons"][0]["low"] < 0
    with pytest.raises(Problem, match="must hold numbers"):
        client.gate(data=table.assign(selection_bias="much"), rules=rules)


def test_an_unused_column_that_cannot_be_read_is_left_out_with_a_note():
    job = scorewell.search(data=TABLE.assign(z=1j, y=SIGNAL > 0), X=["a"], y="y", **BAYES)
    assert list(job.prediction_table())[5:] == list(TABLE)
    assert "columns_not_kept" in codes(job["result"])


def test_a_deleted_dataset_takes_the_table_with_it(server, client):
    dataset = client.upload(TABLE.assign(y=SIGNAL > 0))["id"]
    job = client.search(dataset=dataset, X=["a"], y="y", **BAYES)
    client.delete_dataset(dataset)
    assert "dataset that has been deleted" in server.get(f"/search/{job['id']}/predictions?format=csv", 409)["detail"]
    assert len(job.predictions()["y_pred"]) == N_ROWS
