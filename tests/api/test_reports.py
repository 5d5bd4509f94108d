"""What the reports must tell a reader who did not see the request."""

import numpy as np

from tests.helpers import plain

RNG = np.random.default_rng(0)
TRUE = np.arange(200) % 4 == 0
RAW = {name: {"y_score": RNG.normal(size=200) + skill * TRUE} for name, skill in (("old", 1), ("new", 1.5))}


def report(server, path, body, wanted="text"):
    reply = server.http.post(path, params={"format": wanted}, json=plain(body))
    assert reply.status_code == 200, reply.text
    return reply.text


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
