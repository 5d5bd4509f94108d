"""The distribution, installed into a clean environment and run outside the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.servers import BIN, ROOT, Server


def run(*command, cwd=None):
    subprocess.run(command, check=True, cwd=cwd)


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_it_runs_with_its_workers_and_migrations(tmp_path, how):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "node_modules", "scorewell-data", "__pycache__"))
    if how == "wheel":
        run(BIN / "uv", "build", "--quiet", "--wheel", "--python", sys.executable, cwd=source)
        package = next(source.glob("dist/*.whl"))
    else:
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for step in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Test"]):
            run("git", *step, cwd=source)
        package = f"git+file://{source}"
    run(BIN / "uv", "venv", "--quiet", "--python", sys.executable, tmp_path / "env")
    run(
        BIN / "uv", "pip", "install", "--quiet", "--python", tmp_path / "env", "-c", ROOT / "requirements.lock", package
    )
    shutil.rmtree(source)
    # A folder of the user's own with one of our package names must not be imported instead.
    (tmp_path / "run" / "services").mkdir(parents=True)
    (tmp_path / "run" / "services" / "__init__.py").write_text("raise SystemExit('wrong package')")

    with Server(tmp_path / "run", [tmp_path / "env" / "bin" / "scorewell", "serve"], workers=1) as server:
        body = {
            "X": [[row % 2 + row / 100] for row in range(20)],
            "y": [0, 1] * 10,
            "estimator": {"name": "GaussianNB"},
        }
        assert server.search(body)["result"]["best_score"] == 1
        assert server.http.get("/docs").status_code == 200
    assert server.process.returncode == 0
