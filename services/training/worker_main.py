"""The program of a search's worker processes."""

import warnings

from scorewell.services.allocator import keep_freed_memory
from scorewell.services.jobs.worker_loop import Program, serve


def _start() -> Program:
    keep_freed_memory()
    import sklearn

    from scorewell.services.training.fitter import Fitter

    # Warnings may quote a caller's data, and parameters were checked before the job queued.
    warnings.simplefilter("ignore")
    sklearn.set_config(skip_parameter_validation=True)
    return Fitter()


if __name__ == "__main__":
    serve(_start)
