"""pandas and polars data go by their names and their index, not by position."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from scorewell_client import Client, Problem, encoding
from tests.helpers import close

RNG = np.random.default_rng(0)
# As JSON, and as Arrow written by either library.
ROUTES = [(30, ["pyarrow"]), (12_000, ["pyarrow"]), (12_000, ["polars"])]


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
@pytest.mark.parametrize(("n", "libraries"), ROUTES)
def test_frames_are_matched_by_name(client, monkeypatch, frame, n, libraries):
    monkeypatch.setattr(encoding, "find_spec", libraries.__contains__)
    true = RNG.choice(["cat", "dog", "owl"], n)
    scores = frame({name: 0.1 + 0.7 * (true == name) for name in ("dog", "cat", "owl")})
    assert client.classification(true, y_score=scores)["metrics"]["accuracy"] == 1
    columns = {name: RNG.integers(0, 2, n) for name in ("a", "b", "c")}
    reordered = frame(dict(reversed(columns.items())))
    assert client.classification(frame(columns), reordered)["metrics"]["accuracy"] == 1
    assert client.regression(frame(columns), reordered)["metrics"]["max_error"] == 0


def rows(n, index):
    true = pd.Series(RNG.integers(0, 2, n), index)
    return true, true + pd.Series(RNG.normal(size=n), index)


@pytest.mark.parametrize("n", [50, 12_000])
@pytest.mark.parametrize("index", [lambda n: [f"id{row}" for row in range(n)], np.arange, lambda n: RNG.permutation(n)])
def test_series_are_aligned_by_index(client, n, index):
    true, score = rows(n, index(n))
    shuffled, expected = score.sample(frac=1, random_state=0), close(roc_auc_score(true, score))
    assert client.classification(true, y_score=shuffled)["metrics"]["roc_auc"] == expected
    models = {"one": {"y_score": score}, "other": {"y_score": shuffled}}
    reply = client.compare(y_true=true, models=models, metrics=["roc_auc"], slices={"y": true.sort_values()})
    assert reply["comparisons"][0]["method"] == "identical"
    assert reply["models"]["one"]["slices"][0]["metrics"]["roc_auc"] is None


def test_the_test_rows_of_a_split_go_by_position_with_a_models_output(client):
    true, score = rows(50, RNG.permutation(200)[:50])
    for output in (score.to_numpy(), pd.Series(score.to_numpy()), score.tolist()):
        assert client.classification(true, y_score=output)["metrics"]["roc_auc"] == close(roc_auc_score(true, score))


def test_rows_that_could_go_by_index_or_by_position_are_refused(client):
    true, score = rows(50, RNG.permutation(50))
    expected = close(roc_auc_score(true, score))
    for doubtful in (
        {"y_score": score.reset_index(drop=True)},
        {"y_score": score.set_axis(score.index + 1)},
        {"y_score": score.set_axis(score.index.astype(str))},
        {"y_score": score.sort_index(), "sample_weight": np.ones(50)},
    ):
        with pytest.raises(ValueError, match=r"by index or by position.*reindex\(\).*to_numpy\(\)"):
            client.classification(true, **doubtful)
    by_position = client.classification(true.to_numpy(), y_score=score.reset_index(drop=True).to_numpy())
    by_index = client.classification(true, y_score=score.sort_index().reset_index(drop=True).reindex(true.index))
    assert by_position["metrics"]["roc_auc"] == by_index["metrics"]["roc_auc"] == expected


@pytest.mark.parametrize("libraries", [["pyarrow"], ["polars"]])
def test_slices_of_pandas_types(client, monkeypatch, libraries):
    monkeypatch.setattr(encoding, "find_spec", libraries.__contains__)
    for values, expected in (
        (pd.cut([50, 5, 500], [0, 9, 99, 999]), ["(0, 9]", "(9, 99]", "(99, 999]"]),
        (pd.PeriodIndex(["2024-11", "2024-02", "2024-02"], freq="M"), ["2024-02", "2024-11"]),
        (pd.Categorical(["high", "low", None], ["low", "high"], ordered=True), ["low", "high", None]),
        ([2, np.nan, 1], [1, 2, None]),
    ):
        reply = client.regression([1, 2, 3], [1, 2, 4], slices={"by": pd.Series(values)})
        assert [part["value"] for part in reply["slices"]] == expected


def test_a_searchs_predictions_and_page(client):
    X, y = RNG.normal(size=(40, 2)), np.array(["a", "b"] * 20)
    job = client.search(X=X + 9 * (y == "a")[:, None], y=y, estimator={"name": "GaussianNB"})
    predicted = client.predict(job["id"], X + 9 * (y == "a")[:, None])
    assert client.classification(y_true=y, **predicted)["metrics"]["accuracy"] == 1
    assert "GaussianNB" in client.report(f"/search/{job['id']}")
    assert "GaussianNB" in client.report(f"/search/{job['id']}", "text")


def test_a_feature_called_groups_stays_a_feature(client):
    X = pd.DataFrame({"groups": RNG.integers(0, 3, 12_000), "x": RNG.random(12_000)})
    plan = client.dry_run(X=X, y=RNG.integers(0, 2, 12_000), estimator={"name": "GaussianNB"})
    assert [column["treatment"] for column in plan["columns"]] == ["number", "number"]


def test_a_problem_shows_all_its_errors(client):
    with pytest.raises(Problem, match=r"(?s)/y_pred/0.*\n/y_pred/2"):
        client.regression([1, 2, 3], [None, 2, None])


def test_reading_options_reach_the_service(client):
    reply = client.classification(["a;b", "a"], ["b;a", "b"], label_separator=";")
    assert reply["task"] == "multilabel"
    assert reply["metrics"]["accuracy"] == 0.5
