"""Every classification and regression metric has an interval, under every kind of sampling."""

import numpy as np
import pytest

from benchmarks.designs import DESIGNS, ORDINARY
from benchmarks.simulation import simulate
from tests.helpers import METRICS, bundle, close

TASKS = ("binary", "multiclass", "multilabel", "regression")


def rows(task, n, seed=0):
    rng = np.random.default_rng(seed)
    if task == "regression":
        true = rng.lognormal(1, 0.4, (n, 2))
        return {"y_true": true, "y_pred": true * rng.lognormal(0, 0.2, (n, 2))}
    true = rng.integers(0, 2, (n, 4)) if task == "multilabel" else rng.integers(0, 2 if task == "binary" else 4, n)
    score = rng.random((n, 4)) + 0.5 * (true if task == "multilabel" else np.eye(4)[true])
    if task == "binary":
        return {"y_true": true, "y_score": score[:, 1] / score[:, :2].sum(1)}
    return {"y_true": true, "y_score": score / (1.5 if task == "multilabel" else score.sum(1, keepdims=True))}


def with_intervals(task, body):
    names = [
        name
        for name, metric in METRICS.items()
        if task in metric.tasks and (task, name) != ("binary", "top_k_accuracy")
    ]
    family = "regression" if task == "regression" else "classification"
    return bundle(family, **body, metrics=names, confidence=0.95, random_state=1, n_resamples=400)


def widths(reply):
    return {
        name: i["high"] - i["low"] for name, i in reply["intervals"].items() if name not in ("max_error", "n_correct")
    }


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("sampling", [{}, {"sample_weight": np.arange(300) % 7}, {"groups": np.arange(300) // 6}])
def test_intervals_hold_the_value_stay_in_range_and_repeat(task, sampling):
    reply = with_intervals(task, rows(task, 300) | sampling)
    for name, value in reply["metrics"].items():
        low, high = reply["intervals"][name]["low"], reply["intervals"][name]["high"] or np.inf
        assert METRICS[name].range[0] <= low <= value <= high <= METRICS[name].range[1], name
        assert low < high, name
    assert with_intervals(task, rows(task, 300) | sampling) == reply


@pytest.mark.parametrize("task", TASKS)
def test_copies_in_a_group_and_the_unit_of_weights_add_no_certainty(task):
    body = rows(task, 200)
    plain = widths(with_intervals(task, body))
    copies = {name: np.repeat(array, 9, axis=0) for name, array in body.items()}
    grouped = widths(with_intervals(task, copies | {"groups": np.arange(1800) // 9}))
    assert grouped == pytest.approx(plain, rel=0.4)
    assert widths(with_intervals(task, copies))[next(iter(plain))] < 0.45 * next(iter(plain.values()))
    assert widths(with_intervals(task, body | {"sample_weight": np.full(200, 1e6)})) == close(plain, 1e-6)


@pytest.mark.parametrize("groups", [None, np.arange(20) // 2])
@pytest.mark.parametrize(("task", "right"), [("binary", True), ("binary", False), ("multiclass", True)])
def test_a_small_sample_without_exceptions_is_never_certain(task, groups, right):
    size = 2 if task == "binary" else 4
    true = np.arange(20) % size
    score = np.eye(size)[true if right else (true + 1) % size] * 0.8 + 0.2 / size
    reply = with_intervals(task, {"y_true": true, "y_score": score, "groups": groups})
    found = {name: interval for name, interval in reply["intervals"].items() if reply["metrics"][name] is not None}
    assert [name for name, interval in found.items() if interval["high"] - interval["low"] < 0.02] == []


@pytest.mark.parametrize(
    ("name", "n_resamples"),
    [
        *((name, 200) for name, design in ORDINARY.items() if design.task == "binary"),
        ("Weighted, 2,000 rows", None),
        ("Regression, 2,000 rows", None),
    ],
)
def test_coverage(name, n_resamples):
    # A short run: one metric's share has a standard error of 2 points. `make bench` has the long one.
    found = simulate(DESIGNS[name], n_trials=120, n_resamples=n_resamples)
    for kind in ("level", "difference"):
        assert min(found[kind].values()) >= 0.88
        assert 0.92 <= np.mean(list(found[kind].values())) <= 0.985
    assert np.mean(list(found["gate"].values())) <= 0.05


def test_an_average_over_many_small_classes_is_wide_or_null():
    rng, covered = np.random.default_rng(0), 0
    true = np.arange(500) % 100
    for seed in range(150):
        body = {"y_true": true, "y_pred": np.where(rng.random(500) < 0.7, true, (true + 1) % 100)}
        reply = bundle(**body, metrics=["balanced_accuracy"], confidence=0.95, random_state=seed, n_resamples=200)
        covered += (
            reply["intervals"]["balanced_accuracy"]["low"] <= 0.7 <= reply["intervals"]["balanced_accuracy"]["high"]
        )
    assert covered >= 0.92 * 150
    assert bundle(y_true=true[:200], y_pred=true[:200], confidence=0.95)["intervals"]["f1_macro"] is None
