"""Datasets, and searches on tables."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from scorewell.schemas.datasets import Dataset
from scorewell.schemas.search import Job, Prediction
from tests.helpers import close, digits, fold_scores, shared_file

RNG, N = np.random.default_rng(0), 200
PEOPLE = pd.DataFrame(
    {
        "age": np.where(RNG.random(N) < 0.1, np.nan, RNG.normal(size=N).round(3)),
        "city": ["Bergen", *RNG.choice(["Oslo", "北京", "None"], N - 1)],
        "member": RNG.random(N) < 0.5,
    }
)
PEOPLE["churn"] = np.where(PEOPLE["age"].fillna(0) + (PEOPLE["city"] == "Oslo") + RNG.normal(size=N) > 0.5, "yes", "no")
X, Y = PEOPLE.drop(columns="churn"), PEOPLE["churn"]
SPEC = {"y": "churn", "estimator": {"name": "LogisticRegression"}, "scoring": "neg_log_loss", "random_state": 0}


def upload(server, content, query=""):
    return server.post(f"/datasets?{query}", files={"data": ("file", content)}, status=201)


def form(table, spec):
    return {"files": {"data": ("file", table.to_csv())}, "data": {"request": json.dumps(spec)}}


def peer(*steps):
    columns = (SimpleImputer(strategy="median"), ["age"]), (OneHotEncoder(handle_unknown="ignore"), ["city", "member"])
    return make_pipeline(make_column_transformer(*columns), *steps, LogisticRegression())


def test_a_dataset_is_listed_and_deleted(server):
    dataset = upload(server, PEOPLE.to_csv(index=False))
    path = f"/datasets/{Dataset.model_validate(dataset).id}"
    assert [column["type"] for column in dataset["columns"]] == ["float", "string", "boolean", "string"]
    assert server.get(path) == server.get("/datasets?limit=1")["datasets"][0] == dataset
    assert [server.http.delete(path).status_code for _ in range(2)] == [204, 204]
    server.get(path, 404)
    server.post("/search", SPEC | {"dataset": dataset["id"]}, 404)


def test_a_dataset_that_a_job_needs_stays(server):
    path = f"/datasets/{(dataset_id := upload(server, PEOPLE.to_csv())['id'])}"
    endless = {"estimator": {"name": "GradientBoostingClassifier", "params": {"n_estimators": 10**6}}}
    job = server.post("/search", SPEC | endless | {"dataset": dataset_id}, 202)
    assert server.http.delete(path).status_code == 409
    assert server.post(f"/search/{job['id']}/cancel")["status"] == "cancelled"
    assert server.http.delete(path).status_code == 204


@pytest.mark.parametrize("way", ["dataset", "file", "records"])
def test_text_and_gaps_are_handled_inside_each_fold(server, way):
    spec = SPEC | {"preprocessing": [{"name": "StandardScaler"}]}
    if way == "dataset":
        job = server.search(spec | {"dataset": upload(server, PEOPLE.to_csv())["id"]})
    elif way == "file":
        job = server.search(**form(PEOPLE, spec))
    else:
        job = server.search(spec | {"X": json.loads(X.to_json(orient="records")), "y": Y.tolist()})
    assert fold_scores(job, "neg_log_loss")[0] == close(
        cross_val_score(peer(StandardScaler()), X, Y, scoring="neg_log_loss")
    )
    uses = {use.name: use.treatment for use in Job.model_validate(job).columns}
    assert uses == {"age": "number", "city": "one_hot", "member": "one_hot"} | (
        {} if way == "records" else {"Unnamed: 0": "dropped"}
    )


def test_histogram_boosting_gets_native_categories_and_gaps(server):
    job = server.search(
        **form(PEOPLE, SPEC | {"estimator": {"name": "HistGradientBoostingClassifier", "params": {"max_iter": 5}}})
    )
    typed = X.astype({"city": "category", "member": "category"})
    expected = cross_val_score(HistGradientBoostingClassifier(max_iter=5), typed, Y, scoring="neg_log_loss")
    assert (fold_scores(job, "neg_log_loss")[0], job["columns"][1]["treatment"]) == (close(expected), "category")


@pytest.mark.parametrize(
    "estimator", ["LogisticRegression", "RandomForestClassifier", "HistGradientBoostingClassifier"]
)
def test_gaps_in_text_and_boolean_columns(server, estimator):
    gappy = PEOPLE.astype({"member": object}).mask((RNG.random(PEOPLE.shape) < 0.1) & [True, True, True, False])
    job = server.search(**form(gappy, SPEC | {"estimator": {"name": estimator}, "cv": 2}))
    rows = [{"age": None, "city": None, "member": None}, {"age": 1, "city": "Rome", "member": True}]
    assert len(server.post(f"/search/{job['id']}/predict", {"X": rows})["y_pred"]) == 2
    assert len(server.post(f"/search/{job['id']}/predict", {"X": rows[1:]})["y_pred"]) == 1


def test_predict_matches_columns_by_name_and_the_model_takes_a_data_frame(server):
    path = f"/search/{server.search(**form(PEOPLE, SPEC))['id']}"
    new = pd.DataFrame({"member": [True, False], "extra": [1, 2], "city": ["Rome", "Oslo"], "age": [np.nan, 2]})
    expected = peer().fit(X, Y).predict_proba(new)
    assert np.array(server.post(f"{path}/predict", **form(new.rename(columns=str.upper), {}))["y_score"]) == close(
        expected
    )
    assert "city" in server.post(f"{path}/predict", **form(new.drop(columns="city"), {}), status=422)["detail"]
    assert "old" in server.post(f"{path}/predict", **form(new.assign(age=["1", "old"]), {}), status=422)["detail"]
    packed = server.http.get(f"{path}/model").content
    model = skops.io.loads(packed, trusted=skops.io.get_untrusted_types(data=packed))
    assert model.predict_proba(new[list(X)]) == close(expected)
    # pandas reads the city "None" as a gap.
    assert model.predict_proba(new.assign(city=np.nan)) == close(model.predict_proba(new.assign(city="None")))


# As the UCI files are written: a space after each comma, and ? for a gap.
GAPPY = PEOPLE.assign(city=PEOPLE["city"].mask(Y.eq("yes") & (RNG.random(N) < 0.5)))
RAW = GAPPY.to_csv(index=False, na_rep="?").replace(",", ", ")


@pytest.fixture(scope="module")
def trained(server):
    """The job's path, and the scores of its own rows."""
    dataset = upload(server, RAW, "na_values=?")
    path = f"/search/{server.search(SPEC | {'dataset': dataset['id'], 'pos_label': 'yes'})['id']}"
    reply = server.post(f"{path}/predict", {"dataset": dataset["id"]})
    assert Prediction.model_validate(reply).notes == []
    return path, reply["y_score"]


def test_new_rows_are_read_as_the_training_file_was(server, trained):
    path, expected = trained
    untouched = pd.read_csv(io.StringIO(RAW), names=list(GAPPY), header=0, keep_default_na=False)
    for content in (RAW, RAW.upper(), untouched.assign(member=GAPPY["member"]).to_parquet()):
        assert server.post(f"{path}/predict", files={"data": content})["y_score"] == close(expected)


def test_the_downloaded_model_takes_the_gaps_of_pandas_and_polars(server, trained):
    path, expected = trained
    packed = server.http.get(f"{path}/model").content
    model = skops.io.loads(packed, trusted=skops.io.get_untrusted_types(data=packed))
    for frame in (GAPPY[list(X)], pl.from_pandas(GAPPY[list(X)])):
        assert list(model.predict_proba(frame)[:, 1]) == close(expected)


def test_unseen_values_are_noted_and_a_misspelt_key_is_refused(server, trained):
    path, known = f"{trained[0]}/predict", {"age": 1, "city": "Oslo", "member": True}
    notes = server.post(path, {"X": [known | {"city": "Rome"}, known | {"member": None}]})["notes"]
    assert [(note["code"], '"Rome"' in note["message"]) for note in notes] == [
        ("unseen_values", seen) for seen in (True, False)
    ]
    refusal = server.post(path, {"X": [known, {"agee": 1, "city": "Oslo", "member": True}]}, 422)
    assert refusal["errors"][0]["pointer"] == "/X/1"
    assert '"agee"' in refusal["detail"]
    server.post(path, {"X": [known, {"AGE": 1, "city": "Oslo", "member": True}]}, 422)
    assert server.post(path, {"X": [known, known | {"age": None, "age_note": "refused"}]})["notes"] == []


@pytest.mark.parametrize(
    ("rows", "query"),
    [
        ("age;city;member;w\n1,250;Oslo;true;0,5\n?;Oslo;true;1\n", ""),
        ("age;city;member\n1,250;Oslo;true\n?;Oslo;true\n", "decimal=,"),
        ([{"age": age, "city": "Oslo", "member": True} for age in (1.25, "?")], ""),
    ],
)
def test_a_mark_among_numbers_leaves_the_others_as_they_are(server, trained, rows, query):
    path, plain = f"{trained[0]}/predict", [{"age": age, "city": "Oslo", "member": True} for age in (1.25, None)]
    sent = {"files": {"data": rows}} if isinstance(rows, str) else {"body": {"X": rows}}
    assert server.post(f"{path}?{query}", **sent) == server.post(path, {"X": plain})


def test_a_threshold_chosen_out_of_fold_is_applied_to_new_rows(server):
    path = f"/search/{server.search(**form(PEOPLE, SPEC | {'return_predictions': True}))['id']}"
    held_out = server.get(f"{path}/predictions") | {"pos_label": "no"}
    choice = server.post("/thresholds", held_out | {"maximize": "f1"})
    assert choice["current"]["f1"] == close(f1_score(held_out["y_true"], held_out["y_pred"], pos_label="no"))
    rule = {"threshold": choice["threshold"], "pos_label": "no"}
    expected = np.where(peer().fit(X, Y).predict_proba(X)[:, 0] >= choice["threshold"], "no", "yes")
    assert server.post(f"{path}/predict", **form(X, rule))["y_pred"] == expected.tolist()
    assert "pos_label" in server.post(f"{path}/predict", **form(X, {"threshold": 0.3}), status=422)["detail"]


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (["?", *map(str, RNG.integers(0, 30, N - 1))], ['"?"', "na_values"]),
        ([f"{'$€'[value % 2]}{value}.50" for value in RNG.integers(0, 30, N)], ["differ in their unit"]),
    ],
    ids=["stray mark", "two currencies"],
)
def test_columns_that_cannot_be_features_are_named(server, column, words):
    detail = server.post("/search", **form(PEOPLE.assign(odd=column), SPEC), status=422)["detail"]
    assert all(word in detail for word in ['"odd"', *words]), detail


def test_roles_and_ids_are_not_features(server):
    table = PEOPLE.assign(user_id=range(N), w=2, shop=RNG.integers(0, 20, N))
    plan = server.post("/search?dry_run=true", **form(table, SPEC | {"sample_weight": "w", "groups": "shop"}))
    assert [use["name"] for use in plan["columns"] if use["treatment"] != "dropped"] == list(X)
    assert "target" in server.post("/search", **form(table, SPEC | {"X": ["age", "churn"]}), status=422)["detail"]


@pytest.mark.parametrize("constraints", [{"age": -1}, [0, -1]])
def test_monotonic_constraints_follow_their_columns(server, constraints):
    estimator = {"name": "HistGradientBoostingClassifier", "params": {"monotonic_cst": constraints, "max_iter": 5}}
    job = server.search(**form(PEOPLE, SPEC | {"estimator": estimator, "X": ["city", "age"], "pos_label": "yes"}))
    young, old = server.post(f"/search/{job['id']}/predict", {"X": [{"city": "Oslo", "age": age} for age in (-2, 2)]})[
        "y_score"
    ]
    assert young >= old


def test_categories_that_look_alike_are_noted(server):
    plan = server.post("/search?dry_run=true", **form(PEOPLE.replace("Bergen", "OSLO"), SPEC))
    assert '"OSLO", "Oslo"' in plan["notes"][0]["message"]


def test_automatic_early_stopping_is_off_with_groups(server):
    table = pd.concat([PEOPLE] * 60).assign(shop=np.arange(60 * N) % 50)
    spec = SPEC | {"groups": "shop", "estimator": {"name": "HistGradientBoostingClassifier"}}
    assert server.post("/search?dry_run=true", **form(table, spec))["notes"][0]["code"] == "early_stopping_off"


def test_adult(server):
    dataset = upload(server, shared_file("adult.csv").read_bytes())
    assert (dataset["n_rows"], [column["type"] for column in dataset["columns"]].count("integer")) == (32_561, 6)
    estimator = {
        "name": "GradientBoostingClassifier",
        "params": {"learning_rate": 0.01, "n_estimators": 50, "max_depth": 2},
    }
    job = server.search({"dataset": dataset["id"], "y": "class", "estimator": estimator, "scoring": "f1_macro"})
    assert list(fold_scores(job, "f1_macro")[0]) == close(
        [0.46670152, 0.47061916, 0.4692159, 0.46991753, 0.47243059], 1e-8
    )
    assert server.post(f"/search/{job['id']}/predict", {"dataset": dataset["id"]})["labels"] == ["<=50K", ">50K"]


def out_of_fold(server, name, y, estimator, cv):
    dataset = upload(server, shared_file(name).read_bytes())
    job = server.search(
        {"dataset": dataset["id"], "y": y, "estimator": estimator, "cv": cv, "return_predictions": True}
    )
    return server.get(f"/search/{job['id']}/predictions")


HOLD_OUT = {"strategy": "train_test", "test_size": 0.3, "random_state": 4}


def test_pima(server):
    body = out_of_fold(
        server, "pima.csv", "class", {"name": "LogisticRegression", "params": {"solver": "liblinear"}}, HOLD_OUT
    )
    assert server.post("/metrics/classification", body)["confusion_matrix"] == [[138, 14], [30, 49]]


def test_boston(server):
    linear = "boston.csv", "medv", {"name": "LinearRegression"}
    metrics = server.post("/metrics/regression", out_of_fold(server, *linear, HOLD_OUT))["metrics"]
    assert [metrics[name] for name in ("mean_absolute_error", "mean_squared_error", "r2")] == digits(
        [3.859006, 30.053993, 0.712182]
    )
    body = out_of_fold(server, *linear, 10)
    assert body["y_pred"][:3] == digits([30.049006, 24.732687, 30.362350])
    assert server.post("/metrics/regression", body)["metrics"]["mean_squared_error"] == digits(34.539660)


def test_iris_without_a_header(server):
    assert upload(server, shared_file("iris_uci_noheader.csv").read_bytes())["n_rows"] == 150
