"""The distribution, installed into a clean environment and run outside the checkout."""

import shutil
import subprocess
import sys

from tests.servers import BIN, ROOT, Server


def run(*command, cwd=None):
    subprocess.run(command, check=True, cwd=cwd)


def test_it_runs_with_its_workers_and_migrations(tmp_path):
    source, env = tmp_path / "source", tmp_path / "env"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "node_modules", "scorewell-data", "__pycache__"))
    for step in (
        ["init", "-q"],
        ["add", "."],
        ["-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Test"],
    ):
        run("git", *step, cwd=source)
    run(BIN / "uv", "build", "--quiet", "--wheel", "--python", sys.executable, cwd=source)
    run(BIN / "uv", "venv", "--quiet", "--python", sys.executable, env)
    installed = []
    for package in (f"git+file://{source}", *source.glob("dist/*.whl")):
        run(BIN / "uv", "pip", "install", "--quiet", "--python", env, "-c", ROOT / "requirements.lock", package)
        record = next(env.glob("lib/*/site-packages/scorewell-*/RECORD")).read_text()
        installed.append(sorted(line for line in record.splitlines() if ".dist-info" not in line))
    # Both ways install the same files, so running one shows both.
    assert installed[0] == installed[1]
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
