"""The gate is no surer than its rows: heavy tails, few groups, dominant weights and small classes."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from benchmarks.designs import HARD, HELD_BACK, ORDINARY
from benchmarks.simulation import true_values
from tests.helpers import METRICS, bundle, call, codes

RMSE = "root_mean_squared_error"
SURE = {"confidence": 0.95, "random_state": 0}


def judge(body):
    return call("gate", {"random_state": 0, "n_resamples": 200} | body)["rules"]


def with_errors(errors):
    signal = np.linspace(10, 20, len(errors))
    return {"y_true": signal + errors, "y_pred": signal}


def rules_at_the_limit(design, names):
    new, old = true_values(design)
    for name in names:
        is_score = METRICS[name].higher_is_better
        yield {"metric": name, "min" if is_score else "max": new[name]}
        yield {"metric": name, "max_degradation": old[name] - new[name] if is_score else new[name] - old[name]}


@pytest.mark.parametrize(
    ("name", "metrics"),
    [
        ("Lognormal errors (sigma 1.5), 300 rows", [RMSE]),
        ("Lognormal errors (sigma 1), 300 rows", [RMSE]),
        ("Student's t errors (3 degrees), 50 rows", [RMSE]),
        ("Regression, 6 groups, lognormal difficulty", [RMSE]),
        ("6 groups, lognormal difficulty", ["f1", "accuracy"]),
        ("Lognormal weights (sigma 2), 300 rows", ["accuracy", "roc_auc"]),
    ],
)
def test_a_model_at_its_limit_rarely_passes(name, metrics):
    design, passes = HARD[name], []
    request = {"rules": list(rules_at_the_limit(design, metrics)), "baseline": "old"}
    request["task"] = "regression" if design.task == "regression" else "classification"
    for seed in range(150):
        rows, (new, old) = design.draw(np.random.default_rng(seed), design.n)
        rules = judge(rows | request | {"models": {"new": new, "old": old}, "random_state": seed})
        passes.append([rule["verdict"] == "pass" for rule in rules])
    assert np.mean(passes, axis=0).max() <= 0.06


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_rows_get_no_note(name):
    design = ORDINARY[name]
    rows, (model, _) = design.draw(np.random.default_rng(0), design.n)
    task = "regression" if design.task == "regression" else "classification"
    assert codes(bundle(task, **rows | model | SURE, metrics=design.metrics, n_resamples=200)) == set()


def test_errors_in_whole_steps_are_no_heavy_tail():
    for seed in range(20):
        errors = np.round(0.8 * np.random.default_rng(seed).normal(size=300))
        assert codes(bundle("regression", **with_errors(errors) | SURE, metrics=[RMSE], n_resamples=100)) == set()


WILD = with_errors(stats.pareto(1.2).rvs(300, random_state=0))


def test_a_tail_without_a_mean_leaves_the_worse_side_open_and_its_advice_gives_a_verdict():
    rmse, r2 = judge(
        WILD | {"task": "regression", "rules": [{"metric": RMSE, "max": 1e6}, {"metric": "r2", "min": -1e6}]}
    )
    assert (rmse["verdict"], rmse["high"], rmse["rows_needed"]) == ("inconclusive", None, None)
    assert (r2["verdict"], r2["low"]) == ("inconclusive", None)
    assert codes(rmse) == {"heavy_tail"}
    assert "median_absolute_error" in rmse["notes"][0]["message"]
    (median,) = judge(WILD | {"task": "regression", "rules": [{"metric": "median_absolute_error", "max": 3}]})
    assert (median["verdict"], median["notes"]) == ("pass", [])


def test_an_open_side_does_not_save_a_bad_model():
    (rule,) = judge(WILD | {"task": "regression", "rules": [{"metric": RMSE, "max": 0.5}]})
    assert (rule["verdict"], rule["high"]) == ("fail", None)


@pytest.mark.parametrize("errors", [stats.lognorm(1), stats.t(3)], ids=["lognormal", "t"])
def test_a_good_model_with_a_heavy_tail_passes_on_many_rows(errors):
    request = {"task": "regression", "rules": [{"metric": RMSE, "max": 2 * np.sqrt(errors.moment(2))}]}
    rules = [judge(with_errors(errors.rvs(20_000, random_state=seed)) | request)[0] for seed in range(10)]
    assert [rule["verdict"] for rule in rules].count("pass") >= 8
    assert all(codes(rule) == {"heavy_tail"} for rule in rules)


def test_outliers_that_two_models_share_leave_their_difference_bounded():
    noise = np.random.default_rng(0).normal(size=300)
    models = {"new": {"y_pred": WILD["y_pred"] + 0.1 * noise}, "old": {"y_pred": WILD["y_pred"]}}
    body = {"task": "regression", "y_true": WILD["y_true"], "models": models, "baseline": "old"}
    (rule,) = judge(body | {"rules": [{"metric": "mean_absolute_error", "max_degradation": 0.05}]})
    assert (rule["verdict"], rule["notes"]) == ("pass", [])


def test_a_few_outliers_of_an_otherwise_better_model_widen_its_comparison():
    errors = np.random.default_rng(0).normal(size=300)
    rows, own_errors = with_errors(errors), np.r_[8, 12, 20, 0.5 * errors[3:]]
    models = {"new": {"y_pred": rows["y_true"] - own_errors}, "old": {"y_pred": rows["y_pred"]}}
    body = {"task": "regression", "y_true": rows["y_true"], "models": models, "baseline": "old"}
    (rule,) = judge(body | {"rules": [{"metric": RMSE, "max_degradation": 2}]})
    assert (rule["verdict"], codes(rule)) == ("inconclusive", {"heavy_tail"})


def test_one_heavy_output_of_several_is_enough():
    calm = with_errors(np.random.default_rng(0).normal(size=300))
    body = {name: np.column_stack([calm[name], WILD[name]]) for name in WILD}
    assert bundle("regression", **body | SURE, metrics=[RMSE])["intervals"][RMSE]["high"] is None


def test_a_confident_mistake_widens_the_log_loss():
    rng = np.random.default_rng(0)
    score = expit(2 * rng.normal(size=500))
    true = rng.random(500) < score
    assert codes(bundle(y_true=true, y_score=score, metrics=["log_loss"], **SURE)) == set()
    score[0] = 1 - true[0]
    assert codes(bundle(y_true=true, y_score=score, metrics=["log_loss"], **SURE)) == {"heavy_tail"}


def alike_groups(n_groups):
    """Each group has 100 rows, and about 95 of them are right."""
    true = np.arange(100 * n_groups) % 2
    wrong = np.random.default_rng(0).random(len(true)) < 0.05
    return {"y_true": true, "y_pred": true ^ wrong, "groups": np.arange(len(true)) // 100}


def test_few_groups_pass_a_clearly_good_model_and_say_how_many_a_close_one_needs():
    clear, close = judge(alike_groups(8) | {"rules": [{"metric": "accuracy", "min": limit} for limit in (0.75, 0.9)]})
    assert (clear["verdict"], close["verdict"]) == ("pass", "inconclusive")
    assert codes(close) == {"few_units"}
    more_groups = {name: np.resize(values, 2 * 800) for name, values in alike_groups(8).items()}
    more_groups["groups"] = np.arange(2 * 800) // 100
    assert 1.5 * 800 < close["rows_needed"] <= 2 * 800
    (settled,) = judge(more_groups | {"rules": [{"metric": "accuracy", "min": 0.9}]})
    assert settled["verdict"] == "pass"


def test_one_row_with_most_of_the_weight_bounds_nothing():
    body = with_errors(np.random.default_rng(0).normal(size=300)) | {"sample_weight": [1e4 + 0.5] + [1] * 299}
    reply = bundle("regression", **body | SURE, metrics=[RMSE])
    assert (reply["intervals"][RMSE]["low"], reply["intervals"][RMSE]["high"]) == (0, None)
    assert "few_units" in codes(reply)


def test_a_p_value_follows_the_widened_interval():
    rows = alike_groups(8)
    worse = rows.pop("y_pred") ^ (np.random.default_rng(1).random(800) < 0.08)
    body = rows | {"models": {"old": {"y_pred": worse}, "new": {"y_pred": alike_groups(8)["y_pred"]}}}

    def compared(confidence):
        request = body | {"metrics": ["accuracy"], "confidence": confidence, "random_state": 0}
        return call("compare", request)["comparisons"][0]

    p_value = compared(0.95)["p_value"]
    assert compared(1 - 1.1 * p_value)["low"] > 0 > compared(1 - 0.9 * p_value)["low"]


def test_an_auc_near_one_allows_for_a_badly_ranked_row():
    score = np.r_[np.linspace(0, 1, 500), 0.995, np.linspace(2, 3, 7)]
    reply = bundle(y_true=np.arange(508) >= 500, y_score=score, metrics=["roc_auc"], **SURE)
    assert reply["metrics"]["roc_auc"] > 0.999
    assert reply["intervals"]["roc_auc"]["low"] < 0.95
    assert "small_class" in codes(reply)


def test_the_macro_f_score_of_small_classes_is_covered():
    design, covered = HELD_BACK["60 unlike classes of about 8 rows"], 0
    truth = true_values(design)[0]["f1_macro"]
    for seed in range(100):
        rows, (model, _) = design.draw(np.random.default_rng(seed), design.n)
        reply = bundle(**rows | model | SURE, metrics=["f1_macro"], n_resamples=100)
        covered += reply["intervals"]["f1_macro"]["low"] <= truth <= reply["intervals"]["f1_macro"]["high"]
    assert covered >= 94
    assert "small_class" in codes(reply)
