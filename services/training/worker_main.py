"""The program of a search's worker processes."""

import warnings
from collections.abc import Callable

from scorewell.services.allocator import keep_freed_memory
from scorewell.services.bystanders import hide_bystanders
from scorewell.services.jobs.template_loop import serve
from scorewell.services.jobs.worker_loop import Program


def _load() -> Callable[[], Program]:
    """Workers are forked after this, so it must compute nothing: that could start a library's threads."""
    hide_bystanders()
    import numpy as np
    import sklearn

    from scorewell.services.estimators.table import ESTIMATORS
    from scorewell.services.training.fitter import Fitter

    for entry in ESTIMATORS.values():
        # This imports an optional library, if it can.
        entry.load_error()
    # Warnings may quote a caller's data, and parameters were checked before the job queued.
    warnings.simplefilter("ignore")
    sklearn.set_config(skip_parameter_validation=True)

    def start() -> Program:
        keep_freed_memory()
        # Or every worker would draw the same numbers. Python's own generator sees to this itself.
        np.random.seed()
        return Fitter()

    return start


if __name__ == "__main__":
    serve(_load)
