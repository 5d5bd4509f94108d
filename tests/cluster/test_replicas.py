"""Replicas, Dask and PostgreSQL failing in the middle of a job."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import distributed
import psycopg
import pytest

from scorewell.services.jobs import dask_worker
from tests.helpers import QUICK, SLOW, progress, without_times
from tests.programs import Dask, kill
from tests.servers import ROOT, Server, wait_for, workers_among
from tests.stores.checks import waiting_for


@pytest.fixture(scope="module")
def undisturbed(server):
    return without_times(server.search(SLOW))


def test_a_job_outlives_a_dask_worker_its_replica_and_a_database_restart(tmp_path, postgres, s3, undisturbed):
    url, dask = postgres.new_database(), Dask(tmp_path)
    shared = {
        "database_url": url,
        "storage_url": s3.new_bucket(),
        "dask_address": dask.address,
        "lease_s": 3,
        "workers": "",
    }
    with ExitStack() as stack, closing(dask), ThreadPoolExecutor() as threads:
        workers = [dask.add_worker() for _ in range(2)]
        # They start together, so both try to migrate.
        owner, other = map(
            stack.enter_context, threads.map(lambda name: Server(tmp_path / name, env=s3.env, **shared), "ab")
        )
        dataset = owner.post("/datasets", content="y_true,y_pred\n1,3\n", status=201)
        job = owner.post("/search", SLOW, 202)
        wait_for(lambda: progress(other, job) >= 3, "some fits")
        kill(workers[0])
        wait_for(lambda: progress(other, job) >= 10, "more fits")
        if 'scorewell_jobs{status="running"} 1' in other.http.get("/internal/metrics").text:
            owner, other = other, owner
        owner.stop(signal.SIGKILL)
        done = progress(other, job)
        assert done < job["progress"]["total"]
        wait_for(lambda: progress(other, job) > done + 3, "the other replica to take over")

        postgres.stop()
        try:
            assert [other.http.get(path).status_code for path in ("/ready", "/search", "/health")] == [503, 503, 200]
        finally:
            postgres.start()
        wait_for(lambda: other.http.get("/ready").is_success, "recovery")
        assert without_times(other.finish(job)) == undisturbed
        assert len(other.post(f"/search/{job['id']}/predict", {"X": SLOW["X"][:2]})["y_pred"]) == 2
        assert other.post("/metrics/regression", {"dataset": dataset["id"]})["metrics"]["max_error"] == 2
    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT count(*) FROM fits").fetchone() == (job["progress"]["total"],)


def with_version_1(folder, library):
    """The environment of a process that takes its version of a library for 1.0."""
    metadata = folder / library / f"{library.replace('-', '_')}-1.0.dist-info" / "METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text(f"Name: {library}\nVersion: 1.0\n")
    return {"PYTHONPATH": f"{folder / library}:{ROOT}"}


@pytest.mark.slow
def test_a_dask_worker_needs_the_servers_skops_and_polars_and_fits_within_its_memory(tmp_path):
    with closing(Dask(tmp_path)) as dask, Server(tmp_path, dask_address=dask.address, workers="") as server:
        job = server.post("/search", SLOW, 202)
        for library in ("skops", "polars"):
            worker = dask.add_worker(with_version_1(tmp_path, library))
            wait_for(lambda library=library: f"{library} 1.0" in waiting_for(server, job), "the mismatch to show")
            kill(worker)
        assert progress(server, job) == 0
        dask.add_worker(threads=64, memory="2GiB")
        assert {candidate["error"] for candidate in server.finish(job)["result"]["candidates"]} == {None}
        assert len(workers_among(dask.children)) == 2


def test_a_job_waits_visibly_for_fit_workers_and_outlives_the_scheduler(tmp_path, undisturbed):
    with closing(Dask(tmp_path)) as dask, Server(tmp_path, dask_address=dask.address, workers="") as server:
        job = server.post("/search", SLOW, 202)
        wait_for(lambda: "no workers" in waiting_for(server, job), "the lack of workers to show")
        dask.add_worker(with_version_1(tmp_path, "scikit-learn"))
        wait_for(lambda: "scikit-learn 1.0" in waiting_for(server, job), "the mismatch to show")
        assert server.get(f"/search/{job['id']}")["status"] == "queued"
        dask.add_worker()
        wait_for(lambda: progress(server, job) >= 5, "some fits")
        dask.close()
        wait_for(lambda: "scheduler" in waiting_for(server, job), "the lost scheduler to show")
        assert 5 <= progress(server, job) < job["progress"]["total"]
        dask.start_scheduler()
        dask.add_worker(threads=2)
        assert without_times(server.finish(job)) == undisturbed
        with distributed.Client(dask.address, set_as_default=False) as client:
            wait_for(lambda: list(client.run(lambda: len(dask_worker._data)).values()) == [0], "the data to be dropped")


def test_postgresql_works_alone_but_a_replica_with_other_files_is_refused(tmp_path, postgres):
    url = postgres.new_database()
    with Server(tmp_path / "a", database_url=url, workers=1) as first:
        first.search(QUICK)
        with pytest.raises(RuntimeError, match="same SCOREWELL_STORAGE_URL"):
            Server(tmp_path / "b", database_url=url)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"database_url": "mysql://user:secret@127.0.0.1/db"}, "postgresql://"),
        ({"database_url": "postgresql://user:secret@127.0.0.1/db", "host": "0.0.0.0"}, "SCOREWELL_API_KEYS"),
        ({"storage_url": "ftp://127.0.0.1/files"}, "s3://"),
        ({"dask_address": "tcp://127.0.0.1:1", "workers": 4}, "only one"),
        ({"workers": 100_000}, "Lower SCOREWELL_WORKERS"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_start(tmp_path, settings, words):
    with pytest.raises(RuntimeError, match=words) as caught:
        Server(tmp_path, **settings)
    assert "secret" not in str(caught.value)
