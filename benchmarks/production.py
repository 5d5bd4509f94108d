"""A model in production: 100 days of predictions and their late labels, in datasets that grew a day at a time."""

import json
import statistics
import tempfile
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from benchmarks import data
from benchmarks.resources import peak_memory
from benchmarks.timing import Caller, duration, encoded, heading, row, scorewell, seconds

N_ROWS, N_DAYS, LONGEST_LAG_DAYS = 20_000_000, 100, 3
FIRST_DAY, LAST_WEEK = datetime(2026, 1, 3), "2026-04-06"
METRICS = ["roc_auc", "precision", "recall", "f1"]
_DAY_US = 86_400_000_000


def _scrambled(numbers):
    """An odd factor maps 64-bit numbers one to one."""
    return numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def _uuids(numbers):
    halves = np.column_stack([_scrambled(numbers), _scrambled(numbers + N_ROWS)])
    digits = pl.Series("id", halves.view("V16").ravel().tolist(), pl.Binary).bin.encode("hex")
    return digits.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


IDS = {"Consecutive integers": np.asarray, "Random 64-bit integers": _scrambled, "UUIDs as text": _uuids}


def write_pieces(folder, as_ids):
    """A file of predictions for each day, and one of the labels that came that day. The newest have yet to come."""
    rows, numbers = data.binary(N_ROWS), np.arange(N_ROWS)
    times = numbers * (N_DAYS * _DAY_US // N_ROWS)
    arrivals = times + np.random.default_rng(0).integers(0, LONGEST_LAG_DAYS * _DAY_US, N_ROWS)
    by_arrival = np.argsort(arrivals)
    ends = np.searchsorted(arrivals[by_arrival], _DAY_US * np.arange(1, N_DAYS + 1))
    for day, (made, came) in enumerate(zip(np.split(numbers, N_DAYS), np.split(by_arrival, ends)[:-1], strict=True)):
        stamps = np.datetime64(FIRST_DAY, "us") + times[made]
        predictions = pl.DataFrame({"id": as_ids(made), "ts": stamps, "y_score": rows["y_score"][made]})
        predictions.write_parquet(folder / f"predictions-{day:03}.parquet", compression="lz4")
        labels = pl.DataFrame({"id": as_ids(came), "y_true": rows["y_true"][came]})
        labels.write_parquet(folder / f"labels-{day:03}.parquet", compression="lz4")


def stored(call, folder, name):
    first, *others = sorted(folder.glob(f"{name}-*"))
    dataset = json.loads(call("/datasets", first.read_bytes(), {}))["id"]
    for piece in others:
        call(f"/datasets/{dataset}/rows", piece.read_bytes(), {})
    return dataset


def weekly_request(call, folder):
    return {
        "dataset": stored(call, folder, "predictions"),
        "join": [{"dataset": stored(call, folder, "labels"), "on": ["id"], "unmatched": "skip"}],
        "slices": [{"column": "ts", "every": "week"}],
        "metrics": METRICS,
        "threshold": 0.5,
        "curves": [],
    }


def by_hand(folder):
    """The metrics of all rows, and then of each week."""

    def measured(rows):
        y_true, y_score = rows["y_true"].to_numpy(), rows["y_score"].to_numpy()
        at_threshold = precision_recall_fscore_support(y_true, y_score >= 0.5, average="binary")
        return [roc_auc_score(y_true, y_score), *at_threshold[:3]]

    predictions, labels = (pd.read_parquet(sorted(folder.glob(f"{name}-*"))) for name in ("predictions", "labels"))
    joined = predictions.merge(labels, on="id")
    return [measured(joined), *(measured(week) for _, week in joined.groupby(joined["ts"].dt.to_period("W")))]


def measure(name, folder):
    with scorewell() as server:
        call = Caller(server)
        request = weekly_request(call, folder)
        whole = partial(call, "/metrics/classification", encoded(request))
        recent = request | {"where": [{"column": "ts", "min": LAST_WEEK}]}
        last_week = partial(call, "/metrics/classification", encoded(recent))
        reply, recent_reply = json.loads(whole()), json.loads(last_week())
        ours, week = (statistics.median(seconds(work) for _ in range(3)) for work in (whole, last_week))
        memory = peak_memory(server)
    expected = []
    theirs = seconds(lambda: expected.extend(by_hand(folder)))
    found = [[part["metrics"][metric] for metric in METRICS] for part in (reply, *reply["slices"], recent_reply)]
    np.testing.assert_allclose(found, [*expected, expected[-1]], rtol=1e-9)
    share = f"{duration(week)}, {week / ours:.0%}"
    row(name, duration(ours), duration(theirs), f"{theirs / ours:.1f}x", share, memory)


def main(kinds=IDS):
    title = f"{N_ROWS:,} predictions, joined to their labels and sliced by week"
    heading(title, "Ids", "Scorewell", "pandas and scikit-learn", "Ratio", "The last week", "Peak memory")
    for name in kinds:
        with tempfile.TemporaryDirectory() as folder:
            write_pieces(Path(folder), IDS[name])
            measure(name, Path(folder))
