"""Slices by period, by bins and by crossed columns, against pandas and scikit-learn."""

import io
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import accuracy_score

from scorewell.services.errors import Invalid
from tests.helpers import bundle, close, codes
from tests.tables import on_table

RNG = np.random.default_rng(0)
N = 600
TIMES = [datetime(2025, 11, 20, tzinfo=UTC) + timedelta(seconds=int(s)) for s in RNG.integers(0, 70 * 86400, N)]
LOG = pl.DataFrame(
    {
        "y_true": RNG.integers(0, 2, N),
        "y_pred": RNG.integers(0, 2, N),
        "ts": TIMES,
        "age": RNG.integers(5, 110, N),
        "income": RNG.lognormal(10, 1, N),
        "region": RNG.choice(["north", "south", "east"], N),
    }
)
WEEKS = {"column": "ts", "every": "week"}


def sliced(frame, *slices, **body):
    return on_table("classification", frame, {"metrics": ["accuracy"], "slices": slices} | body)["slices"]


def found(slices):
    return [(part["value"], part["n_samples"], part["metrics"]["accuracy"]) for part in slices]


def expected(keys, name=str):
    groups = LOG.to_pandas().groupby(keys, observed=True)
    return [(name(key), len(rows), close(accuracy_score(rows.y_true, rows.y_pred))) for key, rows in groups]


def starts(frequency):
    return LOG["ts"].to_pandas().dt.tz_localize(None).dt.to_period(frequency).dt.start_time


@pytest.mark.parametrize(
    ("every", "frequency"),
    [("hour", "h"), ("day", "D"), ("week", "W"), ("month", "M"), ("quarter", "Q"), ("year", "Y")],
)
def test_periods_equal_those_of_pandas(every, frequency):
    spelling = "%Y-%m-%dT%H:00:00Z" if every == "hour" else "%Y-%m-%d"
    slices = sliced(LOG, {"column": "ts", "every": every})
    assert found(slices) == expected(starts(frequency), lambda start: start.strftime(spelling))
    assert {part["by"] for part in slices} == {"ts"}


TS = pl.col("ts")


@pytest.mark.parametrize(
    "written",
    [
        TS.dt.convert_time_zone("Pacific/Auckland"),
        TS.dt.replace_time_zone(None).dt.cast_time_unit("ns"),
        TS.dt.cast_time_unit("ms"),
        TS.dt.date(),
        TS.dt.strftime("%Y-%m-%d"),
        TS.dt.strftime("%Y-%m-%d").cast(pl.Categorical),
        TS.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        TS.dt.strftime("%Y-%m-%d %H:%M:%S%.3f"),
        TS.dt.convert_time_zone("Asia/Kathmandu").dt.strftime("%Y-%m-%dT%H:%M:%S%:z"),
        TS.dt.strftime("%d/%m/%Y %H:%M"),
        TS.dt.strftime("%Y%m%d").cast(pl.Int64),
        TS.dt.epoch("s"),
        TS.dt.epoch("s") + 0.5,
        TS.dt.epoch("ms"),
        TS.dt.epoch("ns"),
    ],
    ids=str,
)
def test_every_spelling_of_a_time_gives_the_same_days(written):
    days = {"column": "ts", "every": "day"}
    assert sliced(LOG.with_columns(written), days) == sliced(LOG, days)


@pytest.mark.parametrize("dtype", [pl.String, pl.Date])
def test_weeks_begin_on_monday_even_before_1970_and_missing_times_come_last(dtype):
    days = pl.Series([None, "1969-12-29", "1969-12-28", "1970-01-04"]).str.to_date().cast(dtype)
    slices = sliced(LOG.head(4).with_columns(ts=days), WEEKS)
    assert [(part["value"], part["n_samples"]) for part in slices] == [("1969-12-22", 1), ("1969-12-29", 2), (None, 1)]


def test_bins_hold_their_lower_edge_and_stand_in_order():
    edges = [-np.inf, 9, 30, 100, 500, np.inf]
    names = ["(-inf, 9)", "[9, 30)", "[30, 100)", "[100, 500)", "[500, inf)"]
    bands = pd.cut(LOG["age"].to_pandas(), edges, right=False, labels=names)
    assert found(sliced(LOG, {"column": "age", "bins": edges[1:-1]})) == expected(bands)


def test_n_bins_are_quantiles_whose_names_give_them_again():
    slices = sliced(LOG, {"column": "income", "n_bins": 5})
    quintiles = expected(pd.qcut(LOG["income"].to_pandas(), 5))
    assert [rest for _, *rest in found(slices)] == [rest for _, *rest in quintiles]
    edges = [float(part["value"][1:].split(",")[0]) for part in slices[1:]]
    assert sliced(LOG, {"column": "income", "bins": edges}) == slices


def test_equal_values_stay_in_one_bin_and_missing_ones_have_their_own():
    frame = LOG.head(10).with_columns(age=pl.Series([0, 0, 0, 0, 0, 0, 0, 4, None, float("nan")], strict=False))
    slices = sliced(frame, {"column": "age", "n_bins": 4})
    assert [(part["value"], part["n_samples"]) for part in slices] == [("(-inf, 4)", 7), ("[4, inf)", 1), (None, 2)]


def test_bins_read_amounts_of_money():
    frame = LOG.head(3).with_columns(price=pl.Series(["$1,200.50", None, "$99.90"]))
    slices = sliced(frame, {"column": "price", "bins": [100]})
    assert [part["value"] for part in slices] == ["(-inf, 100)", "[100, inf)", None]


def test_counts_give_the_bins_of_the_expanded_rows():
    counted = LOG.with_columns(n=pl.col("age") // 20)
    expanded = counted[np.repeat(np.arange(N), counted["n"])]
    bins = {"column": "age", "n_bins": 3}
    assert found(sliced(counted, bins, sample_weight="n", weights_are="counts")) == found(sliced(expanded, bins))


def test_crossed_columns_are_ordered_by_the_first():
    slices = sliced(LOG, {"columns": [WEEKS, "region"]})
    assert found(slices) == expected([starts("W"), "region"], lambda key: f"{key[0]:%Y-%m-%d} & {key[1]}")
    assert slices[0]["by"] == "ts & region"
    assert slices[0]["parts"] == [{"by": "ts", "value": "2025-11-17"}, {"by": "region", "value": "east"}]


def test_two_cuts_of_one_column_have_different_names():
    slices = sliced(LOG, WEEKS, {"column": "ts", "every": "month"}, {"column": "region"})
    assert list(dict.fromkeys(part["by"] for part in slices)) == ["ts (week)", "ts (month)", "region"]


def test_periods_show_their_share_of_labelled_rows():
    days = ["2026-03-02"] * 4 + ["2026-03-09"] * 4 + ["2026-03-16"] * 2
    frame = LOG.head(10).with_columns(ts=pl.Series(days))
    late = frame.tail(5).drop("y_true")
    body = {"metrics": ["accuracy"], "slices": [WEEKS], "confidence": 0.95}
    slices = on_table("classification", frame.head(5), body, without_partner=late)["slices"]
    assert [(part["n_samples"], part["labelled_share"]) for part in slices] == [(4, 1), (1, 0.25), (0, 0)]
    assert [codes(part) - {"small_slice"} for part in slices] == [set(), {"partly_labelled"}, {"empty_slice"}]


@pytest.mark.parametrize(
    ("item", "pointer", "words"),
    [
        ({"every": "week"}, "/slices/0/column", "Name the column"),
        ({"column": "ts", "every": "weekly"}, "/slices/0/every", "'week'"),
        ({"column": "ts", "evry": "week"}, "/slices/0/evry", "every"),
        ({"column": "tz", "every": "week"}, "/slices/0", "Unknown column"),
        ({"column": "region", "every": "week"}, "/slices/0/0", "Expected dates"),
        ({"column": "age", "every": "week"}, "/slices/0", "use bins"),
        ({"column": "region", "n_bins": 3}, "/slices/0/0", "not a number"),
        ({"column": "age", "bins": [50, 30]}, "/slices/0/bins", "larger"),
        ({"column": "age", "bins": [50], "n_bins": 2}, "/slices/0", "one way"),
        ({"column": "age", "n_bins": 10**12}, "/slices/0", "max_slices"),
        ({"columns": ["age", "age"]}, "/slices/0/columns", "twice"),
        ({"columns": ["age", "region"], "n_bins": 2}, "/slices/0/n_bins", "Move it"),
        ({"columns": ["region", "income"]}, "/slices/0/columns/1/0", "n_bins"),
    ],
)
def test_a_bad_item_is_refused_with_its_place(item, pointer, words):
    with pytest.raises(Invalid) as refusal:
        sliced(LOG, item)
    assert refusal.value.faults[0][0] == pointer
    assert words in refusal.value.faults[0][1]


@pytest.mark.parametrize("stray", ["2026-02-30T10:00:00Z", "2026-02-03T25:00:00Z", "soon"])
def test_a_time_that_cannot_be_read_is_named_with_its_row(stray):
    frame = LOG.head(3).with_columns(ts=pl.Series(["2026-02-01T10:00:00Z", "2026-02-02T10:00:00Z", stray]))
    with pytest.raises(Invalid, match=f'data row 3: .* found "{stray}"'):
        sliced(frame, WEEKS)


def test_a_csv_file_is_sliced_over_http(server):
    file = io.BytesIO()
    LOG.write_csv(file)
    request = {"metrics": ["accuracy"], "slices": [WEEKS, {"column": "age", "bins": [30, 50]}]}
    reply = server.post(
        "/metrics/classification", files={"data": file.getvalue()}, data={"request": json.dumps(request)}
    )
    assert reply["slices"] == sliced(LOG, *request["slices"])


def shops(**hits_and_rows):
    right = np.concatenate([np.arange(n) < hits for hits, n in hits_and_rows.values()])
    names = np.repeat(list(hits_and_rows), [n for _, n in hits_and_rows.values()])
    return {"y_true": np.ones(len(right), int), "y_pred": right.astype(int), "slices": {"shop": names}}


@pytest.mark.parametrize("confidence", [None, 0.95])
@pytest.mark.parametrize(("tiny", "worst"), [((0, 1), "weak"), ((1, 3), "weak"), ((14, 20), "weak"), ((2, 20), "tiny")])
def test_a_tiny_slice_is_the_worst_only_beyond_chance(tiny, worst, confidence):
    rows = shops(good=(900, 1000), weak=(400, 500), tiny=tiny)
    reply = bundle(**rows, metrics=["accuracy", "f1"], confidence=confidence)
    assert {name: part["value"] for name, part in reply["worst_slices"].items()} == {"accuracy": worst, "f1": worst}
    assert ("small_slice" in codes(reply["slices"][1])) == (worst == "weak")


def test_a_recall_is_as_small_as_its_positives():
    true = np.r_[np.ones(1000), np.ones(2), np.zeros(2000)].astype(int)
    pred = np.r_[np.arange(1000) < 800, 1, np.zeros(2001)].astype(int)
    reply = bundle(y_true=true, y_pred=pred, metrics=["recall"], slices={"shop": ["a"] * 1000 + ["b"] * 2002})
    assert reply["worst_slices"]["recall"]["value"] == "a"
