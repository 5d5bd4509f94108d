"""The docs: their examples run, their links lead somewhere, and the reference is current."""

import re
import runpy

import pytest

from tests.helpers import CONSOLE_COMMANDS, PAGES
from tests.pages import BLOCK, TOOLCHAINS, run_page
from tests.servers import ROOT

RUNNABLE = [page for page in PAGES if BLOCK.search(page.read_text())]


def as_case(page):
    return pytest.param(page, id=page.name, marks=[pytest.mark.slow] if page.name in TOOLCHAINS else [])


@pytest.mark.parametrize("page", [as_case(page) for page in RUNNABLE])
def test_its_commands_work(server, tmp_path, page):
    run_page(page, ROOT / "docs", server, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / path
        assert target.exists(), path
        assert not anchor or f"#-{anchor}\n" in target.read_text().lower().replace(" ", "-"), anchor


def test_some_test_runs_each_console_command():
    sources = "".join(path.read_text() for path in ROOT.glob("tests/**/*.py"))
    # `make test` is this very run. Docker needs an engine; tests/image does the same with buildah.
    covered = ("make test", *re.findall(r'documented\("(.+?)"', sources))
    assert [line for line in CONSOLE_COMMANDS if not line.startswith(covered) and "docker" not in line] == []


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert script["PAGE"].read_text() == script["reference"](), "Run make docs"
