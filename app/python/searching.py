"""A search in this process's own pool of workers."""

import os
import uuid
import weakref
from collections import deque
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import Any

from scorewell.app.python.computing import rendered
from scorewell.app.python.libraries import drawing, using_sklearn
from scorewell.app.python.pool import running_backend, shared_backend
from scorewell.app.python.progress import progress_bar
from scorewell.app.python.replies import as_received, refusals_as_problems
from scorewell.app.python.rows import rows_of
from scorewell.client.arguments import Progress
from scorewell.client.call import Call
from scorewell.client.fields import Body
from scorewell.client.origins import Origin, Unavailable
from scorewell.client.result import SearchResult
from scorewell.client.translation import Translation
from scorewell.schemas.search import PredictRequest, SearchRequest
from scorewell.services.backend import Backend
from scorewell.services.limits import Limits
from scorewell.services.reports import formats
from scorewell.services.store.items import Caller

# The owners of jobs whose results are gone. The next search deletes them: the collector may run in a transaction.
_forgotten: deque[str] = deque()


def search(call: Call, translation: Translation, progress: Progress | None, limits: Limits) -> SearchResult:
    # With an owner of its own, a job is found again even if Ctrl-C comes before its id does.
    owner = uuid.uuid4().hex
    with refusals_as_problems():
        try:
            with rows_of(call, limits) as rows:
                request, backend = rows.request(SearchRequest), shared_backend()
                _delete_forgotten(backend)
                with using_sklearn(), rows.source() as source:
                    job_id = backend.searches.submit(Caller(owner), request, source)["id"]
            with nullcontext(progress) if progress else progress_bar() as on_progress:
                job = backend.searches.wait(owner, job_id, on_progress)
        except BaseException:
            if running := running_backend():
                _delete_jobs(running, owner)
            raise
    return SearchResult(as_received(job), _Searched(owner, job, limits), translation)


def _delete_forgotten(backend: Backend) -> None:
    # Another thread may take the last one first.
    with suppress(IndexError):
        while True:
            _delete_jobs(backend, _forgotten.popleft())


def _delete_jobs(backend: Backend, owner: str) -> None:
    for job in backend.searches.page(owner, None, None, 1)["jobs"]:
        backend.searches.delete(owner, job["id"])


class _Searched(Origin):
    def __init__(self, owner: str, job: Body, limits: Limits) -> None:
        self._owner, self._id, self._answer = owner, job["id"], formats.SEARCH.of(job)
        self._limits, self._process = limits, os.getpid()
        weakref.finalize(self, _forgotten.append, owner)

    @property
    def _backend(self) -> Backend:
        if os.getpid() != self._process:
            raise Unavailable("The winner stays with the process that searched. Call model() there, and pass that on.")
        return shared_backend()

    def report(self, format: str) -> str:
        return rendered(self._answer, format)

    def search_plot(self, position: int, format: str) -> bytes:
        with drawing():
            from scorewell.services.plots.canvas import render

            drawings = list(self._answer.drawings())
            if position >= len(drawings):
                raise ValueError("The search's report has no plot of this parameter.")
            return render(drawings[position], format)

    def model_file(self) -> bytes:
        with refusals_as_problems():
            return self._backend.winners.model_file(self._owner, self._id)

    def predict(self, arguments: Mapping[str, Any]) -> Body:
        call = Call.of(arguments, lambda: self._limits.max_cells)
        with refusals_as_problems(), rows_of(call, self._limits) as rows, using_sklearn(), rows.source() as source:
            reply = self._backend.winners.predict(self._owner, self._id, rows.request(PredictRequest), source)
        return dict(as_received(reply))

    def predictions(self) -> Body:
        with refusals_as_problems():
            return dict(as_received(self._backend.winners.out_of_fold(self._owner, self._id)))

    def prediction_file(self) -> bytes:
        with refusals_as_problems():
            return self._backend.winners.prediction_table(self._owner, self._id, "parquet")
