"""Intervals over HTTP beside rapidstats in process, and the cost of slices and resamples."""

import json
from functools import partial

import numpy as np
import rapidstats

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
        at_scale(Caller(server))
    memory()
