"""Ordinary tables, searched without options; and `exclude` and `treat`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from scorewell_client import Client
from tests.helpers import close, codes, fold_scores
from tests.search.tables import form, orders, treatments
from tests.servers import Server

ORDERS = orders()
LATE = {"y": "late", "exclude": ["amount"], "estimator": {"name": "LogisticRegression"}, "cv": 3, "random_state": 0}
N, RNG = len(ORDERS), np.random.default_rng(1)


def plan(server, table, query="", status=200, **spec):
    return server.post(f"/search?dry_run=true&{query}", **form(table, **LATE | spec), status=status)


def customers(n=6000):
    """1,500 customers with an effect each, and a target that has nothing to do with them."""
    rng = np.random.default_rng(2)
    number = rng.integers(0, 1500, n)
    spent = rng.normal(size=1500)[number] + rng.normal(0, 0.5, n)
    return pd.DataFrame({"customer": [f"c{one}" for one in number], "spent": spent, "noise": rng.integers(0, 3, n)})


def test_each_column_gets_its_treatment(server):
    assert treatments(plan(server, ORDERS)) == {
        **dict.fromkeys(["line", "order", "amount"], "dropped"),
        **dict.fromkeys(["zip", "gift", "wrap"], "one_hot"),
        **{"placed": "date", "note": "text", "weight": "number"},
    }


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("LogisticRegression", {"C": 30}),
        ("RandomForestClassifier", {"n_estimators": 30}),
        ("HistGradientBoostingClassifier", {"max_iter": 30, "monotonic_cst": {"weight": 1}}),
        ("LGBMClassifier", {"n_estimators": 30}),
        ("XGBClassifier", {"n_estimators": 30}),
        ("Ridge", {"alpha": 0.3}),
    ],
)
def test_every_estimator_learns_from_dates_and_text(server, name, params):
    target = {"y": "amount", "exclude": ["late"]} if name == "Ridge" else {}
    job = server.search(**form(ORDERS, **LATE | target | {"estimator": {"name": name, "params": params}}))
    # Either of the two columns alone gives an R² of at most 0.55.
    assert job["result"]["best_score"] > 0.8
    new = orders(100, seed=5)
    predicted = np.array(server.post(f"/search/{job['id']}/predict", **form(new))["y_pred"])
    assert np.mean(np.where(predicted > 1, "yes", "no") == new["late"] if target else predicted == new["late"]) > 0.85


@pytest.mark.parametrize(
    ("column", "treatment"),
    [
        (np.arange(N) + 5001, "dropped"),
        (np.arange(N)[::-1] + 7, "dropped"),
        (RNG.permutation(N), "dropped"),
        (np.arange(N, dtype=float), "dropped"),
        (np.arange(N) * 11 // 10, "dropped"),
        (np.arange(N) + 1800, "number"),
        (np.arange(N) * 2, "number"),
        ([f"{row:06}" for row in range(N)], "dropped"),
        ([f"555 {row:03} 4567" for row in range(N)], "dropped"),
        ([f"Smith{row}, Mr. John" for row in range(N)], "text"),
        (["".join(RNG.choice(list("这个产品很好不差快慢贵"), 12)) for _ in range(N)], "text"),
        (["New York", "Los Angeles"] * (N // 2), "one_hot"),
        (["2014-03", "2014-04"] * (N // 2), "one_hot"),
        (pd.date_range("2020-01-01", periods=N, freq="7h", tz="Europe/Oslo"), "date"),
        (pd.date_range("2020-01-01", periods=N).strftime("%b %d, %Y"), "date"),
    ],
)
def test_what_a_column_is_taken_for(server, column, treatment):
    assert treatments(plan(server, ORDERS.assign(odd=column)))["odd"] == treatment


def test_row_numbers_do_not_give_away_a_sorted_target(server):
    table = pd.DataFrame({"Nr": range(1, N + 1), "x": RNG.normal(size=N), "late": np.arange(N) < N / 2})
    job = server.search(**form(table, y="late", estimator={"name": "LogisticRegression"}, scoring="roc_auc"))
    assert job["result"]["best_score"] < 0.65


def test_a_column_of_lists_is_dropped_unless_it_is_asked_for(server):
    content = ORDERS.assign(tags=[[1, 2]] * N).to_parquet()
    assert treatments(plan(server, content))["tags"] == "dropped"
    assert '"tags"' in plan(server, content, status=422, X=["tags", "weight"])["detail"]


def test_many_values_are_target_encoded_as_scikit_learn_does_it(server):
    table = customers()
    job = server.search(**form(table, y="spent", X=["customer"], estimator={"name": "Ridge"}, random_state=3))
    peer = make_pipeline(TargetEncoder(cv=KFold(5, shuffle=True, random_state=3)), Ridge())
    assert fold_scores(job, "r2")[0] == close(cross_val_score(peer, table[["customer"]], table["spent"]))
    assert treatments(job) == {"customer": "target_encoded"}
    assert codes(server.post(f"/search/{job['id']}/predict", {"X": [{"customer": "new"}]})) == {"unseen_values"}


def test_target_encoding_does_not_leak(server):
    table, estimator = customers().assign(spent=["a", "b"] * 3000), {"name": "HistGradientBoostingClassifier"}
    spec = {"estimator": estimator | {"params": {"max_iter": 5}}, "return_train_score": True, "cv": 2}
    (candidate,) = server.search(**form(table, y="noise", **spec))["result"]["candidates"]
    assert candidate["scores"]["accuracy"]["mean"] < 0.37
    assert candidate["train_scores"]["accuracy"]["mean"] < 0.45


@pytest.mark.parametrize(("y", "name"), [(["spent", "noise"], "Ridge"), ("noise", "KMeans")])
def test_without_a_target_to_learn_from_the_frequent_values_are_kept(server, y, name):
    table = customers().assign(note=orders(6000)["note"])
    job = server.search(**form(table, y=y, X=["customer", "note"], estimator={"name": name}, cv=2))
    assert job["status"] == "succeeded"
    assert treatments(job) == {"customer": "one_hot", "note": "text"}


def test_exclude_and_treat_overrule_the_defaults(server):
    table = ORDERS.assign(day=[20210101 + row % 28 for row in range(N)], shop=RNG.choice([1, 2, np.nan], N))
    treat = {"LINE": "number", "zip": "number", "day": "date", "shop": "category", "wrap": "text", "placed": "category"}
    dataset = server.post("/datasets", files={"data": table.to_csv(index=False)}, status=201)["id"]
    job = server.search(LATE | {"dataset": dataset, "treat": treat, "exclude": ["amount", "w*t", "note"]})
    assert treatments(job) == {
        **dict.fromkeys(["order", "amount", "weight", "note"], "dropped"),
        **dict.fromkeys(["shop", "placed", "gift"], "one_hot"),
        **{"line": "number", "zip": "number", "day": "date", "wrap": "text"},
    }
    assert server.post(f"/search/{job['id']}/predict", {"dataset": dataset})["notes"] == []


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"exclude": ["wieght"]}, ["/exclude/0", '"weight"']),
        ({"treat": {"late": "text"}}, ["/treat/late", "no feature"]),
        ({"treat": {"amount": "number"}}, ["/treat/amount", "excluded"]),
        ({"treat": {"order": "number"}}, ['"order", data row 1', "number"]),
        ({"treat": {"order": "date"}}, ['"order", data row 1', "date_format"]),
        ({"X": ["amount"]}, ["No column is left", "exclude"]),
    ],
)
def test_options_that_cannot_be_followed_are_refused(server, spec, words):
    detail = plan(server, ORDERS, status=422, **spec)["detail"]
    assert all(word in detail for word in words), detail


def test_a_matrix_has_no_columns_to_exclude(server):
    assert "matrix" in server.post("/search", LATE | {"X": [[1], [2]] * 5, "y": [0, 1] * 5}, 422)["detail"]


def test_a_word_among_dates_is_named(server):
    table = ORDERS.assign(placed=[*pd.date_range("2020-01-01", periods=N - 1).strftime("%F"), "soon"])
    assert f'data row {N}: "soon"' in plan(server, table, status=422)["detail"]
    assert treatments(plan(server, table, "na_values=soon"))["placed"] == "date"


@pytest.mark.slow
def test_date_format_settles_two_readings_and_is_remembered_after_a_restart(tmp_path):
    table = ORDERS.assign(placed=[f"{1 + row % 12}/{1 + row % 5}/2021" for row in range(N)])
    row = json.loads(table.head(1).to_json(orient="records"))[0]
    with Server(tmp_path) as server:
        assert "date_format" in plan(server, table, status=422)["detail"]
        files = {"data": table.to_csv(index=False)}
        dataset = server.post("/datasets?date_format=%25d/%25m/%25Y", files=files, status=201)["id"]
        path = f"/search/{server.search(LATE | {'dataset': dataset})['id']}/predict"
        expected = server.post(path, {"X": [row | {"placed": "2021-04-03"}]})
    with Server(tmp_path) as server:
        assert server.post(path, {"X": [row | {"placed": "3/4/2021"}]}) == expected
        assert server.post(path, {"X": [row | {"placed": "4/3/2021"}]}) != expected
        assert server.post(path, {"X": [row, row | {"placed": "4/13/2021"}]}, 422)["errors"][0]["pointer"] == "/X/1"
        assert len(server.post(path, {"X": [dict.fromkeys(row)]})["y_pred"]) == 1


def test_new_rows_may_hold_codes_that_pandas_made_numbers_of(server):
    path = f"/search/{server.search(**form(ORDERS, **LATE))['id']}/predict"
    reply = server.post(path, **form(ORDERS.assign(zip=ORDERS["zip"].astype(float))))
    assert reply["y_score"] == server.post(path, **form(ORDERS))["y_score"]
    assert codes(reply) == {"similar_labels"}


@pytest.mark.parametrize("n_rows", [100, 3000], ids=["as records", "packed into a file"])
def test_a_data_frame_fares_alike_whatever_its_size(server, n_rows):
    table = orders(n_rows).assign(groups=lambda table: table["weight"].abs())
    features, client = table.drop(columns="late"), Client(str(server.http.base_url))
    job = client.search(X=features, **LATE | {"y": table["late"]})
    assert treatments(job) == treatments(plan(server, ORDERS)) | {"groups": "number"}
    assert job.predict(features)["y_pred"] == job.model().predict(features).tolist()


def test_columns_is_true_of_every_estimator(server):
    both = [{"name": "LogisticRegression"}, {"name": "HistGradientBoostingClassifier"}]
    uses = {use["name"]: use for use in plan(server, ORDERS, estimator=None, estimators=both)["columns"]}
    assert uses["zip"]["treatment"] == "category"
    assert uses["zip"]["detail"].startswith("5 categories, one-hot encoded where an estimator needs that. Its")
    assert uses["weight"]["detail"].endswith("median where an estimator needs that.")
    assert uses["note"]["detail"].endswith("Linear models get up to 20,000.")
