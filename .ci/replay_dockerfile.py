"""Replays the Dockerfile without an engine: its COPY and pip steps in an empty folder, then its start,
health check and stop. The base image, apt and useradd steps, the user and the volume are not covered."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))

from tests.servers import Server  # noqa: E402


def main(folder):
    source, environment, commands = folder / "src", {}, {}
    source.mkdir()
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    text = re.sub(r"/opt/scorewell|/data\b", lambda path: f"{folder}{path[0]}", text)
    for word, rest in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
        if word == "ARG":
            environment.update([rest.split("=")])
        elif word == "COPY" and not rest.startswith("--from"):
            *patterns, target = rest.split()
            for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
                (shutil.copytree if path.is_dir() else shutil.copy)(path, source / target)
        elif word == "RUN" and "pip" in rest:
            subprocess.run(rest, shell=True, check=True, cwd=source, env=os.environ | environment | {"PIP_QUIET": "2"})
        elif word == "ENV":
            environment.update(os.path.expandvars(pair).split("=", 1) for pair in rest.split())
        elif word in ("ENTRYPOINT", "CMD", "HEALTHCHECK"):
            commands[word] = json.loads(rest[rest.index("[") :])
    shutil.rmtree(source)
    with socket.create_server(("127.0.0.1", 0)) as free:
        environment["SCOREWELL_PORT"] = str(free.getsockname()[1])
    server = Server(folder / "run", commands["ENTRYPOINT"] + commands["CMD"], env=environment)
    try:
        subprocess.run(commands["HEALTHCHECK"], check=True, env=environment)
        server.get("/search", 401)
        server.http.headers["Authorization"] = "Bearer " + re.search(r"sw_\S+", server.log)[0]
        job = server.search({"X": [[row] for row in range(20)], "y": [0, 1] * 10, "estimator": {"name": "GaussianNB"}})
    finally:
        server.stop()
    assert server.process.returncode == 0, server.log
    assert (folder / "data" / "jobs" / job["id"]).is_dir()
    print("The Dockerfile's install, start, health check and stop all work.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
