"""On many rows, every metric's interval comes from the derivative of its own formula."""

import numpy as np
import pytest
from scipy import stats

from scorewell.services.metrics.traced import NoDerivative, Traced, derivative
from tests.contracts.test_intervals import TASKS
from tests.contracts.test_intervals import rows as any_rows
from tests.helpers import METRICS, answer, bundle, call, close, codes

N = 3000
SURE = {"confidence": 0.95, "random_state": 0}
SAMPLINGS = {
    "plain": {},
    "weights": {"sample_weight": 1 + np.arange(N) % 7},
    "counts": {"sample_weight": 1 + np.arange(N) % 7, "weights_are": "counts"},
    "groups": {"groups": np.arange(N) // 6},
}
# A largest gap has no derivative, and noise alone raises a calibration error.
ALWAYS_RESAMPLED = {"ks_statistic", "expected_calibration_error"}
Z = stats.norm.ppf(0.975)


def rows(task, n):
    """Without a heavy tail."""
    body = any_rows(task, n)
    return {name: np.sqrt(array) for name, array in body.items()} if task == "regression" else body


def family(task):
    return "regression" if task == "regression" else "classification"


def names_of(task):
    left_out = {"max_error", "top_k_accuracy"} if task in ("binary", "regression") else set()
    return [name for name, metric in METRICS.items() if task in metric.tasks and name not in left_out]


def methods(reply):
    return {name: interval["method"] for name, interval in reply["intervals"].items()}


def resampled(reply):
    return {name for name, method in methods(reply).items() if method == "bootstrap"}


def two_models(task, n=N):
    body, rng = rows(task, n), np.random.default_rng(1)
    true = body.pop("y_true")
    ((field, new),) = body.items()
    # The old model has the outputs of other rows in a tenth of them.
    old = new[np.where(rng.random(n) < 0.1, rng.permutation(n), np.arange(n))]
    return {"y_true": true, "task": family(task), "models": {"old": {field: old}, "new": {field: new}}}


def assert_alike(fast, careful, name, noise=0.12):
    """Within the noise of the resamples, as a share of the width."""
    slack = noise * (careful["high"] - careful["low"])
    assert (fast["low"], fast["high"]) == pytest.approx((careful["low"], careful["high"]), abs=slack), name


@pytest.mark.parametrize("task", TASKS)
def test_derivatives_equal_finite_differences(task, monkeypatch):
    rng, names = np.random.default_rng(0), set(names_of(task)) - ALWAYS_RESAMPLED
    # These hold a quantile, whose slope is that of the distribution and not of the rows.
    names = sorted(names - {"median_absolute_error", "d2_absolute_error_score", "d2_pinball_score"})
    model = answer(family(task), rows(task, 200) | {"metrics": names}).findings.rows
    weights, nudge = 1 + rng.random(200), 1e-6 * rng.normal(size=200)
    for name in names:
        formula, traced = METRICS[name].formula, Traced(weights[None])
        with np.errstate(all="ignore"):
            slopes = derivative(formula(model.reweighted(traced)), traced)
            up, down = (formula(model.reweighted(weights + side * nudge)) for side in (1, -1))
        assert slopes @ nudge == pytest.approx((up - down) / 2, rel=1e-5), name


@pytest.mark.parametrize("use", [np.sin, np.sort, np.asarray, lambda w: w.max(-1), lambda w: np.diff(w, 2)])
def test_an_operation_without_a_rule_is_not_passed_over(use):
    with pytest.raises(NoDerivative):
        use(Traced(np.ones((1, 5))))


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("task", TASKS)
def test_intervals_are_those_of_the_bootstrap(task, sampling):
    body = rows(task, N) | SAMPLINGS[sampling] | SURE | {"metrics": names_of(task)}
    fast, careful = bundle(family(task), **body), bundle(family(task), **body, n_resamples=1000)
    assert resampled(fast) == ALWAYS_RESAMPLED & set(names_of(task))
    assert "influence" not in methods(careful).values()
    for name in resampled(careful):
        assert_alike(fast["intervals"][name], careful["intervals"][name], name)


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("task", TASKS)
def test_differences_are_those_of_the_bootstrap(task, sampling):
    body = two_models(task) | SAMPLINGS[sampling] | SURE
    fast, careful = (call("compare", body | more)["comparisons"] for more in ({}, {"n_resamples": 1000}))
    assert "paired_influence" in {each["method"] for each in fast}
    for one, other in zip(fast, careful, strict=True):
        assert_alike(one, other, one["metric"])


def test_a_mean_gets_the_t_interval_and_a_difference_the_paired_t_test():
    # The sizes of the errors lie evenly around their mean, so that they have no skew.
    rng = np.random.default_rng(0)
    old, new = (2.0 + shift + np.r_[half, -half] for shift, half in zip((0, 0.03), rng.random((2, N)), strict=True))
    models = {"old": {"y_pred": old}, "new": {"y_pred": new}}
    body = {"task": "regression", "y_true": np.zeros(2 * N), "models": models, "metrics": ["mean_absolute_error"]}
    reply, test = call("compare", body), stats.ttest_rel(new, old)
    (found,), own = reply["comparisons"], reply["models"]["new"]["intervals"]["mean_absolute_error"]
    assert [found["low"], found["high"], found["p_value"]] == close([*test.confidence_interval(), test.pvalue])
    assert [own["low"], own["high"]] == close(list(stats.ttest_1samp(new, 0).confidence_interval()))


def test_a_p_value_is_the_level_at_which_the_interval_reaches_zero():
    rng = np.random.default_rng(0)
    models = {"old": {"y_pred": rng.normal(size=N)}, "new": {"y_pred": rng.exponential(0.75, N)}}
    body = {"task": "regression", "y_true": np.zeros(N), "models": models, "metrics": ["mean_absolute_error"]}
    (found,) = call("compare", body)["comparisons"]
    (at_p,) = call("compare", body | {"confidence": 1 - found["p_value"]})["comparisons"]
    assert found["method"] == "paired_influence"
    assert at_p["high"] == pytest.approx(0, abs=1e-5)


def test_f1_has_the_variance_of_its_closed_form():
    tp, fn, fp, _ = counts = [1_800_000, 200_000, 900_000, 17_100_000]
    body = {"y_true": [1, 1, 0, 0], "y_pred": [1, 0, 1, 0], "sample_weight": counts, "weights_are": "counts"}
    found = bundle(**body, metrics=["f1"], **SURE)["intervals"]["f1"]
    # F1 is 2J / (1 + J), and Jaccard's J is a binomial proportion.
    jaccard = tp / (tp + fn + fp)
    error = np.sqrt(jaccard * (1 - jaccard) / (tp + fn + fp)) * 2 / (1 + jaccard) ** 2
    assert found["high"] - found["low"] == pytest.approx(2 * Z * error, rel=1e-3)


@pytest.mark.parametrize("decimals", [9, 2])
def test_a_median_lies_between_the_order_statistics_of_the_sign_test(decimals):
    errors = np.random.default_rng(0).exponential(size=N).round(decimals)
    reply = bundle("regression", y_true=np.zeros(N), y_pred=errors, **SURE)
    found, exact = reply["intervals"]["median_absolute_error"], stats.quantile_test(errors).confidence_interval()
    assert found["method"] == "order_statistics"
    assert [found["low"], found["high"]] == pytest.approx(list(exact), abs=0.002)


def test_a_median_deep_in_a_tie_has_no_interval():
    reply = bundle("regression", y_true=np.zeros(N), y_pred=np.arange(N) % 3, **SURE)
    assert reply["intervals"]["median_absolute_error"] is None
    assert "no_variation" in codes(reply)


@pytest.mark.parametrize(
    ("n", "more", "method"),
    [
        (1999, {}, "bootstrap"),
        (2000, {}, "influence"),
        (2000, {"n_resamples": None}, "influence"),
        (2000, {"n_resamples": 1000}, "bootstrap"),
        (N, {"groups": np.arange(N) % 90}, "bootstrap"),
        (N, {"groups": np.arange(N) % 150}, "influence"),
        (N, {"sample_weight": np.where(np.arange(N) < 20, 1000, 1)}, "bootstrap"),
    ],
)
def test_few_rows_or_units_and_n_resamples_get_the_bootstrap(n, more, method):
    assert methods(bundle(**rows("binary", n), **more, **SURE))["brier_score"] == method


def test_a_rare_class_keeps_the_bootstrap_for_the_metrics_that_rest_on_it():
    body = rows("multiclass", N)
    kept = (body["y_true"] < 3) | (np.arange(N) < 40)
    found = methods(bundle(**{name: array[kept] for name, array in body.items()}, **SURE))
    assert found["recall_macro"] == found["roc_auc_ovr"] == "bootstrap"
    assert found["log_loss"] == found["roc_auc_ovr_weighted"] == found["cohen_kappa"] == "influence"


@pytest.mark.parametrize("n_mistakes", [0, 10])
def test_few_mistakes_keep_the_bootstrap(n_mistakes):
    true = np.arange(N) % 2
    found = bundle(y_true=true, y_pred=true ^ (np.arange(N) < n_mistakes), **SURE)["intervals"]["f1"]
    assert found["method"] == "bootstrap"
    assert found["low"] < found["high"]


def test_a_sampled_class_without_false_alarms_keeps_the_bootstrap():
    true = np.arange(N) % 2
    body = {"y_true": true, "y_pred": true * (np.arange(N) > 600), "sample_weight": np.where(true, 1, 100)}
    assert methods(bundle(**body, **SURE))["f1"] == "bootstrap"


def test_average_precision_keeps_the_bootstrap_while_a_sampled_class_is_rare_at_the_top():
    true = np.arange(2 * N) % 2
    score = np.random.default_rng(0).normal(1.8 * true)
    body = {"y_true": true, "y_score": score, "sample_weight": np.where(true, 1, 20), "metrics": ["average_precision"]}
    assert bundle(**body, **SURE)["intervals"] == bundle(**body, **SURE, n_resamples=1000)["intervals"]


@pytest.mark.parametrize("groups", [None, np.arange(N) // 3])
@pytest.mark.parametrize("outlier", [9, 1000])
def test_a_heavy_tail_keeps_the_bootstrap_and_its_allowance(outlier, groups):
    rng = np.random.default_rng(0)
    true = rng.normal(0, 3, N)
    body = {"y_true": true, "y_pred": true + np.r_[outlier, rng.normal(size=N - 1)], "groups": groups} | SURE
    found, asked = bundle("regression", **body), bundle("regression", **body, n_resamples=4000)
    assert resampled(found) >= {"mean_squared_error", "root_mean_squared_error", "r2", "mean_absolute_percentage_error"}
    assert codes(found) == codes(asked)
    for name in resampled(found):
        one, other = found["intervals"][name], asked["intervals"][name]
        assert (one["high"] is None, one["low"] is None) == (other["high"] is None, other["low"] is None)
        if None not in other.values():
            assert_alike(one, other, name, noise=0.2)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_the_unit_of_errors_changes_no_verdict(scale):
    body = {name: array[:, 0] for name, array in rows("regression", N).items()}
    scaled = bundle("regression", **{name: scale * array for name, array in body.items()}, **SURE)["intervals"]
    for name, interval in bundle("regression", **body, metrics=["mean_absolute_error"], **SURE)["intervals"].items():
        assert_alike({side: scaled[name][side] / scale for side in ("low", "high")}, interval, name)


def test_each_slice_and_each_rule_gets_the_method_of_its_own_rows():
    body = two_models("binary", 2 * N) | {"slices": {"shop": np.arange(2 * N) < 500}} | SURE
    rule = {"metric": "average_precision", "max_degradation": 0.01, "per_slice": True}
    (checked,) = call("gate", body | {"baseline": "old", "rules": [rule]})["rules"]
    found = {check["n_samples"]: check["method"] for check in checked["slices"]}
    assert found == {500: "paired_bootstrap", 2 * N - 500: "paired_influence"}
    assert checked["verdict"] == "pass"


@pytest.mark.parametrize("n_mistakes", [0, 6])
def test_a_nearly_perfect_ranking_keeps_the_doubt_of_the_prior_rows(n_mistakes):
    rng, true = np.random.default_rng(0), np.arange(N) % 3
    top = (true + (np.arange(N) < n_mistakes)) % 3
    body = {"y_true": true, "y_score": rng.random((N, 3)) + 2 * np.eye(3)[top], "metrics": ["roc_auc_ovr"]} | SURE
    found, asked = (bundle(**body, n_resamples=count)["intervals"]["roc_auc_ovr"] for count in (None, 2000))
    assert found["method"] == "bootstrap"
    assert_alike(found, asked, "roc_auc_ovr", noise=0.2)


def test_the_two_ways_to_trace_a_ranking_agree_on_tied_scores():
    """A lone model's rows are merged into runs, and a compared one's are not."""
    body = rows("binary", N)
    true, score = body["y_true"], body["y_score"].round(2)
    asked = {"y_true": true, "pos_label": 0, "metrics": ["roc_auc", "average_precision"]} | SURE
    compared = call("compare", asked | {"models": {"a": {"y_score": 1 - score}, "b": {"y_score": score}}})
    for name, interval in bundle(**asked, y_score=1 - score)["intervals"].items():
        other = compared["models"]["a"]["intervals"][name]
        assert [interval["low"], interval["high"]] == close([other["low"], other["high"]])
