"""`scorewell search`: the server's own backend, in a temporary folder."""

import tempfile
import threading
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from scorewell.app.cli.arguments import EXIT_CODES
from scorewell.app.cli.output import show
from scorewell.app.cli.requests import read_request
from scorewell.app.settings import Settings
from scorewell.schemas.search import SearchRequest
from scorewell.services.backend import Backend
from scorewell.services.errors import Invalid
from scorewell.services.inputs.source import Source
from scorewell.services.jobs.searches import Searches
from scorewell.services.reports import formats
from scorewell.services.reports.json import dumps
from scorewell.services.store.items import Caller
from scorewell.services.store.job_store import UNFINISHED


def _watch(searches: Searches, job_id: str) -> str:
    """Shows progress until the job ends, and returns its status."""
    changed, console = threading.Event(), Console(stderr=True)
    searches.runner.on_change = lambda _: changed.set()
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Fitting")
        while (job := searches.store.get("", job_id)).status in UNFINISHED:
            progress.update(bar, completed=job.done, total=job.total)
            changed.wait(1)
            changed.clear()
    return str(job.status)


def search(arguments: Namespace, source: Source) -> int:
    wanted = {"refit": bool(arguments.model), "return_predictions": bool(arguments.predictions)}
    request = read_request(arguments, SearchRequest, source, **wanted)
    # Better now than after an hour of fitting.
    for path, option in (
        (arguments.model, "refit"),
        (arguments.predictions, "return_predictions"),
        *((path, "") for path in (arguments.html, arguments.markdown, arguments.plot)),
    ):
        if path and not path.parent.is_dir():
            raise Invalid(f"There is no folder {path.parent} to write {path.name} in.")
        if path and not getattr(request, option, True):
            raise Invalid.at(f"/{option}", f"Writing {path} needs {option} to be true.")
    with tempfile.TemporaryDirectory(prefix="scorewell-") as folder:
        settings = Settings(data_dir=Path(folder), database_url=None, storage_url=None)
        with closing(Backend(settings)) as backend:
            job_id = backend.searches.submit(Caller(), request, source)["id"]
            try:
                # The files come first: the folder goes with any error, such as a plot that cannot be drawn.
                if _watch(backend.searches, job_id) != "succeeded":
                    return EXIT_CODES["error"]
                if arguments.model:
                    arguments.model.write_bytes(backend.winners.model_file("", job_id))
                if arguments.predictions:
                    arguments.predictions.write_bytes(dumps(backend.winners.out_of_fold("", job_id)))
            finally:
                # After Ctrl-C this shows the candidates that had finished.
                show(arguments, formats.SEARCH.of(backend.searches.cancel("", job_id)))
    return 0
