"""What the reports must tell a reader who did not see the request."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

from scorewell.services.decisions.junit import gate_junit
from scorewell.services.families.classification.curve_plots import CURVE_PLOTS
from scorewell.services.uncertainty.bootstrap import BOOTSTRAP
from scorewell.services.uncertainty.interval import Interval
from tests.helpers import answer, plain

RNG = np.random.default_rng(0)
TRUE = np.arange(200) % 4 == 0
RAW = {name: {"y_score": RNG.normal(size=200) + skill * TRUE} for name, skill in (("old", 1), ("new", 1.5))}


def report(server, path, body, wanted="text"):
    reply = server.http.post(path, params={"format": wanted}, json=plain(body))
    assert reply.status_code == 200, reply.text
    return reply.text


def junit(body):
    return gate_junit(answer("gate", body).findings).decode()


def test_a_comparison_of_aucs_says_nothing_of_thresholds_or_seeds(server):
    text = report(server, "/compare", {"y_true": TRUE, "models": RAW, "metrics": ["roc_auc"]})
    assert "200 rows, 50 of the positive class true" in text
    assert text.index("Models") < text.index("DeLong") < text.index("Differences")
    assert [word for word in ("Notes", "hreshold", "seed") if word in text] == []


def test_a_gate_states_what_was_run(server):
    body = {
        "y_true": TRUE,
        "models": {name: model | {"threshold": 0.75} for name, model in RAW.items()},
        "baseline": "old",
        "sample_weight": np.where(TRUE, 1, 5),
        "groups": np.arange(200) // 2,
        "rules": [{"metric": "recall", "max_degradation": 0.1}],
        "random_state": 7,
    }
    text = report(server, "/gate", body, "markdown")
    assert text.startswith("## Release gate")
    assert all(part in text for part in ("weighted, in 100 groups", "Thresholds: new 0.75, old 0.75.", "seed is 7"))


def test_a_slice_without_positives_is_not_the_worst_in_recall(server):
    body = {"y_true": [1, 1, 0, 0], "y_pred": [1, 0, 0, 0], "slices": {"shop": ["a", "a", "a", "b"]}}
    body |= {"metrics": ["recall", "f1"], "confidence": 0.95}
    reply = server.post("/metrics/classification", body)
    assert [worst["value"] for worst in reply["worst_slices"].values()] == ["a", "a"]
    lines = [" ".join(line.split()) for line in report(server, "/metrics/classification", body).splitlines()]
    assert "shop = b 1 0/0 0/0" in lines
    assert any(line.startswith("- shop = b: recall is 0/0") for line in lines)


def test_a_ratio_of_zero_to_zero_has_no_interval_and_is_not_compared(server):
    models = {"old": {"y_pred": [0] * 40}, "new": {"y_pred": [1] * 5 + [0] * 35}}
    reply = server.post("/compare", {"y_true": [0] * 40, "models": models, "metrics": ["f1"]})
    assert (reply["models"]["old"]["intervals"]["f1"], reply["comparisons"][0]["p_value"]) == (None, None)


@pytest.mark.parametrize("wanted", ["text", "markdown", "html"])
def test_a_report_says_that_weights_are_counts(server, wanted):
    body = {"y_true": [1, 1, 0, 0], "y_pred": [1, 0, 1, 0], "sample_weight": [1800, 200, 900, 17_100]}
    text = report(server, "/metrics/classification", body | {"weights_are": "counts"}, wanted)
    assert "20,000 observations, 2,000 of the positive class 1, sent as 4 rows whose weights are counts" in text


SIGNAL = np.linspace(10, 20, 300)
WILD = {"task": "regression", "y_true": SIGNAL + np.random.default_rng(0).pareto(1.2, 300)}


@pytest.mark.parametrize("wanted", ["text", "markdown", "html", "junit"])
def test_a_gate_shows_open_bounds_and_why(server, wanted):
    rules = [{"metric": "root_mean_squared_error", "max": 1000}, {"metric": "r2", "min": -1000}]
    body = WILD | {"y_pred": SIGNAL, "rules": rules}
    text = junit(body) if wanted == "junit" else report(server, "/gate", body, wanted)
    # Each phrase stands once in a rule, and once more in the other rule's interval.
    assert len(re.findall(r"at least -?\d", text)) == 2
    assert len(re.findall(r"at most -?\d", text)) == 2
    assert "one side of the interval is open" in text
    assert "n/a" not in text


def test_a_comparison_shows_an_interval_that_is_open_on_both_sides(server):
    models = {"old": {"y_pred": SIGNAL}, "new": {"y_pred": SIGNAL + 1}}
    body = WILD | {"models": models, "sample_weight": [1e4 + 0.5] + [1] * 299, "metrics": ["mean_absolute_error"]}
    assert "unbounded" in report(server, "/compare", body)


def test_a_junit_report_says_that_weights_are_counts():
    body = {"y_true": [1, 1, 0], "y_pred": [1, 0, 0], "sample_weight": [90, 10, 100], "weights_are": "counts"}
    xml = junit(body | {"rules": [{"metric": "recall", "min": 0.5}]})
    assert "weights are counts" in ElementTree.fromstring(xml).find("testsuite/system-out").text


def test_a_legend_takes_an_open_bound():
    findings = answer("classification", {"y_true": TRUE, **RAW["new"], "confidence": 0.95}).findings
    findings.overall.intervals["roc_auc"] = Interval(None, 0.9, BOOTSTRAP)
    (line,) = CURVE_PLOTS["roc"].lines({"new": findings})
    assert CURVE_PLOTS["roc"].label(line) == f"new (AUC {line.curve['area']:.3f}, 95% CI at most 0.900)"


@pytest.mark.parametrize("zero_division", [0, "exclude"])
def test_a_gate_says_once_that_it_cannot_judge_zero_over_zero(zero_division):
    body = {"y_true": [1, 0, 0], "y_pred": [0, 0, 0], "zero_division": zero_division}
    (rule,) = answer("gate", body | {"rules": [{"metric": "precision", "min": 0.5}]}).reply["rules"]
    assert rule["value"] is None
    assert [note["message"] for note in rule["notes"]] == ["precision is 0/0 on these rows, so it cannot be judged."]
