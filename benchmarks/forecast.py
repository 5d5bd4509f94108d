"""Forecasts from files to metrics, beside utilsforecast on polars."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import polars as pl

import scorewell
from benchmarks import forecast_peer, timing
from benchmarks.timing import Caller, heading, ratio_row, side_by_side
from tests.servers import BIN, ROOT

N_HISTORY, HORIZON = 120, 12
FIELDS = {"series": "unique_id", "time": "ds", "y_true": "y", "y_pred": "m", "y_lower": "m-lo-80", "y_upper": "m-hi-80"}
FIELDS |= {"level": 80, "season": forecast_peer.SEASON, "metrics": list(forecast_peer.METRICS)}


def tables(n_series):
    rng, length = np.random.default_rng(0), N_HISTORY + HORIZON
    series, step = np.indices((n_series, length)).reshape(2, -1)
    months = pl.date_range(pl.date(2015, 1, 1), pl.date(2030, 1, 1), "1mo", eager=True)
    scale = rng.lognormal(3, 1, n_series)[series]
    expected = scale * (10 + 2 * np.sin(step * np.pi / 6))
    columns = {"y": expected + scale * rng.normal(size=len(step)), "m": expected}
    columns |= {"m-lo-80": expected - 1.28 * scale, "m-hi-80": expected + 1.28 * scale}
    keys = {"unique_id": "item_" + pl.Series(series).cast(pl.String).str.zfill(5), "ds": months.gather(step)}
    whole = pl.DataFrame(keys | {name: values.round(2) for name, values in columns.items()})
    return whole.select("unique_id", "ds", "y"), whole.filter(pl.Series(step >= N_HISTORY)).drop("y")


def write(folder, n_series, suffix, *, shuffled, joined):
    """Actual values and forecasts, as two files or as one."""
    frames = tables(n_series)
    if not joined:
        frames = [frames[0].join(frames[1], on=["unique_id", "ds"], how="left", maintain_order="left")]
    paths = [Path(folder, f"{name}.{suffix}") for name in ("actuals", "forecasts")[: len(frames)]]
    for frame, path in zip(frames, paths, strict=True):
        getattr(frame.sample(fraction=1, shuffle=shuffled, seed=0), f"write_{suffix}")(path)
    return paths


def in_python(paths):
    return scorewell.forecast(data=paths[0], join=paths[1:] or None, **FIELDS)["metrics"]


def over_http(call, paths):
    files = dict(zip(("data", "forecasts"), (path.read_bytes() for path in paths), strict=False))
    built = httpx.Request("POST", "http://host", files=files, data={"request": json.dumps(FIELDS)})
    body, headers = built.read(), {"Content-Type": built.headers["content-type"]}
    return lambda: json.loads(call("/metrics/forecast", body, headers))["metrics"]


def printed(*command):
    return json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)


def in_shell(paths):
    request = paths[0].with_name("request.json")
    request.write_text(json.dumps(FIELDS))
    join = ["--join", paths[1]] if paths[1:] else []
    reply = printed(BIN / "scorewell", "evaluate", "forecast", paths[0], *join, "--request", request, "--json")
    return reply["metrics"]


def compared(name, ours, theirs, rounds):
    found, expected = ours(), theirs()
    for metric, value in expected.items():
        assert np.isclose(found[metric], value, rtol=1e-9), metric
    ratio_row(name, side_by_side(ours, theirs, rounds))


CASES = [
    (n_series, suffix, shuffled, joined)
    for n_series, suffixes in ((10_000, ("parquet", "csv")), (10, ("csv",)))
    for suffix in suffixes
    for joined in (True, False)
    for shuffled in (False, True)
    if n_series > 10 or (joined and not shuffled)
]


def main():
    title = f"Forecasts: {N_HISTORY} months of history and {HORIZON} of forecasts"
    heading(title, "Work", "Scorewell", "utilsforecast", "Ratio")
    with timing.scorewell() as server, tempfile.TemporaryDirectory() as folder:
        for n_series, suffix, shuffled, joined in CASES:
            paths = write(folder, n_series, suffix, shuffled=shuffled, joined=joined)
            files = f"two {suffix} files" if joined else f"one {suffix} file"
            name = f"{n_series:,} series, {files}, {'shuffled' if shuffled else 'sorted'}"
            theirs = partial(forecast_peer.evaluated, paths)
            compared(f"{name}, Python", partial(in_python, paths), theirs, 3)
            compared(f"{name}, HTTP", over_http(Caller(server), paths), theirs, 3)
            if joined and suffix == "csv":
                script = partial(printed, sys.executable, forecast_peer.__file__, *paths)
                compared(f"{name}, command line", partial(in_shell, paths), script, 3)
