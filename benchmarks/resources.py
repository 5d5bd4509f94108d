"""Memory, growth with the number of rows, and latency under load."""

import io
import json
import re
import statistics
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from sklearn.metrics import roc_auc_score

from benchmarks import data
from benchmarks.timing import Caller, duration, encoded, form, hand_written, heading, row, scorewell, seconds
from scorewell.services.families.table import family_of_task
from tests.servers import Server, wait_for

CLASSES = "/metrics/classification"


def peak_memory(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return f"{int(re.search(r'VmHWM:.*?([0-9]+)', status)[1]) * 1024 / 1e6:,.0f} MB"


def memory():
    heading("Peak memory of the web process", "Request", "Scorewell", "Hand-written")
    body = encoded(data.binary(1_000_000))
    with scorewell() as server, hand_written() as peer:
        for _ in range(3):
            Caller(server)(CLASSES, body)
            Caller(peer)("/binary", body)
        row("Binary bundle, 1,000,000 rows of JSON", peak_memory(server), peak_memory(peer))
    rows, file = data.binary(20_000_000), io.BytesIO()
    pl.DataFrame(rows).write_parquet(file)
    sent, replies = form(file.getvalue()), []
    with scorewell() as server:
        took = seconds(lambda: replies.append(Caller(server)(CLASSES, *sent)))
        assert abs(json.loads(replies[0])["metrics"]["roc_auc"] - roc_auc_score(rows["y_true"], rows["y_score"])) < 1e-9
        row("Binary bundle, 20,000,000 rows of Parquet", f"{peak_memory(server)}, in {duration(took)}", "")


def idle_memory():
    heading("An idle server and its workers (PSS)", "Workers", "After the start", "After searches", "First search")
    rows = data.multiclass(500, 10)
    body = {"X": rows["y_score"], "y": rows["y_true"], "estimator": {"name": "LogisticRegression"}}
    scores, search = set(), encoded(body | {"param_grid": {"C": [0.01, 0.1, 1, 10]}})
    for n_workers in (2, 16):
        with tempfile.TemporaryDirectory() as folder, Server(folder, workers=n_workers) as server:
            at_start = _memory_at_rest(server)
            started = time.perf_counter()
            jobs = [server.search(content=search)]
            first_s = time.perf_counter() - started
            jobs += [server.search(content=search) for _ in range(3)]
            scores.update(job["result"]["best_score"] for job in jobs)
            row(n_workers, at_start, _memory_at_rest(server), duration(first_s))
    assert len(scores) == 1


def _memory_at_rest(server):
    wait_for(lambda: len(server.children) == 1, "only the workers' template to be left")
    processes = [psutil.Process(server.process.pid), *server.children]
    wait_for(lambda: all(process.cpu_percent(0.5) < 3 for process in processes), "the libraries to load")
    return f"{sum(process.memory_full_info().pss for process in processes) / 1e6:,.0f} MB"


def _multilabel(n):
    rows = data.multiclass(n, 10)
    y_true = np.eye(10, dtype=int)[rows["y_true"]]
    y_true[::3, 0] = 1  # With one label in every row, this would be one-hot multiclass input.
    return {"y_true": y_true, "y_score": rows["y_score"]}


SHAPES = {
    "Binary": ("binary", 50_000, data.binary),
    "Binary, weighted": ("binary", 50_000, lambda n: data.binary(n) | {"sample_weight": 1 + np.arange(n) % 7 / 4}),
    "Binary, all scores tied": ("binary", 50_000, lambda n: data.binary(n) | {"y_score": np.full(n, 0.5)}),
    "1,000 classes": ("multiclass", 500, lambda n: data.multiclass(n, 1000) | {"labels": list(range(1000))}),
    "Multilabel, 10 labels": ("multilabel", 10_000, _multilabel),
    "Regression": ("regression", 50_000, data.regression),
    "Clustering": ("clustering", 50_000, lambda n: {"y_true": np.arange(n) % 97, "y_pred": np.arange(n) ** 2 % 211}),
}


def growth(server):
    heading("Time for ten times the rows, each metric alone", "Input", "Rows", "Median growth", "Worst growth")
    call = Caller(server)
    for shape, (task, n, make) in SHAPES.items():
        bodies, growths = [encoded(make(size))[:-1] for size in (n, 10 * n)], {}
        family = family_of_task(task)
        for metric in (metric for metric in family.metrics if task in metric.tasks):
            options = encoded({"metrics": [metric.name]} | ({"curves": []} if family.name == "classification" else {}))
            calls = [partial(call, f"/metrics/{family.name}", body + b"," + options[1:]) for body in bodies]
            growths[metric.name] = statistics.median(seconds(calls[1]) / seconds(calls[0]) for _ in range(3))
        worst = max(growths, key=growths.get)
        row(
            shape,
            f"{n:,} to {10 * n:,}",
            f"{statistics.median(growths.values()):.1f}x",
            f"{growths[worst]:.1f}x, `{worst}`",
        )


def under_load(server, for_seconds=15):
    heading("While 1,000,000-row requests and a search run", "Request", "Median", "99th percentile")
    rows = data.multiclass(5000, 10)
    estimator = {"name": "GradientBoostingClassifier", "params": {"n_estimators": 10**5}}
    job = server.post(
        "/search", content=encoded({"X": rows["y_score"], "y": rows["y_true"], "estimator": estimator}), status=202
    )
    large, small, end = encoded(data.binary(1_000_000)), encoded(data.binary(100)), time.monotonic() + for_seconds

    def load(call):
        while time.monotonic() < end:
            call(CLASSES, large)

    loaders = [threading.Thread(target=load, args=[Caller(server)]) for _ in range(2)]
    for loader in loaders:
        loader.start()
    call, times = Caller(server), []
    while time.monotonic() < end:
        times.append([seconds(partial(call, "/health")), seconds(partial(call, CLASSES, small))])
        time.sleep(0.01)
    for loader in loaders:
        loader.join()
    server.post(f"/search/{job['id']}/cancel")
    for name, (median, tail) in zip(("/health", "100 rows"), np.quantile(times, [0.5, 0.99], axis=0).T, strict=True):
        row(name, duration(median), duration(tail))


def main():
    idle_memory()
    memory()
    with scorewell() as server:
        growth(server)
        under_load(server)
