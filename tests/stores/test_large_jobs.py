"""Jobs with many candidates or many rows, and the memory of workers."""

import sys
from contextlib import closing

import msgspec
import psutil
import pytest

from scorewell.schemas.search import SearchRequest
from scorewell.services.config import Config
from scorewell.services.inputs.source import Source
from scorewell.services.jobs.task import Outcome, Task
from scorewell.services.jobs.workers import Workers
from scorewell.services.machine import cgroup_memory_limits, worker_memory, workers_that_fit
from scorewell.services.search.planning import make_plan
from scorewell.services.training.orders import WORKER_PROGRAM, Delivery, Member, Score
from tests.helpers import QUICK, codes
from tests.servers import Server
from tests.stores.checks import random_table, run_sql

MIB, GIB = 2**20, 2**30
GRID = QUICK | {"param_grid": {"var_smoothing": [0.1, 0.2, 0.3, 0.4]}, "cv": 2}
PLANNED = make_plan(SearchRequest.model_validate(GRID), Source(Config()))
PLAN = PLANNED.plan


def test_a_poll_does_not_read_again_what_an_earlier_one_read(server):
    job = server.search(GRID)
    for table in ("plans", "candidates", "fits"):
        run_sql(server.folder / "scorewell-data", f"DELETE FROM {table} WHERE job_id = ?", job["id"])
    assert server.get(f"/search/{job['id']}") == job
    server.http.delete(f"/search/{job['id']}")


@pytest.mark.parametrize(
    ("cores", "memory", "fit_memory", "expected"),
    [
        (64, 8 * GIB, None, 8),
        (2, 8 * GIB, None, 2),
        (2, 2 * GIB, None, 2),
        (64, GIB // 2, None, 1),
        (64, 8 * GIB, 3 * GIB, 2),
    ],
)
def test_the_pool_fits_the_memory(cores, memory, fit_memory, expected):
    assert workers_that_fit(cores, fit_memory, memory) == expected
    assert worker_memory(expected, memory) > 400 * MIB


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": 7}, 7),
        ("0::/a.slice/b.service", {"a.slice/memory.max": "max", "a.slice/b.service/memory.max": 7}, 7),
        ("0::/a.slice/b.service", {"a.slice/memory.max": 5, "a.slice/b.service/memory.max": 7}, 5),
        ("0::/a.slice", {"a.slice/memory.max": "max", "other.slice/memory.max": 1}, None),
        ("5:cpu:/\n4:memory:/a\n0::/", {"memory/memory.limit_in_bytes": 9, "memory/a/memory.limit_in_bytes": 7}, 7),
        ("4:memory:/docker/seen/from/the/host", {"memory/memory.limit_in_bytes": 7}, 7),
    ],
)
def test_the_limit_of_a_nested_control_group_is_found(tmp_path, membership, files, expected):
    paths = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, content in paths.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert min(cgroup_memory_limits(tmp_path), default=None) == expected


def test_an_outcome_is_sent_with_its_large_parts_apart():
    outcome = Outcome([b"first", b"second"], seconds=1.5)
    assert outcome.frames()[1:] == [b"first", b"second"]
    assert Outcome.from_frames(iter(outcome.frames()).__next__) == outcome


@pytest.mark.slow
def test_data_of_more_than_4_gib_reaches_a_worker():
    if psutil.virtual_memory().available < 10 * GIB:
        pytest.skip("This needs 10 GiB of free memory")
    # A job on a matrix makes no use of a table, so the worker has to hold these bytes only once.
    data = msgspec.msgpack.encode(PLAN.setup), PLANNED.data.pack(), bytes(4 * GIB + 1)
    task = Task("job", Score(0, [[Member(0, PLANNED.candidates[0].steps)]]), timeout_s=60)
    with closing(Workers(WORKER_PROGRAM)) as workers:
        outcome = workers.run(task, lambda: data, 9 * GIB, lambda: False)
    assert [fit.error for fit in Delivery.from_parts(outcome.parts).summary.fits] == [None]


@pytest.mark.slow
def test_a_server_that_sees_64_cores_and_4_gib_fits(tmp_path):
    start = (
        "import joblib; from scorewell.services import machine; from scorewell.app import cli;"
        " joblib.cpu_count = lambda: 64;"
        "machine.machine_memory = lambda: 4 * 2**30; cli.main()"
    )
    with Server(tmp_path, command=(sys.executable, "-c", start, "serve"), workers="") as server:
        assert [candidate["error"] for candidate in server.search(GRID)["result"]["candidates"]] == [None] * 4
        # Four, and the spare one.
        assert len(server.workers) in (4, 5)


@pytest.mark.slow
def test_the_rows_of_earlier_jobs_do_not_count_against_a_fit(tmp_path):
    with Server(tmp_path, fit_memory_bytes=800 * MIB, workers=1) as server:
        dataset = server.post("/datasets", content=random_table(10**6, "abcdefghijy"), status=201)
        for _ in range(12):
            job = server.search({"dataset": dataset["id"], "y": "y", "estimator": {"name": "Ridge"}})
            assert job["result"]["candidates"][0]["error"] is None
            assert "refit_failed" not in codes(job["result"])


@pytest.mark.slow
def test_a_fit_that_passes_its_limit_in_a_used_worker_gets_a_new_one(tmp_path):
    large = {"estimator": {"name": "MLPClassifier", "params": {"hidden_layer_sizes": [8000, 8000]}}, "refit": False}
    with Server(tmp_path, fit_memory_bytes=500 * MIB, workers=1) as server:
        server.search(QUICK)
        before = {worker.pid for worker in server.workers}
        job = server.post("/search", QUICK | large | {"cv": {"strategy": "shuffle_split", "n_splits": 1}}, 202)
        assert "fit_memory_bytes" in server.finish(job)["error"]
        assert "scorewell_worker_restarts_total 2.0" in server.http.get("/internal/metrics").text
        assert sum(map(psutil.pid_exists, before)) < len(before)
