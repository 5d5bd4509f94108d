"""Real servers on loopback, for the tests and the benchmarks."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"
BIN = Path(sys.executable).parent


def wait_for(condition, what, timeout=90):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}")
        time.sleep(0.02)
    return result


def clean_environment(**settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SCOREWELL_")}
    return inherited | {f"SCOREWELL_{name.upper()}": str(value) for name, value in settings.items()}


def runs_worker_program(process):
    with suppress(psutil.NoSuchProcess):
        return "scorewell.services.training.worker_main" in process.cmdline()
    return False


def workers_among(processes):
    """A worker has the same command as the template that it was forked from."""
    templates_and_workers = filter(runs_worker_program, processes)
    return [each for each in templates_and_workers if _has_template(each)]


def _has_template(process):
    with suppress(psutil.NoSuchProcess):
        return runs_worker_program(process.parent())
    return False


class Server:
    """`scorewell serve` in `folder`. Keyword arguments are settings."""

    def __init__(self, folder, command=(BIN / "scorewell", "serve"), env=None, **settings):
        self.folder, self._command = Path(folder), command
        self._env = clean_environment(**{"port": 0, "workers": 2} | settings) | (env or {})
        self._log = self.folder / "server.log"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.start()

    def start(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(self._command, cwd=self.folder, env=self._env, stdout=log, stderr=log)
        found = wait_for(
            lambda: re.search(r"http://[^/]+:(\d+)", self.log) or self.process.poll() is not None, "a start"
        )
        if found is True:
            raise RuntimeError(self.log)
        self.url = f"http://127.0.0.1:{found[1]}"
        self.http = httpx.Client(base_url=self.url, timeout=600, trust_env=False)
        self.http.get("/health")

    @property
    def log(self):
        return self._log.read_text()

    @property
    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    @property
    def workers(self):
        return workers_among(self.children)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
            self.http.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def post(self, path, body=None, status=200, **options):
        reply = self.http.post(path, json=body, **options)
        assert reply.status_code == status, reply.text
        return reply.json()

    def get(self, path, status=200, **options):
        reply = self.http.get(path, **options)
        assert reply.status_code == status, reply.text
        return reply.json()

    def finish(self, job):
        job = self.get(f"/search/{job['id']}?wait=300")
        assert job["status"] not in ("queued", "running")
        return job

    def search(self, body=None, **options):
        job = self.finish(self.post("/search", body, 202, **options))
        assert job["status"] == "succeeded", job["error"]
        return job
