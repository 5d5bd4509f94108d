"""Query parameters of the endpoints."""

from typing import Literal

from pydantic import Field

from schemas.datasets import PageQuery, Query, ReadingOptions
from schemas.search import Status


class Formatted(Query):
    format: Literal["json", "text", "html"] = Field("json", description="`html` is one self-contained page.")


class ReportQuery(ReadingOptions, Formatted):
    pass


class PlotQuery(ReadingOptions):
    format: Literal["svg", "png"] = "svg"


class SubmitQuery(ReadingOptions):
    dry_run: bool = Field(False, description="Check the request and return the plan's size; store nothing.")


class JobQuery(Formatted):
    wait: float = Field(0, ge=0, le=300, description="Hold the reply until the job ends or this many seconds pass.")


class JobPageQuery(PageQuery):
    status: Status | None = None
