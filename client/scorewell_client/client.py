"""One method for each endpoint. Keyword arguments are the request's fields, and replies are the API's JSON."""

import time
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self, Unpack

from .arguments import Array, Data, PredictArguments, Progress, ReadingOptions, SearchArguments, spelt_out
from .call import Call
from .connection import Connection, Message, data_part
from .encoding import as_json, parquet_frame
from .fields import Body, given
from .functions import Functions, succeeded
from .remote import RemoteAnswer, RemoteJob, max_cells
from .result import ReportFormat, Result, SearchResult
from .translation import Translation


class Client(Functions):
    """Arrays may be lists, numpy arrays, or pandas or polars data.

    With `data` (a path, a file's bytes, a data frame or a list of those) or `dataset`, they are column names instead.
    """

    def __init__(
        self, url: str = "http://127.0.0.1:8000", key: str | None = None, *, timeout: float = 600, retries: int = 5
    ):
        self._connection = Connection(url, key, timeout, retries)
        # Of the searches that this client started, by their ids.
        self._translations: dict[str, Translation] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def report(self, path: str, format: ReportFormat = "html", **fields: Any) -> str:
        """The page or text of "/metrics/classification", "/compare", "/search/ID" and the like."""
        if path.startswith("/search/"):
            return self._connection.send("GET", path, params={"format": format} | fields).text
        return self._connection.post(path, Message.of(self._call(fields)), {"format": format}).text

    def plot(self, kind: str, format: Literal["svg", "png"] = "svg", **fields: Any) -> bytes:
        return self._connection.post(f"/plots/{kind}", Message.of(self._call(fields)), {"format": format}).content

    @spelt_out
    def upload(self, data: Data, name: str | None = None, **reading_options: Unpack[ReadingOptions]) -> Body:
        """`data` may also be a dict of columns."""
        return self._send_rows("/datasets", data, {**reading_options, **given(name=name)}, _new_key())

    @spelt_out
    def append(
        self, dataset_id: str, data: Data, idempotency_key: str | None = None, **reading_options: Unpack[ReadingOptions]
    ) -> Body:
        """Adds a file, a data frame or a dict of columns. Rows that are sent twice with one key are stored once."""
        headers = _new_key() | given(**{"Idempotency-Key": idempotency_key})
        return self._send_rows(f"/datasets/{dataset_id}/rows", data, dict(reading_options), headers)

    def _send_rows(self, path: str, data: Data, params: Body, headers: Body) -> Body:
        if isinstance(data, Mapping):
            data = as_json({"columns": dict(data)}).encode()
        return dict(self._connection.send("POST", path, data_part(data), params=params, headers=headers).json())

    def datasets(self) -> Iterator[Body]:
        return self._pages("/datasets", "datasets")

    def delete_dataset(self, dataset_id: str) -> None:
        self._connection.send("DELETE", f"/datasets/{dataset_id}")

    @spelt_out
    def dry_run(self, **fields: Unpack[SearchArguments]) -> Body:
        """Checks a search and returns the size of its plan."""
        call, translation = self._search_call(fields)
        with translation.problems():
            return dict(self._connection.post("/search", Message.of(call), {"dry_run": True}).json())

    @spelt_out
    def submit(self, **fields: Unpack[SearchArguments]) -> SearchResult:
        """Starts a search and returns the queued job."""
        call, translation = self._search_call(fields)
        with translation.problems():
            return self._submit(call, translation)

    def wait(self, job_id: str, progress: Progress | None = None, timeout: float | None = None) -> SearchResult:
        """Returns the job once it has succeeded. `progress` gets the finished and the total number of fits."""
        return succeeded(self._ended(job_id, progress, timeout))

    def job(self, job_id: str, wait: float = 0) -> SearchResult:
        return self._job(self._connection.send("GET", f"/search/{job_id}", params={"wait": wait}).json())

    def jobs(self) -> Iterator[Body]:
        return self._pages("/search", "jobs")

    def cancel(self, job_id: str) -> SearchResult:
        return self._job(self._connection.send("POST", f"/search/{job_id}/cancel").json())

    def delete(self, job_id: str) -> None:
        self._connection.send("DELETE", f"/search/{job_id}")
        self._translations.pop(job_id, None)

    def predictions(self, job_id: str) -> Result:
        return Result(self._connection.send("GET", f"/search/{job_id}/predictions").json())

    def prediction_table(self, job_id: str) -> Any:
        """The predictions as a data frame, with their rows, their folds and the other columns of the search."""
        return parquet_frame(RemoteJob(self._connection, job_id).prediction_file())

    @spelt_out
    def predict(self, job_id: str, X: Array = None, **fields: Unpack[PredictArguments]) -> Result:
        rows = self._translations.get(job_id, Translation()).new_rows(X)
        return Result(self._connection.post(f"/search/{job_id}/predict", Message.of(self._call(fields, **rows))).json())

    def model(self, job_id: str) -> bytes:
        """The refitted winner, for `skops.io.loads`."""
        return self._connection.send("GET", f"/search/{job_id}/model").content

    def _compute(self, path: str, call: Call) -> Result:
        message = Message.of(call)
        reply = self._connection.post(path, message).json()
        return Result(reply, RemoteAnswer(self._connection, path, message, reply))

    def _search(self, call: Call, translation: Translation, progress: Progress | None) -> SearchResult:
        return self._ended(self._submit(call, translation)["id"], progress, None)

    def _max_cells(self) -> int:
        return max_cells(self._connection)

    def _submit(self, call: Call, translation: Translation) -> SearchResult:
        job = self._connection.post("/search", Message.of(call), headers=_new_key()).json()
        self._translations[job["id"]] = translation
        return self._job(job)

    def _job(self, job: Body) -> SearchResult:
        return SearchResult(job, RemoteJob(self._connection, job["id"]), self._translations.get(job["id"]))

    def _ended(self, job_id: str, progress: Progress | None, timeout: float | None) -> SearchResult:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        longest_wait = 1 if progress else 30
        while True:
            time_left = max(deadline - time.monotonic(), 0)
            job = self.job(job_id, wait=min(longest_wait, time_left))
            if progress:
                progress(job["progress"]["done"], job["progress"]["total"])
            if job["finished_at"]:
                return job
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Search {job_id} is still {job['status']}.")

    def _pages(self, path: str, key: str) -> Iterator[Body]:
        cursor = None
        while True:
            page = self._connection.send("GET", path, params=given(cursor=cursor)).json()
            yield from page[key]
            cursor = page["next_cursor"]
            if not cursor:
                return


def _new_key() -> Body:
    return {"Idempotency-Key": uuid.uuid4().hex}
