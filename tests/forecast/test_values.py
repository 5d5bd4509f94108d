"""Values against utilsforecast, and the times that the seasonal lag pairs."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from utilsforecast import losses

from scorewell.services.families.forecast.family import FAMILY
from scorewell.services.families.regression.metrics import REGRESSION_METRICS
from tests.forecast.panels import forecast, message, panel
from tests.helpers import bundle, close, codes


@st.composite
def panels(draw):
    rng, season = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.sampled_from([1, 2, 7]))
    is_whole, parts = draw(st.booleans()), []
    for name in range(draw(st.integers(1, 5))):
        n_history, horizon = draw(st.integers(0, 20)), draw(st.integers(1, 6))
        n, scale = n_history + horizon, draw(st.sampled_from([1, 1e-6, 1e9]))
        true, pred, width = scale * (rng.integers(0, 3, (3, n)) if is_whole else rng.normal(1, 1, (3, n)))
        pred = np.where(np.arange(n) < n_history, np.nan, pred)
        columns = {"unique_id": f"s{name}", "ds": np.arange(n) + draw(st.integers(-5, 5)), "y": true * 1.0, "m": pred}
        parts.append(pl.DataFrame(columns | {"m-lo-80": pred - abs(width), "m-hi-80": pred + abs(width)}))
    return pl.concat(parts).fill_nan(None), season, rng


def expected_values(frame, season):
    """utilsforecast gives a value for each series. Only the scaled errors are means of those; the others pool rows."""
    train, test = frame.filter(pl.col("m").is_null()), frame.drop_nulls("m")
    pooled = test.with_columns(unique_id=pl.lit("all"))
    plain = {
        "mean_absolute_error": losses.mae,
        "mean_squared_error": losses.mse,
        "root_mean_squared_error": losses.rmse,
        "mean_absolute_percentage_error": losses.mape,
        "wape": losses.wape,
        "smape": losses.smape,
        "bias": losses.bias,
    }
    found = {name: loss(pooled, ["m"])["m"][0] for name, loss in plain.items()}
    found["smape"] *= 2
    found["interval_coverage"] = losses.coverage(pooled, ["m"], 80)["m"][0]
    found["interval_score"] = losses.winkler_score(pooled, ["m"], 80)["m"][0]
    for name in ("mase", "rmsse"):
        each = getattr(losses, name)(test, ["m"], season, train)["m"]
        found[name] = each.filter(each.is_finite()).mean()
    return {name: value if value is not None and np.isfinite(value) else None for name, value in found.items()}


@given(panels())
def test_values_equal_utilsforecasts_in_any_order_of_rows(case):
    frame, season, rng = case
    expected, rows = expected_values(frame, season), frame[rng.permutation(len(frame))]
    columns = {"y_true": "y", "y_pred": "m", "time": "ds", "series": "unique_id"}
    columns |= {"y_lower": "m-lo-80", "y_upper": "m-hi-80"}
    options = {"season": season, "level": 80, "metrics": list(expected)}
    inline = bundle("forecast", **{field: rows[name].to_list() for field, name in columns.items()}, **options)
    assert inline["metrics"] == {name: value and pytest.approx(value, rel=1e-9) for name, value in expected.items()}
    assert forecast(frame, **columns, **options)["metrics"] == inline["metrics"]


def test_every_metric_has_an_oracle():
    frame = pl.DataFrame({"unique_id": "a", "ds": [1, 2], "y": 1.0, "m": [None, 1.0], "m-lo-80": 0.0, "m-hi-80": 2.0})
    own = {metric.name for metric in FAMILY.metrics if metric not in REGRESSION_METRICS}
    assert own <= expected_values(frame, 1).keys()


def test_the_metrics_of_regression_are_those_of_the_forecast_rows():
    frame, names = panel(), [metric.name for metric in REGRESSION_METRICS]
    scored = frame.drop_nulls("y_pred")
    expected = bundle("regression", y_true=scored["y_true"].to_list(), y_pred=scored["y_pred"].to_list(), metrics=names)
    assert forecast(frame, metrics=names)["metrics"] == close(expected["metrics"])


def test_a_series_weighs_what_its_rows_do_on_average():
    frame = panel(2).with_columns(sample_weight=pl.when(pl.col("series") == "s000").then(3).otherwise(1))
    frame = frame.filter((pl.col("series") == "s001") | (pl.col("horizon").fill_null(0) < 3))
    first, second = (forecast(part, sample_weight=None)["metrics"] for part in frame.partition_by("series"))
    found = forecast(frame)["metrics"]
    for name in ("mase", "rmsse"):
        assert found[name] == close((3 * first[name] + second[name]) / 4)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_scaled_errors_do_not_depend_on_the_unit(unit):
    frame, names = panel(), ["mase", "rmsse", "wape", "smape"]
    scaled = frame.with_columns(pl.col("y_true", "y_pred") * unit)
    assert forecast(scaled, metrics=names)["metrics"] == close(forecast(frame, metrics=names)["metrics"])


def test_series_without_a_scale_are_counted_and_left_out():
    frame, is_past = panel(5), pl.col("y_pred").is_null()
    constant = pl.when(is_past & pl.col("series").is_in(["s000", "s001"])).then(7.0).otherwise("y_true")
    changed = frame.with_columns(y_true=constant).filter(~is_past | (pl.col("series") != "s002"))
    reply, rest = forecast(changed), forecast(frame.filter(pl.col("series") > "s002"))
    assert reply["metrics"]["rmsse"] == close(rest["metrics"]["rmsse"])
    assert "1 with too short a history" in message(reply, "no_scale")
    assert "2 with a history that is constant" in message(reply, "no_scale")
    assert forecast(frame.filter(~is_past))["metrics"]["mase"] is None


def _dates(frequency, start="2019-01-01", **options):
    return pd.date_range(start, periods=60, freq=frequency, **options)


def _open_hours():
    days = (datetime(2024, 1, 1) + timedelta(days=day) for day in range(42))
    return [(day + timedelta(hours=hour)).isoformat() for day in days if day.weekday() < 5 for hour in (9, 10)]


TIMES = {
    "month starts": (list(_dates("MS").strftime("%Y-%m-%d")), "1 month"),
    "month ends": (list(_dates("ME").date), "1 month"),
    "last working days": (list(_dates("BME").date), "1 month"),
    "months in Oslo": (list(_dates("MS", tz="Europe/Oslo")), "1 month"),
    "days in Oslo": (list(_dates("D", "2024-03-01", tz="Europe/Oslo")), "1 day"),
    "hours in Oslo": (list(_dates("h", "2024-03-30", tz="Europe/Oslo")), "1 hour"),
    "working days": (list(_dates("B").date), "1 day"),
    "opening hours": (_open_hours(), "1 hour"),
    "weeks": (list(_dates("W").date), "1 week"),
    "four weeks": (list(_dates("4W").date), "4 weeks"),
    "years": (list(_dates("YS").date), "1 year"),
    "day first": (list(_dates("D").strftime("%d.%m.%Y")), "1 day"),
    "2019-01": (list(_dates("MS").strftime("%Y-%m")), "1 month"),
    "2019M01": (list(_dates("MS").strftime("%YM%m")), "1 month"),
    "2019Q1": (list(_dates("QS").to_period("Q").astype(str)), "3 months"),
    "2019-W01": (list(_dates("W", "2020-06-01").strftime("%G-W%V")), "1 week"),
    "spans of weeks": (list(_dates("W").to_period("W").astype(str)), "1 week"),
    "201901": (list(_dates("MS").strftime("%Y%m").astype(int)), "1 month"),
    "20190101": (list(_dates("D").strftime("%Y%m%d").astype(int)), "1 day"),
    "Unix months": ([int(each.timestamp()) for each in _dates("MS")], "1 month"),
    "fractions of years": ([round(2019 + month / 12, 3) for month in range(60)], "0.083"),
    "tens": (list(range(-100, 500, 10)), "10"),
}


@pytest.mark.parametrize("form", TIMES)
@pytest.mark.parametrize("lacking", [[], [9, 10, 31]])
def test_the_lag_pairs_times_and_not_rows(form, lacking):
    (times, step), true = TIMES[form], np.random.default_rng(0).normal(size=60)
    frame = pd.DataFrame({"time": times, "y_true": true, "y_pred": np.where(np.arange(60) < 55, np.nan, 0)})
    history = frame["y_true"][:55].mask(lambda values: values.index.isin(lacking))
    reply = forecast(frame.drop(lacking).sample(frac=1, random_state=0), season=4)
    assert reply["metrics"]["mase"] == close(np.abs(true[55:]).mean() / history.diff(4).abs().mean())
    assert reply["step"] == step
    assert ("history_gaps" in codes(reply)) == bool(lacking)


def test_weekly_series_on_different_days_of_the_week():
    frame = panel(2).with_columns(step=pl.int_range(pl.len()).over("series"))
    days = pl.duration(days=7 * pl.col("step") + 3 * (pl.col("series") == "s001"))
    reply = forecast(frame.with_columns(time=date(2024, 1, 1) + days), season=4)
    assert reply["metrics"] == close(forecast(frame, time="step", season=4)["metrics"])
    assert "history_gaps" not in codes(reply)


def test_sizes_too_large_to_add_up_do_not_hide_the_errors():
    reply = bundle("forecast", time=[1, 2], y_true=[1.5e308] * 2, y_pred=[1e308] * 2, metrics=["smape", "wape"])
    assert reply["metrics"] == {"smape": close(0.4), "wape": None}
    assert "overflow" in codes(reply)
