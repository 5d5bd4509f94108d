"""The real Dockerfile, built and run."""

import re
import subprocess
from contextlib import closing

import pytest

from tests.helpers import QUICK
from tests.image.buildah import Container, output
from tests.programs import free_ports
from tests.servers import Server


@pytest.fixture
def container(request, tmp_path):
    # pytest keeps its folders, and an image takes a gigabyte.
    with closing(Container(tmp_path, lock=request.param)) as built:
        yield built


@pytest.mark.parametrize("container", ["requirements.lock"], indirect=True)
def test_it_serves_as_its_user_and_stops_cleanly(tmp_path, container):
    (port,) = free_ports(1)
    start = container.config["Entrypoint"] + container.config["Cmd"]
    health_check = container.command(container.config["Healthcheck"]["Test"][1:], SCOREWELL_PORT=port)
    with Server(tmp_path, container.command(start, SCOREWELL_PORT=port)) as server:
        # An engine signals the entry point itself, which here runs below buildah's own processes.
        (main,) = (each for each in server.children if each.name() == "scorewell")
        assert main.uids().real == 10001
        output(*health_check)
        server.get("/search", 401)
        server.http.headers["Authorization"] = "Bearer " + re.search(r"sw_\S+", server.log)[0]
        bundle = server.post("/metrics/classification", {"y_true": [0, 0, 1, 1], "y_score": [0.1, 0.4, 0.35, 0.8]})
        assert bundle["metrics"]["roc_auc"] == 0.75
        boosters = [{"name": "LGBMClassifier", "params": {"min_child_samples": 2}}, {"name": "XGBClassifier"}]
        job = server.search({"X": QUICK["X"], "y": QUICK["y"], "estimators": boosters})
        assert [candidate["status"] for candidate in job["result"]["candidates"]] == ["finished"] * 2
        assert job["result"]["best_score"] > 0.7
        main.terminate()
        assert server.process.wait(60) == 0, server.log
    assert subprocess.run(health_check, capture_output=True).returncode != 0
    assert output(*container.command(["ls", "/data/jobs"])) == job["id"]


@pytest.mark.parametrize("container", ["requirements-cluster.lock"], indirect=True)
def test_the_cluster_image_has_what_the_compose_file_runs(container):
    for role in ("scheduler", "worker"):
        assert "--no-dashboard" in output(*container.command(["dask", role, "--help"]))
    output(*container.command(["python", "-c", "import psycopg, s3fs, scorewell.services.jobs.dask_worker"]))
