"""What each command does."""

import os
import resource
import sys
import warnings
from argparse import Namespace
from contextlib import ExitStack, suppress
from typing import Any, NoReturn

from pydantic import ValidationError

from scorewell.app.cli.arguments import EXIT_CODES
from scorewell.app.cli.output import show
from scorewell.app.cli.requests import given_flags, read_request, read_rows
from scorewell.app.settings import Settings
from scorewell.services.allocator import keep_freed_memory
from scorewell.services.bystanders import hide_bystanders
from scorewell.services.computations import COMPUTATIONS
from scorewell.services.decisions.junit import gate_junit
from scorewell.services.errors import CannotStart, Refusal
from scorewell.services.inputs.source import Source

_OPEN_FILES = 2**16


def _compute(arguments: Namespace, source: Source, fields: dict[str, Any]) -> int:
    computation = COMPUTATIONS[arguments.kind if arguments.command == "evaluate" else arguments.command]
    answer = computation.run(read_request(arguments, computation.request, source, fields), source)
    if arguments.command == "gate" and arguments.junit:
        arguments.junit.write_bytes(gate_junit(answer.findings))
    show(arguments, answer)
    if arguments.command == "gate":
        return EXIT_CODES[answer.reply["verdict"]]
    if arguments.command == "thresholds" and answer.reply["threshold"] is None:
        return EXIT_CODES["fail"]
    return 0


def _serve(settings: Settings) -> NoReturn:
    hide_bystanders(needed=["dask"] if settings.dask_address else [])
    from scorewell.app.processes.first import serve_in_processes
    from scorewell.app.server import serve

    has_closed = serve(settings) if settings.processes == 1 else serve_in_processes(settings)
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
    keep_freed_memory()
    with ExitStack() as resources:
        fields, source = read_rows(arguments, settings, resources)
        resources.enter_context(source.naming_origins())
        if arguments.command != "search":
            return _compute(arguments, source, fields)
        from scorewell.app.cli.search import search

        return search(arguments, source, fields)
