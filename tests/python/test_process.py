"""Scorewell as a guest in somebody's process."""

import gc
import json
import os
import pty
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pytest

import scorewell
from scorewell.app.python.pool import shared_backend
from tests.helpers import ENDLESS, QUICK, busy_workers, has_ended
from tests.servers import clean_environment, wait_for


def start(code, tmp_path, **options):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "script.py").write_text(f"import scorewell, sys\nQUICK, ENDLESS = {QUICK}, {ENDLESS}\n{code}")
    environment = clean_environment(workers=1) | {"TMPDIR": str(tmp_path / "tmp"), "TERM": "xterm"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, env=environment, text=True, **options)


def finish(process, tmp_path):
    """Its output, once it has ended well and left nothing behind."""
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert not errors
    assert process.returncode == 0
    assert list((tmp_path / "tmp").iterdir()) == []
    return output


def test_libraries_are_loaded_only_when_a_call_needs_them(tmp_path):
    code = """
import json
def loaded():
    heavy = "httpx numpy polars pydantic sklearn matplotlib pandas fastapi starlette uvicorn"
    print(json.dumps([name for name in heavy.split() if name in sys.modules]))
scorewell.classification, scorewell.Result, scorewell.Problem
loaded()
print(scorewell.classification([0, 1], y_score=[0.2, 0.9]), file=open("summary", "w"))
loaded()
scorewell.search(**QUICK).report()
loaded()
"""
    at_first, after_metrics, after_search = map(json.loads, finish(start(code, tmp_path), tmp_path).splitlines())
    assert at_first == []
    assert after_metrics == ["numpy", "polars", "pydantic"]
    assert {"httpx", "fastapi", "starlette", "uvicorn"}.isdisjoint(after_search)


def test_the_process_keeps_its_settings(tmp_path):
    code = """
import logging, os, signal, warnings
import matplotlib, matplotlib.figure, numpy, pandas, polars, scipy.stats, sklearn.ensemble, skops.io
from scorewell.services import allocator
allocator._libc = "must not be used"
matplotlib.rcParams.update({"font.size": 30, "text.usetex": True})
sklearn.set_config(transform_output="pandas")
numpy.seterr(all="raise")
numpy.random.seed(0)
warnings.simplefilter("error")
def settings():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD)]
    style = {name: matplotlib.rcParams[name] for name in matplotlib.rcParams if name != "backend"}
    return [
        handlers, style, matplotlib.get_backend(auto_select=False), list(warnings.filters), sklearn.get_config(),
        numpy.geterr(), numpy.random.get_state()[1:3][0].tolist(), list(logging.root.handlers), logging.root.level,
        dict(os.environ), sys.stdout, sys.stderr,
    ]
before = settings()
result = scorewell.classification(["中", "b", "b"], y_score=[0.0, 1.0, 0.0], pos_label="b", confidence=0.9)
assert "font-size: 9px" in result.report()
result.plot("confusion_matrix").save("plot.png")
scorewell.splits({"strategy": "stratified_kfold"}, y=[0] * 9 + [1])
job = scorewell.search(**QUICK, preprocessing=[{"name": "StandardScaler"}], param_grid={"var_smoothing": [0.1, 1]})
job.predict(QUICK["X"]), job.model(), job.plot()
for old, new in zip(before, settings()):
    assert old == new, (old, new)
"""
    assert finish(start(code, tmp_path), tmp_path) == ""


def test_ctrl_c_stops_the_fits_and_the_next_search_works(tmp_path):
    code = """
scorewell.search(**QUICK)
try:
    scorewell.search(lambda *_: print("started", flush=True), **ENDLESS)
except KeyboardInterrupt:
    print(scorewell.search(**QUICK)["status"])
"""
    process = start(code, tmp_path)
    assert process.stdout.readline() == "started\n"
    script = psutil.Process(process.pid)
    wait_for(lambda: busy_workers(script.children(recursive=True)), "a fit")
    workers = script.children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert finish(process, tmp_path).endswith("succeeded\n")
    assert all(map(has_ended, workers))


def test_a_forked_child_has_its_own_pool(tmp_path):
    code = """
import multiprocessing, os
job = scorewell.search(**QUICK)
def in_child():
    assert scorewell.search(**QUICK)["result"]["best_score"] == job["result"]["best_score"]
    try:
        job.model()
    except RuntimeError as error:
        print(error, flush=True)
child = multiprocessing.get_context("fork").Process(target=in_child)
child.start()
child.join()
assert child.exitcode == 0
if os.fork() == 0:
    sys.exit()
os.wait()
print(len(job.predict(QUICK["X"])["y_pred"]), scorewell.search(**QUICK)["status"])
"""
    lines = finish(start(code, tmp_path), tmp_path).splitlines()
    assert "stays with the process that searched" in lines[0]
    assert lines[1] == "300 succeeded"


def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = pty.openpty()
    process, shown = start("scorewell.search(**QUICK)", tmp_path, stderr=theirs), b""
    os.close(theirs)
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert finish(process, tmp_path) == ""
    assert b"5/5" in shown


def test_threads_search_side_by_side_in_one_pool():
    def best_score(seed):
        seen = []
        cv = {"strategy": "kfold", "shuffle": True, "random_state": seed}
        result = scorewell.search(lambda *counts: seen.append(counts), **QUICK, cv=cv)
        assert seen[-1] == (5, 5)
        return result["result"]["candidates"][0]["scores"]

    one_by_one = list(map(best_score, range(4)))
    children = set(psutil.Process().children())
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(best_score, range(4))) == one_by_one
    assert set(psutil.Process().children()) <= children


def test_a_jobs_files_go_after_its_result():
    kept, dropped = scorewell.search(**QUICK), scorewell.search(**QUICK)["id"]
    gc.collect()
    scorewell.search(**QUICK)
    stored = {path.name for path in shared_backend()._folder.rglob("*")}
    assert kept["id"] in stored
    assert dropped not in stored


def test_a_failed_search_raises(api):
    estimator = {"name": "KNeighborsClassifier", "params": {"metric": "haversine"}}
    with pytest.raises(scorewell.JobFailed, match="Haversine") as caught:
        api.search(X=np.eye(10), y=[0, 1] * 5, estimator=estimator)
    assert "failed" in str(caught.value.job)
