"""Small things that many tests need."""

import json
import os
import re
import shlex
import shutil
from contextlib import suppress

import numpy as np
import psutil
import pytest

from scorewell.services.computations import COMPUTATIONS
from scorewell.services.families.choosing import all_metrics
from scorewell.services.inputs.body import parse
from scorewell.services.inputs.source import Source
from scorewell.services.limits import Limits
from scorewell.services.reports.json import dumps
from tests.servers import ROOT, SHARED_DATA, workers_among

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("docs/guides/*.md"))]
CONSOLE_COMMANDS = [line for page in PAGES for line in re.findall(r"^\$ (.+)", page.read_text(), re.MULTILINE)]
# Ranking has a precision and a recall of its own, and its oracles are in tests/ranking. Those of the
# metrics that only forecasts have are in tests/forecast.
METRICS = {metric.name: metric for metric in all_metrics() if metric.tasks[0] not in ("ranking", "forecast")}


def plain(value):
    """With numpy arrays as lists."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def answer(name, body):
    """A computation without HTTP around it."""
    computation, limits = COMPUTATIONS[name], Limits()
    request = parse(json.dumps(plain(body)).encode(), computation.request, limits)
    return computation.run(request, Source(limits))


def call(name, body):
    """Its reply, which must fit the schema that the API publishes."""
    reply = dumps(answer(name, body).reply)
    COMPUTATIONS[name].reply.model_validate_json(reply)
    return json.loads(reply)


def bundle(task="classification", **body):
    return call(task, body)


def codes(reply):
    return {note["code"] for note in reply["notes"]}


def close(expected, tolerance=1e-9):
    return pytest.approx(expected, rel=tolerance, abs=tolerance)


def digits(expected):
    """Equal to the digits shown, where these are at least six."""
    return pytest.approx(expected, abs=6e-7)


def shared_file(name):
    if not (SHARED_DATA / name).exists():
        pytest.skip(f"{name} is public data that is kept beside the project, in ../shared/data")
    return SHARED_DATA / name


def fold_scores(job, name):
    return np.array([candidate["scores"][name]["folds"] for candidate in job["result"]["candidates"]], float)


def peer_scores(search, name="score", kind="test"):
    return np.column_stack([search.cv_results_[f"split{fold}_{kind}_{name}"] for fold in range(search.n_splits_)])


def documented(start, changes=None):
    """The words of the docs' one console command that starts so, with this test's own paths and ports."""
    (line,) = (line for line in CONSOLE_COMMANDS if line.startswith(start))
    return [str((changes or {}).get(word, word)) for word in shlex.split(line, comments=True)]


def missing(name):
    """Fails the test in .ci/run, which installs everything, and skips it elsewhere."""
    (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(f"{name} is not installed")


def program(*names):
    """The first of these that is installed."""
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        missing(names[0])
    return found


_X = np.random.default_rng(0).normal(size=(300, 5))
_ROWS = plain({"X": _X, "y": (_X[:, 0] + np.sin(40 * _X[:, 1]) > 0).astype(int), "random_state": 0})
QUICK = _ROWS | {"estimator": {"name": "GaussianNB"}}
# Some seconds of fits, none of which can be shared.
SLOW = _ROWS | {
    "estimator": {"name": "GradientBoostingClassifier", "params": {"n_estimators": 80, "subsample": 0.8}},
    "param_grid": {"learning_rate": [0.01 * step for step in range(1, 13)]},
    "scoring": "neg_log_loss",
}
_MANY = np.random.default_rng(1).normal(size=(4000, 5))
SLOW_RACE = plain({"X": _MANY, "y": (_MANY[:, 0] + np.sin(4 * _MANY[:, 1]) > _MANY[:, 2] ** 2).astype(int)}) | {
    "estimator": {"name": "GradientBoostingClassifier", "params": {"n_estimators": 25}},
    "param_grid": {"learning_rate": [0.03, 0.1, 0.3, 0.5], "max_depth": [1, 3, 4]},
    "strategy": "race",
    "random_state": 0,
}
ENDLESS = _ROWS | {"estimator": {"name": "GradientBoostingClassifier", "params": {"n_estimators": 10**6}}}


def progress(server, job):
    return server.get(f"/search/{job['id']}")["progress"]["done"]


def without_times(job):
    candidates = [candidate | {"fit_time": None} for candidate in job["result"]["candidates"]]
    return job["status"], job["progress"], job["result"] | {"candidates": candidates}


def busy_workers(processes):
    busy = []
    for process in workers_among(processes):
        with suppress(psutil.NoSuchProcess):
            if process.status() == psutil.STATUS_RUNNING:
                busy.append(process)
    return busy


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True
