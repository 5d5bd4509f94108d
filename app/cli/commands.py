"""What every command does first. It imports little, since a server may have to fork before polars is loaded."""

import os
import resource
import sys
import warnings
from argparse import Namespace
from contextlib import suppress
from typing import NoReturn

from pydantic import ValidationError

from scorewell.app.cli import loading_for_good
from scorewell.app.cli.arguments import EXIT_CODES, given_flags
from scorewell.app.settings import Settings
from scorewell.services.bystanders import hide_bystanders
from scorewell.services.errors import CannotStart, Refusal

_OPEN_FILES = 2**16


def _serve(settings: Settings) -> NoReturn:
    hide_bystanders(needed=["rich", "dask"] if settings.dask_address else ["rich"])
    if settings.processes == 1:
        from scorewell.app.server import serve

        has_closed = serve(settings)
    else:
        from scorewell.app.processes.group import serve_in_processes

        has_closed = serve_in_processes(settings)
    # A thread may still be computing a reply that nobody waits for, and a plain exit would wait for it.
    os._exit(0 if has_closed else EXIT_CODES["error"])


def _settings(arguments: Namespace) -> Settings:
    try:
        return Settings(**given_flags(arguments, ("host", "port", "data_dir", "processes")))
    except ValidationError as error:
        faults = [f"SCOREWELL_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors()]
        raise CannotStart("; ".join(faults)) from None


def _allow_many_open_files() -> None:
    """A request's files are all open at once, and a shell's usual limit is 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        # macOS may allow less than it says.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def run(arguments: Namespace) -> int:
    try:
        return _run(arguments)
    except Refusal as error:
        # The detail already tells of the first fault.
        further = [f"{place}: {detail}" for place, detail in error.faults[1:5]]
        sys.stderr.write("\n  ".join([f"scorewell: {error.detail}", *further]) + "\n")
        return EXIT_CODES["error"]


def _run(arguments: Namespace) -> int:
    settings = _settings(arguments)
    # What scikit-learn warns of reaches callers as notes.
    warnings.filterwarnings("ignore", module="sklearn")
    _allow_many_open_files()
    if arguments.command == "serve":
        _serve(settings)
    with loading_for_good():
        from scorewell.app.cli.computing import compute
    return compute(arguments, settings)
