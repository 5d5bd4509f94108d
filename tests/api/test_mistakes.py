"""The commonest confusions, and the rows with the largest loss."""

import json
from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss, roc_auc_score

import scorewell
from tests.helpers import bundle, call, close

RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 2, 40)
SCORE = RNG.random(40)


def losses(reply):
    return {each["row"]: each["loss"] for each in reply["worst_rows"]}


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("abcde"), st.integers(1, 3)), min_size=1))
def test_confusions_are_the_commonest_wrong_pairs(rows):
    true, pred, weight = zip(*rows, strict=True)
    reply = bundle(y_true=true, y_pred=pred, sample_weight=weight, labels=list("abcde"))
    pairs = Counter((true, pred) for true, pred, weight in rows for _ in range(weight))
    wrong = sorted((-count, *pair) for pair, count in pairs.items() if pair[0] != pair[1])[:10]
    support = {each["label"]: each["support"] for each in reply["per_class"]}
    assert reply["confusions"] == [
        {"true": true, "pred": pred, "count": -count, "share": close(-count / support[true])}
        for count, true, pred in wrong
    ]


def test_two_classes_have_no_confusions():
    assert "confusions" not in bundle(y_true=[0, 1], y_pred=[1, 1])


@pytest.mark.parametrize("score", [SCORE, RNG.dirichlet([1, 1], 40)], ids=["vector", "matrix"])
def test_probabilities_are_judged_by_their_log_loss(score):
    each = [log_loss([true], [score], labels=[0, 1]) for true, score in zip(TRUE, score, strict=True)]
    reply = bundle(y_true=TRUE, y_score=score, n_worst_rows=5)
    assert list(losses(reply)) == list(np.argsort(each)[::-1][:5])
    assert list(losses(reply).values()) == close(sorted(each)[::-1][:5])
    worst = reply["worst_rows"][0]
    assert (worst["y_true"], worst["y_pred"]) == (TRUE[worst["row"]], 1 - TRUE[worst["row"]])


def test_other_scores_are_judged_by_their_rank():
    score = (SCORE * 10).round() + 300
    reply = bundle(y_true=TRUE, y_score=score, n_worst_rows=40)
    for label in (0, 1):
        total = sum(each["loss"] for each in reply["worst_rows"] if each["y_true"] == label)
        assert total / (label == TRUE).sum() == close(1 - roc_auc_score(TRUE, score))
    assert reply["worst_rows"][0]["y_pred"] is None


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"y_true": ["a", "b", "c", "a"], "y_pred": ["a", "c", "a", "b"]}, {1: 1, 2: 1}),
        ({"y_true": [0, 1, 2], "y_score": [[5, 1, 0], [4, 1, 0], [9, 0, 2]]}, {2: 7, 1: 3}),
        ({"y_true": [[1, 1], [0, 1], [1, 0]], "y_pred": [[1, 1], [1, 1], [0, 1]]}, {2: 1, 1: 0.5}),
        ({"y_true": [[1, 1], [0, 0]], "y_score": [[0.5, 0.25], [0.5, 0.5]]}, {0: 1.5 * np.log(2), 1: np.log(2)}),
        ({"y_true": [[1, 1], [0, 0]], "y_score": [[5, 2], [3, 4]]}, {0: 0.5, 1: 0.5}),
        ({"task": "regression", "y_true": [1, 2, 3], "y_pred": [1, 0, 9]}, {2: 6, 1: 2}),
        ({"task": "regression", "y_true": [[1, 1], [2, 2]], "y_pred": [[1, 2], [2, 2]]}, {0: 0.5}),
        ({"task": "regression", "y_true": [1, 2, 3], "y_pred": [9, 2, 4], "sample_weight": [0, 1, 1]}, {2: 1}),
        ({"y_true": [0, 1], "y_pred": [0, 1]}, {}),
    ],
)
def test_each_kind_of_output_has_its_loss(body, expected):
    found = losses(bundle(**body, n_worst_rows=2))
    assert list(found) == list(expected)
    assert found == close(expected)


def test_a_row_comes_with_its_other_columns(server, tmp_path):
    columns = {"id": [2**60, 7], "day": [date(2026, 1, 2)] * 2, "size": [np.nan, 1], "text": ["<b>" * 30, ""]}
    pl.DataFrame(columns | {"tokens": [[1], [2]], "y_true": [1, 2], "y_pred": [5, 2]}, strict=False).write_parquet(
        tmp_path / "rows"
    )
    form = {"files": {"data": (tmp_path / "rows").read_bytes()}, "data": {"request": json.dumps({"n_worst_rows": 5})}}
    cells = {"id": 2**60, "day": "2026-01-02", "size": None, "text": "<b>" * 30}
    assert server.post("/metrics/regression", **form)["worst_rows"] == [
        {"row": 0, "y_true": 1, "y_pred": 5, "loss": 4, "columns": cells}
    ]
    page = server.http.post("/metrics/regression?format=html", **form).text
    assert "Worst rows" in page
    assert "&lt;b&gt;" * 19 + "..." in page


def test_the_limit_is_named(server):
    body = {"y_true": [0, 1], "y_pred": [1, 1], "n_worst_rows": 10**6}
    assert "max_worst_rows" in server.post("/metrics/classification", body, 422)["detail"]


def test_each_compared_model_has_its_own():
    models = {"old": {"y_score": SCORE}, "new": {"y_score": 1 - SCORE}}
    reply = call("compare", {"y_true": TRUE, "models": models, "n_worst_rows": 3})
    assert losses(reply["models"]["new"]) == losses(bundle(y_true=TRUE, y_score=1 - SCORE, n_worst_rows=3))


def test_both_are_tables_and_parts_of_the_report_in_python():
    rows = pd.DataFrame({"y_true": list("abcc"), "y_pred": list("abaa"), "loss": [1, 2, 3, 4]})
    result = scorewell.classification(data=rows, n_worst_rows=1)
    assert result.to_frame("confusions").to_dict("records") == [{"true": "c", "pred": "a", "count": 2, "share": 1}]
    assert result.to_frame("worst_rows").to_dict("records") == [
        {"row": 2, "y_true": "c", "y_pred": "a", "loss": 1, "input_loss": 3}
    ]
    assert "100.0%" in result.report("text").partition("Commonest confusions")[2].partition("Worst rows")[0]
