"""`scorewell serve --processes N`, with each request sent to a chosen process."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import numpy as np
import psutil
import pytest
import sklearn
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import mean_absolute_error

from tests.bounds.watching import MIB, encoded, open_request
from tests.helpers import ENDLESS, QUICK, has_ended, without_times
from tests.servers import BIN, Server, wait_for
from tests.sides import both_sides, connections_by_process
from tests.stores.checks import run_sql

PAIR = {"y_true": [1, 2], "y_pred": [1, 3]}
AS_ON_MACOS = (
    "from scorewell.app.processes import group; group.START_METHOD = 'spawn';from scorewell.app.cli import main; main()"
)


def figures(side):
    text = side.http.get("/internal/metrics").text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def figure(side, name, **labels):
    return sum(each.value for each in figures(side) if each.name == name and labels.items() <= each.labels.items())


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    settings = {"workers": 1, "max_queued_jobs": 1, "request_memory_bytes": 200 * MIB, "request_wait_s": 1}
    with Server(tmp_path_factory.mktemp("two"), processes=2, **settings) as server:
        yield server


@pytest.fixture
def sides(two):
    with both_sides(two) as both:
        yield both


def test_connections_spread_evenly_also_among_short_ones(two):
    two.http.close()
    wait_for(lambda: not connections_by_process(two), "earlier connections to close")
    with ExitStack() as connections:
        for _ in range(8):
            assert b" 200 " in connections.enter_context(open_request(two, "/health", method="GET")).recv(4096)
            assert httpx.get(f"{two.url}/health", trust_env=False).status_code == 200
            wait_for(lambda: not [c for c in psutil.net_connections() if is_closing(c, two)], "the short one to close")
        counts = [len(own) for own in connections_by_process(two).values()]
        assert sum(counts) == 8
        assert max(counts) <= 5


def is_closing(connection, server):
    return connection.status == psutil.CONN_CLOSE_WAIT and connection.laddr.port == httpx.URL(server.url).port


def test_a_crowd_of_connections_waits_while_no_process_takes_any(two):
    with both_sides(two):
        serving = list(connections_by_process(two))
    with ExitStack() as connections:
        with ExitStack() as pause:
            for process in serving:
                process.suspend()
                pause.callback(process.resume)
            crowd = [connections.enter_context(open_request(two, "/health", method="GET")) for _ in range(500)]
        assert all(b" 200 " in connection.recv(4096) for connection in crowd)


def test_a_search_is_the_same_from_either_process(sides, server):
    one, other = sides
    body, key = QUICK | {"refit": True}, {"Idempotency-Key": "search"}
    job = one.post("/search", body, 202, headers=key)
    assert other.post("/search", body, 202, headers=key)["id"] == job["id"]
    alone = server.search(body)
    assert without_times(other.finish(job)) == without_times(alone)
    rows = {"X": QUICK["X"][:5]}
    expected = server.post(f"/search/{alone['id']}/predict", rows)
    assert [side.post(f"/search/{job['id']}/predict", rows) for side in sides] == [expected, expected]
    assert other.http.delete(f"/search/{job['id']}").status_code == 204
    one.post(f"/search/{job['id']}/predict", rows, 404)


def test_a_model_of_another_version_is_fitted_again(sides):
    one, other = sides
    job, rows = one.search(QUICK | {"refit": True}), {"X": QUICK["X"][:5]}
    expected = one.post(f"/search/{job['id']}/predict", rows)
    change = "UPDATE checksums SET scikit_learn = '0.1' WHERE item_id = ? AND scikit_learn IS NOT NULL"
    run_sql(one.folder / "scorewell-data", change, job["id"])
    assert other.post(f"/search/{job['id']}/predict", rows) == expected
    versions = "SELECT scikit_learn FROM checksums WHERE item_id = ? AND scikit_learn != '0.1'"
    assert run_sql(one.folder / "scorewell-data", versions, job["id"]) == [(sklearn.__version__,)]


def test_the_queue_limit_and_a_cancel_hold_across_processes(sides):
    one, other = sides
    job = one.post("/search", ENDLESS, 202)
    other.post("/search", QUICK, 429)
    wait_for(lambda: figure(other, "scorewell_jobs", status="running") == 1, "a running job")
    with one.http.stream("GET", f"/search/{job['id']}/events") as stream:
        events = (json.loads(line.removeprefix("data:")) for line in stream.iter_lines() if line.startswith("data:"))
        assert next(events)["status"] == "running"
        other.post(f"/search/{job['id']}/cancel")
        assert [event["status"] for event in events][-1] == "cancelled"
    assert other.search(QUICK)["status"] == "succeeded"


def test_appends_through_both_processes_are_each_stored_once(sides):
    values = np.random.default_rng(0).integers(100, size=(41, 2))
    files = [f"y_true,y_pred\n{true},{pred}\n" for true, pred in values]
    dataset = sides[0].post("/datasets", content=files[0], status=201)["id"]

    def append_all(side, numbers):
        for number in numbers:
            side.post(f"/datasets/{dataset}/rows", content=files[number], headers={"Idempotency-Key": str(number)})

    with ThreadPoolExecutor() as callers:
        list(callers.map(append_all, sides, [range(1, 41), range(40, 0, -1)]))
    for side in sides:
        assert side.get(f"/datasets/{dataset}")["n_rows"] == len(values)
        error = side.post("/metrics/regression", {"dataset": dataset})["metrics"]["mean_absolute_error"]
        assert error == pytest.approx(mean_absolute_error(*values.T))


def test_each_process_reads_a_large_file_with_its_own_threads(sides):
    values = np.random.default_rng(0).integers(100, size=(300_000, 2))
    content = "y_true,y_pred\n" + "".join(f"{true},{pred}\n" for true, pred in values.tolist())
    for side in sides:
        error = side.post("/metrics/regression", files={"data": content})["metrics"]["mean_absolute_error"]
        assert error == pytest.approx(mean_absolute_error(*values.T))


def test_prometheus_and_the_log_count_the_requests_of_all_processes(sides):
    counted = {"name": "scorewell_request_seconds_count", "route": "/metrics/clustering", "status": "200"}
    n_fits = figure(sides[0], "scorewell_fits_total")
    for side, n_requests in zip(sides, (3, 4), strict=True):
        for _ in range(n_requests):
            side.post("/metrics/clustering", PAIR)
    job = sides[0].search(QUICK)
    for side in sides:
        assert figure(side, **counted) == 7
        assert figure(side, "scorewell_fits_total") == n_fits + job["progress"]["total"]
        assert figure(side, "python_info") == 1
        series = [(each.name, *each.labels.items()) for each in figures(side)]
        assert len(series) == len(set(series))
    lines = [json.loads(line) for line in sides[0].log.splitlines() if line.startswith("{")]
    assert sum(line.get("route") == "/metrics/clustering" for line in lines) == 7


def test_memory_that_one_process_holds_is_not_free_in_the_other(sides):
    large = {"cv": {"strategy": "kfold"}, "n_samples": 1_000_000}
    # A body counts as it arrives, and this one never ends.
    with open_request(sides[0], "/metrics/regression", encoded(PAIR).ljust(95 * MIB), 96 * MIB):
        sides[0].post("/splits", large, 503)
        sides[1].post("/splits", large, 503)
        assert sides[1].post("/splits", large | {"n_samples": 10})["n_splits"] == 5
    for side in sides:
        wait_for(lambda side=side: side.http.post("/splits", json=large).status_code == 200, "the memory to be free")


def test_ready_follows_the_store_in_every_process(sides):
    store_id = sides[0].folder / "scorewell-data" / "store-id"
    moved = store_id.rename(store_id.with_name("moved"))
    try:
        assert all("gone" in side.get("/ready", 503)["detail"] for side in sides)
    finally:
        moved.rename(store_id)
    assert all(side.get("/ready")["status"] == "ok" for side in sides)


def test_a_second_server_on_the_folder_is_refused_and_leaves_no_process(two, tmp_path):
    with pytest.raises(RuntimeError, match="Another Scorewell is using"):
        Server(tmp_path, processes=2, data_dir=two.folder / "scorewell-data")
    assert not [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(tmp_path)]


def test_the_flag_gives_one_pool_and_one_generated_key(tmp_path):
    command = (BIN / "scorewell", "serve", "--processes", "2")
    # Any name but a loopback address or localhost asks for a key. This one still listens on loopback only.
    with Server(tmp_path, command, host="127.1", workers=1) as server, both_sides(server) as sides:
        (key,) = re.findall(r"sw_\S+", server.log)
        for side in sides:
            side.post("/metrics/regression", PAIR, 401)
            side.http.headers["Authorization"] = f"Bearer {key}"
            side.search(QUICK)
        assert not any(process.children() for process in connections_by_process(server))


def test_processes_that_are_not_forked_serve_alike(tmp_path):
    with Server(tmp_path, (sys.executable, "-c", AS_ON_MACOS, "serve"), processes=2, workers=1) as server:
        with both_sides(server) as (one, other):
            assert all("multiprocessing.spawn" in " ".join(each.cmdline()) for each in connections_by_process(server))
            assert other.finish(one.post("/search", QUICK, 202))["status"] == "succeeded"
            assert one.post("/metrics/regression", content=encoded(PAIR).ljust(30 * MIB))["metrics"]["max_error"] == 1
        processes = server.children
    assert server.process.returncode == 0
    wait_for(lambda: all(map(has_ended, processes)), "every process to end")


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere the processes are not forked")
def test_polars_is_not_loaded_before_the_fork():
    """A forked process would never give back the memory that polars has freed."""
    program = """
import os, sys
from scorewell.app.cli import main
os.register_at_fork(before=lambda: os._exit(10 + ("polars" in sys.modules)))
main()
"""
    assert subprocess.run([sys.executable, "-c", program, "serve", "--processes", "2"], timeout=120).returncode == 10


def ctrl_c(server, serving):
    for pid in (server.process.pid, *(process.pid for process in serving)):
        os.kill(pid, signal.SIGINT)


ENDINGS = {
    "SIGTERM": (lambda server, _: server.process.terminate(), 0),
    "Ctrl-C": (ctrl_c, 0),
    "the first is killed": (lambda server, _: server.process.kill(), -signal.SIGKILL),
    "a serving one is killed": (lambda _, serving: serving[0].kill(), 2),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_no_process_outlives_the_server(tmp_path, ending):
    end, exit_code = ENDINGS[ending]
    with Server(tmp_path, processes=2, workers=1) as server, both_sides(server) as (one, other):
        job = one.post("/search", ENDLESS, 202)
        wait_for(lambda: other.get(f"/search/{job['id']}")["status"] == "running", "a running job")
        processes, serving = server.children, list(connections_by_process(server))
        with ExitStack() as connections:
            polls = [open_request(server, f"/search/{job['id']}?wait=300", method="GET") for _ in range(2)]
            polls = [connections.enter_context(poll) for poll in polls]
            # More than their receipts have room for, once the first process no longer reads them.
            for _ in range(700):
                assert b" 200 " in connections.enter_context(open_request(server, "/health", method="GET")).recv(4096)
            end(server, serving)
            assert server.process.wait(30) == exit_code
            if exit_code == 0:
                assert all(b" 200 " in poll.recv(4096) for poll in polls)
        wait_for(lambda: all(map(has_ended, processes)), "every process to end")
    assert server.log.count('"level":"error"') == (1 if exit_code == 2 else 0)
    assert "Traceback" not in server.log
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", httpx.URL(server.url).port))
