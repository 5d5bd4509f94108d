"""The stores that released versions wrote, and what any later version must make of them."""

import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl

from tests.helpers import close, fold_scores

ARCHIVES = sorted(Path(__file__).parent.glob("format-*.zip"))


def unpack(archive, folder):
    """Makes `folder` a server's folder, and returns the replies that the release gave."""
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(folder)
    return json.loads((folder / "replies.json").read_text())


def assert_predicts_as_before(server, search, job_id=None):
    prediction = server.post(f"/search/{job_id or search['job']['id']}/predict", {"X": search["new_rows"]})
    assert prediction["y_pred"] == search["prediction"]["y_pred"]
    assert np.array(prediction["y_score"]) == close(np.array(search["prediction"]["y_score"]), 1e-6)


def without_additions(found, old):
    """`found`, without the fields that the release did not have."""
    if isinstance(old, dict):
        return {key: without_additions(found[key], value) for key, value in old.items()}
    if isinstance(old, list):
        return [without_additions(*pair) for pair in zip(found, old, strict=True)]
    return found


def assert_job_as_before(server, job):
    found = server.get(f"/search/{job['id']}")
    if job["status"] == "cancelled":
        # No release had this note.
        found["result"]["notes"] = [note for note in found["result"]["notes"] if note["code"] != "best_so_far"]
    assert without_additions(found, job) == job


def assert_whole(server, replies):
    assert server.get("/datasets")["datasets"] == [{"name": None, "appended_at": None} | replies["dataset"]]
    listed = {job["id"]: job for job in server.get("/search")["jobs"]}
    metrics = server.post("/metrics/regression", replies["metrics_request"])["metrics"]
    assert {name: metrics[name] for name in replies["metrics"]} == close(replies["metrics"])
    assert_job_as_before(server, replies["cancelled"])
    for search in replies["finished"].values():
        assert_job_as_before(server, search["job"])
        assert server.get(f"/search/{search['job']['id']}/predictions") == search["out_of_fold"]
        assert_predicts_as_before(server, search)
        job = search["job"]
        assert listed[job["id"]]["estimators"] == [job["estimator"]]
        assert listed[job["id"]]["scoring"] == job["scoring"]
        table = pl.read_csv(server.http.get(f"/search/{job['id']}/predictions?format=csv").content)
        assert table["y_pred"].to_list() == search["out_of_fold"]["y_pred"]

    resumed, twin = server.finish(replies["half_done"]), replies["finished"]["matrix"]
    assert resumed["status"] == "succeeded"
    assert resumed["best_score"] == resumed["result"]["best_score"]
    assert resumed["progress"] == twin["job"]["progress"]
    assert fold_scores(resumed, "neg_log_loss") == close(fold_scores(twin["job"], "neg_log_loss"), 1e-6)
    assert_predicts_as_before(server, twin, resumed["id"])
