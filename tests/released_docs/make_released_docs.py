"""Keeps the examples of a release's docs, as a fixture that every later version must run word for word.

    python -m tests.released_docs.make_released_docs CHECKOUT_OF_THE_RELEASE tests/released_docs/0.1.0.zip

The archive holds each page's blocks without the prose, and the source files of the guides. 0.1.0.zip is from commit
c133d15. An archive is never made again: add one for each release.
"""

import sys
import zipfile
from pathlib import Path

from tests.pages import BLOCK


def main(release, archive_path):
    """`release` must be a clean checkout, without the files that running the guides leaves."""
    root = Path(release)
    with zipfile.ZipFile(archive_path, "w", zipfile.ZIP_DEFLATED) as archive:
        for page in [root / "README.md", *sorted(root.glob("docs/**/*.md"))]:
            blocks = [block[0] for block in BLOCK.finditer(page.read_text())]
            if blocks:
                archive.writestr(str(page.relative_to(root)), "\n\n".join(blocks))
        for path in sorted(root.glob("docs/guides/*/**/*")):
            if path.is_file():
                archive.write(path, path.relative_to(root))


if __name__ == "__main__":
    main(*sys.argv[1:])
