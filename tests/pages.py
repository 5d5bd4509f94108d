"""Runs a page of the docs. A `json` or `text` block right after a `sh` block is part of what that must print."""

import json
import os
import re
import shutil
import subprocess
from contextlib import chdir

from tests.generators import generator, java_libraries
from tests.helpers import program
from tests.servers import BIN

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\n```(json|text)\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
# The guides that generate a client, with the program that each needs.
TOOLCHAINS = {"from-node.md": "npm", "from-java.md": "javac", "from-go.md": "go"}


def run_page(page, docs, server, folder):
    """Runs the page's blocks in `folder`. `docs` holds the source files of the guides."""
    text = page.read_text().replace("http://127.0.0.1:8000", server.url)
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    if page.name in TOOLCHAINS:
        program(TOOLCHAINS[page.name])
        shutil.copytree(docs, folder / "docs", ignore=shutil.ignore_patterns("node_modules", "generated"))
        if "openapi-generator-cli" in text:
            generator()
        if "CLASSPATH" in text:
            environment["CLASSPATH"] = java_libraries()
    blocks = BLOCK.findall(text)
    assert blocks, f"{page} has nothing to run"
    names = {}
    for language, code, kind, shown in blocks:
        if language == "python":
            with chdir(folder):
                exec(code, names)
        else:
            _assert_shows(_run_shell(code, folder, environment), kind, shown)


def _run_shell(code, folder, environment):
    program("curl")
    command = ["bash", "-eo", "pipefail", "-c", code]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _assert_shows(printed, kind, shown):
    shows_refusal = '"status"' in shown
    if not shows_refusal:
        assert '"about:blank"' not in printed
    if kind == "json":
        assert _only(json.loads(printed), json.loads(shown)) == json.loads(shown)
    if kind == "text":
        for line in shown.splitlines():
            assert line in printed


def _only(found, expected):
    """`found`, without the keys that `expected` does not show."""
    if isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        return list(map(_only, found, expected))
    if not isinstance(expected, dict):
        return found
    return {key: _only(found[key], value) for key, value in expected.items()}
