import json
import re
import stat

import pytest

from tests.helpers import QUICK
from tests.servers import Server

PAIR = {"y_true": [0, 1], "y_pred": [0, 1]}
ALICE, BOB = ({"Authorization": f"Bearer {key}"} for key in ("key-of-alice", "key-of-bob"))


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("keyed"), api_keys="key-of-alice, key-of-bob", root_path="/ml", workers=1
    ) as server:
        yield server


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:9000", "Origin": "http://[::1]:9000"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Origin": "https://site.example"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_without_keys_a_web_page_cannot_call(server, headers, status):
    assert server.http.post("/metrics/classification", json=PAIR, headers=headers).status_code == status


def test_another_address_gets_a_key_that_is_kept(tmp_path):
    with Server(tmp_path, host="0.0.0.0", workers=1) as server:
        key = re.search(r"sw_\S+", server.log)[0]
        server.get("/search", 401)
    assert stat.S_IMODE((tmp_path / "scorewell-data" / "api-key").stat().st_mode) == 0o600
    with Server(tmp_path, host="0.0.0.0", workers=1) as server:
        server.get("/search", headers={"Authorization": f"Bearer {key}", "Host": "scorewell.example"})


def test_turning_keys_off_is_explicit(tmp_path):
    with Server(tmp_path, host="0.0.0.0", no_auth=True, workers=1) as server:
        server.get("/search", headers={"Host": "scorewell.example"})
        server.get("/search", 403, headers={"Origin": "https://site.example"})
    with pytest.raises(RuntimeError, match="only one"):
        Server(tmp_path, no_auth=True, api_keys="key")


def test_only_health_and_docs_need_no_key(keyed):
    spec = keyed.get("/openapi.json")
    assert spec["components"]["securitySchemes"]["key"]["scheme"] == "bearer"
    for path, methods in spec["paths"].items():
        for method in methods:
            reply = keyed.http.request(method, path, headers={"Authorization": "Bearer wrong"})
            assert reply.status_code == (200 if path in ("/health", "/ready") else 401), path


def test_a_key_sees_only_its_own(keyed):
    again = {"Idempotency-Key": "shared"}
    job = keyed.post("/search", QUICK | {"return_predictions": True}, 202, headers=ALICE | again)["id"]
    dataset = keyed.post("/datasets", content="y_true,y_pred\n1,1\n", status=201, headers=ALICE)["id"]
    keyed.get(f"/search/{job}?wait=120", headers=ALICE)
    for path in ("", "/events", "/model", "/predictions"):
        keyed.get(f"/search/{job}{path}", 404, headers=BOB)
    for path, body in (
        (f"/search/{job}/cancel", None),
        (f"/search/{job}/predict", {"X": [[1]]}),
        ("/metrics/regression", {"dataset": dataset}),
    ):
        keyed.post(path, body, 404, headers=BOB)
    assert keyed.get("/search", headers=BOB)["jobs"] == keyed.get("/datasets", headers=BOB)["datasets"] == []
    for path in (f"/search/{job}", f"/datasets/{dataset}"):
        keyed.http.delete(path, headers=BOB)
        keyed.get(path, headers=ALICE)
    assert keyed.post("/search", QUICK, 202, headers=BOB | again)["id"] != job


def test_a_browser_may_read_a_page_with_the_key_as_its_password(keyed):
    path = f"/search/{keyed.post('/search', QUICK, 202, headers=ALICE)['id']}"
    assert keyed.http.get(f"{path}?format=html").headers["www-authenticate"].startswith("Basic")
    assert keyed.http.get(f"{path}?format=html", auth=("", "key-of-alice")).status_code == 200
    assert keyed.http.post(f"{path}/cancel", auth=("", "key-of-alice")).status_code == 401


@pytest.mark.parametrize("kept_by_proxy", ["", "/ml"])
def test_it_works_behind_a_path_prefix(keyed, kept_by_proxy):
    links = re.findall(r'(?:src|href)="([^"]+)"', keyed.http.get(f"{kept_by_proxy}/docs").text)
    assert {
        keyed.http.get(kept_by_proxy + link.removeprefix("/ml")).status_code
        for link in links
        if link.startswith("/ml/")
    } == {200}
    assert keyed.get(f"{kept_by_proxy}/openapi.json")["servers"] == [{"url": "/ml"}]
    assert (
        keyed.http.post(f"{kept_by_proxy}/search", json=QUICK, headers=ALICE)
        .headers["location"]
        .startswith("/ml/search/")
    )


def test_logs_are_json_with_request_ids_and_hold_no_key_or_data(keyed):
    keyed.post("/metrics/regression?secret=1", {"y_true": ["secret"]}, 422, headers=ALICE)
    keyed.post(
        "/datasets", content="--secret", status=400, headers=ALICE | {"Content-Type": "multipart/form-data; boundary=x"}
    )
    keyed.get("/search/secret", 404, headers=ALICE | {"X-Request-ID": "trace-1"})
    assert keyed.http.get("/health", headers={"X-Request-ID": '"secret"'}).headers["x-request-id"].isalnum()
    lines = [json.loads(line) for line in keyed.log.splitlines()[1:]]
    assert [(line["route"], line["status"]) for line in lines if line["request_id"] == "trace-1"] == [
        ("/search/{id}", 404)
    ]
    assert not any(word in keyed.log for word in ("secret", "key-of"))
    assert b"key-of" not in b"".join(path.read_bytes() for path in (keyed.folder / "scorewell-data").glob("*.db*"))


def test_workers_open_no_port_and_get_no_key(keyed):
    job = keyed.post("/search", QUICK, 202, headers=ALICE)
    keyed.get(f"/search/{job['id']}?wait=120", headers=ALICE)
    assert keyed.workers
    for worker in keyed.children:
        assert worker.net_connections("inet") == []
        assert "SCOREWELL_API_KEYS" not in worker.environ()


def test_prometheus_metrics(server):
    server.search(QUICK)
    text = server.http.get("/internal/metrics").text
    assert 'scorewell_request_seconds_count{method="POST",route="/search",status="202"}' in text
    assert all(name in text for name in ("scorewell_jobs{", 'fits_total{outcome="succeeded"}', "worker_restarts_total"))


@pytest.mark.parametrize(("asked", "expected"), [("gzip, br", "gzip"), ("identity", None), ("gzip;q=0", None)])
def test_large_replies_are_compressed_on_request(server, asked, expected):
    reply = server.http.post(
        "/splits", json={"cv": {"strategy": "kfold"}, "n_samples": 50_000}, headers={"Accept-Encoding": asked}
    )
    assert (reply.headers.get("content-encoding"), len(reply.json()["splits"])) == (expected, 5)
