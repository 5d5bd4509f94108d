"""Receiving a request's query, JSON and file, within the limits."""

import asyncio
import hashlib
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import IO, TypeVar, get_origin

import numpy as np
from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from schemas.queries import Query
from services.errors import Invalid, Malformed, TooLarge, Unsupported, shown, unknown
from services.inputs.body import validate
from services.limits import Limits

QueryModel = TypeVar("QueryModel", bound=Query)
_FORM = "multipart/form-data"
_LARGE_BYTES = 2**22
_STALL_S = 60


@dataclass
class Payload:
    json: bytes | memoryview = b"{}"
    file: IO[bytes] | None = None

    def fingerprint(self, query: bytes) -> str:
        digest = hashlib.sha256(hashlib.sha256(self.json).digest() + query)
        if self.file is not None:
            self.file.seek(0)
            while chunk := self.file.read(2**20):
                digest.update(chunk)
        return digest.hexdigest()


def read_query(request: Request, model: type[QueryModel]) -> QueryModel:
    fields: dict[str, str | list[str]] = {}
    for name in request.query_params if request.scope["query_string"] else ():
        values = request.query_params.getlist(name)
        if name not in model.model_fields:
            raise Invalid.at(name[:100], unknown("query parameter", name, model.model_fields))
        is_list = get_origin(model.model_fields[name].annotation) is list
        if len(values) > 1 and not is_list:
            raise Invalid.at(name, "This query parameter is given more than once.")
        fields[name] = values if is_list else values[0]
    try:
        return validate(fields, model)
    except Invalid as error:
        raise Invalid.of([(pointer.lstrip("/"), detail) for pointer, detail in error.faults]) from None


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def json_size(request: Request, limits: Limits, *, raw_file: bool) -> int:
    """A JSON body's declared size, or 0. Any body that is past its limit is refused before it is read."""
    size, is_file = int(request.headers.get("content-length", 0)), raw_file or media_type(request) == _FORM
    _check_size(size, limits, is_file=is_file)
    return 0 if is_file else size


def _check_size(size: int, limits: Limits, *, is_file: bool) -> None:
    name = "max_upload_bytes" if is_file else "max_json_bytes"
    if size > getattr(limits, name):
        advice = "" if is_file else " Send large arrays as a Parquet or Arrow file."
        raise TooLarge(f"The body is larger than the limit ({name}) of {getattr(limits, name):,} bytes.{advice}")


async def _chunks(request: Request, limits: Limits, *, is_file: bool) -> AsyncIterator[bytes]:
    size, more = 0, True
    while more:
        try:
            # A caller that stalls must not keep its share of the memory for ever.
            async with asyncio.timeout(_STALL_S):
                message = await request.receive()
        except TimeoutError:
            raise Malformed(f"No more of the body came for {_STALL_S} seconds.") from None
        if message["type"] == "http.disconnect":
            raise Malformed("The request broke off before its end.")
        size, more = size + len(message["body"]), message.get("more_body", False)
        _check_size(size, limits, is_file=is_file)
        yield message["body"]


async def receive(request: Request, limits: Limits, resources: AsyncExitStack, *, raw_file: bool) -> Payload:
    """With `raw_file`, a body that is not a form is the file itself. Files stream to disk."""
    kind = media_type(request)
    if kind == _FORM:
        return await _receive_form(request, limits, resources, ("data",) if raw_file else ("data", "request"))
    if raw_file:
        file = resources.enter_context(tempfile.TemporaryFile())
        async for chunk in _chunks(request, limits, is_file=True):
            await run_in_threadpool(file.write, chunk)
        return Payload(file=file)
    if kind not in ("application/json", "") and not kind.endswith("+json"):
        raise Unsupported(f"Send Content-Type application/json, or {_FORM} with the file in a part called data.")
    if request.headers.get("content-encoding", "identity") != "identity":
        raise Unsupported("A JSON body cannot be compressed. Send a gzipped, Parquet or Arrow file instead.")
    chunks, size = _chunks(request, limits, is_file=False), int(request.headers.get("content-length", 0))
    if size < _LARGE_BYTES:
        return Payload(b"".join([chunk async for chunk in chunks]))
    # Filled in place, so that the body is never held twice; numpy asks for huge pages, which fault in faster.
    body, filled = np.empty(size, np.uint8).data, 0
    async for chunk in chunks:
        body[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
    return Payload(body[:filled])


async def _receive_form(request: Request, limits: Limits, resources: AsyncExitStack, parts: tuple[str, ...]) -> Payload:
    closing = request.headers["content-type"].partition("boundary=")[2].split(";")[0].strip('" ').encode() + b"--"
    tail = b""

    async def chunks() -> AsyncIterator[bytes]:
        nonlocal tail
        async for chunk in _chunks(request, limits, is_file=True):
            tail = (tail + chunk[-1024:])[-1024:]
            yield chunk

    parser = MultiPartParser(request.headers, chunks(), max_files=4, max_fields=4, max_part_size=2**24)  # type: ignore[arg-type]
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise Malformed(f"The form cannot be read: {getattr(error, 'message', 'its parts are broken')}") from None
    resources.push_async_callback(form.close)
    if closing not in tail:
        raise Malformed("The form broke off before its closing boundary.")
    for name in form:
        if name not in parts or len(form.getlist(name)) > 1:
            raise Invalid.at("", f"The form takes one part each of {', '.join(parts)}; {shown(name)} is one too many.")
    data, text = form.get("data"), form.get("request") or "{}"
    if not isinstance(data, UploadFile):
        raise Invalid.at("/data", "The form needs a file in a part called data, as with curl -F data=@file.csv.")
    if isinstance(text, UploadFile):
        _check_size(text.size or 0, limits, is_file=False)
    # A small upload waits in memory, but the readers want a real file.
    data.file.rollover()  # type: ignore[attr-defined]
    return Payload(text.encode() if isinstance(text, str) else await text.read(), data.file._file)  # type: ignore[attr-defined]
