"""How workers come and go: they are forked from a template, and end when there is nothing to do."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from scorewell.services.jobs import template
from scorewell.services.jobs.task import Task
from scorewell.services.jobs.workers import Workers
from tests.helpers import ENDLESS, QUICK, busy_workers, has_ended
from tests.search.tables import form, orders
from tests.servers import ROOT, Server, runs_worker_program, wait_for

pytestmark = pytest.mark.skipif(not template.SHARES_LIBRARIES, reason="Only Linux forks loaded workers")

# Evaluates each order, once the lines in its place have been run as it loads.
PROGRAM = """
import os, random, time, msgspec
from scorewell.services.jobs.template_loop import serve
class Program:
    def prepare(self, *_): pass
    def run(self, order): return [str(eval(msgspec.msgpack.decode(order))).encode()]
def load():
    {}
    return Program
serve(load)
"""


@pytest.fixture
def pool(tmp_path, monkeypatch):
    def start(loading="pass"):
        (tmp_path / "evaluator.py").write_text(PROGRAM.format(loading))
        monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{ROOT}")
        return closing(Workers("evaluator"))

    return start


def run(workers, expression, timeout_s=60, stop=lambda: False):
    return workers.run(Task("job", expression, timeout_s), tuple, 2**30, stop)


def worker_of(workers):
    return psutil.Process(int(run(workers, "os.getpid()").parts[0]))


def template_of(server):
    return next(filter(runs_worker_program, psutil.Process(server.process.pid).children()), None)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("workers"), workers=8) as server:
        yield server


def test_workers_come_for_a_search_and_go_after_it(own):
    assert own.workers == []
    first = own.search(QUICK)
    workers = own.workers
    assert len(workers) > 1
    wait_for(lambda: own.children == [template_of(own)], "the workers to go")
    assert not any(psutil.pid_exists(worker.pid) for worker in workers)
    assert "scorewell_worker_restarts_total 0.0" in own.http.get("/internal/metrics").text
    assert own.search(QUICK)["result"]["best_score"] == first["result"]["best_score"]


def test_the_template_has_no_pool_of_threads_to_lose_in_a_fork(own):
    own.search(QUICK)
    pid = template_of(own).pid
    others = [
        path.read_text().strip() for path in Path(f"/proc/{pid}/task").glob("*/comm") if path.parent.name != str(pid)
    ]
    # polars always starts this one. It only waits for temporary files to delete.
    assert set(others) <= {"polars-ooc-clea"}


def test_pandas_is_not_loaded_just_because_it_is_installed(own):
    pytest.importorskip("pandas")
    table = orders().drop(columns="amount")
    job = own.search(**form(table, y="late", estimator={"name": "LogisticRegression"}))
    own.post(f"/search/{job['id']}/predict", **form(table))
    for process in (psutil.Process(own.process.pid), template_of(own)):
        assert not [region.path for region in process.memory_maps() if "/pandas/" in region.path]


def test_a_killed_template_takes_its_workers_along_and_is_replaced(own):
    job = own.post("/search", ENDLESS | {"cv": 2, "refit": False}, 202)
    wait_for(lambda: len(busy_workers(own.workers)) == 2, "both fits")
    before = own.children
    template_of(own).kill()
    wait_for(lambda: all(map(has_ended, before)), "the workers to end")
    wait_for(lambda: len(busy_workers(own.workers)) == 2, "both fits to start again")
    own.post(f"/search/{job['id']}/cancel")
    own.search(QUICK)


def test_nothing_outlives_a_killed_server(own):
    own.post("/search", ENDLESS, 202)
    wait_for(lambda: busy_workers(own.workers), "a fit")
    children = own.children
    own.stop(signal.SIGKILL)
    wait_for(lambda: all(map(has_ended, children)), "the template and the workers to end")


def test_a_dead_template_is_replaced_before_it_is_needed(pool):
    with pool() as workers:
        dead = worker_of(workers).parent()
        dead.kill()

        def other_templates():
            children = set(psutil.Process().children()) - {dead}
            return [child for child in children if not has_ended(child) and "evaluator" in child.cmdline()]

        assert wait_for(other_templates, "a new template") == [worker_of(workers).parent()]


def test_a_worker_holds_only_its_own_connection(pool):
    with pool() as workers:
        held = []

        def look_at_a_second_worker():
            if not held:
                descriptors = Path(f"/proc/{worker_of(workers).pid}/fd").iterdir()
                held.extend(str(path.readlink()) for path in descriptors if int(path.name) > 2)
            return True

        worker_of(workers)
        run(workers, "time.sleep(60)", stop=look_at_a_second_worker)
    assert [target.split(":")[0] for target in held] == ["socket"]


@pytest.mark.parametrize("shares_libraries", [True, False])
def test_a_worker_is_replaced_after_a_kill_or_a_crash(pool, monkeypatch, shares_libraries):
    monkeypatch.setattr(template, "SHARES_LIBRARIES", shares_libraries)
    with pool("os.environ['LOADED_BY'] = str(os.getpid())") as workers:
        first = worker_of(workers)
        loaded_by = first.ppid() if shares_libraries else first.pid
        assert run(workers, "os.environ['LOADED_BY']").parts == [b"%d" % loaded_by]
        assert "timed out" in run(workers, "time.sleep(60)", timeout_s=0.01).interruption
        assert not first.is_running()
        crashed = run(workers, "os._exit(7)")
        assert "exit code 7" in crashed.interruption
        assert crashed.may_retry
        last = worker_of(workers)
        processes = [last, last.parent()]
    assert not any(process.is_running() for process in processes)


def test_a_program_that_cannot_load_fails_its_tasks(pool, capfd):
    with pool("raise ImportError('private')") as workers:
        assert ["exit code 1" in run(workers, "1").interruption for _ in range(2)] == [True, True]
    errors = capfd.readouterr().err
    assert "ImportError" in errors
    assert "private" not in errors


def test_a_task_is_stopped_while_the_program_loads(pool):
    with pool("time.sleep(600)") as workers:
        assert run(workers, "1", stop=lambda: True).interruption == "The fit was stopped."


def test_forked_workers_draw_different_numbers():
    code = """
import os
from scorewell.services.training.worker_main import _load
start = _load()
import numpy, random
for _ in range(2):
    if os.fork() == 0:
        start()
        print(numpy.random.random(), random.random(), flush=True)
        os._exit(0)
    os.wait()
"""
    drawn = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, timeout=120).stdout.split()
    assert len(set(drawn)) == 4
