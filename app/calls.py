"""From an HTTP request to one service call: receive it, find its rows, and keep the work off the event loop."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from fastapi import Request, Response

from scorewell.app.payload import Payload, receive
from scorewell.app.state import State, state_of
from scorewell.app.work import NeedsThread, in_thread, memory_of, try_on_loop
from scorewell.schemas.base import RowsRequest
from scorewell.schemas.queries import ReadingOptions
from scorewell.services.checkpoints import reserve
from scorewell.services.combining.defaults import NO_DEFAULTS, TableDefaults
from scorewell.services.combining.files import File, read_parts
from scorewell.services.combining.rows import table_of
from scorewell.services.errors import Invalid
from scorewell.services.files.options import options_without_effect
from scorewell.services.inputs.body import parse
from scorewell.services.inputs.source import Source
from scorewell.services.inputs.table import Table
from scorewell.services.store.files import disk_errors
from scorewell.services.store.items import Caller

Body = TypeVar("Body", bound=RowsRequest)
T = TypeVar("T")

# Up to this size a plain bundle usually takes a few milliseconds.
_ON_LOOP_BYTES = 2**19
_COSTLY_FIELDS = frozenset({"dataset", "confidence", "slices"})
_ONLY_FILES = RowsRequest()


def owner_of(request: Request) -> str:
    return str(request.scope["state"]["owner"])


@dataclass
class Call:
    request: Request
    state: State
    payload: Payload
    options: ReadingOptions

    def caller(self) -> Caller:
        key = self.request.headers.get("idempotency-key")
        if key is None:
            return Caller(owner_of(self.request))
        if not 0 < len(key) <= 255:
            raise Invalid.at("Idempotency-Key", "A key has 1 to 255 characters.")
        return Caller(owner_of(self.request), key, self.payload.fingerprint(self.request.scope["query_string"]))

    def body(self, model: type[Body]) -> Body:
        reserve(self.payload.json.size)
        return parse(self.payload.json.read(), model, self.state.settings)

    @contextmanager
    def table(self, body: RowsRequest = _ONLY_FILES) -> Iterator[Table | None]:
        if not self.payload.uploads:
            self._refuse_reading_options(body.dataset)
        parts: dict[str, list[File]] = {}
        for upload in self.payload.uploads:
            parts.setdefault(upload.part, []).append(File.of(upload.name, upload.opened, self.state.settings))
        with ExitStack() as resources:
            defaults = TableDefaults.of(type(body), vars(body)) if parts or body.join else NO_DEFAULTS
            yield table_of(body, read_parts(parts, defaults.options(self.options), resources), self._dataset, defaults)

    def _dataset(self, dataset_id: str, _: str) -> Table:
        return self.state.backend.datasets.open(owner_of(self.request), dataset_id)

    def _refuse_reading_options(self, dataset_id: str | None) -> None:
        unwanted = options_without_effect(self.options, "label_separator")
        if unwanted:
            advice = " A dataset is read once, so upload the file again with this option." if dataset_id else ""
            raise Invalid.at(unwanted[0], f"{unwanted[0]} has no effect without a file in this request.{advice}")

    def serve(self, body: Body, service: Callable[[Body, Source], Response]) -> Response:
        with self.table(body) as table:
            source = Source(self.state.settings, table, self.options.label_separator)
            with source.naming_origins():
                return service(body, source)

    async def in_thread(self, work: Callable[[], T]) -> T:
        return await in_thread(self.request, work, self.payload.json.free_memory)


@asynccontextmanager
async def received(request: Request, options: ReadingOptions, *, raw_file: bool = False) -> AsyncIterator[Call]:
    state = state_of(request)
    with disk_errors(), ExitStack() as resources:
        payload = await receive(request, state.settings, memory_of(request), resources, raw_file=raw_file)
        yield Call(request, state, payload, options)


async def answer(
    request: Request,
    model: type[Body],
    options: ReadingOptions,
    service: Callable[[Body, Source], Response],
    *,
    quick: bool = False,
) -> Response:
    """`quick` says that the service is usually done at once with a small body."""
    async with received(request, options) as call:

        def plain_request() -> Response:
            body = call.body(model)
            if not body.model_fields_set.isdisjoint(_COSTLY_FIELDS):
                raise NeedsThread
            return call.serve(body, service)

        is_small = not call.payload.uploads and call.payload.json.size <= _ON_LOOP_BYTES
        reply = try_on_loop(plain_request) if quick and is_small else None
        return reply or await call.in_thread(lambda: call.serve(call.body(model), service))
