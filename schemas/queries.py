"""Query parameters of the endpoints."""

from typing import Literal

from pydantic import ConfigDict, Field

from scorewell.schemas.base import Name, Wire
from scorewell.schemas.search import Status


class Query(Wire):
    """Query parameters, which arrive as text."""

    model_config = ConfigDict(strict=False)


class ReadingOptions(Query):
    encoding: str | None = Field(None, description="Of a text file, such as `gbk` or `utf-16`. Default: UTF-8.")
    delimiter: str | None = Field(None, description="One character, or `tab`. Default: detected.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark. Default: the one the file shows.")
    header: bool | None = Field(None, description="Whether the first row names the columns. Default: detected.")
    trec: bool | None = Field(None, description="Whether a text file is a TREC run or qrels file. Default: detected.")
    na_values: list[str] = Field([], description="Cells that mean a gap, such as `?`.")
    text_columns: list[str] = Field([], description="Columns to keep as text, whatever they hold.")
    sheet: str | None = Field(None, description="The sheet of a workbook, by name.")
    label_separator: str | None = Field(
        None, min_length=1, max_length=10, description="Labels such as `a;b` are lists of names with this between them."
    )
    date_format: str | None = Field(
        None, pattern="%", max_length=100, description="How the file writes dates, such as `%d/%m/%Y`."
    )


class UploadQuery(ReadingOptions):
    name: Name | None = Field(None, description="Tells the dataset from others in lists. It need not be unique.")


class PageQuery(Query):
    cursor: str | None = Field(None, description="The `next_cursor` of the page before.")
    limit: int = Field(50, ge=1, le=1000)


class Formatted(Query):
    format: Literal["json", "text", "markdown", "html"] = Field(
        "json", description="`html` is one self-contained page. Default: the one type in `Accept`, or else `json`."
    )


class ReportQuery(ReadingOptions, Formatted):
    pass


class PlotQuery(ReadingOptions):
    format: Literal["svg", "png"] = "svg"


class SubmitQuery(ReadingOptions):
    dry_run: bool = Field(False, description="Check the request and return the plan's size; store nothing.")


class JobQuery(Formatted):
    wait: float = Field(0, ge=0, le=300, description="Hold the reply until the job ends or this many seconds pass.")


class PredictionsQuery(Query):
    format: Literal["json", "csv", "parquet"] = Field(
        "json", description="A table also has each row's number and fold, and the other columns of the search's table."
    )


class JobPageQuery(PageQuery):
    status: Status | None = None
