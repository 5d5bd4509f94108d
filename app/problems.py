"""Every error as application/problem+json (RFC 9457)."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.routing import Match

from scorewell.app.replies import Json
from scorewell.app.statuses import STATUSES
from scorewell.services import errors

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "2"}}


def problem(
    status: int, detail: str, faults: Sequence[tuple[str, str]] = (), headers: Mapping[str, str] | None = None
) -> Json:
    body = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
        "errors": [{"pointer": pointer, "detail": text} for pointer, text in faults],
    }
    return Json(body, status, {**_HEADERS.get(status, {}), **(headers or {})}, MEDIA_TYPE)


def refusal(error: errors.Refusal) -> Json:
    return problem(STATUSES[type(error)], error.detail, error.faults)


def _allowed_methods(request: Request) -> str:
    methods: set[str] = set()
    for route in iter_route_contexts(request.app.routes):
        match, _ = route.matches(request.scope)
        if match != Match.NONE:
            # The folder of the docs' files names no methods.
            methods |= route.methods or {"GET", "HEAD"}
    return ", ".join(sorted(methods))


def install(app: FastAPI) -> None:
    @app.exception_handler(errors.Refusal)
    async def refused(_: Request, error: errors.Refusal) -> Json:
        # Its frames hold the request's arrays, in a cycle that only a full collection would free.
        error.__traceback__ = error.__context__ = None
        return refusal(error)

    @app.exception_handler(MemoryError)
    async def out_of_memory(_: Request, __: MemoryError) -> Json:
        return problem(503, "The server has too little memory for this request just now.")

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Json:
        detail = "There is no such path. /docs lists them." if error.status_code == 404 else error.detail
        # Each method of a path is a route of its own, and the router names only the first one's.
        headers = {"Allow": _allowed_methods(request)} if error.status_code == 405 else error.headers
        return problem(error.status_code, detail, headers=headers)
