import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import polars as pl
import pytest

from scorewell_client import Client, JobFailed, Problem, encoding
from tests.helpers import documented, plain
from tests.servers import BIN, ROOT

RNG = np.random.default_rng(0)
KINDS = {
    "list": lambda array: array.tolist(),
    "numpy": lambda array: array,
    "pandas": lambda array: pd.Series(array) if array.ndim == 1 else pd.DataFrame(array),
    "polars": lambda array: pl.Series(array) if array.ndim == 1 else pl.DataFrame(array, orient="row"),
}


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "libraries"), [(30, ["pyarrow"]), (9000, ["pyarrow"]), (9000, ["polars"]), (9000, [])])
def test_every_kind_of_array_gives_the_json_result(server, client, monkeypatch, kind, n, libraries):
    monkeypatch.setattr(encoding, "find_spec", libraries.__contains__)
    rows = {
        "y_true": RNG.choice(["a", "b", "c"], n),
        "y_score": RNG.dirichlet([1, 1, 1], n),
        "sample_weight": RNG.random(n),
    }
    given, shops = {name: KINDS[kind](array) for name, array in rows.items()}, RNG.integers(0, 2, n)
    assert (encoding.as_arrow(given) is not None) == (n > 30 and bool(libraries))
    expected = server.post("/metrics/classification", plain(rows | {"slices": {"shop": shops}}))
    assert client.classification(**given, slices={"shop": KINDS[kind](shops)}) == expected


@pytest.mark.parametrize("n", [3, 30_000])
def test_problems_are_exceptions_that_name_the_place(client, n):
    with pytest.raises(Problem) as caught:
        client.regression(np.ones(n), np.append(np.ones(n - 1), np.nan))
    assert caught.value.status == 422
    assert caught.value.errors[0]["pointer"] == f"/y_pred/{n - 1}"


def test_files_and_frames(client, tmp_path):
    frame = pd.DataFrame({"truth": [1.0, 2.5], "y_pred": [1, 2]})
    frame.to_csv(tmp_path / "rows.csv", encoding="utf-16")
    dataset = client.upload(tmp_path / "rows.csv", encoding="utf-16")
    assert next(client.datasets()) == dataset
    for source in (
        {"data": frame},
        {"data": str(tmp_path / "rows.csv"), "encoding": "utf-16"},
        {"dataset": dataset["id"]},
    ):
        assert client.regression("truth", **source)["metrics"]["max_error"] == 0.5
    client.delete_dataset(dataset["id"])
    assert client.plot("residuals", "png", y_true="truth", data=frame).startswith(b"\x89PNG")
    assert client.report("/metrics/regression", y_true="truth", data=frame).startswith("<!doctype")


@pytest.mark.parametrize("n", [60, 12_000])
@pytest.mark.parametrize("as_frame", [False, True])
def test_a_search_with_progress(client, n, as_frame):
    X, seen = RNG.normal(size=(n, 2)), []
    y = (X[:, 0] > 0).astype(int)
    X[0, 1] = np.nan
    X = pd.DataFrame(X, columns=["a", "sample_weight"]) if as_frame else X
    estimator = {"name": "LogisticRegression", "params": {"C": np.inf}}
    job = client.search(lambda *done: seen.append(done), X=X, y=y, estimator=estimator, return_predictions=True)
    assert seen[-1] == (5, 5)
    assert (job["columns"] is not None) == as_frame
    assert np.mean(client.predict(job["id"], X)["y_pred"] == y) > 0.95
    assert client.classification(**client.predictions(job["id"]))["metrics"]["roc_auc"] > 0.95
    assert client.model(job["id"]).startswith(b"PK")


def test_a_failed_search_raises(client):
    with pytest.raises(JobFailed, match="Negative values"):
        client.search(X=-np.eye(10), y=[0, 1] * 5, estimator={"name": "MultinomialNB"})


def test_a_retry_after_a_lost_reply_makes_no_second_job(server, client):
    ids = []

    class Flaky(BaseHTTPRequestHandler):
        def do_POST(self):
            body, key = self.rfile.read(int(self.headers["Content-Length"])), self.headers["Idempotency-Key"]
            job = server.post(self.path, content=body, headers={"Idempotency-Key": key}, status=202)
            ids.append(job["id"])
            # First the reply is lost, then the proxy is busy, and then it gets through.
            if len(ids) > 1:
                self.send_response(503 if len(ids) == 2 else 202)
                self.send_header("Retry-After", "0")
                self.end_headers()
                self.wfile.write(json.dumps(job).encode())

    with HTTPServer(("127.0.0.1", 0), Flaky) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        job = Client(f"http://127.0.0.1:{proxy.server_port}").submit(
            X=np.eye(10), y=[0, 1] * 5, estimator={"name": "GaussianNB"}
        )
        proxy.shutdown()
    assert ids == [job["id"]] * 3


@pytest.mark.slow
def test_it_installs_and_runs_with_httpx_alone(server, tmp_path):
    subprocess.run([BIN / "uv", "venv", "--quiet", "--seed", "--python", sys.executable, tmp_path], check=True)
    subprocess.run(documented("pip install", {"pip": tmp_path / "bin" / "pip"}), check=True, cwd=ROOT)
    call = f"Client({server.url!r}).regression([1] * 30_000, [3] * 30_000)"
    code = f"from scorewell_client import Client; print({call}['metrics']['max_error'])"
    assert subprocess.check_output([tmp_path / "bin" / "python", "-c", code], cwd=tmp_path) == b"2.0\n"
