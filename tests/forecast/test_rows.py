"""Which rows are history, which are scored, and what is refused."""

import json
import re
from datetime import date

import numpy as np
import polars as pl
import pytest

import scorewell
from tests.forecast.panels import forecast, message, panel
from tests.helpers import close, codes

FRAME = panel()
ACTUALS = FRAME.select("series", "time", "y_true")
FORECASTS = FRAME.drop_nulls("y_pred").drop("y_true")
WHOLE = forecast(FRAME, season=12, slices=["horizon", "series"])
SECOND = (pl.col("series") == "s001") & (pl.col("horizon") == 2)
MODELS = {"task": "forecast", "models": {"old": {"y_pred": "old"}, "new": {"y_pred": "y_pred"}}, "random_state": 0}


def without(column, condition, frame=FRAME):
    return frame.with_columns(pl.when(condition).then(None).otherwise(column).alias(column))


def of_slice(by, value):
    (found,) = (each for each in WHOLE["slices"] if (each["by"], each["value"]) == (by, value))
    return found["metrics"]


def test_slices_hold_only_scored_rows_and_keep_the_whole_historys_scale():
    assert [each["value"] for each in WHOLE["slices"]] == [1, 2, 3, 4, 5, 6, "s000", "s001", "s002", "s003"]
    assert sum(of_slice("horizon", h)["mase"] for h in range(1, 7)) / 6 == close(WHOLE["metrics"]["mase"])
    by_year = forecast(FRAME, season=12, slices=[{"column": "time", "every": "year"}])["slices"]
    assert [each["metrics"] for each in by_year] == [WHOLE["metrics"]]
    arrays = {name: FRAME[name] for name in ("y_true", "y_pred", "time", "series")}
    inline = scorewell.forecast(**arrays, season=12, slices={"horizon": FRAME["horizon"]})
    assert inline["slices"] == WHOLE["slices"][:6]


@pytest.mark.parametrize("unmatched", [None, "keep", "skip"])
@pytest.mark.parametrize("tables", [(ACTUALS, FORECASTS), (FORECASTS, ACTUALS)], ids=["actuals", "forecasts"])
def test_a_join_keeps_the_history(tables, unmatched):
    join = {"data": tables[1].reverse(), "unmatched": unmatched}
    reply = forecast(tables[0], join=join, season=12)
    assert reply["metrics"] == close(WHOLE["metrics"])
    assert reply["n_history"] == 96
    assert "<svg" in reply.plot().svg


@pytest.mark.parametrize(
    "rows",
    [{"data": FRAME}, {"data": ACTUALS, "join": {"data": FORECASTS}}, {"data": FORECASTS, "join": {"data": ACTUALS}}],
    ids=["one table", "actuals first", "forecasts first"],
)
@pytest.mark.parametrize(
    ("where", "part"),
    [
        ({"column": "horizon", "in": [3]}, ("horizon", 3)),
        ({"column": "time", "min": "2022-06"}, ("horizon", 6)),
        ({"column": "series", "in": ["s002"]}, ("series", "s002")),
    ],
)
def test_where_scores_what_a_slice_would(rows, where, part):
    reply = scorewell.forecast(**rows, where=where, season=12)
    assert reply["metrics"] == close(of_slice(*part))
    assert "history_filtered" not in codes(reply)
    assert "History" in reply.plot().svg


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_long_table_takes_the_quick_ways_to_the_same_values(shuffle):
    frame, names = panel(2400, 434), ["mase", "wape"]
    past = frame.filter(pl.col("y_pred").is_null()).group_by("series").agg(scale=pl.col("y_true").diff().abs().mean())
    errors = frame.group_by("series").agg(error=(pl.col("y_true") - pl.col("y_pred")).abs().mean())
    expected = past.join(errors, on="series").select((pl.col("error") / pl.col("scale")).mean()).item()
    frame = frame.sample(fraction=1, shuffle=shuffle, seed=0)
    forecasts = frame.select("series", "time", "y_pred").drop_nulls()
    reply = forecast(frame.select("series", "time", "y_true"), join=forecasts, metrics=names)
    assert reply["metrics"]["mase"] == close(expected)


def test_where_chooses_among_cutoffs_and_among_series():
    cutoffs = pl.concat([FORECASTS.with_columns(cutoff=1), FORECASTS.with_columns(y_pred=0.0, cutoff=2)])
    reply = forecast(ACTUALS, join={"data": cutoffs}, where={"column": "cutoff", "in": [1]}, season=12)
    assert reply["metrics"] == close(WHOLE["metrics"])
    reply = forecast(FRAME, series=None, where={"column": "series", "in": ["s002"]}, season=12)
    assert reply["metrics"] == close(of_slice("series", "s002"))
    assert "only what where and the joins kept" in message(reply, "history_filtered")


@pytest.mark.parametrize("of_history", [0, None])
def test_weights_leave_the_history_as_it_is(of_history):
    weights = FRAME.select((pl.col("horizon") == 3).cast(pl.Float64).fill_null(pl.lit(of_history))).to_series()
    reply = forecast(FRAME.with_columns(sample_weight=weights), season=12)
    assert reply["metrics"] == close(of_slice("horizon", 3))
    arrays = {name: FRAME[name] for name in ("y_true", "y_pred", "time", "series")}
    assert scorewell.forecast(**arrays, sample_weight=weights.to_list(), season=12)["metrics"] == reply["metrics"]


def test_only_wholly_empty_rows_are_skipped():
    text = FRAME.write_csv(null_value="NA") + ",".join(["NA"] * FRAME.width) + "\n"
    reply = forecast(text.encode(), season=12, na_values="NA")
    assert reply["metrics"] == close(WHOLE["metrics"])
    assert message(reply, "skipped_rows").endswith(": 1.")


def test_several_columns_name_a_series():
    frame = FRAME.with_columns(store=pl.col("series") < "s002", item=pl.col("series").is_in(["s000", "s002"]))
    assert forecast(frame, series=["store", "item"], season=12)["metrics"] == close(WHOLE["metrics"])
    reply = forecast(
        frame.drop("y_pred"),
        series=["store", "item"],
        join={"data": frame.select("store", "item", "time", "y_pred").drop_nulls()},
        season=12,
    )
    assert reply["metrics"] == close(WHOLE["metrics"])


@pytest.mark.parametrize(
    ("frame", "fields", "code", "n_scored"),
    [
        (without("y_true", pl.col("horizon") > 4), {}, "missing_actuals", 16),
        (without("y_pred", pl.col("horizon") > 4), {}, "missing_forecasts", 16),
        (without("y_pred", pl.col("series") == "s001"), {}, "missing_forecasts", 18),
        (without("y_pred", SECOND), {"missing_forecasts": "skip"}, "missing_forecasts", 23),
    ],
)
def test_rows_that_are_not_scored_are_noted(frame, fields, code, n_scored):
    reply = forecast(frame, **fields)
    assert codes(reply) == {code}
    assert reply["n_samples"] == n_scored


def test_each_model_may_have_its_own_table():
    old = FORECASTS.select("series", "time", y_pred="old")
    models = {"old": {"data": old}, "new": {"data": FORECASTS}}
    joined = scorewell.compare(**MODELS | {"models": models}, data=ACTUALS)
    assert joined["comparisons"] == scorewell.compare(data=FRAME, **MODELS)["comparisons"]


def test_models_are_compared_from_the_latest_start():
    late = without("old", pl.col("horizon") < 3)
    reply = scorewell.compare(data=late, **MODELS)
    assert reply["models"]["new"]["metrics"]["mase"] == close(
        forecast(without("y_pred", pl.col("horizon") < 3))["metrics"]["mase"]
    )
    assert ": 8, such as" in message(reply, "different_starts")


@pytest.mark.parametrize("lacking", [SECOND, pl.col("horizon") == 6, pl.col("series") == "s001"])
def test_one_model_cannot_leave_out_rows_that_another_forecasts(lacking):
    with pytest.raises(scorewell.Problem, match=r"/models/old/y_pred.*There is no forecast for"):
        scorewell.compare(data=without("old", lacking), **MODELS)


@pytest.mark.parametrize(
    ("frame", "fields", "words"),
    [
        (pl.concat([FRAME, FRAME[3]]), {}, r"data row 121: An earlier row is also for .s000. at 2020-04-01"),
        (FRAME, {"series": None}, "name those in series"),
        (without("y_pred", SECOND), {}, "data row 56: There is no forecast for .s001. at 2022-02-01"),
        (without("y_lower", SECOND), {"level": 0.8}, "data row 56: .* has no bound"),
        (without("time", SECOND), {}, "data row 56: The value is missing"),
        (without("series", SECOND), {}, "data row 56: The value is missing"),
        (without("y_pred", pl.lit(True)), {}, "There is no forecast"),
        (without("y_true", pl.col("horizon") > 0), {}, "No row has both"),
        (FRAME.drop("time"), {}, "time is required"),
        (FRAME, {"y_lower": "y_upper", "y_upper": "y_lower", "level": 0.8}, "y_lower is above y_upper"),
        (FRAME, {"y_lower": "y_lower", "y_upper": "y_upper"}, "need level"),
        (FRAME.drop("y_upper"), {"level": 0.8}, "needs both y_lower and y_upper"),
        (FRAME.drop("y_lower", "y_upper"), {"level": 0.8}, "level has no effect"),
        (FRAME, {"level": 1}, "A level is a fraction"),
        (FRAME, {"metrics": ["interval_score"]}, "needs y_lower, y_upper and level"),
        (FRAME, {"resample": "time"}, "no effect without confidence"),
        (FRAME, {"groups": "horizon", "confidence": 0.9}, "A group holds whole series"),
        (FRAME, {"sample_weight": "horizon", "weights_are": "counts"}, "cannot be counts"),
    ],
)
def test_refusals(frame, fields, words):
    with pytest.raises(scorewell.Problem, match=words):
        forecast(frame, **fields)


def test_a_level_may_be_a_percentage():
    assert dict(forecast(FRAME, level=80)) == dict(forecast(FRAME, level=0.8))


def test_worst_rows_are_numbered_as_in_the_table():
    frame = FRAME.reverse().with_columns(y_pred=pl.col("y_pred") + 1000 * SECOND)
    (worst,) = forecast(frame, n_worst_rows=1)["worst_rows"]
    assert frame.row(worst["row"], named=True)["time"] == date(2022, 2, 1)
    assert (worst["columns"]["series"], worst["columns"]["time"]) == ("s001", "2022-02-01")


def test_files_and_datasets_over_http(server):
    files = {"data": ACTUALS.write_csv().encode(), "forecasts": FORECASTS.write_csv().encode()}
    reply = server.post("/metrics/forecast", files=files, data={"request": json.dumps({"season": 12})})
    assert reply["metrics"] == close(WHOLE["metrics"])
    actuals, forecasts = (server.post("/datasets", status=201, files={"data": file})["id"] for file in files.values())
    body = {"dataset": actuals, "join": [{"dataset": forecasts}], "where": [{"column": "time", "min": "2022-06"}]}
    assert server.post("/metrics/forecast", body | {"season": 12})["metrics"] == close(of_slice("horizon", 6))
    page = server.http.post("/metrics/forecast?format=html", json=body | {"level": 0.8}).text
    assert "80% interval" in page


def test_the_client_sends_large_arrays_with_gaps(server):
    frame = panel(200).to_pandas()
    arrays = {name: frame[name] for name in ("y_true", "y_pred", "time", "series", "y_lower", "y_upper")}
    expected = forecast(frame, level=0.8)["metrics"]
    assert scorewell.Client(server.url).forecast(**arrays, level=0.8)["metrics"] == expected
    assert scorewell.forecast(**arrays, level=0.8)["metrics"] == expected


def test_text_among_inline_forecasts_is_blamed_and_not_the_gaps_before_it():
    with pytest.raises(scorewell.Problem, match=r"^422: /y_pred/2: Found a string among numbers"):
        scorewell.forecast(time=[1, 2, 3, 4], y_true=[1, 3, 2, 5], y_pred=[None, None, "3", 4])


@pytest.mark.parametrize("column", ["y_pred", "y_lower"])
def test_nan_in_a_column_of_outputs_is_a_gap_and_infinity_is_refused(column):
    with_nan = FRAME.with_columns(pl.col(column).fill_null(float("nan")))
    assert forecast(with_nan, level=80)["metrics"] == forecast(FRAME, level=80)["metrics"]
    with pytest.raises(scorewell.Problem, match="Expected a finite number"):
        forecast(FRAME.with_columns(pl.col(column).fill_null(float("inf"))), level=80)


def test_long_and_uneven_histories_with_gaps_give_the_scales_of_a_join_with_last_season():
    rng, lengths = np.random.default_rng(0), [1, 150_000, 1, 40, 70_000, 9, 30_000, 1]
    steps = np.concatenate([np.arange(-length, 0) for length in lengths])
    columns = {"series": np.repeat(range(8), lengths), "time": steps, "y_true": rng.normal(size=len(steps))}
    frame = pl.DataFrame(columns).filter((steps == -1) | (rng.random(len(steps)) < 0.9))
    past, last = frame.filter(pl.col("time") < -1), frame.filter(time=-1)
    pairs = past.join(past.with_columns(pl.col("time") + 3), on=["series", "time"])
    scales = pairs.group_by("series").agg(scale=(pl.col("y_true") - pl.col("y_true_right")).abs().mean())
    scored = last.join(scales, on="series")
    reply = forecast(frame.with_columns(y_pred=pl.when(time=-1).then(0.0)), season=3, metrics=["mase"])
    assert reply["metrics"]["mase"] == close((scored["y_true"].abs() / scored["scale"]).mean())


def test_a_stray_word_in_a_column_of_forecasts_is_blamed_and_not_the_gaps_around_it():
    with pytest.raises(scorewell.Problem) as refusal:
        forecast(FRAME.with_columns(FRAME["y_pred"].cast(pl.String).scatter([24, 29], "oops")))
    assert re.findall(r'data row (\d+): "oops"', str(refusal.value)) == ["25", "30"]


def with_times(times):
    """Of one series that rises by 1 at each step, with an error of 2 at its end."""
    values = list(range(len(times)))
    return {"time": times, "y_true": values, "y_pred": [None] * (len(times) - 1) + [len(times) + 1]}


MONDAYS = pl.date_range(date(2020, 1, 6), date(2022, 4, 18), "1w", eager=True)
HOURS = pl.datetime_range(date(2023, 12, 30), date(2024, 1, 4), "1h", eager=True)
MONTHS = pl.datetime_range(date(2015, 1, 1), date(2024, 1, 1), "1mo", eager=True)


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (MONDAYS.dt.strftime("%G%V").cast(int), "1 week"),
        (MONDAYS.dt.strftime("%G-%V"), "1 week"),
        (HOURS.dt.strftime("%Y%m%d%H").cast(int), "1 hour"),
        (MONTHS.dt.epoch("ns"), "1 month"),
    ],
)
def test_numbered_times_run_on_across_years(times, step):
    reply = scorewell.forecast(**with_times(times), season=52)
    assert reply["step"] == step
    assert reply["metrics"]["mase"] == close(2 / 52)
    assert "history_gaps" not in codes(reply)


def test_a_history_that_is_constant_but_for_rounding_has_no_scale():
    reply = scorewell.forecast(time=[0, 1, 2, 3, 4], y_true=[0.3, 0.1 + 0.2, 0.3, 0.3, 1], y_pred=[None] * 4 + [2])
    assert reply["metrics"]["mase"] is None
    assert "no_scale" in codes(reply)


def as_csv(frame, date_format="%Y-%m-%d"):
    return frame.with_columns(pl.col("time").dt.strftime(date_format)).write_csv().encode()


@pytest.mark.parametrize("date_format", ["%Y-%m-%d 00:00:00", "%Y/%m/%d", "%d %B %Y"])
def test_two_files_may_spell_their_dates_differently(date_format):
    reply = forecast(as_csv(ACTUALS), join=as_csv(FORECASTS, date_format), season=12)
    assert reply["metrics"] == close(WHOLE["metrics"])


def test_forecasts_for_other_days_than_the_actual_values_are_told_so():
    ends = FORECASTS.with_columns(pl.col("time").dt.month_end())
    with pytest.raises(scorewell.Problem, match="date a period by the same day"):
        forecast(ACTUALS, join=ends)


def test_a_models_column_is_found_in_its_own_table():
    own = FORECASTS.select("series", "time", guess="y_pred")
    models = {name: {"data": own, "y_pred": "guess"} for name in ("old", "new")}
    reply = scorewell.compare(data=ACTUALS, task="forecast", models=models, season=12, metrics=["mase"])
    assert reply["models"]["old"]["metrics"]["mase"] == close(WHOLE["metrics"]["mase"])
