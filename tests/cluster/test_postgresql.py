"""PostgreSQL as operators have it: pooled, shared with other programs, read-only, or from an earlier release."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config as AlembicConfig

from scorewell.services.config import Config
from scorewell.services.errors import CannotStart
from scorewell.services.store import opening
from tests.helpers import ENDLESS, QUICK, SLOW, progress
from tests.programs import PgBouncer
from tests.servers import Server, wait_for
from tests.stores.checks import random_table, waiting_for, why_not_ready
from tests.stores.released import ARCHIVES, assert_whole, unpack

pytestmark = pytest.mark.slow


def run(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def test_it_works_through_pgbouncer(tmp_path, postgres):
    with closing(PgBouncer(postgres, tmp_path)) as pooler:
        url = pooler.in_front_of(postgres.new_database())
        with Server(tmp_path, database_url=url, workers=1) as server, ThreadPoolExecutor(4) as callers:
            jobs = list(callers.map(lambda _: server.search(QUICK), range(20)))
            assert {server.http.delete(f"/search/{job['id']}").status_code for job in jobs} == {204}
            assert why_not_ready(server) == ""
            assert '"level":"error"' not in server.log


@pytest.mark.parametrize(("option", "limit"), [("", "1min"), ("%20-cidle_in_transaction_session_timeout%3D7s", "7s")])
def test_the_options_of_the_url_hold(tmp_path, postgres, option, limit):
    url = postgres.new_database()
    run(url, "CREATE TABLE jobs (theirs text); CREATE SCHEMA ours")
    with ExitStack() as parts:
        with pytest.raises(CannotStart, match=r'"jobs".*\?options=-csearch_path%3DSCHEMA'):
            opening.open_store(Config(data_dir=tmp_path, database_url=url), parts)
        config = Config(data_dir=tmp_path, database_url=f"{url}?options=-csearch_path%3Dours{option}")
        with opening.open_store(config, parts).database.writing() as connection:
            assert connection.scalar(sa.text("SHOW idle_in_transaction_session_timeout")) == limit
    assert run(url, "SELECT count(*) FROM ours.jobs") == [(0,)]
    assert run(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("jobs",)]


@pytest.mark.parametrize("theirs", ["ae1027a6acf", "1"])
def test_another_programs_alembic_version_is_left_alone(tmp_path, postgres, theirs):
    url = postgres.new_database()
    run(url, f"CREATE TABLE alembic_version AS SELECT '{theirs}' AS version_num")
    for _ in range(2):
        with ExitStack() as parts:
            opening.open_store(Config(data_dir=tmp_path, database_url=url), parts).check()
    assert run(url, "SELECT * FROM alembic_version") == [(theirs,)]


def test_a_read_only_database_is_reported_serves_reads_and_is_left_when_a_primary_is_back(tmp_path, postgres):
    url = postgres.new_database()
    address, _, name = url.rpartition("/")
    with Server(tmp_path, database_url=url, workers=1) as server:
        dataset, job = server.post("/datasets", content=random_table(10), status=201), server.post("/search", SLOW, 202)
        endless = server.post("/search", ENDLESS, 202)
        wait_for(lambda: progress(server, job), "a first fit")
        run(f"{address}/postgres", f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        run(f"{address}/postgres", f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
        wait_for(lambda: "read-only" in why_not_ready(server), "/ready to say so")
        wait_for(lambda: "read-only" in waiting_for(server, endless), "the job to say so")
        assert "read-only" in server.post("/search", QUICK, 503)["detail"]
        server.post(f"/search/{endless['id']}/cancel", status=503)
        assert server.http.delete(f"/datasets/{dataset['id']}").status_code == 503
        server.post("/metrics/regression", {"dataset": dataset["id"]})

        # Only new sessions get this, as only new connections reach a new primary.
        run(f"{address}/postgres", f"ALTER DATABASE {name} RESET default_transaction_read_only")
        wait_for(lambda: not why_not_ready(server), "the server to be ready")
        assert server.finish(job)["status"] == "succeeded"


def copy_as_format_1(sqlite_path, url):
    config, engine = AlembicConfig(), sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    config.set_main_option("script_location", str(Path(opening.__file__).with_name("migrations")))
    with engine.begin() as connection, closing(sqlite3.connect(sqlite_path)) as source:
        config.attributes.update(connection=connection, version_table="alembic_version")
        command.upgrade(config, "1")
        source.row_factory = sqlite3.Row
        for name in ("file_stores", "datasets", "jobs", "plans", "fits", "predictions"):
            rows = [dict(row) for row in source.execute(f"SELECT * FROM {name}")]
            if name == "datasets":
                rows = [row | {"description": json.loads(row["description"])} for row in rows]
            connection.execute(sa.Table(name, sa.MetaData(), autoload_with=connection).insert(), rows)
    engine.dispose()


def test_a_store_of_format_1_on_postgresql_and_s3_opens_whole(tmp_path, postgres, s3):
    replies, data = unpack(ARCHIVES[0], tmp_path), tmp_path / "scorewell-data"
    url, bucket = postgres.new_database(), s3.new_bucket()
    copy_as_format_1(data / "scorewell.db", url)
    for path in (data / "store-id", *data.glob("*/*/*")):
        s3.files.pipe_file(f"{bucket}/{path.relative_to(data)}", path.read_bytes())
    with Server(tmp_path / "replica", env=s3.env, database_url=url, storage_url=bucket, workers=1) as server:
        assert_whole(server, replies)
    # This is where the earlier release looks, and what makes it refuse the store.
    assert run(url, "SELECT * FROM alembic_version") == [("5",)]


def test_a_store_of_format_1_on_postgresql_and_a_folder_opens_whole_and_takes_names(tmp_path, postgres):
    replies, data, url = unpack(ARCHIVES[0], tmp_path), tmp_path / "scorewell-data", postgres.new_database()
    copy_as_format_1(data / "scorewell.db", url)
    with Server(tmp_path / "replica", database_url=url, storage_url=data, workers=1) as server:
        assert_whole(server, replies)
        job = server.search(QUICK | {"name": "März"})
        (listed,) = server.get("/search?limit=1")["jobs"]
    assert listed["name"] == "März"
    assert listed["best_score"] == job["result"]["best_score"]
