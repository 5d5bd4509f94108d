"""Dask beside the local pool, and how many tasks one replica can dispatch and record."""

import json
import shutil
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import psutil

from benchmarks.search import ADULT_SEARCH
from benchmarks.timing import duration, heading, row, scorewell, seconds
from tests.helpers import QUICK
from tests.programs import Dask, Postgres
from tests.servers import SHARED_DATA

N_TASKS = 2000
# One fit a fold cannot be batched, so each is a task of its own.
TINY_TASKS = QUICK | {
    "estimator": {"name": "DummyClassifier"},
    "cv": {"strategy": "repeated_kfold", "n_repeats": N_TASKS // 5},
    "refit": False,
}


def on_dask(stack, n_workers, **settings):
    dask = stack.enter_context(closing(Dask(Path(stack.enter_context(tempfile.TemporaryDirectory())))))
    for _ in range(n_workers):
        dask.add_worker()
    return stack.enter_context(scorewell(dask_address=dask.address, workers="", **settings))


def adult():
    heading("The Adult grid on Dask", "Engine", "Time", "Against the local pool")
    sent = {"files": {"data": (SHARED_DATA / "adult.csv").read_bytes()}, "data": {"request": json.dumps(ADULT_SEARCH)}}
    times, scores = [], []
    for name, n_workers in (("Local pool, 2 workers", 0), ("Dask, 2 workers", 2), ("Dask, 1 worker", 1)):
        with ExitStack() as stack:
            server = on_dask(stack, n_workers) if n_workers else stack.enter_context(scorewell())
            times.append(seconds(lambda server=server: scores.append(server.search(**sent)["result"]["best_score"])))
        overhead = times[-1] / times[0] - 1
        row(name, duration(times[-1]), f"{overhead:+.0%}")
    assert len(set(scores)) == 1


def dispatch():
    heading(f"{N_TASKS:,} tiny tasks", "Store and engine", "Tasks a second", "Replica's CPU time a task")
    for name in ("SQLite, local pool", "PostgreSQL, Dask"):
        with ExitStack() as stack:
            if name.startswith("SQLite"):
                server = stack.enter_context(scorewell())
            elif shutil.which("initdb") or list(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
                server = on_dask(stack, 2, database_url=stack.enter_context(closing(Postgres())).new_database())
            else:
                row(name, "skipped: PostgreSQL is not installed", "")
                continue
            process = psutil.Process(server.process.pid)
            before, took = sum(process.cpu_times()[:2]), seconds(lambda server=server: server.search(TINY_TASKS))
            row(name, f"{N_TASKS / took:,.0f}", duration((sum(process.cpu_times()[:2]) - before) / N_TASKS))


def main():
    if (SHARED_DATA / "adult.csv").exists():
        adult()
    dispatch()
