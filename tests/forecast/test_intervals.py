"""Intervals, comparisons and verdicts. `make bench` has the long simulation."""

import numpy as np
import polars as pl
import pytest

import scorewell
from benchmarks.forecast_coverage import Design, simulate
from scorewell.services.families.forecast.family import FAMILY
from tests.forecast.panels import forecast, panel
from tests.helpers import close, codes

SURE = {"confidence": 0.95, "random_state": 0, "n_resamples": 200}


def of_design(design, **fields):
    request = design.request(np.random.default_rng(0))
    rows = {name: request[name] for name in ("y_true", "time", "series", "level")}
    return scorewell.forecast(**rows, **request["models"]["new"], **SURE, **fields)


@pytest.mark.parametrize(
    "design",
    [
        Design(1, 48, 0.8),
        Design(3, 12, 0.5, spread=1),
        Design(30, 6, 0.8),
        Design(30, 12, 0.5, shared=0.3),
        Design(50, 3, 0.5, shared=0.3),
    ],
    ids=str,
)
def test_coverage_and_false_alarms(design):
    # A short run: a share has a standard error of 1.5 to 2 points.
    found = simulate(design, 100, ("mase", "wape", "bias"), n_resamples=100)
    assert min(found["given"].values()) == 1
    assert min(found["covered"].values()) >= 0.89
    assert np.mean(list(found["covered"].values())) <= 0.99
    for kind in ("alarm", "pass", "degradation"):
        assert np.mean(list(found[kind].values())) <= 0.08, kind


@pytest.mark.parametrize(("n_series", "method"), [(1, "time_blocks"), (9, "time_blocks"), (10, "bootstrap")])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_metric_has_an_interval_around_its_value(n_series, method, weighted):
    frame, names = panel(n_series, horizon=200), [metric.name for metric in FAMILY.metrics]
    fields = SURE | {"metrics": names, "level": 0.8, "sample_weight": "horizon" if weighted else None}
    reply = forecast(frame, **fields)
    assert reply["intervals"]["mase"]["method"] == method
    for name, value in reply["metrics"].items():
        interval = reply["intervals"][name]
        assert interval["low"] <= value <= (interval["high"] or np.inf), name
    assert forecast(frame.reverse(), **fields)["intervals"] == reply["intervals"]


@pytest.mark.parametrize(
    ("design", "fields", "code", "has_interval"),
    [
        (Design(3, 5), {}, "too_little_data", False),
        (Design(3, 50), {"resample": "series"}, "too_little_data", False),
        (Design(50, 5), {"resample": "time"}, "too_little_data", False),
        (Design(2000, 2, shared=0.5), {}, "shared_shocks", False),
        (Design(200, 5, shared=0.5), {}, "shared_shocks", True),
        (Design(200, 2), {}, "these_times_only", True),
        (Design(200, 24), {"resample": "series"}, "these_times_only", True),
        (Design(200, 24, shared=0.5), {}, "shared_shocks", True),
        (Design(200, 24, shared=0.5), {"resample": "series"}, "these_times_only", True),
        (Design(200, 1), {}, "these_times_only", True),
    ],
)
def test_what_the_rows_cannot_show_is_said(design, fields, code, has_interval):
    reply = of_design(design, metrics=["bias"], **fields)
    assert codes(reply) == {code}
    assert (reply["intervals"]["bias"] is not None) == has_interval


def bias_of(errors, **fields):
    """`errors` have a row for each series, and a column for each time."""
    series, time = np.indices(errors.shape).reshape(2, -1)
    rows = {"y_true": np.zeros(errors.size), "y_pred": errors.ravel(), "series": series, "time": time}
    return scorewell.forecast(**rows, metrics=["bias"], **SURE, **fields)


def width(reply):
    return reply["intervals"]["bias"]["high"] - reply["intervals"]["bias"]["low"]


def test_shocks_that_the_test_misses_still_widen_the_interval():
    errors = np.random.default_rng(0).normal(size=(100, 3))
    errors += [0, 0.2, 0] - errors.mean(0)
    reply = bias_of(errors)
    assert codes(reply) == {"few_times"}
    assert width(reply) > 2 * width(bias_of(errors, resample="series"))


@pytest.mark.parametrize(("horizon", "most"), [(1, 1), (2, 1), (3, 1.9), (6, 1.3)])
def test_independent_series_keep_a_useful_interval_on_a_short_horizon(horizon, most):
    panels = np.random.default_rng(0).normal(size=(40, 60, horizon))
    replies = [(bias_of(errors), bias_of(errors, resample="series")) for errors in panels]
    ratios = [width(default) / width(plain) for default, plain in replies if default["intervals"]["bias"]]
    assert len(ratios) >= 34
    assert 1 <= np.median(ratios) <= most


def test_an_interval_at_one_time_holds_the_bias_of_all_series_at_that_time():
    rng = np.random.default_rng(0)
    shocks = rng.normal(size=100)
    intervals = [bias_of(shock + rng.normal(size=(50, 1)))["intervals"]["bias"] for shock in shocks]
    assert 89 <= sum(each["low"] <= shock <= each["high"] for each, shock in zip(intervals, shocks, strict=True)) <= 99


def test_errors_that_grow_with_the_horizon_are_no_shared_shock():
    frame = panel(200, horizon=12)
    frame = frame.with_columns(y_pred=pl.col("y_true") + (pl.col("y_pred") - pl.col("y_true")) * pl.col("horizon"))
    reply = forecast(frame, metrics=["mase"], **SURE)
    assert codes(reply) <= {"few_times"}
    assert reply["intervals"]["mase"]["high"] < 1.1 * reply["metrics"]["mase"]


def test_copies_of_a_series_in_one_group_add_no_certainty():
    frame = panel(50).with_columns(shop="series")
    copies = pl.concat([frame.with_columns(series=pl.col("series") + str(copy)) for copy in range(5)])
    plain, grouped = (forecast(each, groups="shop", metrics=["mase"], **SURE) for each in (frame, copies))
    for bound in ("low", "high"):
        assert grouped["intervals"]["mase"][bound] == pytest.approx(plain["intervals"]["mase"][bound], rel=0.02)


@pytest.mark.parametrize("n_series", [2, 60])
def test_bias_is_judged_by_its_size_and_coverage_by_its_distance_from_the_level(n_series):
    frame = panel(n_series, horizon=200).with_columns(pl.col("y_true", "y_pred") / (pl.col("series").rank("dense")))
    pred = pl.col("y_pred")
    frame = frame.with_columns(low=pred - 2, y_lower=pred - 1.28, y_upper=pred + 1.28, floor=pred - 9, roof=pred + 9)
    honest = {"y_pred": "y_pred", "y_lower": "y_lower", "y_upper": "y_upper"}
    timid = {"y_pred": "low", "y_lower": "floor", "y_upper": "roof"}
    body = {"task": "forecast", "data": frame, "level": 80, "models": {"honest": honest, "timid": timid}, **SURE}
    rules = [{"metric": "bias", "max_degradation": 0.5}, {"metric": "interval_coverage", "max_degradation": 0.02}]
    worse, better = (scorewell.gate(**body, baseline=name, rules=rules) for name in ("honest", "timid"))
    assert [rule["verdict"] for rule in worse["rules"]] == ["fail", "fail"]
    assert [rule["verdict"] for rule in better["rules"]] == ["pass", "pass"]
    coverage = worse["models"]["honest"]["metrics"]["interval_coverage"]
    assert worse["rules"][1]["value"] == close(0.2 - abs(coverage - 0.8))
    assert "how far interval_coverage lies from 0.8" in scorewell.compare(**body).report("text")


def test_slices_have_a_worst_gaps_and_changes():
    frame, is_late = panel(60, horizon=24), pl.col("time") >= pl.date(2023, 10, 1)
    rng = np.random.default_rng(1)
    noise = pl.Series(rng.normal(size=len(frame))) * pl.col("series").rank("dense")
    frame = frame.with_columns(y_pred=pl.col("y_pred") + 3 * noise * is_late, late=is_late)
    reach = pl.col("series").rank("dense") * pl.when(is_late).then(4.0).otherwise(9)
    frame = frame.with_columns(y_lower=pl.col("y_pred") - reach, y_upper=pl.col("y_pred") + reach)
    fields = {"level": 0.8, "metrics": ["mase", "interval_coverage"], "resample": "series", **SURE}
    reply = forecast(frame, slices=[{"column": "time", "every": "quarter"}], **fields)
    assert [(change["value"], change["metric"]) for change in reply["changes"]] == [("2023-10-01", "mase")]
    reply = forecast(frame, slices=["late"], **fields)
    assert {name: worst["value"] for name, worst in reply["worst_slices"].items()} == {
        "mase": True,
        "interval_coverage": False,
    }
    assert all(gap["low"] > 0 for gap in reply["gaps"])


def test_many_series_get_influence_values_that_agree_with_the_bootstrap():
    request = Design(400, 6, 0.5).request(np.random.default_rng(0))
    request |= {"metrics": ["mase", "rmsse", "wape", "bias", "interval_score"], "random_state": 0}
    fast, careful = (scorewell.compare(**request, n_resamples=count) for count in (None, 1000))
    assert {each["method"] for each in fast["comparisons"]} == {"paired_influence"}
    own = ([*reply["comparisons"], *reply["models"]["new"]["intervals"].values()] for reply in (fast, careful))
    for one, other in zip(*own, strict=True):
        slack = 0.12 * (other["high"] - other["low"])
        assert [one["low"], one["high"]] == pytest.approx([other["low"], other["high"]], abs=slack)
