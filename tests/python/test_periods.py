"""Periods, changes and gaps from Python, in process and through the client."""

import numpy as np
import pandas as pd
import pytest

import scorewell
from benchmarks.slices import WEEKS, classified

LOG = classified(np.random.default_rng(0), [0.8, 0.8, 0.8, 0.4], 1000, 1000).to_pandas()
LOG["region"] = np.where(np.arange(len(LOG)) % 2, "north", "south")
OPTIONS = {"metrics": ["recall"], "confidence": 0.95, "random_state": 0}


def test_a_result_tells_tabulates_and_plots_its_changes(api):
    result = api.classification(data=LOG, slices=[{"columns": [WEEKS, "region"]}], **OPTIONS)
    assert "2026-01-26 & north" in repr(result)
    changes = result.to_frame("changes")
    assert changes[["ts", "region"]].to_numpy().tolist() == [["2026-01-26", "north"], ["2026-01-26", "south"]]
    slices = result.to_frame("slices")
    assert slices["recall_low"].tolist() == [part["intervals"]["recall"]["low"] for part in result["slices"]]
    assert result.to_frame("gaps")["gap"].tolist() == [slices["recall"].max() - slices["recall"].min()]
    assert result.plot().kind == "over_time"
    assert "worse than before" in result.plot().svg


def test_a_steady_model_has_an_empty_table_of_changes(api):
    result = api.classification(data=LOG.head(6000), slices=[WEEKS], **OPTIONS)
    assert result.to_frame("changes").empty
    assert "No period" in repr(result)


def test_without_confidence_the_plot_has_no_band(api):
    svg = api.regression(data=LOG, y_pred="y_score", slices=[WEEKS]).plot("over_time").svg
    assert "mean_absolute_error" in svg
    assert "interval" not in svg


TIMES = pd.to_datetime(LOG["ts"])


@pytest.mark.parametrize("step", [1, 100], ids=["as Arrow", "as JSON"])
@pytest.mark.parametrize(
    "times",
    [
        TIMES,
        TIMES.dt.tz_localize("America/Lima"),
        TIMES.to_numpy("datetime64[ns]"),
        list(TIMES.dt.date),
        TIMES.astype(str),
    ],
    ids=["pandas", "zone", "numpy", "dates", "text"],
)
def test_arrays_are_cut_as_columns_are(api, times, step):
    rows = LOG[::step]
    cuts = {
        "ts": {"column": times[::step], "every": "week"},
        "y_score": {"column": rows["y_score"], "bins": [0.2, 0.6]},
    }
    of_arrays = api.classification(rows["y_true"], y_score=rows["y_score"], slices=cuts, metrics=["recall"])
    of_table = api.classification(
        data=rows, slices=[WEEKS, {"column": "y_score", "bins": [0.2, 0.6]}], metrics=["recall"]
    )
    assert of_arrays["slices"] == of_table["slices"]


def test_a_comparison_has_a_table_of_slices_and_a_plot_over_time(api):
    models = {"old": {"y_score": "y_score"}, "new": {"y_score": "y_score", "threshold": 0.3}}
    result = api.compare(data=LOG, models=models, baseline="old", slices=[WEEKS], **OPTIONS)
    differences = [part["comparisons"][0]["difference"] for part in result["slices"]]
    assert result.to_frame("slices")["difference"].tolist() == differences
    assert ">new<" in result.plot("over_time").svg


def test_a_report_says_which_periods_could_not_be_tested():
    log = {"ts": ["2026-03-02"] * 100 + ["2026-03-03"] * 100, "y_true": [0, 1] * 100, "y_pred": [0, 1] * 50 + [0] * 100}
    request = {"slices": [{"column": "ts", "every": "day"}], "metrics": ["recall"], "confidence": 0.95}
    result = scorewell.classification(data=pd.DataFrame(log), groups="ts", **request)
    assert result["changes"] == []
    assert "were not tested: ts = 2026-03-02" in result.report("markdown")


@pytest.mark.parametrize(
    ("times", "message"),
    [([1772355600, 0, 1772955600], "row 2: Expected a Unix time"), (["Sun, 1 Mar"] * 3, "spelling that can be read")],
)
def test_a_time_that_cannot_be_read_is_pointed_at(times, message):
    log = pd.DataFrame({"ts": times, "y_true": [0, 1, 1], "y_pred": [0, 1, 0]})
    with pytest.raises(scorewell.Problem, match=message):
        scorewell.classification(data=log, slices=[{"column": "ts", "every": "day"}])
