"""How to read a file, and the replies of /datasets."""

from typing import Literal

from pydantic import ConfigDict, Field

from schemas.base import Note, Wire


class Query(Wire):
    """Query parameters, which arrive as text."""

    model_config = ConfigDict(strict=False)


class ReadingOptions(Query):
    encoding: str | None = Field(None, description="Of a text file, such as `gbk` or `utf-16`. Default: UTF-8.")
    delimiter: str | None = Field(None, description="One character, or `tab`. Default: detected.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark. Default: the one the file shows.")
    header: bool | None = Field(None, description="Whether the first row names the columns. Default: detected.")
    na_values: list[str] = Field([], description="Cells that mean a gap, such as `?`.")
    text_columns: list[str] = Field([], description="Columns to keep as text, whatever they hold.")
    sheet: str | None = Field(None, description="The sheet of a workbook, by name.")


class PageQuery(Query):
    cursor: str | None = Field(None, description="The `next_cursor` of the page before.")
    limit: int = Field(50, ge=1, le=1000)


class DatasetColumn(Wire):
    name: str
    type: Literal["integer", "float", "boolean", "string", "date", "list", "other"]
    n_missing: int


class Dataset(Wire):
    id: str
    created_at: str
    n_rows: int
    columns: list[DatasetColumn]
    notes: list[Note]


class DatasetPage(Wire):
    datasets: list[Dataset]
    next_cursor: str | None
