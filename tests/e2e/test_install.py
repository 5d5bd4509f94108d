"""The docs' ways to install and start the service, in clean environments outside the checkout."""

import csv
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.helpers import QUICK, documented
from tests.programs import free_ports, kill
from tests.servers import BIN, ROOT, Server
from tests.stores.released import ARCHIVES, assert_whole, unpack

SOURCE_FOLDERS = ["app", "schemas", "services"]
USERS_PYPROJECT = f"""
build-system = {{ requires = ["hatchling"], build-backend = "hatchling.build" }}
project = {{ name = "shop", version = "1" }}
tool.hatch.build.packages = {SOURCE_FOLDERS}
"""
USERS_SCRIPT = """
import json, scorewell
assert scorewell.regression([1, 2], [1, 4])["metrics"]["max_error"] == 2
assert scorewell.search(**json.load(open("search.json")))["status"] == "succeeded"
"""


def run(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.fixture(autouse=True)
def without_the_checkout(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture
def source(tmp_path):
    ignored = shutil.ignore_patterns(".*", "node_modules", "scorewell-data", "__pycache__")
    return shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=ignored)


@pytest.fixture
def project(tmp_path):
    """A user's project, whose packages are named like our source folders. Importing one of them is an error."""
    folder = tmp_path / "project"
    for name in SOURCE_FOLDERS:
        (folder / name).mkdir(parents=True)
        (folder / name / "__init__.py").write_text(f"raise SystemExit('Imported the wrong {name}')")
    (folder / "pyproject.toml").write_text(USERS_PYPROJECT)
    return folder


@pytest.fixture
def tools(tmp_path):
    """An environment in which uv installs tools for this test alone, and which finds no others of ours."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "uv").symlink_to(BIN / "uv")
    folders = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin", "UV_PYTHON": sys.executable}
    return {name: str(path) for name, path in folders.items()} | {"PATH": f"{tmp_path / 'bin'}:{os.defpath}"}


def installed_files(site_packages):
    """The hash of each file, apart from the command and the record of the install itself."""
    (record,) = site_packages.glob("scorewell-*.dist-info/RECORD")
    hashes = {path: digest for path, digest, _ in csv.reader(record.read_text().splitlines())}
    return {
        path: digest
        for path, digest in hashes.items()
        if not path.endswith("bin/scorewell") and ".dist-info/" not in path
    }


def distributions(source, folder):
    """A wheel, an sdist and a git URL."""
    run(BIN / "uv", "build", "--python", sys.executable, "--wheel", "--sdist", "--out-dir", folder, source)
    author = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    for step in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]):
        run("git", *step, cwd=source)
    (wheel,) = folder.glob("*.whl")
    (sdist,) = folder.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+file://{source}"}


def test_one_machine(tmp_path, source, tools, project):
    run(*documented("uv tool install --constraints requirements.lock"), cwd=source, env=os.environ | tools)
    environment = tmp_path / "tools" / "scorewell"
    (site_packages,) = environment.glob("lib/*/site-packages")
    files = installed_files(site_packages)
    assert {path.partition("/")[0] for path in files} == {"scorewell"}
    install = BIN / "uv", "pip", "install", "--python", environment, "--no-deps"
    # Each of these installs the same bytes, so running one install shows them all.
    for name, distribution in distributions(source, tmp_path / "dist").items():
        run(*install, "--target", tmp_path / name, distribution)
        assert installed_files(tmp_path / name) == files, name
    shutil.rmtree(source)
    run(*install, project)
    assert all((site_packages / name).is_dir() for name in SOURCE_FOLDERS)

    # Unlike the command, `python -m` also looks for packages in the working directory.
    (project / "rows.csv").write_text("y_true,y_pred\n1,1\n2,4\n")
    for command in (["scorewell"], [environment / "bin" / "python", "-m", "scorewell"]):
        evaluate = [*command, "evaluate", "regression", "rows.csv", "--json", "--html", "report.html"]
        reply = subprocess.check_output(evaluate, cwd=project, env=os.environ | tools)
        assert json.loads(reply)["metrics"]["max_error"] == 2

    (project / "search.json").write_text(json.dumps(QUICK))
    (project / "script.py").write_text(USERS_SCRIPT)
    run(environment / "bin" / "python", "script.py", cwd=project)

    # The oldest store needs every migration, and workers to finish its search.
    replies = unpack(ARCHIVES[0], tmp_path)
    serve = documented("scorewell serve", {"8000": 0, "/var/lib/scorewell": tmp_path / "scorewell-data"})
    with Server(project, serve, tools, workers=1) as server:
        assert_whole(server, replies)
        job = server.search(QUICK)
        assert server.http.get("/docs").status_code == 200
    assert server.process.returncode == 0
    assert (tmp_path / "scorewell-data" / "jobs" / job["id"]).is_dir()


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
