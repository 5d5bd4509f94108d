"""A dataset that grows while its server is killed, and while a search runs on it."""

import io
import signal
import sys
from contextlib import ExitStack, suppress

import httpx
import numpy as np
import polars as pl
import pytest

from scorewell.services.config import Config
from scorewell.services.datasets.datasets import Datasets
from scorewell.services.store.opening import open_store
from tests.helpers import SLOW, progress, without_times
from tests.servers import Server, wait_for
from tests.stores.checks import run_sql
from tests.stores.pieces import append
from tests.stores.released import ARCHIVES, assert_predicts_as_before, unpack

# A server that kills itself just after one of the store's steps, once the file `armed` exists.
DYING = """
import os, signal, sys
from scorewell.app.cli import main
from scorewell.services.store.files import Files
from scorewell.services.store.store import Store

owner = Files if hasattr(Files, "{step}") else Store
step = owner.{step}

def dying(*arguments):
    step(*arguments)
    if os.path.exists("armed"):
        os.remove("armed")
        os.kill(os.getpid(), signal.SIGKILL)

owner.{step} = dying
sys.exit(main())
"""


def send(server, dataset, row):
    body = {"columns": {"y_true": [row, row], "y_pred": [0, 0]}}
    return server.post(f"/datasets/{dataset}/rows", body, headers={"Idempotency-Key": str(row)})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "n_before", "is_stored"),
    [("write", 2, False), ("keep", 2, False), ("discard", 2, True), ("keep", 9, False), ("delete_folder", 9, False)],
    ids=["written", "in the transaction", "committed", "in a merge", "merged"],
)
def test_an_append_is_whole_or_absent_after_a_kill_and_its_retry_is_stored_once(tmp_path, step, n_before, is_stored):
    with Server(tmp_path, [sys.executable, "-c", DYING.format(step=step), "serve"], workers=1) as server:
        dataset = server.post("/datasets", {"columns": {"y_true": [0, 0], "y_pred": [0, 0]}}, 201)["id"]
        for row in range(1, n_before):
            send(server, dataset, row)
        (tmp_path / "armed").touch()
        with suppress(httpx.TransportError):
            send(server, dataset, n_before)
        assert server.process.wait(30) == -signal.SIGKILL
        server.start()
        data = tmp_path / "scorewell-data"
        folder = data / "datasets" / dataset
        files = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
        assert files == {name for (name,) in run_sql(data, "SELECT name FROM pieces")}
        assert server.get(f"/datasets/{dataset}")["n_rows"] == 2 * (n_before + is_stored)
        assert send(server, dataset, n_before)["n_rows"] == 2 * (n_before + 1)
        reply = server.post("/metrics/regression", {"dataset": dataset, "metrics": ["mean_absolute_error"]})
        assert reply["metrics"] == {"mean_absolute_error": n_before / 2}


def test_a_search_keeps_the_rows_that_it_was_submitted_with(tmp_path, server):
    table = pl.DataFrame(np.array(SLOW["X"])).with_columns(y=pl.Series(SLOW["y"]), shop=pl.int_range(300) % 3)
    search = {name: value for name, value in SLOW.items() if name != "X"} | {"y": "y", "return_predictions": True}

    def outcome(on, job):
        path = f"/search/{job['id']}"
        rows = pl.read_parquet(io.BytesIO(on.http.get(f"{path}/predictions?format=parquet").content))
        return without_times(job), rows.to_dicts(), on.post(f"{path}/predict", {"X": table.head().to_dicts()})

    search["param_grid"] = {"learning_rate": [0.05, 0.1, 0.2]}
    undivided = server.post("/datasets", content=table.write_csv(), status=201)["id"]
    expected = outcome(server, server.search(search | {"dataset": undivided}))
    with Server(tmp_path, workers=1) as own:
        first, *others = (piece.write_csv() for piece in table.iter_slices(60))
        dataset = own.post("/datasets", content=first, status=201)["id"]
        for piece in others:
            own.post(f"/datasets/{dataset}/rows", content=piece)
        job = own.post("/search", search | {"dataset": dataset}, 202)
        wait_for(lambda: progress(own, job), "a fit")
        own.stop(signal.SIGKILL)
        # While the server is down, so that the job resumes on merged pieces and on a column of another type.
        with ExitStack() as parts:
            datasets = Datasets(open_store(Config(data_dir=tmp_path / "scorewell-data"), parts))
            for piece in [first] * 6 + [table.head().with_columns(shop=pl.lit("007")).write_csv()]:
                append(datasets, dataset, piece)
        assert run_sql(tmp_path / "scorewell-data", "SELECT status FROM jobs") == [("running",)]
        own.start()
        assert outcome(own, own.finish(job)) == expected


def test_a_released_stores_dataset_takes_rows(tmp_path):
    replies = unpack(ARCHIVES[0], tmp_path)
    dataset = replies["dataset"]
    path, columns = f"/datasets/{dataset['id']}/rows", "size,colour,estimate,sold"
    with Server(tmp_path, workers=1) as server:
        assert "size" in server.post(path, content=f"{columns}\nbig,red,1,no\n", status=422)["detail"]
        assert server.post(path, content=f"{columns}\n1,12,1001,no\n")["columns"] == dataset["columns"]
        reply = server.post("/metrics/regression", {"dataset": dataset["id"], "y_true": "size", "y_pred": "estimate"})
        assert (reply["n_samples"], reply["metrics"]["max_error"]) == (dataset["n_rows"] + 1, 1000)
        assert_predicts_as_before(server, replies["finished"]["dataset"])


def test_retention_counts_from_the_last_append(tmp_path):
    with Server(tmp_path, workers=1) as server:
        body = {"columns": {"y_true": [0], "y_pred": [0]}}
        growing, _ = (server.post("/datasets", body, 201)["id"] for _ in range(2))
        send(server, growing, 1)
    run_sql(tmp_path / "scorewell-data", "UPDATE datasets SET created_at = 0")
    with Server(tmp_path, workers=1, retention_days=1) as server:
        wait_for(lambda: [each["id"] for each in server.get("/datasets")["datasets"]] == [growing], "the other to go")
