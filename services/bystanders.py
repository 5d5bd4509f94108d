"""Libraries that Scorewell does not need, but that its own libraries import wherever they are installed."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

# Together they take 50 MB and most of a second.
_BYSTANDERS = frozenset({"pandas", "dask", "pytest", "rich", "charset_normalizer"})


def hide_bystanders(needed: Sequence[str] = ()) -> None:
    """From now on they seem not to be installed. This is only for a process of our own, never for a user's."""
    hidden = _BYSTANDERS.difference(needed)

    class Finder(PathFinder):
        @classmethod
        def find_spec(
            cls, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
        ) -> ModuleSpec | None:
            return None if fullname in hidden else super().find_spec(fullname, path, target)

    sys.meta_path[:] = [Finder if finder is PathFinder else finder for finder in sys.meta_path]
