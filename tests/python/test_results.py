"""A result is the reply's dict, and also a summary, tables, plots and a report."""

import copy
import json
import pickle
import pprint

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import ShuffleSplit

import scorewell
from scorewell.client import result as result_module
from tests.helpers import QUICK
from tests.servers import Server

RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 2, 400)
SCORE = 1 / (1 + np.exp(RNG.normal(size=400) + 1 - 2 * TRUE))
MODELS = {"new": {"y_score": SCORE}, "old": {"y_score": SCORE.round(1)}}
SLICES = {"shop": np.array(["a", "b"])[np.arange(400) % 2], "floor": np.arange(400) % 3}
GRID = {"estimator": {"name": "SVC"}, "param_grid": {"C": [0.1, 1], "gamma": ["scale", 0.1]}}
# Each call, a word of its summary, its tables and its plots.
CALLS = {
    "classification": (
        {"y_true": TRUE, "y_score": SCORE, "slices": SLICES, "confidence": 0.9, "n_resamples": 100},
        "roc_auc",
        ["metrics", "per_class", "confusion_matrix", "slices", "gaps", "roc", "precision_recall"],
        ["roc", "gain", "calibration", "confusion_matrix"],
    ),
    "regression": ({"y_true": TRUE, "y_pred": SCORE}, "r2", ["metrics"], ["predicted_vs_actual", "residuals"]),
    "clustering": ({"y_true": TRUE, "y_pred": SLICES["floor"]}, "adjusted_rand_score", ["metrics"], []),
    "compare": ({"y_true": TRUE, "models": MODELS}, "p_adjusted", ["comparisons", "models"], ["roc"]),
    "gate": (
        {"y_true": TRUE, "models": {"new": MODELS["new"]}, "rules": [{"metric": "fbeta", "min": 0.5}], "beta": 2},
        "PASS",
        ["rules", "models"],
        ["roc", "confusion_matrix"],
    ),
    "thresholds": ({"y_true": TRUE, "y_score": SCORE, "maximize": "f1"}, "chosen", ["metrics"], ["precision_recall"]),
    "splits": ({"cv": ShuffleSplit(3), "n_samples": 400}, "3 splits", ["rows"], ["splits"]),
    "search": (QUICK | GRID, "param_gamma", ["candidates", "folds"], ["C", "gamma"]),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_kind_of_result(api, monkeypatch, name):
    arguments, word, tables, plots = CALLS[name]
    result = getattr(api, name)(**arguments)
    assert word in str(result)
    assert len(str(result).splitlines()) < 36
    assert repr(result) == pprint.pformat(result) == str(result)

    assert json.loads(json.dumps(result)) == {**result} == result
    for other in (copy.copy(result), copy.deepcopy(result), pickle.loads(pickle.dumps(result))):
        assert other == result
        assert str(other) == str(result)

    assert result.to_frame().equals(result.to_frame(tables[0]))
    shapes = [result.to_frame(table).shape for table in tables]
    assert min(min(shapes)) > 0
    monkeypatch.setattr(result_module, "find_spec", ["polars"].__contains__)
    assert isinstance(result.to_frame(), pl.DataFrame)
    assert [result.to_frame(table).shape for table in tables] == shapes

    for kind in plots:
        assert "</svg>" in result.plot(kind).svg
    if plots:
        assert result.plot().kind == plots[0]
    with pytest.raises(ValueError, match=r"no plot called|nothing to plot"):
        result.plot("pie")


def test_tables_hold_the_replys_numbers():
    result = scorewell.classification(**CALLS["classification"][0])
    row = result.to_frame().set_index("metric").loc["f1"]
    assert row.to_dict() == {"value": result["metrics"]["f1"], **result["intervals"]["f1"]}
    assert result.to_frame("slices")["f1"].tolist() == [part["metrics"]["f1"] for part in result["slices"]]
    with pytest.raises(ValueError, match="It has metrics, per_class"):
        result.to_frame("classes")


def test_a_report_shows_the_results_own_intervals(api):
    result = api.regression(TRUE, SCORE, confidence=0.9)
    again = scorewell.regression(TRUE, SCORE, confidence=0.9, random_state=result["random_state"])
    assert result.report("text") == again.report("text")
    assert copy.deepcopy(result).report("markdown") == again.report("markdown")


@pytest.mark.parametrize("way", ["numpy", "list", "pandas", "polars", "arrow file"])
def test_changing_the_rows_afterwards_changes_nothing(api, tmp_path, way):
    true, pred = TRUE.astype(float), SCORE.copy()
    columns = {"y_true": true, "y_pred": pred}
    pl.DataFrame(columns).write_ipc(tmp_path / "rows")
    arguments = {
        "numpy": columns,
        "list": {"y_true": true.tolist(), "y_pred": pred.tolist()},
        "pandas": {"data": pd.DataFrame(columns, copy=False)},
        "polars": {"data": pl.DataFrame(columns)},
        "arrow file": {"data": tmp_path / "rows"},
    }[way]
    result = api.regression(**arguments)
    assert np.array_equal(pred, SCORE)
    before = result.report(), result.plot("residuals").svg
    pred[:] = 7
    if way == "list":
        arguments["y_pred"].reverse()
    (tmp_path / "rows").write_bytes(b"")
    if way == "arrow file" and api is not scorewell:
        with pytest.raises(RuntimeError, match="has changed"):
            result.report()
    else:
        assert (result.report(), result.plot("residuals").svg) == before


def test_plots_are_saved(api, tmp_path):
    plot = api.classification(TRUE, TRUE).plot()
    plot.save(tmp_path / "matrix.png")
    plot.save(str(tmp_path / "matrix.svg"))
    assert (tmp_path / "matrix.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "matrix.svg").read_text() == plot.svg
    with pytest.raises(ValueError, match="neither"):
        plot.save(tmp_path / "matrix.jpg")


def test_without_its_server_a_result_is_still_a_summary(tmp_path):
    with Server(tmp_path, workers=1) as server:
        with scorewell.Client(server.url) as client:
            result = client.regression(TRUE, SCORE)
        assert result._repr_html_().startswith("<iframe")
    assert result._repr_html_() is None
    assert "r2" in repr(result)


def test_a_pickle_holds_only_the_reply():
    result = pickle.loads(pickle.dumps(scorewell.search(**QUICK)))
    assert result._repr_html_() is None
    with pytest.raises(RuntimeError, match="has no model"):
        result.model()
    problem = pickle.loads(pickle.dumps(scorewell.Problem.at("/y", "It is missing.")))
    assert str(problem) == "422: /y: It is missing."


def test_a_summary_stays_short_and_printable():
    names = [f"\x1b[2J\n{number}" * 50 for number in range(200)]
    result = scorewell.compare(y_true=TRUE, models={name: {"y_pred": TRUE} for name in names[:9]}, metrics=["accuracy"])
    assert all(line.isprintable() and len(line) < 300 for line in str(result).split("\n"))
    assert "and 6 more" in str(result)
    del result["models"]
    assert str(result) == str(dict(result))


def test_a_winners_predictions_go_into_other_calls(api):
    result = api.search(**QUICK, return_predictions=True)
    accuracy = api.classification(**result.predictions())["metrics"]["accuracy"]
    assert accuracy == pytest.approx(result["result"]["best_score"])
    assert list(result.predictions().to_frame()) == ["y_true", "y_pred", "y_score"]
    assert set(result.predict(QUICK["X"], threshold=0)["y_pred"]) == {1}
    with pytest.raises(scorewell.Problem, match=r"409.*return_predictions"):
        api.search(**QUICK).predictions()


def test_a_summary_leaves_out_candidates_that_a_race_dropped():
    grid = {"strategy": ["most_frequent", "prior"]}
    estimators = [{"name": "LogisticRegression"}, {"name": "DummyClassifier", "param_grid": grid}]
    job = scorewell.search(X=SCORE[:, None], y=TRUE, estimators=estimators, strategy="race", random_state=0)
    heading_and_rows = [line for line in str(job).splitlines() if line.startswith("  ")]
    assert "LogisticRegression" in heading_and_rows[1]
    assert heading_and_rows[2:] == ["  and 2 more in to_frame()"]
