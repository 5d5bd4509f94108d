"""What users copied from the docs of a release must still run, and print what those docs showed."""

import zipfile
from pathlib import Path

import pytest

from tests.pages import run_page


def released_pages():
    for archive in sorted(Path(__file__).parent.glob("*.zip")):
        with zipfile.ZipFile(archive) as packed:
            pages = [name for name in packed.namelist() if name.endswith(".md")]
        for page in pages:
            yield pytest.param(archive, page, id=f"{archive.stem}/{page}")


@pytest.mark.slow
@pytest.mark.parametrize(("archive", "page"), list(released_pages()))
def test_its_commands_still_work(server, tmp_path, archive, page):
    release, folder = tmp_path / "release", tmp_path / "run"
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(release)
    folder.mkdir()
    run_page(release / page, release / "docs", server, folder)
