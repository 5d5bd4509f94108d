"""Keeps the caller's settings of scikit-learn, matplotlib and warnings apart from ours, in both directions."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# Warning filters and matplotlib's settings belong to the process, so only one thread at a time may swap them.
_swapping = threading.RLock()


def _new_lock() -> None:
    global _swapping
    _swapping = threading.RLock()


os.register_at_fork(after_in_child=_new_lock)


@contextmanager
def using_sklearn() -> Iterator[None]:
    """What scikit-learn warns of reaches callers as notes."""
    import sklearn

    with _swapping, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        with sklearn.config_context(transform_output="default", enable_metadata_routing=False):
            yield


@contextmanager
def drawing() -> Iterator[None]:
    import matplotlib as mpl

    with _swapping, warnings.catch_warnings(action="ignore"), mpl.rc_context():
        mpl.rcdefaults()
        yield
