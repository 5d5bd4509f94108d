"""`scorewell search`: the server's own backend, in a temporary folder."""

import sys
from argparse import Namespace
from contextlib import closing
from itertools import chain, count
from pathlib import Path
from typing import Any, get_args

from scorewell.app.cli.arguments import EXIT_CODES
from scorewell.app.cli.output import show
from scorewell.app.cli.requests import read_request
from scorewell.app.python.pool import TemporaryBackend
from scorewell.app.python.progress import progress_bar
from scorewell.schemas.search import SearchRequest
from scorewell.services.errors import Invalid
from scorewell.services.inputs.source import Source
from scorewell.services.reports import formats
from scorewell.services.reports.json import dumps
from scorewell.services.search.prediction_table import TableFormat
from scorewell.services.search.winners import Winners
from scorewell.services.store.items import Caller


def _check_outputs(arguments: Namespace, request: SearchRequest) -> None:
    """Better now than after an hour of fitting."""
    for path in (arguments.model, arguments.predictions, arguments.html, arguments.markdown, arguments.plot):
        if path and not path.parent.is_dir():
            raise Invalid(f"There is no folder {path.parent} to write {path.name} in.")
    for path, option in ((arguments.model, "refit"), (arguments.predictions, "return_predictions")):
        if path and not getattr(request, option):
            raise Invalid.at(f"/{option}", f"Writing {path} needs {option} to be true.")


def _name_outputs(arguments: Namespace) -> None:
    """Names the model and the page after the table, with a number where that would replace a file."""
    has_one_file = len(arguments.files) == 1 and Path(arguments.files[0]).is_file()
    stem = Path(arguments.files[0]).stem if has_one_file else "search"
    for name in chain([stem], (f"{stem}-{number}" for number in count(2))):
        model, page = Path(f"{name}.skops"), Path(f"{name}.html")
        if not model.exists() and not page.exists():
            arguments.model, arguments.html = model, arguments.html or page
            return


def _predictions(winners: Winners, job_id: str, path: Path) -> bytes:
    for table_format in get_args(TableFormat):
        if path.suffix.lower() == f".{table_format}":
            return winners.prediction_table("", job_id, table_format)
    return dumps(winners.out_of_fold("", job_id))


def search(arguments: Namespace, source: Source, fields: dict[str, Any]) -> int:
    if arguments.auto and not arguments.model:
        _name_outputs(arguments)
    wanted = {"refit": bool(arguments.model), "return_predictions": bool(arguments.predictions)}
    request = read_request(arguments, SearchRequest, source, wanted | fields)
    _check_outputs(arguments, request)
    with closing(TemporaryBackend()) as backend:
        job_id = backend.searches.submit(Caller(), request, source)["id"]
        try:
            with progress_bar() as on_progress:
                job = backend.searches.wait("", job_id, on_progress)
            if job["status"] != "succeeded":
                return EXIT_CODES["error"]
            # The files come first: the folder goes with any error, such as a plot that cannot be drawn.
            if arguments.model:
                arguments.model.write_bytes(backend.winners.model_file("", job_id))
            if arguments.predictions:
                arguments.predictions.write_bytes(_predictions(backend.winners, job_id, arguments.predictions))
        finally:
            # After Ctrl-C this shows the candidates that had finished.
            show(arguments, formats.SEARCH.of(backend.searches.cancel("", job_id)))
    if arguments.auto:
        print("Wrote", " and ".join(str(path) for path in (arguments.model, arguments.html) if path), file=sys.stderr)
    return 0
