"""The docs' ways to install and start the service, in clean environments outside the checkout."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.helpers import QUICK, documented
from tests.programs import free_ports, kill
from tests.servers import BIN, ROOT, Server


def run(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.fixture
def source(tmp_path):
    ignored = shutil.ignore_patterns(".*", "node_modules", "scorewell-data", "__pycache__")
    return shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)


@pytest.fixture
def tools(tmp_path):
    """An environment in which uv installs tools for this test alone, and which finds no others of ours."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "uv").symlink_to(BIN / "uv")
    folders = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin", "UV_PYTHON": sys.executable}
    return {name: str(path) for name, path in folders.items()} | {"PATH": f"{tmp_path / 'bin'}:{os.defpath}"}


def installed_files(environment):
    record = next(environment.glob("lib/*/site-packages/scorewell-*/RECORD")).read_text()
    return sorted(line for line in record.splitlines() if not line.startswith(("../", "scorewell-")))


def test_one_machine(tmp_path, source, tools):
    run(*documented("uv tool install --constraints requirements.lock"), cwd=source, env=os.environ | tools)
    author = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    for step in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]):
        run("git", *step, cwd=source)
    run(BIN / "uv", "venv", "--python", sys.executable, tmp_path / "env")
    run(BIN / "uv", "pip", "install", "--no-deps", "--python", tmp_path / "env", f"git+file://{source}")
    # An install from git has the same files, so running one shows both.
    assert installed_files(tmp_path / "env") == installed_files(tmp_path / "tools" / "scorewell")
    shutil.rmtree(source)
    # A folder of the user's own with one of our package names must not be imported instead.
    (tmp_path / "run" / "services").mkdir(parents=True)
    (tmp_path / "run" / "services" / "__init__.py").write_text("raise SystemExit('wrong package')")

    serve = documented("scorewell serve", {"8000": 0, "/var/lib/scorewell": tmp_path / "data"})
    with Server(tmp_path / "run", serve, tools, workers=1) as server:
        job = server.search(QUICK)
        assert server.http.get("/docs").status_code == 200
    assert (server.process.returncode, (tmp_path / "data" / "jobs" / job["id"]).is_dir()) == (0, True)


def test_several_machines(tmp_path, source, tools):
    run(*documented("uv tool install --constraints requirements-cluster.lock"), cwd=source, env=os.environ | tools)
    (port,) = free_ports(1)
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    scheduler = [*documented("dask scheduler"), "--port", str(port)]
    worker = documented("dask worker", {"tcp://scheduler:8786": address, "4": 1})
    with ExitStack() as stack:
        for command in (scheduler, worker):
            stack.callback(kill, subprocess.Popen(command + local, cwd=tmp_path, env=os.environ | tools))
        server = stack.enter_context(Server(tmp_path, ["scorewell", "serve"], tools, dask_address=address, workers=""))
        assert server.search(QUICK)["result"]["best_score"] > 0.7


def test_make_serve(tmp_path):
    command = [*documented("make serve"), "--directory", ROOT, f"ARGS=--data-dir {tmp_path / 'data'}"]
    with Server(tmp_path, command, workers=1) as server:
        assert server.get("/ready")["status"] == "ok"
    assert (tmp_path / "data" / "scorewell.db").exists()
