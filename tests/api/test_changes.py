"""`changes`, and the plot over time."""

import json
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

from benchmarks.slices import MONDAY, STEADY, WEEKS, classified, drop_found, false_alarms
from scorewell.app.examples import OVER_TIME
from tests.helpers import close
from tests.tables import on_table, table_answer


def week(number):
    return str(MONDAY + 7 * number)


def counted(hits, n=500, **columns):
    """A week for each number of hits among `n` positives."""
    rows = [
        {"ts": week(number), "y_true": true, "y_pred": pred, "sample_weight": count, **columns}
        for number, found in enumerate(hits)
        for true, pred, count in ((1, 1, found), (1, 0, n - found), (0, 0, n))
    ]
    return pl.DataFrame(rows)


def body(*slices, metrics=("recall",)):
    return {"metrics": metrics, "slices": slices or [WEEKS], "confidence": 0.95, "weights_are": "counts"}


def changes(frame, *slices, **options):
    return on_table("classification", frame, body(*slices, **options))["changes"]


def test_a_change_has_about_the_p_value_of_the_textbook_test():
    (change,) = changes(counted([6700, 6680, 6720, 6480], 10_000))
    assert (change["by"], change["value"], change["metric"]) == ("ts", week(3), "recall")
    assert (change["metric_value"], change["baseline"], change["difference"]) == close((0.648, 0.67, -0.022))
    z = 0.022 / np.sqrt(0.67 * 0.33 / 30_000 + 0.648 * 0.352 / 10_000)
    assert change["p_adjusted"] == pytest.approx(3 * 2 * norm.sf(z), rel=0.2)


def test_a_lasting_drop_stays_out_of_its_own_baseline():
    # The week with 300 hits is too close to call, but it must not pull the baseline down either.
    found = changes(counted([335] * 3 + [240] * 5 + [300] + [240] * 40 + [335, 335]))
    assert [change["value"] for change in found] == [week(number) for number in range(3, 49) if number != 8]
    assert [change["baseline"] for change in found] == close([0.67] * 45)


def test_only_a_turn_for_the_worse_is_a_change():
    assert changes(counted([240, 240, 335, 335])) == []
    found = changes(counted([335, 335, 240]), metrics=["false_negative_rate", "specificity"])
    assert [(change["metric"], change["difference"]) for change in found] == [("false_negative_rate", close(0.19))]


def test_a_quiet_week_has_not_got_worse():
    frame = counted([335] * 3).with_columns(pl.col("sample_weight") // pl.when(ts=week(2)).then(5).otherwise(1))
    assert changes(frame, metrics=["n_correct", "accuracy"]) == []


def test_changes_need_periods_and_confidence():
    assert "changes" not in on_table("classification", counted([335, 240]), body() | {"confidence": None})
    assert "changes" not in on_table("classification", counted([335, 240]), body("ts"))


def test_crossed_periods_name_the_week_and_the_region():
    # The south has always been worse, which is no change.
    regions = {"north": [400] * 4, "south": [200] * 4, "west": [335, 335, 240, 240]}
    frame = pl.concat([counted(hits, region=name) for name, hits in regions.items()])
    found = changes(frame, {"columns": ["region", WEEKS]})
    assert [[part["value"] for part in change["parts"]] for change in found] == [["west", week(2)], ["west", week(3)]]
    text = table_answer("classification", frame, body({"columns": [WEEKS, "region"]})).render("text")
    assert f"The model first got worse for region = west in the week of {week(2)} (recall)." in text


def test_a_regressor_gets_worse_when_its_errors_grow():
    rng, part = np.random.default_rng(0), np.repeat(np.arange(6), 300)
    errors = rng.normal(0, np.where(part == 4, 1.6, 1))
    frame = pl.DataFrame({"y_true": part + errors, "y_pred": part, "ts": MONDAY + 7 * part})
    request = {
        "metrics": ["mean_absolute_error", "max_error"],
        "slices": [WEEKS],
        "confidence": 0.95,
        "random_state": 0,
    }
    (change,) = on_table("regression", frame, request)["changes"]
    assert (change["value"], change["metric"]) == (week(4), "mean_absolute_error")
    assert change["difference"] == close(np.abs(errors[part == 4]).mean() - np.abs(errors[part < 4]).mean())


@pytest.mark.parametrize("name", ["Recall, 15 positives a week", "Recall, groups of 5 equal rows"])
def test_a_steady_year_seldom_has_a_change(name):
    assert false_alarms(STEADY[name], 40) <= 0.05


def test_a_drop_in_recall_is_found_in_its_first_week():
    assert drop_found(["recall"], 26, 10) == (1, 1)


def svg_texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_the_plot_marks_the_changes(server):
    (example,) = OVER_TIME.values()
    texts = svg_texts(server.http.post("/plots/over_time", json=example).content)
    assert {"By week of day", "recall", "95% interval", "worse than before"} <= set(texts)
    refusal = server.post("/plots/over_time", example | {"slices": None}, 422)
    assert refusal["errors"][0]["pointer"] == "/slices"


def test_the_plot_has_a_line_for_each_model(server):
    frame = classified(np.random.default_rng(0), [0.7] * 3, 20, 20).with_columns(other=1 - pl.col("y_score"))
    request = {"models": {"<new>": {"y_score": "y_score"}, "_old": {"y_score": "other"}}, "slices": [WEEKS]}
    reply = server.http.post(
        "/plots/over_time", files={"data": frame.write_csv()}, data={"request": json.dumps(request)}
    )
    assert {"<new>", "_old", "roc_auc", "f1"} <= set(svg_texts(reply.content))


def test_a_report_shows_how_far_the_labels_have_come():
    late = pl.DataFrame({"ts": [week(1), week(2)], "y_pred": 1})
    answer = table_answer("classification", counted([335, 335]), body(), without_partner=late)
    assert [note["code"] for note in answer.reply["notes"]] == ["partly_labelled"]
    lines = [line.split() for line in answer.render("text").splitlines()]
    assert [words[4] for words in lines if words[:1] == ["ts"] and words[1] == "="] == ["100.0%", "75.0%", "0.0%"]
    assert "Rows with a label" in answer.render("html")
