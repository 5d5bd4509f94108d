"""The plot of forecasts."""

import io
import re

import httpx
import numpy as np
import pytest
from matplotlib.image import imread

import scorewell
from tests.forecast.panels import panel


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_comparison_draws_each_model_with_its_own_bounds(server, is_remote):
    caller = scorewell.Client(server.url) if is_remote else scorewell
    frame = panel().rename({"y_lower": "low", "y_upper": "high"})
    models = {"former": {"y_pred": "old"}, "latter": {"y_pred": "y_pred", "y_lower": "low", "y_upper": "high"}}
    svg = caller.compare(task="forecast", data=frame, models=models, level=80, metrics=["mase"]).plot().svg
    assert "former" in svg
    assert "latter 80% interval" in svg
    assert "former 80% interval" not in svg


def test_the_interval_of_a_single_time_shows(server):
    def picture(margin):
        rows = {"time": [1, 2, 3], "y_true": [0, 10, 5], "y_pred": [None, None, 5], "level": 80}
        bounds = {"y_lower": [None, None, 5 - margin], "y_upper": [None, None, 5 + margin]}
        reply = httpx.post(f"{server.url}/plots/forecast?format=png", json=rows | bounds, timeout=60)
        return imread(io.BytesIO(reply.raise_for_status().content))

    assert not np.array_equal(picture(1), picture(4))


def test_months_written_as_numbers_leave_no_gap_between_years():
    months = [100 * year + month for year in (2022, 2023) for month in range(1, 13)]
    svg = scorewell.forecast(list(range(24)), [None] * 18 + [20] * 6, time=months).plot().svg
    marks = {int(mark) for mark in re.findall(r"(?<=[> ])(202\d{3})(?=[< ])", svg)}
    assert len(marks) > 2
    assert marks <= set(months)
