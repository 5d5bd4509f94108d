"""Replies of /health, /ready and /catalog."""

from typing import Any, Literal

from pydantic import Field

from scorewell.schemas.base import Wire


class Health(Wire):
    status: Literal["ok"]
    version: str


class MetricEntry(Wire):
    name: str
    summary: str
    tasks: list[str]
    needs: Literal["predictions", "scores", "probabilities"]
    higher_is_better: bool
    best_at: str | None = Field(
        description="Where neither end is best: `zero`, or the field that holds the best value."
    )
    low: float | None = Field(description="Null is unbounded.")
    high: float | None
    usual: list[str] = Field(description="The tasks on which it is computed when `metrics` is left out.")
    options: list[str]
    score_names: list[str] = Field(description="Its names in a search's `scoring`.")


class SplitterEntry(Wire):
    name: str
    summary: str
    needs: list[str]
    params: dict[str, Any] = Field(description="Each parameter with its default.")


class StepEntry(Wire):
    name: str
    role: Literal["classifier", "regressor", "clusterer", "preprocessor"]
    params: dict[str, Any] = Field(description="Each parameter with its default.")


class NoteEntry(Wire):
    code: str
    summary: str


class Catalog(Wire):
    metrics: list[MetricEntry]
    splitters: list[SplitterEntry]
    estimators: list[StepEntry]
    preprocessors: list[StepEntry]
    note_codes: list[NoteEntry]
    limits: dict[str, float]
    scikit_learn_version: str
