"""The OpenAPI document, as generators and fuzzers read it."""

import os
import shutil
import subprocess

from tests.helpers import program
from tests.servers import BIN, ROOT, Server


def test_a_generated_typescript_client_type_checks_and_runs(server, tmp_path):
    npm, folder = program("npm"), shutil.copytree(ROOT / "docs" / "guides" / "node", tmp_path / "node")
    subprocess.run([npm, "ci", "--silent", "--no-audit"], cwd=folder, check=True)
    done = subprocess.run(
        [npm, "start"], cwd=folder, env=os.environ | {"SCOREWELL_URL": server.url}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for line in ("first test fold: 0 1 10 11 20 21", "search: succeeded", "recall of owl:", "refused at /metrics/0"):
        assert line in done.stdout


def test_schemathesis_finds_no_crash_and_no_reply_outside_the_schema(tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with Server(tmp_path, workers=1, max_indices=10**6, max_cells=10**7, fit_timeout_s=5) as server:
        options = ["--checks", checks, "--seed", "0", "--max-examples", "12", "--phases", "examples,fuzzing"]
        command = [
            BIN / "schemathesis",
            "run",
            f"{server.url}/openapi.json",
            *options,
            "--suppress-health-check",
            "all",
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]
