"""In process, every call gives exactly what the client gives, or is refused in the same words."""

import io
import json
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import scorewell
from tests.reading.forms import FILES

RNG = np.random.default_rng(0)


def outcome(api, name, arguments):
    try:
        # As text, 1 differs from 1.0 and from true, and the order of keys counts.
        return json.dumps(getattr(api, name)(**arguments), allow_nan=False)
    except scorewell.Problem as problem:
        return problem.status, problem.detail, problem.errors
    except ValueError as error:
        return (str(error),)


def same(client, name, **arguments):
    """Whether the call was answered."""
    found = outcome(scorewell, name, arguments)
    assert found == outcome(client, name, arguments)
    return isinstance(found, str)


def as_pandas(array):
    return pd.Series(array) if array.ndim == 1 else pd.DataFrame(array)


FORMS = {
    "list": lambda array: array.tolist(),
    "tuple of numpy's values": tuple,
    "numpy": lambda array: array,
    "strided": lambda array: np.repeat(array, 2, axis=0)[::2],
    "fortran": np.asfortranarray,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "narrow": lambda array: array.astype({"f": np.float32, "i": np.int8}.get(array.dtype.kind, array.dtype)),
    "objects": lambda array: array.astype(object),
    "masked": np.ma.masked_array,
    "pandas": as_pandas,
    "nullable": lambda array: as_pandas(array).convert_dtypes(),
    "categorical": lambda array: as_pandas(array).astype("category") if array.ndim == 1 else array,
    "polars": lambda array: pl.Series(array) if array.ndim == 1 else pl.DataFrame(array, orient="row"),
    "arrow": lambda array: pa.array(array.tolist()),
}


def calls(n, form):
    true, words = RNG.integers(0, 2, n), RNG.choice(["cat", "dog", "owl"], n)
    score = (true + RNG.normal(size=n)).clip(-3, 4) / 8 + 0.4
    true, other, words, flags, score, weight, matrix, tags, groups = map(
        form,
        (
            *(true, RNG.random(n), words, true.astype(bool), score, RNG.random(n)),
            *(RNG.dirichlet([1, 1, 1], n), RNG.integers(0, 2, (n, 3)), RNG.integers(0, 20, n)),
        ),
    )
    models, seeded = {"a": {"y_score": score}, "b": {"y_score": other}}, {"random_state": 0, "n_resamples": 100}
    return [
        ("classification", {"y_true": true, "y_score": score, "slices": {"w": words, "f": flags, "g": groups}}),
        ("classification", {"y_true": flags, "y_pred": flags, "groups": groups, "confidence": 0.9, **seeded}),
        ("classification", {"y_true": words, "y_score": matrix, "sample_weight": weight, "normalize": "pred"}),
        ("classification", {"y_true": tags, "y_score": matrix}),
        ("regression", {"y_true": score, "y_pred": true}),
        ("regression", {"y_true": matrix, "y_pred": tags}),
        ("clustering", {"y_true": words, "y_pred": groups}),
        ("compare", {"y_true": true, "models": models, **seeded}),
        ("gate", {"y_true": true, "y_score": score, "rules": [{"metric": "f1", "min": 0.5}], **seeded}),
        ("thresholds", {"y_true": true, "y_score": score, "maximize": "f1", "random_state": 0}),
        ("splits", {"cv": {"strategy": "stratified_group_kfold"}, "y": words, "groups": groups}),
        ("splits", {"cv": {"strategy": "predefined", "test_fold": true}, "format": "fold_ids"}),
    ]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_array(client, form):
    for name, arguments in calls(80, FORMS[form]):
        assert same(client, name, **arguments), name


@pytest.mark.parametrize("form", ["list", "numpy", "pandas", "polars"])
def test_arrays_that_the_client_sends_as_arrow(client, form):
    for name, arguments in calls(10_000, FORMS[form]):
        assert same(client, name, **arguments), name


SHUFFLED = pd.Series([0, 1, 1], [2, 0, 1])
ODD_COLUMNS = [
    [],
    np.array([]),
    np.zeros((3, 0)),
    np.zeros((3, 1, 1)),
    np.zeros((3, 1)),
    np.array(1),
    5,
    "name",
    range(3),
    [0, None, 1],
    [0, "a", 1],
    [0, True, 1],
    [0.5, np.nan, 1],
    np.array([0, np.inf, 1]),
    np.array([0, -np.inf, np.nan]),
    [2**63, 1, 0],
    [2**70, 1, 0],
    [10**400, 1, 0],
    [2**60 + 1, 0.5, 1],
    np.array([2**63 + 1, 0, 1], np.uint64),
    np.array([1e18, 0, 1]),
    np.array([-5, 300, 1]),
    [Decimal("0.5"), Decimal(1), Decimal(0)],
    {0, 1, 2},
    [[0, 1], [1], []],
    [["a"], ["a", "b"], []],
    [{"a"}, {"b"}, set()],
    [[], [], []],
    np.eye(3, dtype=bool),
    np.array([["a", "b"]] * 3),
    pd.Series([[0, 1], [1, 0], [1, 1]]),
    pl.Series([[0.5, 0.5], [1.0, 0.0], [0.0, 1.0]]),
    pd.Series([0, None, 1], dtype="Int64"),
    pd.Series(["a", None, "b"]),
    pd.Series([True, None, False], dtype="boolean"),
    pl.Series([0, None, 1]),
    pl.Series(["a", None, "b"]),
    pl.Series(["b", "a", "b"], dtype=pl.Categorical),
    pd.Categorical(["b", "a", "b"]),
    pd.Index([0, 1, 1]),
    pd.Index(["a", "b", "b"]),
    np.ma.masked_equal([0, 1, 2], 2),
    pd.to_datetime(["2024-01-01"] * 3),
    [date(2024, 1, 1)] * 3,
    pl.Series([date(2024, 1, 1)] * 3),
    ["NA", "a", "b"],
    pd.PeriodIndex(["2024-11", "2024-02", "2024-02"], freq="M"),
    ["[0, 1]", "[1, 0]", "[1, 1]"],
    [0, 1],
    {"b": [0.2, 0.9, 0.5], "a": np.array([0.8, 0.1, 0.5])},
    {0: [0.2, 0.9, 0.5], 1: [0.8, 0.1]},
    {},
    pd.DataFrame({"p1": [0.2, 0.9, 0.5], "p0": [0.8, 0.1, 0.5]}),
    pl.DataFrame({"p": [0.2, 0.9, 0.5]}),
    sparse.csr_array(np.eye(3)),
    SHUFFLED,
    [[{"label": "0", "score": 0.2}, {"label": "1", "score": 0.8}]] * 3,
]


@pytest.mark.parametrize("column", ODD_COLUMNS, ids=lambda column: type(column).__name__)
def test_odd_columns_in_every_role(client, column):
    usual = [0, 1, 1]
    same(client, "classification", y_true=column, y_pred=column)
    same(client, "classification", y_true=usual, y_score=column)
    same(client, "regression", y_true=usual, y_pred=column)
    same(client, "regression", y_true=usual, y_pred=usual, sample_weight=column)
    same(client, "regression", y_true=usual, y_pred=usual, slices={"by": column})
    same(client, "splits", cv={"strategy": "leave_one_group_out"}, groups=column)


CELLS = st.sampled_from([0, 1, 2, -1, 0.5, 1.0, float("nan"), float("inf"), 2**53 + 1, True, "a", "b", None])
COLUMNS = st.lists(CELLS, min_size=1, max_size=2).flatmap(
    lambda cells: st.lists(st.sampled_from(cells), min_size=4, max_size=4)
)


@settings(max_examples=150)
@given(COLUMNS, COLUMNS, st.sampled_from([list, np.array, pd.Series]), st.sampled_from(["y_pred", "y_score"]))
def test_any_two_columns(client, true, other, form, field):
    same(client, "classification", y_true=form(true), **{field: form(other)})


def test_frames_go_by_their_names(client):
    true = RNG.choice(["cat", "dog", "owl"], 30)
    for frame in (pd.DataFrame, pl.DataFrame, dict):
        scores = frame({name: 0.1 + 0.7 * (true == name) for name in ("dog", "cat", "owl")})
        assert scorewell.classification(true, y_score=scores)["metrics"]["accuracy"] == 1
        assert same(client, "classification", y_true=true, y_score=scores)
        columns = {name: RNG.integers(0, 2, 30) for name in ("a", "b", "c")}
        for name in ("classification", "regression"):
            assert same(client, name, y_true=frame(columns), y_pred=frame(dict(reversed(columns.items()))))


def test_categories_keep_their_order(client):
    for values in (
        pd.cut([50, 5, 500], [0, 9, 99, 999]),
        pd.Series(pd.Categorical(["high", "low", None], ["low", "high"], ordered=True)),
        pd.Series(pd.Categorical([1, 3, 3], [3, 1], ordered=True)),
        pl.Series(["high", "low", "low"], dtype=pl.Enum(["low", "high"])),
    ):
        assert same(client, "regression", y_true=[1, 2, 3], y_pred=[1, 2, 4], slices={"by": values})


def test_series_go_by_their_index(client):
    true = pd.Series([0, 1, 1, 0], list("abcd"))
    frame = pd.DataFrame({"by": true})[::-1]
    result = scorewell.classification(true, true.sort_values(), slices=frame)
    assert result["metrics"]["accuracy"] == 1
    assert [part["metrics"]["recall"] for part in result["slices"]][1] == 1
    assert same(client, "classification", y_true=true, y_pred=true.sort_values(), slices=frame)
    assert not same(client, "classification", y_true=SHUFFLED, y_pred=SHUFFLED.reset_index(drop=True))


TABLE = pd.DataFrame(
    {"y_true": [0, 1, 1, 0], "p_0": [0.9, 0.2, 0.4, 0.3], "p_1": [0.1, 0.8, 0.6, 0.7], "shop": ["a", "?", "b", "a"]}
)


@pytest.mark.parametrize("way", ["pandas", "polars", "mixed", "empty", "path", "open file", *FILES])
def test_tables(client, tmp_path, way):
    TABLE.to_parquet(tmp_path / "rows")
    content = FILES.get(way, FILES["csv"])(TABLE)
    content = content.encode() if isinstance(content, str) else content
    data = {
        "pandas": TABLE,
        "polars": pl.from_pandas(TABLE),
        "mixed": TABLE.assign(shop=[1, "?", 2, 1]),
        "empty": TABLE[:0],
        "path": tmp_path / "rows",
        "open file": io.BytesIO(content),
    }.get(way, content)
    assert same(client, "classification", data=data, y_score="p_*", slices=["shop"], na_values="?") == (way != "empty")
    for arguments in (
        {"y_score": TABLE.columns[1:3], "slices": ("shop",), "text_columns": ["shop"], "na_values": [2, "a"]},
        {"y_score": "p_2"},
        {"y_pred": "p_1"},
        {"y_score": np.ones(4)},
        {"y_score": "p_1", "delimiter": ";"},
        {"y_score": "p_1", "decimal": "x"},
    ):
        same(client, "classification", data=data, **arguments)


@pytest.mark.parametrize(
    "options",
    [
        {"metircs": ["f1"]},
        {"metrics": ["f2"]},
        {"metrics": "f1"},
        {"confidence": 95, "k": 0},
        {"beta": np.nan},
        {"labels": [2**70]},
        {"na_values": "?"},
        {"slices": {}},
        {"data": b"\x93NUMPY"},
    ],
)
def test_bad_options(client, options):
    assert not same(client, "classification", y_true=[0, 1], y_pred=[0, 1], **options)


def test_options_from_numpy(client):
    options = {"labels": np.array([1, 0]), "pos_label": np.int64(0), "threshold": np.float32(0.3), "metrics": ("f1",)}
    assert same(client, "classification", y_true=[0, 1], y_score=[0.4, 0.2], **options)
    assert same(client, "classification", y_true=["a;b", "a"], y_pred=["b;a", "b"], label_separator=";")


def test_datasets_need_a_server():
    with pytest.raises(scorewell.Problem, match="Datasets live on a server"):
        scorewell.regression(dataset="abc")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_search_on_a_frame(client, frame):
    columns = {"user_id": range(60), "x": RNG.normal(size=60), "on": RNG.random(60) < 0.5}
    columns |= {"city": ["Oslo", "Rome", None] * 20, "count": [1, None, 3] * 20}
    columns |= {"day": [date(2024, 1, 1), date(2024, 3, 9), None, date(2025, 2, 2), date(2025, 7, 4)] * 12}
    X, replies = frame(columns), []
    for api in (scorewell, client):
        job = api.search(
            X=X, y=["a", "b"] * 30, estimator={"name": "LogisticRegression"}, return_predictions=True, random_state=0
        )
        (candidate,) = job["result"]["candidates"]
        replies.append(json.dumps([list(job), job["columns"], candidate["scores"], job.predictions(), job.predict(X)]))
    assert replies[0] == replies[1]
    for wrong in (frame({"x": [1.0, np.inf] * 30}), X[:0], X[:5]):
        assert not same(client, "search", X=wrong, y=[0, 1] * 30, estimator={"name": "GaussianNB"})
