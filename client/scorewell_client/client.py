"""One method for each endpoint. Keyword arguments are the request's fields, and replies are the API's JSON."""

import os
import random
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, Self

import httpx

from .alignment import aligned
from .encoding import as_arrow, as_json, frame_file, is_frame
from .errors import JobFailed, Problem

Json = dict[str, Any]
Progress = Callable[[int, int], object]

_BUSY = (429, 502, 503, 504)
_READING_OPTIONS = (
    "encoding",
    "delimiter",
    "decimal",
    "header",
    "na_values",
    "text_columns",
    "sheet",
    "label_separator",
    "date_format",
)


class Client:
    """Arrays may be lists, numpy arrays, or pandas or polars data.

    With `data` (a path, a file's bytes or a data frame) or `dataset`, they are column names instead.
    """

    def __init__(
        self, url: str = "http://127.0.0.1:8000", key: str | None = None, *, timeout: float = 600, retries: int = 5
    ):
        headers = {"Accept-Encoding": "identity"} if httpx.URL(url).host in ("127.0.0.1", "localhost") else {}
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=httpx.Timeout(timeout, connect=10))
        self._retries = retries

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def classification(self, y_true: Any = None, y_pred: Any = None, y_score: Any = None, **fields: Any) -> Json:
        return self._json("/metrics/classification", _given(y_true=y_true, y_pred=y_pred, y_score=y_score) | fields)

    def regression(self, y_true: Any = None, y_pred: Any = None, **fields: Any) -> Json:
        return self._json("/metrics/regression", _given(y_true=y_true, y_pred=y_pred) | fields)

    def clustering(self, y_true: Any = None, y_pred: Any = None, **fields: Any) -> Json:
        return self._json("/metrics/clustering", _given(y_true=y_true, y_pred=y_pred) | fields)

    def compare(self, **fields: Any) -> Json:
        return self._json("/compare", fields)

    def gate(self, **fields: Any) -> Json:
        return self._json("/gate", fields)

    def thresholds(self, **fields: Any) -> Json:
        return self._json("/thresholds", fields)

    def splits(self, cv: Mapping[str, Any], **fields: Any) -> Json:
        return self._json("/splits", {"cv": dict(cv)} | fields)

    def report(self, path: str, format: Literal["html", "markdown", "text"] = "html", **fields: Any) -> str:
        """The page or text of "/metrics/classification", "/compare", "/search/ID" and the like."""
        if path.startswith("/search/"):
            return self._send("GET", path, params={"format": format} | fields).text
        return self._post(path, fields, {"format": format}).text

    def plot(self, kind: str, format: Literal["svg", "png"] = "svg", **fields: Any) -> bytes:
        return self._post(f"/plots/{kind}", fields, {"format": format}).content

    def upload(self, data: Any, **reading_options: Any) -> Json:
        return dict(self._send("POST", "/datasets", data, params=reading_options, headers=_new_key()).json())

    def datasets(self) -> Iterator[Json]:
        return self._pages("/datasets", "datasets")

    def delete_dataset(self, dataset_id: str) -> None:
        self._send("DELETE", f"/datasets/{dataset_id}")

    def dry_run(self, **fields: Any) -> Json:
        """Checks a search and returns the size of its plan."""
        return dict(self._post("/search", fields, {"dry_run": True}).json())

    def submit(self, **fields: Any) -> Json:
        """Starts a search and returns the queued job."""
        return dict(self._post("/search", fields, headers=_new_key()).json())

    def search(self, progress: Progress | None = None, **fields: Any) -> Json:
        """Submits a search and waits for it."""
        return self.wait(self.submit(**fields)["id"], progress)

    def wait(self, job_id: str, progress: Progress | None = None, timeout: float | None = None) -> Json:
        """Returns the job once it has succeeded. `progress` gets the finished and the total number of fits."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            job = self.job(job_id, wait=max(min(1 if progress else 30, deadline - time.monotonic()), 0))
            if progress:
                progress(job["progress"]["done"], job["progress"]["total"])
            if job["status"] == "succeeded":
                return job
            if job["finished_at"]:
                raise JobFailed(job)
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Search {job_id} is still {job['status']}.")

    def job(self, job_id: str, wait: float = 0) -> Json:
        return dict(self._send("GET", f"/search/{job_id}", params={"wait": wait}).json())

    def jobs(self) -> Iterator[Json]:
        return self._pages("/search", "jobs")

    def cancel(self, job_id: str) -> Json:
        return dict(self._send("POST", f"/search/{job_id}/cancel").json())

    def delete(self, job_id: str) -> None:
        self._send("DELETE", f"/search/{job_id}")

    def predictions(self, job_id: str) -> Json:
        return dict(self._send("GET", f"/search/{job_id}/predictions").json())

    def predict(self, job_id: str, X: Any = None, **fields: Any) -> Json:
        rows = {"data": X} if is_frame(X) else _given(X=X)
        return self._json(f"/search/{job_id}/predict", rows | fields)

    def model(self, job_id: str) -> bytes:
        """The refitted winner, for `skops.io.loads`."""
        return self._send("GET", f"/search/{job_id}/model").content

    def _pages(self, path: str, key: str) -> Iterator[Json]:
        page: Json = {"next_cursor": None}
        while key not in page or page["next_cursor"]:
            page = self._send("GET", path, params=_given(cursor=page["next_cursor"])).json()
            yield from page[key]

    def _json(self, path: str, fields: Json) -> Json:
        return dict(self._post(path, fields).json())

    def _post(self, path: str, fields: Json, params: Json | None = None, headers: Json | None = None) -> httpx.Response:
        params = (params or {}) | {name: fields.pop(name) for name in _READING_OPTIONS if name in fields}
        data = fields.pop("data", None)
        # What `predict` returns can be passed on as it is, but its notes are no field of a request.
        fields.pop("notes", None)
        if data is None:
            fields = aligned(fields)
            fields, data = as_arrow(fields) or (fields, None)
        if data is not None:
            return self._send("POST", path, data, data={"request": as_json(fields)}, params=params, headers=headers)
        headers = (headers or {}) | {"Content-Type": "application/json"}
        return self._send("POST", path, content=as_json(fields), params=params, headers=headers)

    def _send(self, method: str, path: str, file: Any = None, /, **options: Any) -> httpx.Response:
        """Every request can be repeated: those that store something carry an idempotency key."""
        file = frame_file(file) if is_frame(file) else file
        attempt = 0
        while True:
            pause = min(0.25 * 2**attempt, 8)
            try:
                with ExitStack() as opened:
                    content = (
                        opened.enter_context(Path(file).open("rb")) if isinstance(file, str | os.PathLike) else file
                    )
                    reply = self._http.request(
                        method, path, files=None if file is None else {"data": content}, **options
                    )
                if reply.is_success:
                    return reply
                if reply.status_code not in _BUSY or attempt == self._retries:
                    raise Problem(reply)
                asked = reply.headers.get("retry-after", "")
                pause = int(asked) if asked.isdecimal() else pause
            except (httpx.NetworkError, httpx.ConnectTimeout, httpx.RemoteProtocolError):
                if attempt == self._retries:
                    raise
            time.sleep(pause * random.uniform(1, 1.25))
            attempt += 1


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _new_key() -> Json:
    return {"Idempotency-Key": uuid.uuid4().hex}
