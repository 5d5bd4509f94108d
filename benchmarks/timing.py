"""Side-by-side timing, and the servers to time."""

import http.client
import json
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager

import httpx
import orjson

from tests.servers import ROOT, Server

JSON = {"Content-Type": "application/json"}


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def side_by_side(ours, theirs, rounds, calls=1):
    """Median seconds of each, and the median of the rounds' ratios. The two take turns, `calls` calls at a time."""
    pairs = [[statistics.median(seconds(work) for _ in range(calls)) for work in (ours, theirs)] for _ in range(rounds)]
    return *map(statistics.median, zip(*pairs, strict=True)), statistics.median(b / a for a, b in pairs)


def duration(value):
    return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"


def heading(title, *columns):
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def ratio_row(name, timing):
    ours, theirs, ratio = timing
    row(name, duration(ours), duration(theirs), f"{ratio:.2f}x" if ratio < 10 else f"{ratio:.1f}x")


def encoded(body):
    return orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)


def form(content, request=None):
    """A multipart body and its headers, built before the clock starts."""
    built = httpx.Request("POST", "http://host", files={"data": content}, data={"request": json.dumps(request or {})})
    return built.read(), {"Content-Type": built.headers["content-type"]}


class Caller:
    """One kept-alive connection, through a client light enough not to hide the server."""

    def __init__(self, server):
        self._address, self._used = server.url.removeprefix("http://"), 0

    def __call__(self, path, body=None, headers=JSON):
        # The hand-written service closes a connection that has been idle for five seconds.
        if time.monotonic() - self._used > 3:
            self._connection = http.client.HTTPConnection(self._address)
        self._connection.request("GET" if body is None else "POST", path, body, headers)
        reply = self._connection.getresponse()
        content, self._used = reply.read(), time.monotonic()
        assert reply.status < 300, content[:500]
        return content


@contextmanager
def scorewell(**settings):
    with tempfile.TemporaryDirectory() as folder, Server(folder, **settings) as server:
        # A search waits for the workers, so that their start does not run beside what is timed.
        server.search({"X": [[0], [1]] * 50, "y": [0, 1] * 50, "estimator": {"name": "RandomForestClassifier"}})
        yield server


@contextmanager
def hand_written():
    command = [sys.executable, "-m", "uvicorn", "benchmarks.hand_written:app", "--port", "0", "--no-access-log"]
    with tempfile.TemporaryDirectory() as folder, Server(folder, [*command, "--app-dir", ROOT]) as server:
        yield server
