import numpy as np
import pytest

from tests.helpers import call, close, plain

RECALL = {"metric": "recall", "min": 0.8}


def frauds(found, missed):
    return {"y_true": [1] * (found + missed) + [0] * 50, "y_pred": [1] * found + [0] * (missed + 50)}


def judge(body):
    return call("gate", {"random_state": 0} | body)


@pytest.mark.parametrize(
    ("found", "missed", "verdict"),
    [
        (360, 40, "pass"),
        (328, 72, "inconclusive"),
        (312, 88, "inconclusive"),
        (280, 120, "fail"),
        (5, 0, "inconclusive"),
    ],
)
def test_the_bound_decides_not_the_value(server, found, missed, verdict):
    reply = server.post("/gate", frauds(found, missed) | {"rules": [RECALL]})
    assert (reply["verdict"], reply["rules"][0]["value"]) == (verdict, found / (found + missed))
    mirrored = judge(frauds(found, missed) | {"rules": [{"metric": "false_negative_rate", "max": 0.2}]})
    assert mirrored["verdict"] == verdict


@pytest.mark.parametrize(("found", "settled"), [(328, "pass"), (312, "fail")])
def test_about_the_rows_needed_settle_it(found, settled):
    factor = judge(frauds(found, 400 - found) | {"rules": [RECALL]})["rules"][0]["rows_needed"] / 450
    for scale, verdict in ((int(0.7 * factor), "inconclusive"), (int(1.3 * factor) + 1, settled)):
        assert judge(frauds(found * scale, (400 - found) * scale) | {"rules": [RECALL]})["verdict"] == verdict


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss"])
@pytest.mark.parametrize(("baseline", "verdict"), [("weak", "pass"), ("strong", "fail")])
def test_degradation_follows_the_metrics_direction(metric, baseline, verdict):
    rng = np.random.default_rng(0)
    true, noise = rng.integers(0, 2, 2000), rng.normal(size=2000)
    models = {
        name: {"y_score": 1 / (1 + np.exp(noise - d * (2 * true - 1)))} for name, d in (("weak", 0.5), ("strong", 0.8))
    }
    rule = judge(
        {"y_true": true, "models": models, "baseline": baseline, "rules": [{"metric": metric, "max_degradation": 0.01}]}
    )["rules"][0]
    assert rule["verdict"] == verdict
    assert (rule["value"] > 0) == (verdict == "fail")
    assert rule["low"] < rule["value"] < rule["high"]


def test_two_flawless_models_on_few_rows_prove_nothing():
    models = {name: {"y_pred": [0, 1] * 6} for name in ("old", "new")}
    rules = [{"metric": name, "max_degradation": 0.01} for name in ("accuracy", "f1")]
    reply = judge({"y_true": [0, 1] * 6, "models": models, "baseline": "old", "rules": rules})
    assert [rule["verdict"] for rule in reply["rules"]] == ["inconclusive"] * 2


def test_an_undefined_metric_or_an_empty_slice_never_passes():
    assert (
        judge({"y_true": [1] * 99, "y_score": [0.9] * 99, "rules": [{"metric": "roc_auc", "min": 0}]})["verdict"]
        == "inconclusive"
    )
    # With zero_division 1 the value is 1, but it rests on no rows.
    none_flagged = frauds(0, 400) | {"zero_division": 1, "rules": [{"metric": "precision", "min": 0.5}]}
    assert judge(none_flagged)["verdict"] == "inconclusive"
    body = frauds(400, 0) | {"slices": {"shop": ["b"] + ["a"] * 449}, "sample_weight": [0] + [1] * 449}
    rule = judge(body | {"rules": [RECALL | {"per_slice": True}]})["rules"][0]
    assert (rule["verdict"], rule["slice"]["value"], [s["verdict"] for s in rule["slices"]]) == (
        "inconclusive",
        "b",
        ["pass", "inconclusive"],
    )


def test_many_slices_do_not_inflate_failures_but_a_bad_one_fails():
    rng, shops = np.random.default_rng(0), np.arange(10_000) // 100
    body = {"y_true": np.ones(10_000, int), "slices": {"shop": shops}, "rules": [RECALL | {"per_slice": True}]}
    verdicts = [judge(body | {"y_pred": (rng.random(10_000) < 0.8).astype(int)})["verdict"] for _ in range(60)]
    assert verdicts.count("fail") <= 3
    rule = judge(body | {"y_pred": (rng.random(10_000) < np.where(shops == 7, 0.5, 0.95)).astype(int)})["rules"][0]
    assert (rule["verdict"], rule["slice"]) == ("fail", {"by": "shop", "value": 7})


def test_one_miss_in_a_tiny_slice_is_not_a_failure():
    body = {"y_true": [1] * 500, "y_pred": [0] + [1] * 499, "slices": {"shop": np.arange(500) // 5}}
    assert judge(body | {"rules": [{"metric": "recall", "min": 0.99, "per_slice": True}]})["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("rule", "pointer"),
    [
        ({"metric": "recal", "min": 0.8}, "/rules/0/metric"),
        ({"metric": "recall", "minimum": 0.8}, "/rules/0/minimum"),
        ({"metric": "recall"}, "/rules/0"),
        ({"metric": "recall", "min": 80}, "/rules/0/min"),
        ({"metric": "roc_auc", "min": 0.8}, "/rules/0/metric"),
        ({"metric": "recall", "max_degradation": 0.1}, "/rules/0/max_degradation"),
        (RECALL | {"per_slice": True}, "/rules/0/per_slice"),
        (RECALL | {"min_support": 5}, "/rules/0/min_support"),
    ],
)
def test_a_faulty_rule_is_refused(server, rule, pointer):
    assert server.post("/gate", plain(frauds(9, 1) | {"rules": [rule]}), 422)["errors"][0]["pointer"] == pointer


def test_the_weight_of_negatives_does_not_blur_a_gain_in_recall():
    models = {"old": {"y_pred": [1] * 45 + [0] * 2015}, "new": {"y_pred": [1] * 57 + [0] * 2003}}
    body = {"y_true": [1] * 60 + [0] * 2000, "models": models, "baseline": "old"}
    body["rules"] = [{"metric": "recall", "max_degradation": 0}]
    even, sampled = (judge(body | {"sample_weight": [1] * 60 + [w] * 2000})["rules"][0] for w in (1, 1000))
    assert (sampled["verdict"], [sampled["low"], sampled["high"]]) == ("pass", close([even["low"], even["high"]]))


def test_the_rows_needed_for_a_flawless_sample_are_those_that_settle_it():
    def check(n):
        rules = [{"metric": "false_positive_rate", "max": 0.005}]
        return judge({"y_true": [0] * n, "y_pred": [0] * n, "rules": rules})["rules"][0]

    needed = check(40)["rows_needed"]
    assert [check(int(needed * share))["verdict"] for share in (0.9, 1.1)] == ["inconclusive", "pass"]


# DE has 200 frauds, LU has two, and IS has none.
COUNTRIES = {
    "y_true": [1] * 202 + [0] * 600,
    "y_score": np.r_[np.linspace(0.6, 0.9, 202), np.linspace(0.1, 0.4, 600)],
    "slices": {"country": ["DE"] * 200 + ["LU"] * 2 + ["DE", "LU", "IS"] * 200},
}


def by_country(rule, **changes):
    result = judge(COUNTRIES | changes | {"rules": [rule | {"per_slice": True}]})["rules"][0]
    return result["verdict"], {check["slice"]["value"]: check["verdict"] for check in result["slices"]}


def test_a_slice_without_positives_has_no_recall_to_judge():
    same = {name: {"y_score": COUNTRIES["y_score"]} for name in ("old", "new")}
    rule = {"metric": "recall", "max_degradation": 0.01}
    assert by_country(rule, y_score=None, models=same, baseline="old")[1]["IS"] == "inconclusive"
    assert by_country({"metric": "f1", "min": 0.99})[1]["IS"] == "inconclusive"
    worst = judge(COUNTRIES | {"rules": [RECALL | {"per_slice": True}]})["rules"][0]
    assert (worst["slice"]["value"], [check["value"] for check in worst["slices"]]) == ("LU", [1, None, 1])


def test_min_support_skips_small_slices_unless_they_fail():
    assert by_country(RECALL | {"min_support": 20}) == ("pass", {"DE": "pass", "IS": "skipped", "LU": "skipped"})
    assert by_country(RECALL | {"min_support": 2})[0] == "inconclusive"
    assert by_country(RECALL | {"min": 0.999, "min_support": 500})[0] == "inconclusive"
    missed = np.where(np.isin(np.arange(802), [200, 201]), 0, COUNTRIES["y_score"])
    assert by_country(RECALL | {"min": 0.95, "min_support": 20}, y_score=missed)[0] == "fail"


def test_no_false_alarm_among_sampled_negatives_is_little_proof_of_precision():
    body = frauds(50, 0) | {"rules": [{"metric": "precision", "min": 0.9}]}
    verdicts = [judge(body | {"sample_weight": [1] * 50 + [weight] * 50})["verdict"] for weight in (1, 20)]
    assert verdicts == ["pass", "inconclusive"]
