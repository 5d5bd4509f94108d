"""Libraries that Scorewell does not need, but that its own libraries import wherever they are installed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Together they take 50 MB and most of a second.
_BYSTANDERS = ("pandas", "dask", "pytest", "rich", "charset_normalizer")


@contextmanager
def without_bystanders() -> Iterator[None]:
    """What is imported meanwhile takes them to be missing. Only for a process of our own, before it has threads."""
    hidden = [name for name in _BYSTANDERS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
