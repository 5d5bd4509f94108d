"""0, 1 and 3 are verdicts, which CI acts on. Whatever goes wrong, the command ends with 2."""

import json
import os
import subprocess
import sys

import pytest

from tests.servers import BIN, Server

# Without a fault this gate passes, as the first test shows.
GATE = "gate rows.csv --rules rules.json --json"
FAIL_TO_IMPORT = """
class Broken:
    def find_spec(self, name, *_):
        if name == {module!r}:
            raise {error}
sys.meta_path.insert(0, Broken())
"""
FAIL_TO_READ = """
import polars
from scorewell.services.files.reader import FileReader

class Unprintable(Exception):
    def __str__(self):
        sys.exit(1)

def read(*_):
    raise {error}
FileReader.read = read
"""


def with_fault(fault):
    """The installed command, in a Python that has first run `fault`."""
    start = f"import runpy, sys\n{fault}\nrunpy.run_path({str(BIN / 'scorewell')!r}, run_name='__main__')"
    return [sys.executable, "-c", start]


@pytest.fixture
def run(tmp_path):
    (tmp_path / "rows.csv").write_text("y_true,y_pred\n" + "0,0\n1,1\n" * 50)
    (tmp_path / "rules.json").write_text(json.dumps([{"metric": "accuracy", "min": 0.5}]))

    def in_shell(line, command=(BIN / "scorewell",), **variables):
        shell = ["bash", "-o", "pipefail", "-c", f'"$@" {line}', "bash", *command]
        return subprocess.run(shell, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)

    return in_shell


def test_python_runs_the_package_as_the_command(run):
    done = run(GATE, [sys.executable, "-m", "scorewell"])
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["verdict"] == "pass"


def test_nothing_that_could_fail_loads_before_the_handler():
    code = "import sys; known = set(sys.modules); import scorewell.app.cli; print(*set(sys.modules) - known)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    not_standard = {name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names}
    assert not_standard == {"scorewell", "scorewell.app", "scorewell.app.cli"}


@pytest.mark.parametrize(
    ("module", "error", "told"),
    [
        ("scorewell.app.cli.arguments", "SyntaxError('half a file')", "SyntaxError: half a file"),
        ("scorewell.services.errors", "ModuleNotFoundError('gone')", "ModuleNotFoundError: gone"),
        ("pydantic", "ImportError('wrong version')", "ImportError: wrong version"),
        ("numpy", "SystemExit('wrong processor')", "SystemExit: wrong processor"),
    ],
)
def test_a_failed_import(run, module, error, told):
    done = run(GATE, with_fault(FAIL_TO_IMPORT.format(module=module, error=error)))
    assert done.returncode == 2
    assert done.stderr == f"scorewell: unexpected {told}\n"


@pytest.mark.parametrize(
    ("error", "told"),
    [
        ("polars.exceptions.PanicException('in Rust')", "scorewell: unexpected PanicException: in Rust\n"),
        ("MemoryError", "scorewell: There is not enough memory.\n"),
        ("SystemExit(0)", "scorewell: unexpected SystemExit: 0\n"),
        ("SystemExit(3)", "scorewell: unexpected SystemExit: 3\n"),
        ("Unprintable", ""),
    ],
)
def test_an_error_of_any_kind(run, error, told):
    done = run(GATE, with_fault(FAIL_TO_READ.format(error=error)))
    assert done.returncode == 2
    assert done.stderr == told


@pytest.mark.parametrize(
    ("line", "told"),
    [
        (f"{GATE} >&-", "Standard output is closed"),
        (f"{GATE} >/dev/full", "No space left"),
        (f"{GATE} >/dev/full 2>/dev/full", ""),
        ("--help >/dev/full", "No space left"),
        (f"{GATE} --y-true nothing 2>&-", ""),
        (f"{GATE} --y-true nothing 2>/dev/full", ""),
    ],
)
def test_output_that_cannot_be_written(run, line, told):
    if "/dev/full" in line and sys.platform != "linux":
        pytest.skip("Only Linux has /dev/full")
    done = run(line, PYTHONUNBUFFERED="")
    assert done.returncode == 2
    assert told in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_leaves_early(run, unbuffered):
    done = run("splits --strategy kfold --n-samples 100000 --json | head -c 1", PYTHONUNBUFFERED=unbuffered)
    assert done.returncode == 2
    assert done.stderr == ""


@pytest.mark.slow
def test_a_server_that_fails_to_close_its_store(tmp_path):
    fault = "from scorewell.services.backend import Backend\nclose = Backend.close\n"
    fault += "Backend.close = lambda backend: close(backend) or 1 / 0"
    with Server(tmp_path, [*with_fault(fault), "serve"], workers=1) as server:
        pass
    assert server.process.returncode == 2
    assert "ZeroDivisionError" in server.log
