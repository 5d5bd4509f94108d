"""Intervals, slices and /compare."""

import json

import numpy as np
import pytest
from scipy import stats

from scorewell.services.computations import COMPUTATIONS
from tests.helpers import bundle, close, codes, plain, shared_file

CLASSES = "/metrics/classification"
RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 2, 400)
OLD, NEW = (1 / (1 + np.exp(RNG.normal(size=400) - signal * (2 * TRUE - 1))) for signal in (0.4, 0.7))


def on_asah(server, path, request):
    body = {"y_true": "outcome", "pos_label": "Poor", "metrics": ["roc_auc"], "confidence": 0.95} | request
    return server.post(path, files={"data": shared_file("asah.csv").read_bytes()}, data={"request": json.dumps(body)})


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("s100b", (0.731368563686, 0.630118211762, 0.832618915610)),
        ("ndka", (0.611957994580, 0.501244999272, 0.722670989888)),
    ],
)
def test_delong_intervals_equal_procs(server, column, expected):
    reply = on_asah(server, CLASSES, {"y_score": column})
    assert (reply["metrics"]["roc_auc"], *reply["intervals"]["roc_auc"].values()) == (*map(close, expected), "delong")


def test_delong_tests_equal_procs(server):
    reply = on_asah(server, "/compare", {"models": {name: {"y_score": name} for name in ("s100b", "ndka", "wfns")}})
    _, first, second = (
        [c[key] for key in ("difference", "low", "high", "p_value", "p_adjusted")] for c in reply["comparisons"]
    )
    assert first == close([0.092310298103, 0.010406176956, 0.174214419249, 0.027175782229, 2 * 0.027175782229])
    assert second == close([0.211720867209, 0.063401170934, 0.360040563483, 0.005145579707, 3 * 0.005145579707])


def test_delong_on_a_million_tied_rows():
    true = RNG.random(10**6) < 0.3
    score = (RNG.normal(size=10**6) + true).round(2)
    ranks = stats.rankdata(score)
    of_positives = (ranks[true] - stats.rankdata(score[true])) / np.sum(~true)
    of_negatives = (ranks[~true] - stats.rankdata(score[~true])) / np.sum(true)
    expected = stats.norm.interval(
        0.95, of_positives.mean(), np.hypot(stats.sem(of_positives), stats.sem(of_negatives))
    )
    interval = bundle(y_true=true, y_score=score, metrics=["roc_auc"], curves=[], confidence=0.95)["intervals"][
        "roc_auc"
    ]
    assert (interval["low"], interval["high"]) == close(expected)


@pytest.mark.parametrize(("found", "missed"), [(320, 80), (10, 0), (0, 3)])
def test_proportions_get_wilsons_interval(server, found, missed):
    body = {"y_true": [1] * (found + missed) + [0] * 9, "y_pred": [1] * found + [0] * (missed + 9), "confidence": 0.9}
    expected = stats.binomtest(found, found + missed).proportion_ci(0.9, "wilson")
    assert server.post(CLASSES, body)["intervals"]["recall"] == {
        "low": close(expected.low),
        "high": close(expected.high),
        "method": "wilson",
    }


@pytest.mark.parametrize(
    ("path", "body", "code"),
    [
        (CLASSES, {"y_true": [0, 1, 0], "y_score": [0.1, 0.9, 0.4], "metrics": ["roc_auc", "f1"]}, "too_little_data"),
        (CLASSES, plain({"y_true": TRUE, "y_score": NEW, "groups": np.arange(400) % 2}), "too_little_data"),
        (
            "/metrics/regression",
            {"y_true": list(range(9)), "y_pred": list(range(9)), "metrics": ["r2"]},
            "no_variation",
        ),
    ],
)
def test_too_little_data_is_null_with_a_note(server, path, body, code):
    reply = server.post(path, body | {"confidence": 0.95})
    assert set(reply["intervals"].values()) == {None}
    assert code in codes(reply)


def test_groups_without_confidence_are_refused(server):
    assert "confidence" in server.post(CLASSES, plain({"y_true": TRUE, "y_pred": TRUE, "groups": TRUE}), 422)["detail"]


def test_slices_equal_the_bundles_of_their_rows(server):
    country, weight = np.array(["DE", "FR", "IT"])[np.arange(400) % 3], np.ones(400)
    country[np.flatnonzero(TRUE)[:4]], country[-1], weight[-1] = "LI", "VA", 0
    body = {"y_true": TRUE, "y_score": NEW, "sample_weight": weight, "slices": {"country": country, "new": NEW > 0.9}}
    reply = bundle(**body, confidence=0.95)
    by_value = {entry["value"]: entry for entry in reply["slices"]}
    assert list(by_value) == ["DE", "FR", "IT", "LI", "VA", False, True]
    alone = bundle(y_true=TRUE[country == "FR"], y_score=NEW[country == "FR"], confidence=0.95)
    assert by_value["FR"]["metrics"] == close(alone["metrics"])
    assert by_value["FR"]["intervals"]["roc_auc"] == pytest.approx(alone["intervals"]["roc_auc"])
    assert (by_value["LI"]["n_samples"], by_value["LI"]["metrics"]["roc_auc"]) == (4, None)
    assert (by_value["VA"]["n_samples"], codes(by_value["VA"])) == (0, {"empty_slice"})
    losses = {value: entry["metrics"]["log_loss"] or 0 for value, entry in by_value.items()}
    assert reply["worst_slices"]["log_loss"]["value"] == max(losses, key=losses.get)


def test_a_gap_in_a_slice_column_is_a_slice(server):
    sent = {"files": {"data": b"y_true,y_pred,shop\n1,2,7\n3,3,\n5,9,7\n"}, "data": {"request": '{"slices": ["shop"]}'}}
    for path in ("/metrics/regression", "/metrics/clustering"):
        assert [(s["value"], s["n_samples"]) for s in server.post(path, **sent)["slices"]] == [(7, 2), (None, 1)]


def compare(server, models, **more):
    reply = server.post(
        "/compare", plain({"y_true": TRUE, "models": models, "baseline": "old", "random_state": 0} | more)
    )
    COMPUTATIONS["compare"].reply.model_validate(reply)
    return {entry["metric"]: entry for entry in reply["comparisons"]}


def test_each_metric_gets_its_test(server):
    found = compare(server, {"new": {"y_score": NEW}, "old": {"y_score": OLD}})
    assert {name: entry["method"] for name, entry in found.items()} == {
        **{"roc_auc": "delong", "accuracy": "mcnemar"},
        **dict.fromkeys(("average_precision", "log_loss", "f1"), "paired_bootstrap"),
    }
    new, old = (NEW >= 0.5) == TRUE, (OLD >= 0.5) == TRUE
    assert found["accuracy"]["p_value"] == close(stats.binomtest(np.sum(new & ~old), np.sum(new != old)).pvalue)
    assert found["accuracy"]["difference"] == close(new.mean() - old.mean())
    assert found["log_loss"]["high"] < 0 < found["f1"]["low"]
    assert all(entry["p_value"] <= entry["p_adjusted"] < 0.05 for entry in found.values())


@pytest.mark.parametrize("model", [{"y_score": NEW}, {"y_pred": (NEW > 0.5).astype(int)}])
@pytest.mark.parametrize("more", [{}, {"groups": np.arange(400) // 4}, {"sample_weight": 1 + TRUE}])
def test_identical_models_give_p_one(server, model, more):
    for entry in compare(server, {"new": model, "old": model}, **more).values():
        assert (entry["difference"], entry["p_value"], entry["p_adjusted"]) == (0, 1, 1)
        assert entry["low"] <= 0 <= entry["high"]


def test_regression_p_values_are_near_the_paired_t_tests(server):
    old, new = TRUE + OLD, TRUE + 0.93 * NEW
    found = compare(server, {"new": {"y_pred": new}, "old": {"y_pred": old}}, task="regression", n_resamples=20_000)
    assert found["mean_absolute_error"]["p_value"] == pytest.approx(stats.ttest_rel(0.93 * NEW, OLD).pvalue, abs=0.02)


@pytest.mark.parametrize(
    ("more", "pointer"),
    [
        ({"baseline": "olde"}, "/baseline"),
        ({"metrics": ["roc_auc"]}, "/metrics/0"),
        ({"task": "regression"}, "/models/new/y_score"),
        ({"models": {"new": {"y_score": [0.1]}, "old": {"y_pred": TRUE}}}, "/models/new/y_score"),
        ({"models": {"new": {"y_scor": NEW}, "old": {"y_pred": TRUE}}}, "/models/new/y_scor"),
    ],
)
def test_refusals(server, more, pointer):
    body = {"y_true": TRUE, "models": {"new": {"y_score": NEW}, "old": {"y_pred": TRUE}}} | more
    assert server.post("/compare", plain(body), 422)["errors"][0]["pointer"] == pointer
