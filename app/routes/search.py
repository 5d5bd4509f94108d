"""/search: cross-validation and grid search as background jobs."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from starlette.concurrency import run_in_threadpool

from scorewell.app import examples
from scorewell.app.calls import answer, owner_of, received
from scorewell.app.openapi import operation
from scorewell.app.payload import read_query
from scorewell.app.replies import REPORT_MEDIA, Json, formatted, wanted_format
from scorewell.app.state import state_of
from scorewell.app.work import caller_leaves, in_thread
from scorewell.schemas import search as wire
from scorewell.schemas.base import Reply
from scorewell.schemas.queries import JobPageQuery, JobQuery, PredictionsQuery, Query, ReadingOptions, SubmitQuery
from scorewell.services.errors import Malformed, NotFound, Refusal
from scorewell.services.inputs.source import Source
from scorewell.services.reports.formats import SERVED_SEARCH
from scorewell.services.reports.json import dumps
from scorewell.services.reports.pages import as_html
from scorewell.services.reports.search import missing_search_report
from scorewell.services.store.items import Record
from scorewell.services.store.job_store import UNFINISHED

router = APIRouter(prefix="/search", tags=["Search"])
JobId = Annotated[str, Path(alias="id", description="The `id` that POST /search returned.")]
_KEEPALIVE_S = 15
_LAST_EVENT_ID = "end"
_TABLE_MEDIA = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


@router.post(
    "",
    **operation(
        "submitSearch",
        wire.Job,
        status=202,
        body=wire.SearchRequest,
        examples=examples.SEARCH,
        query=SubmitQuery,
        also={200: wire.PlanSize},
        errors=[429],
        idempotent=True,
    ),
)
async def submit_search(request: Request) -> Response:
    """Checks a search, stores it and starts it. A search without a grid is cross-validation."""
    query, searches = read_query(request, SubmitQuery), state_of(request).backend.searches

    def accepted(job: Reply) -> Response:
        return Json(job, 202, {"Location": f"{request.scope['root_path']}/search/{job['id']}"})

    def dry_run(body: wire.SearchRequest, source: Source) -> Response:
        return Json(searches.dry_run(body, source))

    if query.dry_run:
        return await answer(request, wire.SearchRequest, query, dry_run)
    async with received(request, query) as call:

        def submit() -> Response:
            caller = call.caller()
            if job := searches.repeated(caller):
                return accepted(job)
            body = call.body(wire.SearchRequest)
            return call.serve(body, lambda body, source: accepted(searches.submit(caller, body, source)))

        return await call.in_thread(submit)


@router.get("", **operation("listSearches", wire.JobPage, query=JobPageQuery))
def list_searches(request: Request) -> Response:
    """Your jobs, newest first."""
    query = read_query(request, JobPageQuery)
    return Json(state_of(request).backend.searches.page(owner_of(request), query.status, query.cursor, query.limit))


async def _states(request: Request, job_id: str, seconds: float) -> AsyncIterator[Record]:
    """The job now, and again whenever it may have changed, until it ends, the time is up or the caller leaves."""
    state, owner = state_of(request), owner_of(request)
    deadline = time.monotonic() + seconds
    read = partial(state.backend.searches.record, owner, job_id)
    leaving = asyncio.ensure_future(caller_leaves(request))
    try:
        with state.jobs.watch(owner, job_id, read) as watch:
            job = await run_in_threadpool(read)
            yield job
            while job.status in UNFINISHED and time.monotonic() < deadline and not state.stopping.has_begun:
                reading = watch.next_state()
                wait_s = min(deadline - time.monotonic(), _KEEPALIVE_S)
                await asyncio.wait([reading, leaving], timeout=wait_s, return_when=asyncio.FIRST_COMPLETED)
                if leaving.done():
                    raise Malformed("The caller left before the reply.")
                if reading.done():
                    job = reading.result()
                yield job
    finally:
        leaving.cancel()


@router.get("/{id}", **operation("getSearch", wire.Job, query=JobQuery, media=REPORT_MEDIA.values(), errors=[404, 409]))
async def get_search(request: Request, job_id: JobId) -> Response:
    """A job in any state, with the candidates that have finished."""
    query = read_query(request, JobQuery)
    wanted, searches = wanted_format(request, query), state_of(request).backend.searches
    try:
        async for job in _states(request, job_id, query.wait):
            latest = job
        return await in_thread(request, lambda: formatted(SERVED_SEARCH.of(searches.describe(latest)), wanted))
    except NotFound as error:
        is_browser = request.headers.get("accept", "").startswith("text/html,application/xhtml+xml")
        if wanted != "html" or not is_browser:
            raise
        return HTMLResponse(as_html(missing_search_report(error.detail), ()), 404)


@router.get(
    "/{id}/events", **operation("searchEvents", None, media=["text/event-stream"], errors=[404], also={204: None})
)
async def search_events(request: Request, job_id: JobId) -> Response:
    """Server-sent events until the job ends. Each holds the job without its result."""
    read_query(request, Query)
    # Once the stream has begun, an error can no longer be a 404.
    await run_in_threadpool(state_of(request).backend.searches.record, owner_of(request), job_id)
    # An EventSource connects again whenever a stream ends, until it gets this status.
    if request.headers.get("last-event-id") == _LAST_EVENT_ID:
        return Response(status_code=204)

    async def events() -> AsyncIterator[bytes]:
        last, sent_at = None, time.monotonic()
        with suppress(Refusal):
            async for job in _states(request, job_id, float("inf")):
                current = state_of(request).backend.searches.summary(job)
                if current != last:
                    event_id = None if job.status in UNFINISHED else _LAST_EVENT_ID
                    yield format_sse_event(data_str=dumps(current).decode(), id=event_id)
                elif time.monotonic() - sent_at > _KEEPALIVE_S:
                    yield KEEPALIVE_COMMENT
                else:
                    continue
                last, sent_at = current, time.monotonic()

    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(events(), media_type="text/event-stream", headers=headers)


@router.post("/{id}/cancel", **operation("cancelSearch", wire.Job, errors=[404, 409]))
def cancel_search(request: Request, job_id: JobId) -> Response:
    """Stops a job and keeps what has finished. A job that has ended stays as it is."""
    read_query(request, Query)
    return Json(state_of(request).backend.searches.cancel(owner_of(request), job_id))


@router.get(
    "/{id}/predictions",
    # Only the JSON form is typed. With the tables listed, TypeScript would take that reply for a string too.
    **operation("searchPredictions", wire.OutOfFold, errors=[404, 409]),
)
async def search_predictions(request: Request, job_id: JobId) -> Response:
    """The winner's out-of-fold predictions, as a body for /metrics. Needs `return_predictions`.

    Add `?format=csv` or `?format=parquet` to the URL for a table with each row's fold and other columns."""
    wanted, winners = read_query(request, PredictionsQuery).format, state_of(request).backend.winners
    if wanted == "json":
        return await in_thread(request, lambda: Json(winners.out_of_fold(owner_of(request), job_id)))
    table = await in_thread(request, partial(winners.prediction_table, owner_of(request), job_id, wanted))
    return _download(table, _TABLE_MEDIA[wanted], f"{job_id}.{wanted}")


def _download(content: bytes, media_type: str, file_name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    return Response(content, media_type=media_type, headers=headers)


@router.post(
    "/{id}/predict",
    **operation(
        "predict",
        wire.Prediction,
        body=wire.PredictRequest,
        examples=examples.PREDICT,
        query=ReadingOptions,
        errors=[409],
    ),
)
async def predict(request: Request, job_id: JobId) -> Response:
    """Predictions of the refitted winner on new rows."""

    def serve(body: wire.PredictRequest, source: Source) -> Response:
        return Json(state_of(request).backend.winners.predict(owner_of(request), job_id, body, source))

    return await answer(request, wire.PredictRequest, read_query(request, ReadingOptions), serve)


@router.get("/{id}/model", **operation("searchModel", None, media=["application/octet-stream"], errors=[404, 409]))
async def search_model(request: Request, job_id: JobId) -> Response:
    """The refitted pipeline, as a skops file."""
    read_query(request, Query)
    model = await in_thread(request, partial(state_of(request).backend.winners.model_file, owner_of(request), job_id))
    return _download(model, "application/octet-stream", f"{job_id}.skops")


@router.delete("/{id}", **operation("deleteSearch", None, status=204))
def delete_search(request: Request, job_id: JobId) -> Response:
    """Stops a job and deletes all of it. It can be repeated."""
    read_query(request, Query)
    state_of(request).backend.searches.delete(owner_of(request), job_id)
    return Response(status_code=204)
