"""The parts of HTTP that other languages' clients, browsers and orchestrators rely on."""

import http.client
import json
import re
import socket

import httpx
import pytest

from scorewell.app.settings import Settings
from tests.helpers import QUICK

VALUES = "/metrics/regression"
OFFER = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABkAAQAoAAAAAIAAAAA"}


@pytest.mark.parametrize("n_rows", [2, 300_000])
@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_request_that_offers_http2_is_served_whole(server, n_rows, is_chunked):
    body = json.dumps({"y_true": [1] * n_rows, "y_pred": [1] * (n_rows - 1) + [4]}).encode()
    connection = http.client.HTTPConnection("127.0.0.1", httpx.URL(server.url).port)
    for headers in (OFFER, {}, OFFER):
        connection.request("POST", VALUES, iter([body[:9], body[9:]]) if is_chunked else body, headers)
        reply = json.load(connection.getresponse())
        assert (reply["n_samples"], reply["metrics"]["max_error"]) == (n_rows, 3)
    connection.request("GET", "/health", headers=OFFER)
    assert connection.getresponse().status == 200
    connection.close()


def test_offers_that_come_in_one_packet_are_all_answered(server):
    body = '{"y_true": [1], "y_pred": [3]}'
    head = f"POST {VALUES} HTTP/1.1\r\nHost: localhost\r\nUpgrade: h2c\r\nContent-Length: {len(body)}\r\n"
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as connection:
        endings = ["Connection: Upgrade", "Connection: Upgrade", "Connection: Upgrade, close"]
        connection.sendall("".join(f"{head}{ending}\r\n\r\n{body}" for ending in endings).encode())
        assert connection.makefile("rb").read().count(b'"max_error":2.0') == 3


@pytest.mark.parametrize(
    ("accepted", "is_gzipped"),
    [
        ("GZIP", True),
        ("br, gzip;q=0.5", True),
        ("*", True),
        ("gzip;Q=0", False),
        ("gzip ; q = 0.0, *", False),
        ("x-gzip2", False),
    ],
)
def test_accept_encoding(server, accepted, is_gzipped):
    reply = server.http.get("/openapi.json", headers={"Accept-Encoding": accepted})
    assert ("content-encoding" in reply.headers) == is_gzipped


@pytest.mark.parametrize(
    ("path", "allowed"), [("/search", "GET, POST"), ("/datasets/1", "DELETE, GET"), (VALUES, "POST")]
)
def test_a_405_names_every_method_of_the_path(server, path, allowed):
    reply = server.http.put(path)
    assert (reply.status_code, reply.headers["allow"]) == (405, allowed)


def test_an_event_source_is_told_not_to_connect_again(server):
    path = f"/search/{server.search(QUICK)['id']}/events"
    (last_id,) = re.findall(r"^id: (.+)$", server.http.get(path).text, re.MULTILINE)
    assert server.http.get(path, headers={"Last-Event-ID": last_id}).status_code == 204


def test_the_port_that_kubernetes_sets_for_a_service_is_no_setting(monkeypatch):
    monkeypatch.setenv("SCOREWELL_PORT", "tcp://127.0.0.1:80")
    assert Settings().port == 8000
    assert Settings(port=9).port == 9
