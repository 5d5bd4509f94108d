"""What the service says about itself."""

import asyncio

import prometheus_client
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from scorewell.app.openapi import operation
from scorewell.app.payload import read_query
from scorewell.app.replies import Json
from scorewell.app.state import state_of
from scorewell.schemas.queries import Query
from scorewell.schemas.service import Catalog, Health
from scorewell.services.catalog import catalog
from scorewell.services.errors import Unavailable

router = APIRouter(tags=["Service"])
_READY_WITHIN_S = 3


@router.get("/", include_in_schema=False)
async def home(request: Request) -> Response:
    return RedirectResponse(f"{request.scope['root_path']}/docs")


@router.get("/health", **operation("health", Health))
async def health(request: Request) -> Response:
    """Whether the process answers. Needs no key."""
    return Json({"status": "ok", "version": request.app.version})


@router.get("/ready", **operation("ready", Health))
async def ready(request: Request) -> Response:
    """Whether the database and the file store can be read and written, and jobs can go on. Needs no key."""
    check = asyncio.wrap_future(state_of(request).backend.readiness.ask())
    try:
        # The shield keeps one caller's timeout from cancelling a check that others share.
        await asyncio.wait_for(asyncio.shield(check), _READY_WITHIN_S)
    except TimeoutError:
        raise Unavailable(f"The store has not answered within {_READY_WITHIN_S} seconds.") from None
    return Json({"status": "ok", "version": request.app.version})


@router.get("/catalog", **operation("catalog", Catalog))
def get_catalog(request: Request) -> Response:
    """Every metric, splitter, estimator, preprocessor, note code and limit."""
    read_query(request, Query)
    return Json(catalog(state_of(request).settings))


@router.get("/internal/metrics", **operation("prometheusMetrics", None, media=["text/plain"]))
def prometheus_metrics(request: Request) -> Response:
    """Latency, queue, fits and worker restarts, for Prometheus."""
    text = prometheus_client.generate_latest(state_of(request).figures())
    return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)
