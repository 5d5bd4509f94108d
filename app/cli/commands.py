"""What each command does."""

import warnings
from argparse import Namespace
from contextlib import ExitStack

from scorewell.app.cli.arguments import EXIT_CODES
from scorewell.app.cli.output import show
from scorewell.app.cli.requests import given_flags, read_request, read_source
from scorewell.app.settings import Settings
from scorewell.services.allocator import keep_freed_memory
from scorewell.services.computations import COMPUTATIONS
from scorewell.services.decisions.junit import gate_junit
from scorewell.services.inputs.source import Source


def _compute(arguments: Namespace, source: Source) -> int:
    computation = COMPUTATIONS[arguments.kind if arguments.command == "evaluate" else arguments.command]
    answer = computation.run(read_request(arguments, computation.request, source), source)
    if arguments.command == "gate" and arguments.junit:
        arguments.junit.write_bytes(gate_junit(answer.reply))
    show(arguments, answer)
    if arguments.command == "gate":
        return EXIT_CODES[answer.reply["verdict"]]
    if arguments.command == "thresholds" and answer.reply["threshold"] is None:
        return EXIT_CODES["fail"]
    return 0


def run(arguments: Namespace) -> int:
    # What scikit-learn warns of reaches callers as notes.
    warnings.filterwarnings("ignore", module="sklearn")
    if arguments.command == "serve":
        from scorewell.app.server import serve

        serve(Settings(**given_flags(arguments, ("host", "port", "data_dir"))))
        return 0
    keep_freed_memory()
    with ExitStack() as resources:
        source = read_source(arguments, Settings(), resources)
        if arguments.command != "search":
            return _compute(arguments, source)
        from scorewell.app.cli.search import search

        return search(arguments, source)
