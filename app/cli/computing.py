"""The commands that read rows and compute."""

from argparse import Namespace
from contextlib import ExitStack
from typing import Any

from scorewell.app.cli.arguments import EXIT_CODES
from scorewell.app.cli.output import show
from scorewell.app.cli.requests import read_request, read_rows
from scorewell.app.settings import Settings
from scorewell.services.allocator import keep_freed_memory
from scorewell.services.computations import COMPUTATIONS
from scorewell.services.decisions.junit import gate_junit
from scorewell.services.inputs.source import Source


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


def compute(arguments: Namespace, settings: Settings) -> int:
    keep_freed_memory()
    with ExitStack() as resources:
        fields, source = read_rows(arguments, settings, resources)
        resources.enter_context(source.naming_origins())
        if arguments.command != "search":
            return _compute(arguments, source, fields)
        from scorewell.app.cli.search import search

        return search(arguments, source, fields)
