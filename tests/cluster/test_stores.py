"""One contract for both stores: SQLite with a folder, and PostgreSQL with S3."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from schemas.search import SearchRequest
from services.config import Config
from services.errors import Invalid, NotFound, QueueFull
from services.inputs.source import Source
from services.jobs.task import Fit
from services.search.plan import make_plan
from services.store import tables
from services.store.items import Caller
from services.store.job_store import JobStore
from services.store.opening import open_store
from tests.helpers import QUICK

PLANNED = make_plan(SearchRequest.model_validate(QUICK), Source(Config()))


@pytest.fixture(params=["sqlite", "postgresql"])
def jobs(request, tmp_path, monkeypatch):
    config = Config(data_dir=tmp_path)
    if request.param == "postgresql":
        postgres, s3 = request.getfixturevalue("postgres"), request.getfixturevalue("s3")
        for name, value in s3.env.items():
            monkeypatch.setenv(name, value)
        config = Config(data_dir=tmp_path, database_url=postgres.new_database(), storage_url=s3.new_bucket())
    with ExitStack() as parts:
        yield JobStore(open_store(config, parts))


def add(jobs, caller=None, limit=100):
    return jobs.add(caller or Caller(), PLANNED, limit).id


def held(jobs, holder, seconds=60):
    return {row.id for row in jobs.lease(holder, seconds, None)}


def test_the_migrations_give_the_declared_tables(jobs):
    with jobs.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_job_comes_back_whole_and_goes_whole(jobs):
    job = add(jobs)
    assert (jobs.plan(job), jobs.arrays(job)[:2]) == (PLANNED.plan, b"PK")
    held(jobs, "a")
    jobs.record("a", job, 1.0, [Fit(0, 0, [0.1 + 0.2])], [Fit(0, 0, predictions=b"\0\1")])
    jobs.finish("a", job, None, b"model", None)
    assert (jobs.fits(job)[0].scores, jobs.predictions(job), jobs.model(job)) == ([0.1 + 0.2], {0: b"\0\1"}, b"model")
    assert list(jobs.predicted_folds(job)) == [0]
    jobs.delete("", job)
    assert (jobs.fits(job), jobs.predictions(job)) == ([], {})
    with pytest.raises(NotFound):
        jobs.model(job)


def test_a_job_that_is_cancelled_during_its_refit_keeps_no_model(jobs):
    job = add(jobs)
    held(jobs, "a")
    jobs.cancel("", job)
    jobs.finish("a", job, None, b"model", None)
    assert (jobs.get("", job).status, jobs.arrays(job)[:2]) == ("cancelled", b"PK")
    with pytest.raises(NotFound):
        jobs.model(job)


def test_racing_requests_with_one_key_make_one_job(jobs):
    with ThreadPoolExecutor(6) as callers:
        ids = set(callers.map(lambda _: add(jobs, Caller("", "key", "body")), range(6)))
    assert ids == {row.id for row in jobs.page("", None, 10)[0]} and len(ids) == 1
    with pytest.raises(Invalid, match="another request"):
        add(jobs, Caller("", "key", "other body"))


def test_racing_requests_cannot_pass_the_queue_limit(jobs):
    with ThreadPoolExecutor(6) as callers:
        errors = [future.exception() for future in [callers.submit(add, jobs, None, 2) for _ in range(6)]]
    assert (errors.count(None), sum(isinstance(error, QueueFull) for error in errors)) == (2, 4)


def test_each_job_has_one_holder(jobs):
    ids = {add(jobs) for _ in range(4)}
    with ThreadPoolExecutor(4) as replicas:
        claims = list(replicas.map(lambda holder: held(jobs, holder), "abcd"))
    assert sorted(job for claim in claims for job in claim) == sorted(ids)


def test_a_lost_lease_ends_the_right_to_write_and_each_fit_counts_once(jobs):
    job = add(jobs)
    held(jobs, "a", seconds=-1)
    jobs.record("a", job, 1.0, [Fit(0, 0, [1.0])], [])
    assert (held(jobs, "b"), held(jobs, "a")) == ({job}, set())
    jobs.record("a", job, 1.0, [Fit(0, 1, [1.0])], [])
    jobs.finish("a", job, "late", None, None)
    jobs.record("b", job, 1.0, [Fit(0, 0, [2.0]), Fit(0, 2, [2.0])], [])
    assert {fit.fold: fit.scores for fit in jobs.fits(job)} == {0: [1.0], 2: [2.0]}
    assert (jobs.get("", job).done, jobs.get("", job).status) == (2, "running")


def test_a_finished_job_never_changes(jobs):
    job = add(jobs)
    held(jobs, "a")
    jobs.cancel("", job)
    cancelled = jobs.get("", job)
    jobs.record("a", job, 1.0, [Fit(0, 0, [1.0])], [])
    jobs.finish("a", job, None, None, None)
    jobs.cancel("", job)
    assert (jobs.get("", job), jobs.fits(job), held(jobs, "a")) == (cancelled, [], set())


def test_pages_cover_every_job_once(jobs):
    ids = [add(jobs) for _ in range(3)]
    first, cursor = jobs.page("", None, 2)
    second, end = jobs.page("", cursor, 2)
    assert ([row.id for row in first + second], end) == (ids[::-1], None)


def test_files_are_replaced_whole(jobs):
    for content in (b"first version", b"second"):
        jobs.store.files.write("datasets/x/file", io.BytesIO(content))
        with jobs.store.files.open("datasets/x/file") as file:
            assert file.read() == content
