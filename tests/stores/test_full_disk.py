"""The data folder on a real, small file system."""

import shutil
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.helpers import ENDLESS, QUICK, SLOW, busy_workers, progress
from tests.servers import Server, wait_for
from tests.stores.checks import random_table, waiting_for, why_not_ready

pytestmark = pytest.mark.slow
MIB = 2**20


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("A tmpfs cannot be mounted here")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def take_all_room(disk):
    """As another program on the same disk would."""
    with suppress(OSError), (disk / "other").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    assert shutil.disk_usage(disk).free == 0


def upload_until_full(server):
    datasets = []
    for n_rows in (200_000, 20_000, 2000, 10):
        while (reply := server.http.post("/datasets", content=random_table(n_rows))).status_code == 201:
            datasets.append(reply.json())
        assert reply.status_code == 507, reply.text
    return datasets


def delete(server, path):
    reply = server.http.delete(path)
    assert reply.status_code == 204, reply.text
    server.get(path, 404)


@pytest.mark.parametrize(
    ("stop", "processes"),
    [(None, 1), (signal.SIGTERM, 1), (signal.SIGKILL, 1), (signal.SIGKILL, 2)],
    ids=["running", "stopped", "killed", "two processes"],
)
def test_a_disk_filled_by_uploads_can_be_emptied(tmp_path, disk, stop, processes):
    with Server(tmp_path, data_dir=disk / "data", workers=1, processes=processes) as server:
        finished, endless = server.search(QUICK), [server.post("/search", ENDLESS, 202) for _ in range(30)]
        datasets = upload_until_full(server)
        if stop:
            server.stop(stop)
        take_all_room(disk)
        if stop:
            server.start()
            take_all_room(disk)
        assert "full" in why_not_ready(server)
        wait_for(lambda: "full" in waiting_for(server, endless[-1]), "the job to say why it waits")
        assert server.get(f"/search/{finished['id']}") == finished

        for job in endless:
            assert server.post(f"/search/{job['id']}/cancel")["status"] == "cancelled"
            take_all_room(disk)
        wait_for(lambda: not busy_workers(server.workers), "the fits to stop")
        for job in (finished, *endless):
            delete(server, f"/search/{job['id']}")
            take_all_room(disk)
        for dataset in datasets:
            delete(server, f"/datasets/{dataset['id']}")
        wait_for(lambda: not why_not_ready(server), "the server to be ready")
        server.search(QUICK)


def test_a_job_waits_for_room_and_loses_nothing(disk):
    # Here the server's log is on that disk too.
    with Server(disk, workers=1) as server:
        dataset = server.post("/datasets", content=random_table(500_000), status=201)
        job = server.post("/search", SLOW, 202)
        wait_for(lambda: progress(server, job), "a first fit")
        take_all_room(disk)
        wait_for(lambda: "full" in waiting_for(server, job), "the job to say why it waits")
        wait_for(lambda: not busy_workers(server.workers), "the last fit")
        assert "full" in why_not_ready(server)
        delete(server, f"/datasets/{dataset['id']}")
        finished = server.finish(job)
        assert finished["status"] == "succeeded"
        assert len(finished["result"]["candidates"]) == len(SLOW["param_grid"]["learning_rate"])


def test_deleting_a_job_with_more_rows_than_the_reserve_gives_their_room_back(tmp_path, disk):
    # Each fold's predictions are small enough to go into the database.
    rows = {"X": [[row / 7] for row in range(4000)], "y": list(range(200)) * 20}
    with Server(tmp_path, data_dir=disk / "data", workers=1) as server:
        job = server.search(QUICK | rows | {"cv": {"strategy": "kfold", "n_splits": 40}, "return_predictions": True})
        server.stop()
        assert (disk / "data" / "scorewell.db").stat().st_size > 6 * MIB
        take_all_room(disk)
        server.start()
        take_all_room(disk)
        delete(server, f"/search/{job['id']}")
        assert shutil.disk_usage(disk).free > 4 * MIB
        server.search(QUICK)
