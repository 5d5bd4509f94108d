"""One contract for both stores: SQLite with a folder, and PostgreSQL with S3."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import msgspec
import numpy as np
import polars as pl
import pytest
import sklearn
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from polars.testing import assert_series_equal

from scorewell.schemas.search import SearchRequest
from scorewell.services.config import Config
from scorewell.services.datasets.piece import Piece
from scorewell.services.errors import Invalid, NotFound, QueueFull
from scorewell.services.inputs.source import Source
from scorewell.services.search.planning import make_plan
from scorewell.services.search.store import SearchStore
from scorewell.services.search.trials import Drop
from scorewell.services.store import tables
from scorewell.services.store.dataset_store import DatasetStore
from scorewell.services.store.items import Caller
from scorewell.services.store.opening import open_store
from scorewell.services.store.snapshot import Snapshot
from scorewell.services.training.data import pack_arrays
from scorewell.services.training.orders import Fit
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
        yield SearchStore(open_store(config, parts))


def add(jobs, caller=None, limit=100):
    return jobs.add(caller or Caller(), PLANNED, limit).id


def record(jobs, holder, job, fits, changed=None):
    jobs.record(holder, job, 1.0, len(fits), fits, changed or {})


def held(jobs, holder, seconds=60):
    return {row.id for row in jobs.lease(holder, seconds)}


def test_the_migrations_give_the_declared_tables(jobs):
    with jobs.database.reading() as connection:
        name = "alembic_version" if connection.dialect.name == "sqlite" else "scorewell_version"
        context = MigrationContext.configure(connection, opts={"version_table": name})
        assert compare_metadata(context, tables.metadata) == []


def files_of(jobs, job):
    found = []
    for name in ("arrays.npz", "model.skops", "predictions-0.npz", "predictions-1.npz"):
        with suppress(NotFound):
            jobs.store.files.size(f"jobs/{job}/{name}")
            found.append(name)
    return found


def test_a_job_comes_back_whole_and_goes_whole(jobs):
    job, small, large = add(jobs), np.arange(3), np.arange(10**5)
    assert (jobs.plan(job), jobs.arrays(job)[:2]) == (PLANNED.plan, b"PK")
    held(jobs, "a")
    record(jobs, "a", job, [Fit(0, 0, [0.1 + 0.2])])
    kept = {fold: pack_arrays({"y_pred": values}) for fold, values in enumerate([small, large])}
    jobs.keep_predictions("a", job, kept)
    jobs.keep_model(job, b"model", sklearn.__version__)
    jobs.finish("a", job, None)
    assert jobs.changes(job, 0).fits[0].scores == [0.1 + 0.2]
    assert [fold["y_pred"].tolist() for fold in jobs.predictions(job)] == [small.tolist(), large.tolist()]
    assert jobs.model(job) == (b"model", sklearn.__version__)
    assert sorted(jobs.predicted_folds(job)) == [0, 1]
    assert files_of(jobs, job) == ["arrays.npz", "model.skops", "predictions-1.npz"]
    jobs.cancel_and_delete("", job)
    assert files_of(jobs, job) == []
    with jobs.database.reading() as connection:
        filled = [name for name, table in tables.metadata.tables.items() if connection.execute(table.select()).first()]
    assert filled == ["file_stores"]


def test_a_job_that_is_cancelled_during_its_refit_keeps_no_model(jobs):
    job = add(jobs)
    held(jobs, "a")
    jobs.cancel("", job)
    jobs.keep_model(job, b"model", sklearn.__version__)
    jobs.finish("a", job, None)
    assert jobs.get("", job).status == "cancelled"
    assert files_of(jobs, job) == ["arrays.npz"]


def test_a_job_that_is_deleted_while_its_model_is_written_leaves_no_file(jobs, monkeypatch):
    job, write = add(jobs), jobs.store.files.write

    def write_late(key, content):
        jobs.cancel_and_delete("", job)
        write(key, content)

    monkeypatch.setattr(jobs.store.files, "write", write_late)
    jobs.keep_model(job, b"model", sklearn.__version__)
    assert files_of(jobs, job) == []


def test_a_reader_gets_only_the_fits_that_are_new_to_it(jobs):
    job = add(jobs)
    held(jobs, "a")
    for stored, expected in (([], []), ([3, 1], [1, 3]), ([], []), ([1], []), ([1, 0], [0])):
        record(jobs, "a", job, [Fit(0, fold, [1.0]) for fold in stored])
        new = jobs.changes(job, jobs.job(job).last_batch)
        assert sorted(fit.fold for fit in new.fits) == expected
        assert new.candidates == {}


def test_a_candidate_keeps_its_state(jobs):
    job, dropped = add(jobs), msgspec.structs.replace(PLANNED.candidates[0], drop=Drop("race", 1))
    held(jobs, "a")
    record(jobs, "a", job, [Fit(0, 0, [1.0])], {0: dropped})
    assert jobs.changes(job, 1).candidates == {0: dropped}
    assert [trial.status for trial in jobs.trials(job, PLANNED.plan)] == ["dropped"]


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
    record(jobs, "a", job, [Fit(0, 0, [1.0])])
    assert (held(jobs, "b"), held(jobs, "a")) == ({job}, set())
    record(jobs, "a", job, [Fit(0, 1, [1.0])])
    jobs.finish("a", job, "late")
    record(jobs, "b", job, [Fit(0, 0, [2.0]), Fit(0, 2, [2.0])])
    assert {fit.fold: fit.scores for fit in jobs.changes(job, 0).fits} == {0: [1.0], 2: [2.0]}
    assert (jobs.get("", job).done, jobs.get("", job).status) == (2, "running")


def test_a_finished_job_never_changes(jobs):
    job = add(jobs)
    held(jobs, "a")
    jobs.cancel("", job)
    cancelled = jobs.get("", job)
    record(jobs, "a", job, [Fit(0, 0, [1.0])])
    jobs.finish("a", job, None)
    jobs.cancel("", job)
    assert (jobs.get("", job), jobs.changes(job, 0).fits, held(jobs, "a")) == (cancelled, [], set())


def test_pages_cover_every_job_once(jobs):
    ids = [add(jobs) for _ in range(3)]
    first, cursor = jobs.page("", None, 2)
    second, end = jobs.page("", cursor, 2)
    assert ([row.id for row in first + second], end) == (ids[::-1], None)


def test_files_are_replaced_whole(jobs):
    for content in (b"first version", b"second"):
        jobs.store.files.write("datasets/x/file", io.BytesIO(content))
        assert jobs.store.files.read("datasets/x/file") == content


def test_each_column_of_a_table_is_read_alone_and_as_it_was(jobs):
    rows = np.arange(300_000)
    numbers, words = pl.Series(np.random.default_rng(0).random(len(rows))), pl.Series(rows % 997).cast(pl.String)
    frame = pl.DataFrame(
        {
            "a": numbers,
            "a.list": pl.Series(np.column_stack([numbers, rows])).arr.to_list(),
            "*": words,
            "": words.cast(pl.Enum(words.unique().sort(descending=True))),
            "wide": pl.Series(rows).cast(pl.Int128),
            "struct": pl.DataFrame({"x": numbers, "y.z": words}).to_struct(),
            "nothing": pl.Series([None] * len(rows)),
        }
    )
    datasets, file = DatasetStore(jobs.store), io.BytesIO()
    frame.write_parquet(file, compression="lz4", row_group_size=100_000)
    dataset = datasets.add(Caller(), {}, file, Piece(frame).outline)
    for column in frame:
        stored = Snapshot(datasets, dataset.id, range(frame.height))
        assert_series_equal(stored.select([column.name]).to_series(), column)
