"""What happens around every request: its id, the access check, compression, the log line and the last-resort 500."""

import asyncio
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from isal import igzip
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scorewell.app import logs, problems
from scorewell.app.access import Access, opens_job_page
from scorewell.app.payload import STALL_S
from scorewell.app.settings import Settings
from scorewell.services.errors import Refusal, Unauthorized
from scorewell.services.telemetry import REQUEST_SECONDS

_GZIP_BYTES = 2**14
_GZIP_IN_THREAD_BYTES = 2**18
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_CODING = re.compile(rb"([\w*-]+)\s*(?:;\s*q\s*=\s*(\d+(?:\.\d*)?))?")
_PIECE_BYTES = 2**22
_METHODS = ("GET", "POST", "DELETE")


@lru_cache(64)
def _accepts_gzip(header: bytes) -> bool:
    weights = {coding: float(weight or 1) for coding, weight in _CODING.findall(header.lower())}
    return weights.get(b"gzip", weights.get(b"*", 0)) > 0


@cache
def _histogram(method: str, route: str, status: int) -> Any:
    return REQUEST_SECONDS.labels(method, route, status)


async def _compress(start: Message, whole: Message) -> None:
    if len(whole["body"]) > _GZIP_IN_THREAD_BYTES:
        whole["body"] = await run_in_threadpool(igzip.compress, whole["body"], 1)
    else:
        whole["body"] = igzip.compress(whole["body"], 1)
    others = [(name, value) for name, value in start["headers"] if name != b"content-length"]
    start["headers"] = [*others, (b"content-length", b"%d" % len(whole["body"])), (b"content-encoding", b"gzip")]


@dataclass
class _Reply:
    """Passes a reply on, with the common headers, and compressed if it is large and comes whole.

    Starlette's GZipMiddleware would compress with zlib, which is several times as slow as ISA-L.
    """

    send: Send
    request_id: bytes
    may_compress: bool
    # The request's own notes, among them its share of the memory.
    kept: dict[str, Any]
    status: int = 0
    _start: Message | None = None

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status, self._start = message["status"], message
            return
        if self._start is not None:
            start, self._start = self._start, None
            is_large = len(message.get("body", b"")) >= _GZIP_BYTES
            if is_large and self.status == 200 and not message.get("more_body"):
                start["headers"] = [*start["headers"], (b"vary", b"Accept-Encoding")]
                if self.may_compress:
                    await _compress(start, message)
            common = [(b"x-request-id", self.request_id), (b"x-content-type-options", b"nosniff")]
            start["headers"] = [*start["headers"], *common]
            await self.send(start)
        if len(message.get("body", b"")) > _PIECE_BYTES:
            await self._send_in_pieces(message)
        else:
            await self.send(message)

    async def _send_in_pieces(self, message: Message) -> None:
        """Each piece waits until the caller has read the last, so that the reply's memory counts until it is free."""
        body = memoryview(message["body"])
        if "memory" in self.kept:
            self.kept["memory"].shrink(len(body))
        # A caller that stops reading must not keep that memory for ever. The server then closes the connection.
        with suppress(TimeoutError):
            for start in range(0, len(body), _PIECE_BYTES):
                async with asyncio.timeout(STALL_S):
                    await self.send({**message, "body": body[start : start + _PIECE_BYTES], "more_body": True})
            await self.send({**message, "body": b""})


@dataclass
class Front:
    app: ASGIApp
    settings: Settings
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started = time.perf_counter()
        headers, prefix = dict(scope["headers"]), self.settings.root_path
        given = headers.get(b"x-request-id", b"")
        request_id = given if _REQUEST_ID.fullmatch(given) else os.urandom(8).hex().encode()
        reply = _Reply(send, request_id, _accepts_gzip(headers.get(b"accept-encoding", b"")), scope["state"])
        scope["root_path"] = prefix
        # Some proxies strip the prefix and some leave it.
        if not (scope["path"] + "/").startswith(prefix + "/"):
            scope["path"] = prefix + scope["path"]
        path = scope["path"][len(prefix) :] or "/"
        try:
            scope["state"]["owner"] = self.access.owner(scope, path, headers)
            await self.app(scope, receive, reply)
        except Refusal as error:
            refusal = problems.refusal(error)
            if isinstance(error, Unauthorized) and opens_job_page(scope, path, headers):
                # Makes a browser ask for the key, as the password.
                refusal.headers["WWW-Authenticate"] = 'Basic realm="Scorewell"'
            await refusal(scope, receive, reply)
        except Exception as error:
            logs.write("error", "A request failed", request_id=request_id.decode(), **logs.describe(error))
            if not reply.status:
                detail = f"The service failed. Its log has more under the request id {request_id.decode()}."
                await problems.problem(500, detail)(scope, receive, reply)
        finally:
            if "memory" in scope["state"]:
                scope["state"]["memory"].shrink()
        self._record(scope, reply, time.perf_counter() - started)

    def _record(self, scope: Scope, reply: _Reply, seconds: float) -> None:
        # The route's pattern, not the path: a path is the caller's text, and would make labels without end.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        _histogram(method, route, reply.status).observe(seconds)
        if self.settings.access_log:
            request_id, ms = reply.request_id.decode(), round(1000 * seconds, 2)
            logs.write("info", "request", request_id=request_id, method=method, route=route, status=reply.status, ms=ms)
