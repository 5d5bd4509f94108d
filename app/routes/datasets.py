"""/datasets: upload a table once, and name it in other requests."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from scorewell.app import examples
from scorewell.app.calls import Call, owner_of, received
from scorewell.app.openapi import operation
from scorewell.app.payload import read_query
from scorewell.app.replies import Json
from scorewell.app.state import state_of
from scorewell.schemas.base import Reply
from scorewell.schemas.datasets import Dataset, DatasetPage
from scorewell.schemas.queries import PageQuery, Query, UploadQuery
from scorewell.services.checkpoints import reserve

router = APIRouter(prefix="/datasets", tags=["Datasets"])
# A column, and its copy as Parquet.
_BYTES_PER_CELL = 16
DatasetId = Annotated[str, Path(alias="id", description="The `id` that POST /datasets returned.")]


def _store(call: Call, name: str | None) -> Reply:
    caller, datasets = call.caller(), call.state.backend.datasets
    if earlier := datasets.repeated(caller):
        return earlier
    with call.table() as table:
        assert table is not None
        reserve(_BYTES_PER_CELL * table.n_rows * len(table.names))
        return datasets.add(caller, table, name)


@router.post(
    "", **operation("uploadDataset", Dataset, status=201, upload=examples.UPLOAD, query=UploadQuery, idempotent=True)
)
async def upload_dataset(request: Request) -> Response:
    """Stores a CSV, TSV, Parquet, Arrow, JSON Lines or xlsx file, sent as the body or as the form part `data`."""
    query = read_query(request, UploadQuery)
    async with received(request, query, raw_file=True) as call:
        dataset = await call.in_thread(lambda: _store(call, query.name))
    return Json(dataset, 201, {"Location": f"{request.scope['root_path']}/datasets/{dataset['id']}"})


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
