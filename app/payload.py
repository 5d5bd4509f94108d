"""Receiving a request's query, JSON and files, within the limits."""

import asyncio
import hashlib
import os
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, partial
from typing import IO, Any, NamedTuple, TypeVar, get_origin

from fastapi import Request
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from scorewell.app.json_body import JsonBody
from scorewell.app.memory import TINY_BYTES, Reservation
from scorewell.schemas.queries import Query
from scorewell.services.checkpoints import borrowed, checked
from scorewell.services.combining.files import DATA
from scorewell.services.errors import Invalid, Malformed, TooLarge, Unsupported, pointer_to, shown, unknown
from scorewell.services.inputs.body import validate
from scorewell.services.limits import Limits

QueryModel = TypeVar("QueryModel", bound=Query)
_FORM = "multipart/form-data"
STALL_S = 60
# A larger file goes to disk as it arrives, so that many files take little memory.
_SPOOLED_BYTES = 2**16


class Upload(NamedTuple):
    part: str
    name: str
    file: IO[bytes]

    def opened(self, resources: ExitStack) -> IO[bytes]:
        # A small upload waits in memory, but the readers want a real file. Asking for its descriptor moves it to disk.
        descriptor = self.file.fileno()
        self.file.flush()
        return resources.enter_context(open(descriptor, "rb", closefd=False))

    def chunks(self) -> Iterator[bytes]:
        self.file.seek(0)
        return checked(iter(partial(self.file.read, 2**20), b""))


@dataclass
class Payload:
    json: JsonBody
    uploads: list[Upload] = field(default_factory=list)

    def fingerprint(self, query: bytes) -> str:
        with borrowed(self.json.size):
            digest = hashlib.sha256(hashlib.sha256(self.json.read()).digest() + query)
        for upload in self.uploads:
            if len(self.uploads) > 1:
                # The same bytes are another request if they are divided or named otherwise.
                digest.update(f"{upload.part!r} {upload.file.seek(0, os.SEEK_END)} ".encode())
            for chunk in upload.chunks():
                digest.update(chunk)
        return digest.hexdigest()


@cache
def _defaults(model: type[Query]) -> Any:
    return model()


def read_query(request: Request, model: type[QueryModel]) -> QueryModel:
    if not request.scope["query_string"]:
        defaults: QueryModel = _defaults(model)
        return defaults
    fields: dict[str, str | list[str]] = {}
    for name in request.query_params:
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
            async with asyncio.timeout(STALL_S):
                message = await request.receive()
        except TimeoutError:
            raise Malformed(f"No more of the body came for {STALL_S} seconds.") from None
        if message["type"] == "http.disconnect":
            raise Malformed("The request broke off before its end.")
        size += len(message["body"])
        more = message.get("more_body", False)
        _check_size(size, limits, is_file=is_file)
        yield message["body"]


async def _in_batches(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A thread writes each to disk, and handing over a small one would take longer than writing it."""
    batch, size = [], 0
    async for chunk in chunks:
        batch.append(chunk)
        size += len(chunk)
        if size >= TINY_BYTES:
            yield b"".join(batch)
            batch, size = [], 0
    yield b"".join(batch)


async def receive(
    request: Request, limits: Limits, memory: Reservation, resources: ExitStack, *, raw_file: bool
) -> Payload:
    """With `raw_file`, a body that is not a form is the file itself. Files stream to disk."""
    kind, size = media_type(request), int(request.headers.get("content-length", 0))
    # A body that says it is past its limit is refused before it is read.
    _check_size(size, limits, is_file=raw_file or kind == _FORM)
    if kind == _FORM or raw_file:
        payload = Payload(JsonBody(memory, resources))
        if kind == _FORM:
            await _receive_form(request, limits, resources, payload, takes_request=not raw_file)
        else:
            file = resources.enter_context(tempfile.TemporaryFile())
            payload.uploads.append(Upload(DATA, "", file))
            async for chunk in _in_batches(_chunks(request, limits, is_file=True)):
                await run_in_threadpool(file.write, chunk)
        if not payload.json.size:
            await payload.json.append(b"{}")
        return payload
    if kind not in ("application/json", "") and not kind.endswith("+json"):
        raise Unsupported(f"Send Content-Type application/json, or {_FORM} with the file in a part called data.")
    if request.headers.get("content-encoding", "identity") != "identity":
        raise Unsupported("A JSON body cannot be compressed. Send a gzipped, Parquet or Arrow file instead.")
    body = JsonBody(memory, resources, size)
    async for chunk in _chunks(request, limits, is_file=False):
        await body.append(chunk)
    return Payload(body)


def _uploads(form: FormData, limits: Limits, *, takes_request: bool) -> list[Upload]:
    """A form with a request may hold further parts, for its joins."""
    if len(form.getlist("request")) > 1:
        raise Invalid.at("", 'The form takes one part called request; another "request" is one too many.')
    uploads = []
    for name, part in form.multi_items():
        if name == "request" and takes_request:
            continue
        if name != DATA and not takes_request:
            raise Invalid.at("", f"The form takes only parts called data; {shown(name)} is one too many.")
        if not isinstance(part, UploadFile):
            advice = "as with curl -F data=@file.csv. The request's fields go in a part called request, as JSON."
            raise Invalid.at(pointer_to("", name), f"The form needs a file in the part {shown(name)}, {advice}")
        uploads.append(Upload(name, part.filename or "", part.file))
    if not uploads:
        raise Invalid.at("/data", "The form needs a file in a part called data, as with curl -F data=@file.csv.")
    limits.check("max_files", len(uploads), "/data", "files")
    return uploads


async def _receive_form(
    request: Request, limits: Limits, resources: ExitStack, payload: Payload, *, takes_request: bool
) -> None:
    _, parameters = parse_options_header(request.headers["content-type"])
    closing = parameters.get(b"boundary", b"") + b"--"
    tail = b""

    async def chunks() -> AsyncGenerator[bytes, None]:
        nonlocal tail
        async for chunk in _in_batches(_chunks(request, limits, is_file=True)):
            tail = (tail + chunk[-1024:])[-1024:]
            yield chunk

    # The request may come as a file too.
    n_files = limits.max_files + 1
    parser = MultiPartParser(request.headers, chunks(), max_files=n_files, max_fields=4, max_part_size=2**24)
    parser.spool_max_size = _SPOOLED_BYTES
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        problem = getattr(error, "message", "its parts are broken")
        if problem.startswith("Too many files"):
            limits.check("max_files", n_files, "/data", "files or more")
        raise Malformed(f"The form cannot be read: {problem}") from None
    for _, part in form.multi_items():
        if isinstance(part, UploadFile):
            resources.enter_context(part.file)
    if closing not in tail:
        raise Malformed("The form broke off before its closing boundary.")
    payload.uploads = _uploads(form, limits, takes_request=takes_request)
    text = form.get("request", "")
    if isinstance(text, str):
        await payload.json.append(text.encode())
        return
    _check_size(text.size or 0, limits, is_file=False)
    while chunk := await text.read(2**20):
        await payload.json.append(chunk)
