"""/datasets: upload a table once, and name it in other requests."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response

from scorewell.app import examples
from scorewell.app.calls import Call, owner_of, received
from scorewell.app.openapi import operation
from scorewell.app.payload import read_query
from scorewell.app.replies import Json
from scorewell.app.state import state_of
from scorewell.schemas.base import Reply
from scorewell.schemas.datasets import AppendedRows, Dataset, DatasetPage, DatasetRows
from scorewell.schemas.queries import PageQuery, Query, ReadingOptions, UploadQuery
from scorewell.services.errors import Invalid
from scorewell.services.inputs.table import Table

router = APIRouter(prefix="/datasets", tags=["Datasets"])
_ROWS: dict[str, Any] = {"upload": examples.UPLOAD, "body": DatasetRows, "examples": examples.ROWS, "idempotent": True}
DatasetId = Annotated[str, Path(alias="id", description="The `id` that POST /datasets returned.")]


@contextmanager
def _rows(call: Call, options: ReadingOptions) -> Iterator[Table]:
    with replace(call, options=options).table() as table:
        assert table is not None
        yield table


def _store(call: Call, name: str | None) -> Reply:
    caller, datasets = call.caller(), call.state.backend.datasets
    if earlier := datasets.repeated(caller):
        return earlier
    with _rows(call, call.options) as table:
        return datasets.add(caller, table, call.options, name)


def _append(call: Call, dataset_id: str) -> Reply:
    # Unlike a header without rows, this is what a failed export leaves.
    if not any(any(upload.chunks()) for upload in call.payload.uploads):
        raise Invalid.at("/data", "The file is empty. It holds no rows, and not even a header.")
    return call.state.backend.datasets.append(call.caller(), dataset_id, call.options, partial(_rows, call))


@router.post("", **operation("uploadDataset", Dataset, status=201, query=UploadQuery, **_ROWS))
async def upload_dataset(request: Request) -> Response:
    """Stores a table: JSON columns, or a CSV, TSV, Parquet, Arrow, JSON Lines or xlsx file as the body or as `data`."""
    query = read_query(request, UploadQuery)
    async with received(request, query, raw_file=True) as call:
        dataset = await call.in_thread(lambda: _store(call, query.name))
    return Json(dataset, 201, {"Location": f"{request.scope['root_path']}/datasets/{dataset['id']}"})


@router.post("/{id}/rows", **operation("appendRows", AppendedRows, query=ReadingOptions, **_ROWS))
async def append_rows(request: Request, dataset_id: DatasetId) -> Response:
    """Appends JSON columns or a file to a dataset: all of the rows, or none. They need the dataset's columns."""
    async with received(request, read_query(request, ReadingOptions), raw_file=True) as call:
        return Json(await call.in_thread(lambda: _append(call, dataset_id)))


@router.get("", **operation("listDatasets", DatasetPage, query=PageQuery))
def list_datasets(request: Request) -> Response:
    """Your datasets, newest first."""
    query = read_query(request, PageQuery)
    return Json(state_of(request).backend.datasets.page(owner_of(request), query.cursor, query.limit))


@router.get("/{id}", **operation("getDataset", Dataset, errors=[404]))
def get_dataset(request: Request, dataset_id: DatasetId) -> Response:
    """A dataset's size and columns."""
    read_query(request, Query)
    return Json(state_of(request).backend.datasets.get(owner_of(request), dataset_id))


@router.delete("/{id}", **operation("deleteDataset", None, status=204, errors=[409]))
def delete_dataset(request: Request, dataset_id: DatasetId) -> Response:
    """Deletes a dataset, unless an unfinished job needs it. It can be repeated."""
    read_query(request, Query)
    state_of(request).backend.datasets.delete(owner_of(request), dataset_id)
    return Response(status_code=204)
