"""Valid, bad and costly requests and searches, while workers and the server are killed."""

import random
import signal
import tempfile
import threading
import time
import uuid
from collections import Counter
from contextlib import suppress

import httpx
import psutil

from benchmarks import data
from benchmarks.timing import encoded, heading, row
from tests.bounds.costly import COSTLY, MANY_MODELS
from tests.bounds.watching import open_request
from tests.helpers import SLOW, has_ended, without_times
from tests.programs import free_ports
from tests.servers import Server, wait_for

KILLS = 20
BOUNDS = {"request_memory_bytes": 600 * 2**20, "request_timeout_s": 5}
OFFER = {"Connection": "Upgrade", "Upgrade": "h2c"}
CALM_SECONDS = 20
SEARCH = SLOW | {"param_grid": {"learning_rate": [0.05, 0.1]}, "return_predictions": True}


def requests():
    rows = data.binary(5000)
    valid = [
        ("/metrics/classification", encoded(rows)),
        (
            "/metrics/classification",
            encoded(rows | {"confidence": 0.95, "metrics": ["f1", "roc_auc"], "random_state": 0}),
        ),
        ("/metrics/regression", encoded(data.regression(50_000))),
        ("/splits", encoded({"cv": {"strategy": "stratified_kfold"}, "y": rows["y_true"]})),
    ]
    broken = [lambda b: b[: len(b) // 2], lambda b: b.replace(b",", b",null,", 1), lambda b: b.replace(b'"y', b'"z', 1)]
    return valid, [(path, damage(body)) for path, body in valid for damage in broken]


class Traffic:
    def __init__(self, server):
        self._server, self._hours = server, encoded(MANY_MODELS)
        self._costly = [(path, encoded(body)) for path, body in COSTLY.values()]
        self.statuses, self.replies, self.jobs, self.stop = Counter(), {}, [], threading.Event()
        self._http = httpx.Client(base_url=server.url, timeout=60)
        self._threads = [
            threading.Thread(target=self._repeat, args=[step]) for step in (self._call, self._search, self._trouble)
        ]
        self._valid, self._bad, self._random, self._key = *requests(), random.Random(data.SEED), uuid.uuid4().hex
        for thread in self._threads:
            thread.start()

    def _repeat(self, step):
        while not self.stop.wait(0.01):
            # While the server is down, a caller tries again.
            with suppress(httpx.TransportError):
                step()

    def _call(self):
        request = self._random.choice(self._random.choice([self._valid, self._bad]))
        reply = self._http.post(request[0], content=request[1])
        self.statuses[reply.status_code] += 1
        self.replies.setdefault(request, set()).add(hash(reply.content))

    def _trouble(self):
        """A costly request, or a caller that leaves before its reply. Each offers HTTP/2, as Java's client does."""
        path, body = self._random.choice(self._costly)
        self.statuses[self._http.post(path, content=body, headers=OFFER).status_code] += 1
        job = f"/search/{self.jobs[-1]['id']}" if self.jobs else "/search/none"
        with (
            suppress(OSError),
            open_request(self._server, "/compare", self._hours),
            open_request(self._server, "/metrics/regression", b"{", length=500_000_000),
            open_request(self._server, f"{job}/events", method="GET"),
        ):
            self.stop.wait(1)

    def _search(self):
        reply = self._http.post("/search", json=SEARCH, headers={"Idempotency-Key": self._key})
        self.statuses[reply.status_code] += 1
        self.jobs.append(reply.json())
        self._key = uuid.uuid4().hex
        # Keeps a few jobs unfinished at any time.
        self._http.get(f"/search/{self.jobs[-3:][0]['id']}?wait=20")

    def close(self):
        self.stop.set()
        for thread in self._threads:
            thread.join()


def memory_after(server, seconds):
    time.sleep(seconds)
    process = psutil.Process(server.process.pid)
    return [sum(each.memory_full_info().pss for each in group) / 1e6 for group in ([process], server.children)]


def main():
    chance = random.Random(data.SEED)
    with tempfile.TemporaryDirectory() as folder, Server(folder, port=free_ports(1)[0], **BOUNDS) as server:
        expected, traffic = without_times(server.search(SEARCH)), Traffic(server)
        try:
            for kill in range(KILLS):
                time.sleep(chance.uniform(3, 6))
                if kill % 2:
                    workers = server.children
                    server.stop(signal.SIGKILL)
                    wait_for(lambda workers=workers: all(map(has_ended, workers)), "orphans to end")
                    server.start()
                else:
                    chance.choice(server.children).kill()
            memory = [memory_after(server, CALM_SECONDS) for _ in range(4)]
        finally:
            traffic.close()
        changed = sum(without_times(server.finish(job)) != expected for job in traffic.jobs)
        stored = len(server.get("/search?limit=1000")["jobs"]) - 1
    heading("Soak", "What", "Found")
    row("Kills", f"{KILLS // 2} of the server, {KILLS // 2} of a worker")
    row("Replies by status", ", ".join(f"{status}: {count:,}" for status, count in sorted(traffic.statuses.items())))
    row("Jobs accepted, stored, with another result", f"{len(traffic.jobs)}, {stored}, {changed}")
    row("Requests whose reply changed", sum(len(seen) > 1 for seen in traffic.replies.values()))
    for name, sizes in zip(("Web process", "Workers"), zip(*memory, strict=True), strict=True):
        row(f"{name}, every {CALM_SECONDS} s after the last kill", ", ".join(f"{size:.0f}" for size in sizes) + " MB")
    assert (changed, stored, max(traffic.statuses)) == (0, len(traffic.jobs), 422)
