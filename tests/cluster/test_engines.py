"""One contract for both engines: local workers, and Dask over TLS."""

import subprocess
from contextlib import ExitStack, closing, suppress

import psutil
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import GridSearchCV

import scorewell
from tests.helpers import (
    ENDLESS,
    QUICK,
    SLOW,
    SLOW_RACE,
    busy_workers,
    close,
    fold_scores,
    has_ended,
    peer_scores,
    program,
    progress,
)
from tests.programs import Dask
from tests.search.plans import searched
from tests.search.tables import form, orders
from tests.servers import Server, wait_for

SHORT = SLOW | {"param_grid": {"learning_rate": [0.01, 0.03, 0.1, 0.3, 1]}}
ONE_QUICK_ONE_ENDLESS = ENDLESS | {"param_grid": [{"n_estimators": [1]}, {"max_depth": [2]}], "cv": 2, "refit": False}


def tls_settings(folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    options = ["-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=dask", "-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), "req", *options], check=True, capture_output=True)
    files = {
        f"{role}__{kind}": path
        for role in ("SCHEDULER", "WORKER", "CLIENT")
        for kind, path in (("KEY", key), ("CERT", certificate))
    }
    settings = {f"TLS__{name}": path for name, path in (files | {"CA_FILE": certificate}).items()} | {
        "REQUIRE_ENCRYPTION": True
    }
    return {f"DASK_DISTRIBUTED__COMM__{name}": str(value) for name, value in settings.items()}


@pytest.fixture(scope="module", params=["local", "dask"])
def engine(request, tmp_path_factory):
    """A server, and a way to list the processes that fit for it."""
    folder = tmp_path_factory.mktemp(request.param)
    with ExitStack() as stack:
        if request.param == "local":
            server = stack.enter_context(Server(folder))
            yield server, lambda: server.workers
        else:
            tls = tls_settings(folder)
            dask = stack.enter_context(closing(Dask(folder, tls, "tls")))
            dask.add_worker(threads=2)
            yield (
                stack.enter_context(Server(folder, env=tls, dask_address=dask.address, workers="")),
                lambda: dask.children,
            )


def test_scores_equal_grid_search_although_a_worker_is_killed(engine):
    server, processes = engine
    job = server.post("/search", SHORT, 202)
    wait_for(lambda: progress(server, job), "a first fit")
    with suppress(psutil.NoSuchProcess):
        wait_for(lambda: busy_workers(processes()), "a running fit")[0].kill()
    peer = GradientBoostingClassifier(**SHORT["estimator"]["params"], random_state=0)
    peer = GridSearchCV(peer, SHORT["param_grid"], scoring=SHORT["scoring"]).fit(SHORT["X"], SHORT["y"])
    assert fold_scores(server.finish(job), SHORT["scoring"]) == close(peer_scores(peer))
    assert server.post(f"/search/{job['id']}/predict", {"X": SHORT["X"]})["y_pred"] == peer.predict(SHORT["X"]).tolist()


def test_a_race_on_either_engine_equals_one_in_this_process(engine):
    result = engine[0].search(SLOW_RACE)["result"]
    _, expected = searched(SLOW_RACE)
    for each in (*result["candidates"], *expected["candidates"]):
        each["fit_time"] = None
    assert result == expected


def test_importance_and_calibration_on_either_engine_equal_those_in_this_process(engine):
    server, body = engine[0], QUICK | {"importance": True, "calibrate": "isotonic"}
    job, expected = server.search(body), scorewell.search(**body)
    assert job["result"]["importance"] == expected["result"]["importance"]
    assert server.post(f"/search/{job['id']}/predict", {"X": QUICK["X"]}) == expected.predict(QUICK["X"])


def test_dates_and_text_become_features_on_either_engine(engine):
    table, estimator = orders().drop(columns="amount"), {"name": "RandomForestClassifier"}
    job = engine[0].search(**form(table, y="late", estimator=estimator, random_state=0))
    assert job["result"]["best_score"] > 0.85
    assert engine[0].post(f"/search/{job['id']}/predict", **form(table))["y_pred"] == table["late"].tolist()


def test_cancel_kills_the_fit_keeps_what_finished_and_spares_other_jobs(engine):
    server, processes = engine
    job = server.post("/search", ONE_QUICK_ONE_ENDLESS, 202)
    wait_for(lambda: progress(server, job) == 2, "the quick candidate")
    running = wait_for(lambda: len(found := busy_workers(processes())) == 2 and found, "both endless fits")
    other = server.post("/search", QUICK, 202)
    cancelled = server.post(f"/search/{job['id']}/cancel")
    assert (cancelled["status"], [candidate["rank"] for candidate in cancelled["result"]["candidates"]]) == (
        "cancelled",
        [1],
    )
    wait_for(lambda: all(map(has_ended, running)), "the fits to stop")
    assert server.finish(other)["status"] == "succeeded"


def test_a_fit_that_times_out_fails_only_its_candidate(engine):
    quick, endless = engine[0].search(ONE_QUICK_ONE_ENDLESS | {"fit_timeout_s": 1})["result"]["candidates"]
    assert quick["rank"] == 1
    assert "fit_timeout_s" in endless["error"]


def test_a_search_that_times_out_fails_and_frees_its_workers(engine):
    server, processes = engine
    job = server.finish(server.post("/search", ENDLESS | {"timeout_s": 0.5}, 202))
    assert job["status"] == "failed"
    assert "timeout_s" in job["error"]
    wait_for(lambda: not busy_workers(processes()), "idle workers")
