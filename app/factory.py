"""Builds the web application around a backend."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.concurrency import run_in_threadpool

from scorewell.app import openapi, problems
from scorewell.app.docs_page import docs_page
from scorewell.app.middleware import Front
from scorewell.app.routes import computations, datasets, plots, search, service
from scorewell.app.state import State

_DESCRIPTION = """Model evaluation with scikit-learn's answers.

A metric without a value is `null`, and `notes` says why. Arrays come inline, as columns of a file
(choose `multipart/form-data`), or as columns of a stored `dataset`."""


def create_app(state: State) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        state.backend.searches.listen(lambda job_id: loop.call_soon_threadsafe(state.jobs.notify, job_id))
        yield
        await run_in_threadpool(state.backend.close)

    app = FastAPIOffline(
        title="Scorewell",
        version=version("scorewell"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        # The middleware logs and times requests. FastAPI would look for an OpenTelemetry provider at each one.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        # A redirect would name the address behind a proxy.
        redirect_slashes=False,
    )
    app.add_route("/docs", docs_page, include_in_schema=False)
    app.state.scorewell = state
    computations.add_routes(app)
    for routes in (search, datasets, plots, service):
        app.include_router(routes.router)
    problems.install(app)
    app.add_middleware(Front, settings=state.settings, access=state.access)
    app.openapi = cache(partial(openapi.document, app))  # type: ignore[method-assign]
    return app
