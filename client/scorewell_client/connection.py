"""HTTP to one server, with retries."""

import json
import random
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import httpx

from .call import Call
from .encoding import as_arrow, as_json, frame_file
from .errors import Problem
from .fields import Body
from .values import as_list, file_name, is_frame

_BUSY = (429, 502, 503, 504)
# A form's files by the name of their part. Each is bytes, a path or an open file.
Parts = dict[str, list[Any]]


def _as_files(parts: Parts) -> Parts:
    return {part: [frame_file(data) if is_frame(data) else data for data in files] for part, files in parts.items()}


def data_part(data: Any) -> Parts:
    """A file or a data frame, or a list of them, as the form of an upload."""
    return _as_files({"data": as_list(data)})


@dataclass(frozen=True)
class Message:
    """A call as it travels. It shares no memory with the caller's arrays."""

    json: str
    parts: Parts
    query: Body

    @classmethod
    def of(cls, call: Call) -> "Message":
        fields, parts = call.fields, call.parts
        if not parts and (moved := as_arrow(fields)):
            fields, parts = moved[0], {"data": [moved[1]]}
        return cls(as_json(fields), _as_files(parts), call.reading_options)

    @property
    def fields(self) -> Body:
        return dict(json.loads(self.json))

    def with_fields(self, fields: Body) -> "Message":
        return replace(self, json=as_json(fields))


class Connection:
    def __init__(self, url: str, key: str | None, timeout: float, retries: int) -> None:
        self._url, self._key, self._timeout, self._retries = url, key, timeout, retries
        headers = {"Accept-Encoding": "identity"} if httpx.URL(url).host in ("127.0.0.1", "localhost") else {}
        if key:
            headers["Authorization"] = f"Bearer {key}"
        self._http = httpx.Client(base_url=url, headers=headers, timeout=httpx.Timeout(timeout, connect=10))

    def close(self) -> None:
        self._http.close()

    def another(self, *, retrying: bool) -> "Connection":
        return Connection(self._url, self._key, self._timeout, self._retries if retrying else 0)

    def post(
        self, path: str, message: Message, query: Body | None = None, headers: Body | None = None
    ) -> httpx.Response:
        query = (query or {}) | message.query
        if message.parts:
            return self.send("POST", path, message.parts, data={"request": message.json}, params=query, headers=headers)
        headers = (headers or {}) | {"Content-Type": "application/json"}
        return self.send("POST", path, content=message.json, params=query, headers=headers)

    def send(self, method: str, path: str, parts: Parts | None = None, /, **options: Any) -> httpx.Response:
        """Every request can be repeated: those that store something carry an idempotency key."""
        attempt = 0
        while True:
            pause = min(0.25 * 2**attempt, 8)
            try:
                reply = self._send_once(method, path, parts or {}, options)
                if reply.is_success:
                    return reply
                if reply.status_code not in _BUSY or attempt == self._retries:
                    raise _problem(reply)
                asked = reply.headers.get("retry-after", "")
                pause = int(asked) if asked.isdecimal() else pause
            except (httpx.NetworkError, httpx.ConnectTimeout, httpx.RemoteProtocolError):
                if attempt == self._retries:
                    raise
            time.sleep(pause * random.uniform(1, 1.25))
            attempt += 1

    def _send_once(self, method: str, path: str, parts: Parts, options: Body) -> httpx.Response:
        with ExitStack() as opened:
            form = []
            for part, files in parts.items():
                for file in files:
                    name = file_name(file)
                    content = opened.enter_context(Path(file).open("rb")) if name else file
                    # A part without a file's name would be taken for text.
                    form.append((part, (Path(name).name or part, content)))
            return self._http.request(method, path, files=form or None, **options)


def _problem(reply: httpx.Response) -> Problem:
    # A proxy in front of the service answers in its own way.
    body = reply.json() if reply.headers.get("content-type") == "application/problem+json" else {}
    return Problem(reply.status_code, body.get("detail", reply.reason_phrase), body.get("errors", []))
