"""Query parameters of the endpoints."""

from typing import Literal

from pydantic import Field

from schemas.datasets import PageQuery, Query, ReadingOptions
from schemas.search import Status


class MetricsQuery(ReadingOptions):
    format: Literal["json", "text"] = Field("json", description="`text` is a plain report.")


class SubmitQuery(ReadingOptions):
    dry_run: bool = Field(False, description="Check the request and return the plan's size; store nothing.")


class JobQuery(Query):
    wait: float = Field(0, ge=0, le=300, description="Hold the reply until the job ends or this many seconds pass.")


class JobPageQuery(PageQuery):
    status: Status | None = None
