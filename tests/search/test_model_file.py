"""The downloaded model gives /predict's answers on what pandas reads from the training file."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.helpers import close, shared_file
from tests.search.tables import downloaded, form, orders

ORDERS = orders().drop(columns="amount")
LINEAR = {"name": "LogisticRegression"}


def check(server, content, frames, query="", **spec):
    """Returns the model and its untrusted types."""
    dataset = server.post(f"/datasets?{query}", files={"data": content}, status=201)["id"]
    job = server.search({"dataset": dataset, "y": "late", "estimator": LINEAR, "cv": 2} | spec)
    reply = server.post(f"/search/{job['id']}/predict", {"dataset": dataset})
    assert reply["notes"] == []
    model, types = downloaded(server, job)
    for frame in frames:
        if "y_score" in reply:
            scores = model.predict_proba(frame)
            np.testing.assert_allclose(
                scores if np.ndim(reply["y_score"]) == 2 else scores[:, 1], reply["y_score"], 1e-6
            )
        else:
            assert list(model.predict(frame)) == close(reply["y_pred"])
    return model, types


@pytest.mark.parametrize(
    "name",
    [
        "LogisticRegression",
        "RandomForestClassifier",
        "HistGradientBoostingClassifier",
        "LGBMClassifier",
        "XGBClassifier",
    ],
)
def test_every_kind_of_column(server, name):
    content = ORDERS.to_csv(index=False)
    frames = [
        pd.read_csv(io.StringIO(content)),
        pd.read_csv(io.StringIO(content), dtype={"zip": str}, parse_dates=["placed"], dayfirst=True),
        pd.read_csv(io.StringIO(content), dtype_backend="numpy_nullable"),
        pl.read_csv(content.encode()),
    ]
    model, _ = check(server, content, frames, estimator={"name": name})
    assert {"weight", "placed_weekday", "urgent"} <= {name.split("__")[1] for name in model[0].get_feature_names_out()}


@pytest.mark.parametrize(("gap", "query"), [("", ""), ("NA", ""), ("?", "na_values=?"), ("-999", "na_values=-999")])
def test_spaces_and_marks(server, gap, query):
    header, rows = ORDERS.to_csv(index=False, na_rep=gap).split("\n", 1)
    content = f"{header}\n{rows.replace(',', ', ')}"
    check(server, content, [pd.read_csv(io.StringIO(content))], query)


@pytest.mark.parametrize(
    ("cells", "treat"),
    [
        (["NA", "None", "", "a", " null"], {}),
        (["007", "010", "NA", "None", ""], {}),
        (["true", "FALSE", "None", "", "NA"], {}),
        (["1", "2.50", "None", " "], {"odd": "category"}),
        (["950", "1,200", "12,000.5"], {}),
    ],
)
def test_cells_that_pandas_reads_otherwise(server, cells, treat):
    content = ORDERS[["weight", "late"]].assign(odd=np.resize(cells, len(ORDERS))).to_csv(index=False)
    check(server, content, [pd.read_csv(io.StringIO(content))], treat=treat)


def test_treated_and_many_valued_columns(server):
    rng = np.random.default_rng(0)
    table = orders(3000).assign(shop=rng.choice([1, 2, np.nan], 3000), item=rng.integers(0, 1500, 3000))
    content = table.assign(day=rng.choice([20210105, 20220317, np.nan], 3000)).to_csv(index=False)
    treat = {"shop": "category", "item": "category", "zip": "number", "day": "date"}
    check(server, content, [pd.read_csv(io.StringIO(content))], treat=treat, exclude=["amount", "note"])


def test_a_typed_file_keeps_words_apart_from_gaps(server):
    table = ORDERS.assign(wrap=ORDERS["wrap"].replace("paper", "box "))
    model, _ = check(server, table.to_parquet(), [table, pl.from_pandas(table)])
    rows = pd.concat([table.head(1)] * 6).assign(wrap=["None", "NA", None, "box", "box ", "unseen"])
    assert len(set(model.predict_proba(rows)[:, 1])) == 6


def test_nullable_types(server):
    table = ORDERS.drop(columns="wrap").assign(items=[1, 2, None] * 100).convert_dtypes()
    check(server, table.to_parquet(), [table])


def test_a_calibrated_model(server):
    content = ORDERS.to_csv(index=False)
    check(server, content, [pd.read_csv(io.StringIO(content))], calibrate="sigmoid", importance=True)


def test_only_a_model_with_dates_needs_scorewell(server):
    def foreign(**spec):
        _, types = downloaded(server, server.search(**form(ORDERS, y="late", estimator=LINEAR, cv=2, **spec)))
        return [name for name in types if not name.startswith(("sklearn.", "numpy.", "scipy.", "functools."))]

    assert foreign() == ["scorewell.steps.DateParts"]
    assert foreign(exclude=["placed"]) == []


@pytest.mark.parametrize(
    ("name", "y", "estimator"),
    [
        ("adult.csv", "class", "HistGradientBoostingClassifier"),
        ("telco.csv", "Churn", "LogisticRegression"),
        ("ames.csv", "SalePrice", "Ridge"),
    ],
)
def test_real_tables(server, name, y, estimator):
    path = shared_file(name)
    check(server, path.read_bytes(), [pd.read_csv(path)], y=y, estimator={"name": estimator})
