"""Intervals over HTTP beside rapidstats in process, and the cost of intervals, slices and resamples."""

import json
from functools import partial

import numpy as np
import rapidstats
from scipy.special import expit, logit

import scorewell as in_process
from benchmarks import data
from benchmarks.resources import peak_memory
from benchmarks.timing import Caller, duration, encoded, heading, ratio_row, row, scorewell, seconds, side_by_side

CLASSES = "/metrics/classification"
SURE = {"confidence": 0.95, "n_resamples": 1000, "random_state": 0}


def beside_rapidstats(call):
    heading("Intervals, 100,000 rows and 1,000 resamples", "Metric", "Scorewell", "rapidstats", "Ratio")
    rows, peer = data.binary(100_000), rapidstats.Bootstrap(iterations=1000, seed=0)
    true, pred, score = rows["y_true"].astype(bool), rows["y_pred"].astype(bool), rows["y_score"]
    scores = {"y_true": rows["y_true"], "y_score": score, "curves": [], "metrics": ["average_precision"]}
    cases = (
        ("average_precision", scores, lambda: peer.average_precision(true, score), 1),
        (
            "f1",
            {"y_true": rows["y_true"], "y_pred": rows["y_pred"]},
            lambda: peer.confusion_matrix(true, pred).fbeta,
            5,
        ),
    )
    for name, body, theirs, rounds in cases:
        ours, found = partial(call, CLASSES, encoded(body | SURE)), []
        interval = json.loads(ours())["intervals"][name]
        timing = side_by_side(ours, lambda theirs=theirs, found=found: found.append(theirs()), rounds)
        assert np.allclose([interval["low"], interval["high"]], found[0][::2], atol=0.002)
        ratio_row("All the usual label metrics" if name == "f1" else "Average precision", timing)


def _default_requests():
    """Each with its name, its computation, the rows of one plain bundle, and the request that has intervals."""
    binary, sure = data.binary(100_000), {"confidence": 0.95}
    for name, family, rows in (
        ("Binary bundle, 100,000 rows", "classification", binary),
        ("Binary bundle, 1,000,000 rows", "classification", data.binary(1_000_000)),
        ("Regression, 100,000 rows", "regression", data.regression(100_000)),
        ("10 classes, 20,000 rows", "classification", data.multiclass(20_000, 10)),
    ):
        yield name, family, family, rows, rows | sure
    noise = np.random.default_rng(data.SEED).normal(0, 0.5, 100_000)
    models = {"old": {"y_score": expit(logit(binary["y_score"]) + noise)}, "new": {"y_score": binary["y_score"]}}
    one, two = {"y_true": binary["y_true"]} | models["new"], {"y_true": binary["y_true"], "models": models}
    rules = [{"metric": name, "max_degradation": 0.01} for name in ("roc_auc", "average_precision", "log_loss", "f1")]
    yield "/compare, two models, 100,000 rows", "classification", "compare", one, two
    yield "/gate with four rules, the same", "classification", "gate", one, two | {"baseline": "old", "rules": rules}


def _all_bounds(reply):
    intervals = reply.get("comparisons") or reply.get("rules") or reply["intervals"].values()
    return np.array([[each["low"], each["high"]] for each in intervals if each["high"] is not None])


def beside_the_plain_bundle(call):
    columns = "Over HTTP", "Against the plain bundle", "In Python", "Against the plain bundle"
    heading("Default intervals", "Request", *columns)
    for name, family, computation, rows, body in _default_requests():
        path = f"/metrics/{family}" if computation == family else f"/{computation}"
        served = partial(call, f"/metrics/{family}", encoded(rows)), partial(call, path, encoded(body))
        local = partial(getattr(in_process, family), **rows), partial(getattr(in_process, computation), **body)
        found = _all_bounds(json.loads(served[1]()))
        resampled = _all_bounds(json.loads(call(path, encoded(body | SURE | {"n_resamples": 200}))))
        # So few resamples place a bound only to about a twentieth of the width.
        assert (np.abs(found - resampled) < 0.25 * np.diff(found)).all(), name
        timings = [side_by_side(*pair, 7) for pair in (served, local)]
        row(name, *(cell for _, took, ratio in timings for cell in (duration(took), f"{ratio:.1f}x")))


def at_scale(call):
    heading("1,000,000 rows", "Request", "Time", "Against the plain bundle")
    rows = data.binary(1_000_000)
    plain = partial(call, CLASSES, encoded(rows))
    scores, other = {"y_true": rows["y_true"], "y_score": rows["y_score"]}, {"y_score": rows["y_score"].round(2)}
    models = {"y_true": rows["y_true"], "models": {"a": other, "b": {"y_score": rows["y_score"]}}}
    rule = {"maximize": "recall", "subject_to": [{"metric": "precision", "min": 0.9}]}
    for name, path, body in (
        ("200 slices", CLASSES, rows | {"slices": {"shop": np.arange(1_000_000) % 200}}),
        ("DeLong interval", CLASSES, scores | SURE | {"metrics": ["roc_auc"]}),
        ("DeLong comparison", "/compare", models | {"metrics": ["roc_auc"]}),
        ("Threshold with cross-validation", "/thresholds", scores | rule),
    ):
        _, took, ratio = side_by_side(plain, partial(call, path, encoded(body)), 5)
        row(name, duration(took), f"{ratio:.1f}x")


def memory():
    heading("Average precision of 100,000 rows", "Resamples", "Time", "Peak memory")
    with scorewell() as server:
        for n_resamples in (100, 1000, 10_000):
            body = encoded(data.binary(100_000) | SURE | {"metrics": ["average_precision"], "n_resamples": n_resamples})
            row(f"{n_resamples:,}", duration(seconds(partial(Caller(server), CLASSES, body))), peak_memory(server))


def main():
    with scorewell() as server:
        beside_rapidstats(Caller(server))
        beside_the_plain_bundle(Caller(server))
        at_scale(Caller(server))
    memory()
