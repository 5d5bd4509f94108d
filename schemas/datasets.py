"""Replies of /datasets."""

from typing import Literal

from scorewell.schemas.base import Note, Wire


class DatasetColumn(Wire):
    name: str
    type: Literal["integer", "float", "boolean", "string", "date", "list", "other"]
    n_missing: int


class Dataset(Wire):
    id: str
    name: str | None
    created_at: str
    n_rows: int
    columns: list[DatasetColumn]
    notes: list[Note]


class DatasetPage(Wire):
    datasets: list[Dataset]
    next_cursor: str | None
