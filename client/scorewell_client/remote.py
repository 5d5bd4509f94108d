"""The origins of a client's results. They ask the server again, also after the client is closed."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import httpx

from .call import Call
from .connection import Connection, Message
from .fields import Body
from .origins import Origin, Unavailable
from .plots import with_seed


@contextmanager
def _asking_once(connection: Connection) -> Iterator[Connection]:
    """A notebook waits for this, so there are no retries."""
    try:
        with closing(connection.another(retrying=False)) as fresh:
            yield fresh
    except httpx.HTTPError as error:
        raise Unavailable(f"The server cannot be asked: {error}") from error


def max_cells(connection: Connection) -> int:
    return int(connection.send("GET", "/catalog").json()["limits"]["max_cells"])


def _version(file: Any) -> tuple[int, int] | None:
    if not isinstance(file, str | os.PathLike) or not Path(file).exists():
        return None
    facts = Path(file).stat()
    return facts.st_size, facts.st_mtime_ns


class RemoteAnswer(Origin):
    def __init__(self, connection: Connection, path: str, message: Message, reply: Body) -> None:
        self._connection, self._path, self._message, self._reply = connection, path, message, reply
        self._files = [(file, _version(file)) for files in message.parts.values() for file in files]

    def report(self, format: str) -> str:
        return self._ask(self._path, format, lambda fields: with_seed(self._reply, fields)).text

    def plot(self, kind: str, format: str, request: Callable[[Body], Body]) -> bytes:
        return self._ask(f"/plots/{kind}", format, request).content

    def _ask(self, path: str, format: str, request: Callable[[Body], Body]) -> httpx.Response:
        for file, version in self._files:
            if hasattr(file, "read"):
                raise Unavailable("An open file cannot be sent again. Give its path or its bytes.")
            if _version(file) != version:
                raise Unavailable(f"{file} has changed since this result was made.")
        with _asking_once(self._connection) as connection:
            return connection.post(path, self._message.with_fields(request(self._message.fields)), {"format": format})


class RemoteJob(Origin):
    def __init__(self, connection: Connection, job_id: str) -> None:
        self._connection, self._path = connection, f"/search/{job_id}"

    def report(self, format: str) -> str:
        with _asking_once(self._connection) as connection:
            return connection.send("GET", self._path, params={"format": format}).text

    def search_plot(self, position: int, format: str) -> bytes:
        if format != "svg":
            raise ValueError("A server draws the plots of a search only as SVG. Save this one as .svg.")
        pictures = re.findall(r"<svg.*?</svg>", self.report("html"), re.DOTALL)
        if position >= len(pictures):
            raise ValueError("The search's report has no plot of this parameter.")
        return str(pictures[position]).encode()

    def model_file(self) -> bytes:
        with closing(self._connection.another(retrying=True)) as connection:
            return connection.send("GET", f"{self._path}/model").content

    def predict(self, arguments: Mapping[str, Any]) -> Body:
        with closing(self._connection.another(retrying=True)) as connection:
            message = Message.of(Call.of(arguments, lambda: max_cells(connection)))
            return dict(connection.post(f"{self._path}/predict", message).json())

    def predictions(self) -> Body:
        with closing(self._connection.another(retrying=True)) as connection:
            return dict(connection.send("GET", f"{self._path}/predictions").json())

    def prediction_file(self) -> bytes:
        with closing(self._connection.another(retrying=True)) as connection:
            return connection.send("GET", f"{self._path}/predictions", params={"format": "parquet"}).content
