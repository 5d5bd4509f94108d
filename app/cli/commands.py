"""What each command does. Each imports only its own service."""

import sys
import warnings
from argparse import Namespace
from contextlib import ExitStack
from typing import Any

from app.cli.arguments import EXIT_CODES
from app.cli.requests import read_request, read_source
from app.settings import Settings
from schemas import decisions, metrics
from schemas.splits import SplitsRequest
from services.allocator import keep_freed_memory
from services.inputs.source import Source
from services.reports import formats
from services.reports.json import dumps
from services.reports.junit import gate_junit
from services.reports.splits import splits_report
from services.reports.text import as_markdown, as_text


def show(arguments: Namespace, reply: Any, shown: formats.Formats) -> None:
    if arguments.html:
        arguments.html.write_text(shown.html(reply), "utf-8")
    _print(dumps(reply) + b"\n" if arguments.json else shown.text(reply).encode())


def _print(content: bytes) -> None:
    sys.stdout.buffer.write(content)
    sys.stdout.flush()


def _evaluate(arguments: Namespace, source: Source) -> int:
    from services.evaluation import evaluate

    model = getattr(metrics, f"{arguments.kind.title()}Request")
    show(arguments, evaluate(read_request(arguments, model, source), source), formats.BUNDLE)
    return 0


def _compare(arguments: Namespace, source: Source) -> int:
    from services.inference.compare import compare

    show(arguments, compare(read_request(arguments, decisions.CompareRequest, source), source), formats.COMPARISON)
    return 0


def _gate(arguments: Namespace, source: Source) -> int:
    from services.inference.gate import gate

    reply = gate(read_request(arguments, decisions.GateRequest, source), source)
    if arguments.markdown:
        arguments.markdown.write_text(as_markdown(formats.GATE.report(reply)), "utf-8")
    if arguments.junit:
        arguments.junit.write_bytes(gate_junit(reply))
    show(arguments, reply, formats.GATE)
    return EXIT_CODES[reply["verdict"]]


def _splits(arguments: Namespace, source: Source) -> int:
    from services.splits.indices import split

    reply = split(read_request(arguments, SplitsRequest, source), source)
    _print(dumps(reply) + b"\n" if arguments.json else as_text(splits_report(reply)).encode())
    return 0


def _search(arguments: Namespace, source: Source) -> int:
    from app.cli.search import search

    return search(arguments, source)


def run(arguments: Namespace) -> int:
    # What scikit-learn warns of reaches callers as notes.
    warnings.filterwarnings("ignore", module="sklearn|openpyxl")
    keep_freed_memory()
    if arguments.command == "serve":
        from app.server import serve

        serve(
            Settings(
                **{name: v for name in ("host", "port", "data_dir") if (v := getattr(arguments, name)) is not None}
            )
        )
        return 0
    command = {"evaluate": _evaluate, "compare": _compare, "gate": _gate, "splits": _splits, "search": _search}
    with ExitStack() as resources:
        return command[arguments.command](arguments, read_source(arguments, Settings(), resources))
