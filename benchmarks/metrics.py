"""The metric endpoints beside the hand-written service, and the AUC beside specialist libraries."""

import io
import json
import math
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import polars as pl
import rapidstats
import scors

from benchmarks import data
from benchmarks.timing import (
    JSON,
    Caller,
    encoded,
    form,
    hand_written,
    heading,
    ratio_row,
    row,
    scorewell,
    side_by_side,
)
from scorewell.services.families.classification.sweep import SortedScores, Sweep

CLASSES = "/metrics/classification"


def check_same(ours, theirs):
    ours, theirs = json.loads(ours), json.loads(theirs)
    assert ours.get("metrics", {}).keys() == theirs.get("metrics", {}).keys()
    for name, value in theirs.get("metrics", {}).items():
        assert math.isclose(ours["metrics"][name], value, rel_tol=1e-9), name
    for key in ("confusion_matrix", "splits"):
        assert ours.get(key) == theirs.get(key), key


def as_file(rows, write):
    buffer = io.BytesIO()
    write(pl.DataFrame(rows), buffer)
    return form(buffer.getvalue())


def requests_a_second(server, path, body, n_callers=4, seconds=3):
    def keep_calling(_):
        call, count, end = Caller(server), 0, time.perf_counter() + seconds
        while time.perf_counter() < end:
            call(path, body)
            count += 1
        return count

    with ThreadPoolExecutor(n_callers) as callers:
        return sum(callers.map(keep_calling, range(n_callers))) / seconds


def over_http(server, peer):
    call, call_peer = Caller(server), Caller(peer)

    def compare(name, path, peer_path, rows, rounds, sent=None):
        body = encoded(rows)
        ours, theirs = partial(call, path, *(sent or (body, JSON))), partial(call_peer, peer_path, body)
        check_same(ours(), theirs())
        ratio_row(name, side_by_side(ours, theirs, rounds, calls=20 if len(body) < 10**6 else 1))

    heading("Metrics over HTTP", "Request", "Scorewell", "Hand-written", "Ratio")
    for n, rounds in ((100, 9), (10_000, 7), (1_000_000, 5)):
        compare(f"Binary bundle with curves, {n:,} rows", CLASSES, "/binary", data.binary(n), rounds)
    rows = data.binary(1_000_000)
    for name, write in (("Parquet", pl.DataFrame.write_parquet), ("Arrow", pl.DataFrame.write_ipc)):
        compare(f"The same as {name}, against the peer's JSON", CLASSES, "/binary", rows, 5, as_file(rows, write))
    compare("The same as CSV", CLASSES, "/binary", rows, 5, as_file(rows, pl.DataFrame.write_csv))
    for n, n_classes in ((300, 5), (100_000, 10), (5_000, 100)):
        name = f"{n_classes} classes with a score matrix, {n:,} rows"
        compare(name, CLASSES, "/multiclass", data.multiclass(n, n_classes), 5)
    compare("String labels, 500,000 rows", CLASSES, "/strings", data.strings(500_000), 5)
    for n, rounds in ((100, 9), (10_000, 7), (1_000_000, 5)):
        compare(f"Regression, {n:,} rows", "/metrics/regression", "/regression", data.regression(n), rounds)
    folds = {"y": data.binary(500_000)["y_true"], "cv": {"strategy": "stratified_kfold"}}
    compare("Stratified 5-fold splits, 500,000 rows", "/splits", "/splits", folds, 5)

    body = encoded(data.binary(100))
    rates = [(requests_a_second(server, CLASSES, body), requests_a_second(peer, "/binary", body)) for _ in range(3)]
    ratio = statistics.median(ours / theirs for ours, theirs in rates)
    medians = (f"{statistics.median(each):,.0f}/s" for each in zip(*rates, strict=True))
    row("Binary bundle, 100 rows, 4 callers", *medians, f"{ratio:.1f}x")


def in_process():
    heading("Exact AUC of 1,000,000 rows, in process", "Scores, peer", "Scorewell", "Peer", "Ratio")
    rows = data.binary(1_000_000)
    true = rows["y_true"].astype(bool)
    kinds = {"Probabilities": rows["y_score"], "Signed": rows["y_score"] - 0.4, "Tied": rows["y_score"].round(3)}
    kinds["Single precision"] = rows["y_score"].astype("float32").astype(float)
    for kind, score in kinds.items():

        def ours(score=score):
            return Sweep(SortedScores(score, true, keep_order=False), None).auc

        for name, peer in (("scors", scors.roc_auc), ("rapidstats", rapidstats.metrics.roc_auc)):
            assert math.isclose(ours(), peer(true, score), rel_tol=1e-9)
            ratio_row(f"{kind}, {name}", side_by_side(ours, partial(peer, true, score), 15))


def main():
    with scorewell() as server, hand_written() as peer:
        over_http(server, peer)
    in_process()
