"""Telling jobs and datasets apart: names, the list of jobs, and the request that a job gives back."""

import pandas as pd
import pytest

import scorewell
from scorewell.schemas.search import JobPage
from scorewell_client import Client
from tests.helpers import QUICK, without_times

NAME = "<script>März</script> *v2*"
TABLE = pd.DataFrame(QUICK["X"]).add_prefix("x").assign(y=QUICK["y"], part=[0, 1, 2] * 100)


def test_the_list_shows_the_name_the_estimators_and_the_best_score(server):
    estimators = [{"name": "GaussianNB"}, {"name": "DummyClassifier"}]
    job = server.search(QUICK | {"name": NAME, "estimator": None, "estimators": estimators, "scoring": "log_loss"})
    page = server.get("/search?limit=1")
    JobPage.model_validate(page)
    (listed,) = page["jobs"]
    assert listed["name"] == job["name"] == NAME
    assert listed["estimators"] == ["GaussianNB", "DummyClassifier"]
    assert listed["scoring"] == ["log_loss"]
    assert listed["best_score"] == job["result"]["best_score"]


def test_a_name_stays_text_in_reports():
    job = scorewell.search(**QUICK, name=NAME)
    assert "&lt;script&gt;März" in job.report()
    assert "<script>März" not in job.report()
    assert "<script>" not in job.report("markdown").replace("\\<", "")
    assert NAME in job.report("text")
    assert NAME in repr(job)


@pytest.mark.parametrize("name", ["", "a\0b", "two\nlines", "x" * 201])
def test_a_name_is_one_short_line(server, name):
    assert server.post("/search", QUICK | {"name": name}, 422)["errors"][0]["pointer"] == "/name"
    problem = server.post("/datasets", None, 422, params={"name": name}, content="a,b\n1,2\n")
    assert problem["errors"][0]["pointer"] == "name"


def test_a_job_gives_back_its_request_without_inline_rows(server):
    grid = {"var_smoothing": {"distribution": "loguniform", "low": 0.1, "high": 1}}
    options = {"estimator": QUICK["estimator"], "param_grid": grid, "n_iter": 2, "random_state": 0}
    job = server.search(QUICK | options | {"cv": {"strategy": "predefined", "test_fold": [0, 1] * 150}})
    assert job["request"] == options | {"cv": {"strategy": "predefined"}}


def test_the_request_of_a_job_on_a_named_dataset_can_be_sent_again(server):
    with Client(server.url) as client:
        dataset = client.upload(TABLE, name=NAME)
        assert next(client.datasets())["name"] == dataset["name"] == NAME
    request = QUICK | {"dataset": dataset["id"], "X": ["x0", "x1"], "y": "y", "groups": None}
    request["cv"] = {"strategy": "predefined", "test_fold": "part"}
    job = server.search(request)
    assert job["request"] == request
    assert without_times(server.search(job["request"])) == without_times(job)
