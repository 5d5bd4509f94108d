"""The OpenAPI document as a fuzzer reads it. The Node guide covers a generated client."""

import subprocess

from tests.servers import BIN, Server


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
