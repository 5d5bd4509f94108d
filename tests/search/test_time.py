"""`time` on /splits and /search."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

import scorewell
from scorewell.services.estimators.holdout import hold_out
from scorewell_client import Client, Problem
from tests.helpers import call, close, fold_scores, plain, shared_file
from tests.search.plans import planned

FOREST = {"name": "RandomForestRegressor", "params": {"n_estimators": 5}}
RIDGE = {"name": "Ridge"}
BACKTEST = {"strategy": "time_series", "n_splits": 3}


def sales(n_days=60):
    """Three shops, sorted by date."""
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=n_days)
    table = pd.DataFrame({"date": days.repeat(3), "shop": ["a", "b", "c"] * n_days, "price": rng.random(3 * n_days)})
    return table.assign(sold=rng.normal(size=len(table)) - 5 * table.price)


def expected_splits(time, **options):
    distinct = np.unique(time)
    return [
        {side: np.flatnonzero(np.isin(time, distinct[run])).tolist() for side, run in (("train", past), ("test", then))}
        for past, then in TimeSeriesSplit(**options).split(distinct)
    ]


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected


@given(seed=st.integers(0, 1000), options=st.sampled_from([{}, {"gap": 2, "test_size": 3}, {"max_train_size": 4}]))
def test_windows_count_distinct_times_in_any_row_order(seed, options):
    rng = np.random.default_rng(seed)
    time = rng.permutation(rng.normal(size=20).repeat(rng.integers(1, 5, 20)))
    assert call("splits", {"cv": BACKTEST | options, "time": time})["splits"] == expected_splits(
        time, n_splits=3, **options
    )


def test_a_fold_count_follows_the_arrays(server):
    def strategy(**arrays):
        return server.post("/splits", {"cv": 2} | arrays)["cv"]["strategy"]

    assert strategy(n_samples=6) == "kfold"
    assert strategy(y=[0, 1] * 3) == "stratified_kfold"
    assert strategy(y=[3, 9, 27, 4, 5, 6]) == "kfold"
    assert strategy(groups=[1, 1, 2, 2]) == "group_kfold"
    assert strategy(y=[0, 1] * 3, time=[3, 2, 1] * 2) == "time_series"


@pytest.mark.parametrize(
    "time",
    [
        ["2024-03-01", "2023-12-31", "2024-01-02"],
        ["13/03/2024", "31/12/2023", "02/01/2024"],
        ["2024-01-01T09:30:00Z", "2024-01-01T10:00:00+02:00", "2024-01-01T10:00:00+01:00"],
        ["2024-03", "2023-12", "2024-01"],
        ["2024Q2", "2023Q4", "2024Q1"],
        [2**60 + 3, 2**60 + 1, 2**60 + 2],
    ],
)
def test_spellings_of_time(server, time):
    splits = server.post("/splits", {"cv": 2, "time": time})["splits"]
    assert splits == [{"train": [1], "test": [2]}, {"train": [1, 2], "test": [0]}]


def test_one_hold_out_of_the_latest_times(server):
    cv = {"strategy": "train_test", "shuffle": False, "test_size": 0.25}
    reply = server.post("/splits", {"cv": cv, "time": [4, 1, 2, 4, 3]})
    assert reply["splits"] == [{"train": [1, 2, 4], "test": [0, 3]}]


@pytest.mark.parametrize(
    ("body", "pointer", "words"),
    [
        ({"cv": {"strategy": "kfold"}}, "/time", "future"),
        ({"cv": {"strategy": "train_test"}}, "/time", "shuffle"),
        ({"groups": [1, 2] * 3}, "/groups", "null"),
        ({"cv": 3}, "/cv", "3 distinct times"),
        ({"time": [1, None, 3]}, "/time/1", "null"),
        ({"time": ["2024-01-01", "soon", "2024-01-03"]}, "/time/1", '"soon"'),
        ({"time": ["01/02/2024", "02/03/2024", "03/01/2024"]}, "/time", "date_format"),
        ({"time": [[2024, 1], [2024, 2]]}, "/time", "one date"),
        ({"time": [True, False]}, "/time", "booleans"),
        ({"y": [0, 1]}, "/time", "rows"),
    ],
)
def test_refusals(server, body, pointer, words):
    fault = server.post("/splits", {"cv": 2, "time": [1, 2, 3] * 2} | body, 422)["errors"][0]
    assert fault["pointer"] == pointer
    assert words in fault["detail"]


DAYS = pd.Series(pd.date_range("2024-01-01", periods=8).repeat(2)).sample(frac=1, random_state=0, ignore_index=True)


@pytest.mark.parametrize("n_copies", [1, 1500], ids=["json", "arrow"])
@pytest.mark.parametrize(
    "form",
    [
        lambda days: days,
        pd.DatetimeIndex,
        lambda days: days.dt.tz_localize("Asia/Kolkata"),
        lambda days: days + pd.to_timedelta(days.dt.day % 2, "ms"),
        lambda days: days.dt.to_period("D"),
        lambda days: days.to_numpy("datetime64[ns]"),
        lambda days: days.to_numpy().astype("datetime64[D]"),
        lambda days: days.dt.date.tolist(),
        pl.Series,
        lambda days: pl.Series(days).dt.date(),
    ],
)
def test_the_datetimes_of_every_library(client, form, n_copies):
    days = pd.concat([DAYS] * n_copies, ignore_index=True)
    for caller in (client, scorewell):
        assert caller.splits(3, time=form(days))["splits"] == expected_splits(days.to_numpy(), n_splits=3)


def test_the_report_and_the_plot_show_times(server):
    body = {"cv": 2, "time": ["2024-03-01", "2024-01-01", "2024-02-01"]}
    assert server.post("/splits", body)["windows"][1] == {
        "train": ["2024-01-01", "2024-02-01"],
        "test": ["2024-03-01", "2024-03-01"],
    }
    result = scorewell.splits(**body)
    assert "2024-01-01 to 2024-02-01" in result.report(format="text")
    assert result.plot() is not None
    assert "2024-02-01" in server.http.post("/plots/splits?format=svg", json=body).text


def test_a_backtest_equals_scikit_learn_on_the_same_windows(server):
    rng = np.random.default_rng(0)
    X, y, time = rng.normal(size=(200, 3)), rng.normal(size=200), rng.integers(0, 30, 200)
    cv = BACKTEST | {"gap": 1, "max_train_size": 8}
    job = server.search(plain({"X": X, "y": y, "time": time, "cv": cv, "estimator": RIDGE}))
    windows = [(each["train"], each["test"]) for each in expected_splits(time, n_splits=3, gap=1, max_train_size=8)]
    assert fold_scores(job, "r2")[0] == close(cross_val_score(Ridge(), X, y, cv=windows))


def scores_in_three_orders(client, table, y, series):
    orders = table, table.sample(frac=1, random_state=0), table.sort_values([series, "date"])[::-1]
    request = {"y": y, "time": "date", "estimator": FOREST, "random_state": 0, "refit": False}
    return [fold_scores(client.search(data=rows.to_csv(index=False).encode(), **request), "r2") for rows in orders]


def test_even_a_forest_scores_the_same_in_any_row_order(client):
    first, *others = scores_in_three_orders(client, sales(), "sold", "shop")
    for scores in others:
        assert scores == close(first)


def test_norway_is_backtested_by_month(client):
    cars = pd.read_csv(shared_file("norway_cars.csv"))
    cars = cars.assign(date=pd.to_datetime(cars[["Year", "Month"]].assign(Day=1)))[["date", "Make", "Quantity"]]
    first, *others = scores_in_three_orders(client, cars, "Quantity", "Make")
    for scores in others:
        assert scores == close(first)
    shuffled = cars.sample(frac=1, random_state=1)
    for split in client.splits(5, data=shuffled, time="date")["splits"]:
        assert shuffled.date.iloc[split["train"]].max() < shuffled.date.iloc[split["test"]].min()


def test_dates_stay_a_feature_and_a_counter_does_not(client):
    def treatment(table):
        uses = client.dry_run(data=table, y="sold", time="date", estimator=RIDGE)["columns"]
        return {use["name"]: use["treatment"] for use in uses}.get("date")

    year = sales(365)
    assert treatment(year) == "date"
    assert treatment(year.assign(date=year.date.dt.strftime("%Y-%m"))) == "date"
    assert treatment(year.assign(date=year.date.dt.day_of_year)) is None


def test_blocks_and_early_stopping_never_divide_a_time():
    rng = np.random.default_rng(0)
    time = rng.integers(0, 90, 900)
    body = {"X": rng.normal(size=(900, 2)), "y": rng.normal(size=900), "time": time, "estimator": RIDGE}
    data = planned(plain(body)).data
    tested = data.folds.test
    by_time = pd.Series(data.blocks[tested]).groupby(time[tested])
    assert by_time.nunique().max() == 1
    assert by_time.first().is_monotonic_increasing
    train = data.folds.train_rows(2)
    fitted, held = hold_out(data.training_set(time[train], train), 0, has_classes=False)
    assert fitted.features.max() < held.features.min()


DISORDERS = {
    "descend": lambda table: table[::-1],
    "sorted by series": lambda table: table.sort_values(["shop", "date"]),
    "not in order": lambda table: table.sample(frac=1, random_state=0),
}


@pytest.mark.parametrize("disorder", DISORDERS)
@pytest.mark.parametrize("as_file", [lambda table: table, lambda table: table.to_csv(index=False).encode()])
def test_time_series_on_rows_out_of_order_is_refused(client, disorder, as_file):
    data = as_file(DISORDERS[disorder](sales()))
    calls = (
        lambda **fields: client.splits(BACKTEST, data=data, **fields),
        lambda **fields: client.dry_run(data=data, y="sold", cv=BACKTEST, estimator=RIDGE, **fields),
        lambda **fields: client.dry_run(data=data, X=["price"], y="sold", cv=BACKTEST, estimator=RIDGE, **fields),
    )
    for ask in calls:
        with pytest.raises(Problem, match=f'{disorder}.* Set time to "date"'):
            ask()
        assert ask(time="date")["n_splits"] == 3
        assert ask(time=None)["n_splits"] == 3


def test_inline_records_and_years_are_checked_too(server, client):
    table = sales()[::-1]
    records = json.loads(table.drop(columns="sold").astype({"date": str}).to_json(orient="records"))
    body = {"X": records, "y": table.sold.tolist(), "cv": BACKTEST, "estimator": RIDGE}
    assert server.post("/search", body, 422)["errors"][0]["pointer"] == "/time"
    with pytest.raises(Problem, match='"Year" start again'):
        client.splits(BACKTEST, data=pd.DataFrame({"Year": [*range(2000, 2020)] * 3}))


def test_dates_that_can_be_read_in_two_ways_are_refused_only_if_neither_ascends(client):
    for spelling in ("%d.%m.%Y", "%m/%d/%Y"):
        months = pd.DataFrame({"sold_on": pd.date_range("2020-01-01", periods=30, freq="MS").strftime(spelling)})
        assert client.splits(BACKTEST, data=months)["n_splits"] == 3
        with pytest.raises(Problem, match='"sold_on" descend'):
            client.splits(BACKTEST, data=months[::-1])


def test_a_counter_may_come_round_again_but_not_descend(client):
    assert client.splits(BACKTEST, data=pd.DataFrame({"month": [*range(1, 13)] * 3}))["n_splits"] == 3
    with pytest.raises(Problem, match='"day" descend'):
        client.splits(BACKTEST, data=pd.DataFrame({"day": range(50, 0, -1)}))


def test_rows_in_order_pass_beside_other_dates(client):
    table = sales(400)
    table.insert(0, "born", table.date.sample(frac=1, random_state=0).to_numpy())
    late = table.iloc[[*range(100), 104, *range(100, 104), *range(105, len(table))]]
    cars = pd.DataFrame({"year": np.random.default_rng(0).integers(2000, 2020, 99), "exported": "2024-01-31"})
    for data in (table, late, cars):
        assert client.splits(BACKTEST, data=data)["n_splits"] == 3
