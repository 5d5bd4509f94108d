"""Crashes of the server and its workers, on the default store and engine."""

import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import psutil
import pytest

from tests.helpers import ENDLESS, QUICK, SLOW, busy_workers, has_ended, progress, without_times
from tests.servers import Server, wait_for
from tests.stores.checks import waiting_for


@pytest.fixture
def own(tmp_path):
    with Server(tmp_path, workers=1) as server:
        yield server


def database(server):
    return closing(sqlite3.connect(server.folder / "scorewell-data" / "scorewell.db", isolation_level=None))


@pytest.mark.slow
def test_a_job_survives_kill_and_term_and_resumes_from_its_fits(own, server):
    dataset = own.post("/datasets", content="y_true,y_pred\n1,3\n", status=201)
    job = own.post("/search", SLOW, 202)
    for how in (signal.SIGKILL, signal.SIGTERM):
        before = progress(own, job)
        wait_for(lambda before=before: progress(own, job) >= before + 5, "some fits")
        workers = own.children
        own.stop(how)
        wait_for(lambda workers=workers: all(map(has_ended, workers)), "the workers to end")
        with database(own) as connection:
            stored = set(connection.execute("SELECT * FROM fits"))
        assert 5 <= len(stored) < job["progress"]["total"]
        own.start()
    resumed = own.finish(job)
    with database(own) as connection:
        # Each holds its own fit time, so none of these was fitted again.
        assert stored < set(connection.execute("SELECT * FROM fits"))
    assert without_times(resumed) == without_times(server.search(SLOW))
    assert own.post("/metrics/regression", {"dataset": dataset["id"]})["metrics"]["max_error"] == 2


def test_sigterm_lets_requests_finish_and_does_not_wait_for_fits(own):
    job, sending = own.post("/search", ENDLESS, 202), []
    wait_for(lambda: busy_workers(own.workers), "a running fit")

    def body():
        yield b'{"y_true": [1, 2], '
        sending.append(True)
        wait_for(
            lambda: not any(c.status == "LISTEN" for c in psutil.Process(own.process.pid).net_connections()), "the stop"
        )
        yield b'"y_pred": [1, 3]}'

    with ThreadPoolExecutor() as callers:
        waiting = callers.submit(httpx.get, f"{own.url}/search/{job['id']}?wait=300", timeout=60)
        posting = callers.submit(httpx.post, f"{own.url}/metrics/regression", content=body(), timeout=60)
        wait_for(lambda: sending and len(psutil.Process(own.process.pid).net_connections()) >= 4, "both requests")
        own.get("/ready")
        own.stop()
        assert (waiting.result().json()["status"], posting.result().status_code, own.process.returncode) == (
            "running",
            200,
            0,
        )


@pytest.mark.slow
def test_a_task_that_keeps_killing_workers_fails_only_its_candidate(own):
    job = own.post(
        "/search", ENDLESS | {"param_grid": [{"n_estimators": [1]}, {"max_depth": [2]}], "cv": 2, "refit": False}, 202
    )
    wait_for(lambda: progress(own, job) == 2, "the quick candidate")

    def kill_until_over():
        for worker in own.workers:
            with suppress(psutil.NoSuchProcess):
                worker.kill()
        return own.get(f"/search/{job['id']}?wait=0.2")["finished_at"]

    wait_for(kill_until_over, "the job to end")
    quick, killer = own.finish(job)["result"]["candidates"]
    assert quick["rank"] == 1
    assert killer["rank"] is None
    assert "died" in killer["error"]
    own.search(QUICK)


def test_a_fit_that_needs_too_much_memory_fails_only_its_candidate(tmp_path):
    body = ENDLESS | {"estimator": {"name": "MLPClassifier", "params": {"max_iter": 1}}, "cv": 2}
    with Server(tmp_path, fit_memory_bytes=500 * 10**6, workers=1) as server:
        result = server.search(body | {"param_grid": {"hidden_layer_sizes": [[2], [8000, 8000]]}})["result"]
    assert [c["error"] and "fit_memory_bytes" in c["error"] for c in result["candidates"]] == [None, True]


def test_a_small_job_overtakes_fits_that_fill_every_worker(server):
    huge = server.post("/search", ENDLESS, 202)
    wait_for(lambda: len(busy_workers(server.workers)) >= 2, "full workers")
    server.search(QUICK)
    assert server.post(f"/search/{huge['id']}/cancel")["progress"]["done"] == 0


def test_a_job_says_that_it_waits_for_a_worker(server):
    jobs = []
    try:
        # The first takes both workers, and the second the spare one.
        for _ in range(2):
            jobs.append(server.post("/search", ENDLESS, 202))
            wait_for(lambda: server.get(f"/search/{jobs[-1]['id']}")["started_at"], "the job to start")
        waiting = server.post("/search", QUICK, 202)
        assert "every worker" in wait_for(lambda: waiting_for(server, waiting), "a reason")
    finally:
        for job in jobs:
            server.http.delete(f"/search/{job['id']}")
    assert server.finish(waiting)["waiting_for"] is None


def test_the_store_refuses_a_second_server_and_a_newer_format_and_obeys_retention(own):
    job, kept = own.search(QUICK), own.search(QUICK)
    with pytest.raises(RuntimeError, match="Another Scorewell"):
        Server(own.folder / "second", data_dir=own.folder / "scorewell-data")
    own.stop()
    folder = own.folder / "scorewell-data"
    with database(own) as connection:
        connection.execute("UPDATE jobs SET finished_at = ? WHERE id = ?", [time.time() - 3 * 86400, job["id"]])
        connection.execute("UPDATE alembic_version SET version_num = 'future'")
        broken = {"id": kept["id"]}
        connection.execute("UPDATE jobs SET status = 'queued' WHERE id = :id", broken)
        connection.execute("UPDATE plans SET json = x'00' WHERE job_id = :id", broken)
    before = (folder / "scorewell.db").read_bytes()
    with pytest.raises(RuntimeError, match="newer Scorewell"):
        own.start()
    assert (folder / "scorewell.db").read_bytes() == before

    # What a crash in the middle of an upload leaves behind.
    (folder / "datasets" / "half").mkdir(parents=True)
    with database(own) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '5'")
        connection.execute("INSERT INTO loose_folders VALUES ('datasets/half', 0)")
    with Server(own.folder, retention_days=2, workers=1) as server:
        wait_for(lambda: [each["id"] for each in server.get("/search")["jobs"]] == [kept["id"]], "the old job to go")
        # A job that cannot be read fails alone.
        server.search(QUICK)
        assert server.get("/search?status=failed")["jobs"][0]["id"] == kept["id"]
        assert kept["id"] in server.get("/search?status=failed")["jobs"][0]["error"]
    assert not (folder / "datasets" / "half").exists()
