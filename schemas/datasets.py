"""Requests and replies of /datasets."""

from typing import Any, Literal

from pydantic import Field

from scorewell.schemas.base import Note, Wire


class DatasetRows(Wire):
    """Rows as JSON. This only documents them, since they are read like any other JSON file."""

    columns: dict[str, list[Any]] = Field(description="Equally long arrays by name, in which null is a gap.")


class DatasetColumn(Wire):
    name: str
    type: Literal["integer", "float", "boolean", "string", "date", "list", "other"]
    n_missing: int


class Dataset(Wire):
    id: str
    name: str | None
    created_at: str
    appended_at: str | None = Field(description="When rows were last appended, if ever.")
    n_rows: int
    columns: list[DatasetColumn]
    notes: list[Note]


class AppendedRows(Dataset):
    """The dataset as it is now, with the notes on the file if this request has read it."""

    first_row: int = Field(description="The position of the first of these rows in the dataset, from 0.")
    n_appended: int


class DatasetPage(Wire):
    datasets: list[Dataset]
    next_cursor: str | None
