"""Requests and replies of /metrics/ranking."""

from typing import Literal

from pydantic import Field

from scorewell.schemas.base import Items, Labels, NumbersWithGaps, SliceValue, Wire
from scorewell.schemas.decisions import Model
from scorewell.schemas.metrics import AnyBundle, Mistakes, Sampling


class RankingRequest(Mistakes, Sampling):
    """One row for each item of each query. Weights, groups and slices belong to whole queries."""

    query: Labels = Field(None, description="The query, user or session that the row's item is ranked for.")
    item: Labels = Field(None, description="The document or product. It can stand only once in a query.")
    y_true: NumbersWithGaps = Field(None, description="Relevance, 0 or more. Null is unjudged, and counts as 0.")
    y_score: NumbersWithGaps = Field(None, description="The highest comes first. Null was not retrieved.")
    ties: Literal["average", "trec"] = Field(
        "average", description="Of equal scores: the expected value over their orders, or by `item`, descending."
    )
    missing_queries: Literal["zero", "skip"] = Field(
        "zero", description="Whether a judged query for which nothing was retrieved scores 0, or is left out."
    )
    metrics: Items[str] | None = Field(
        None,
        description="`ndcg`, `dcg`, `map`, `mrr`, `precision`, `recall` or `hit_rate`, each also with a cut-off, as in "
        "`ndcg@10`. Default: the usual ones.",
    )


class RankingPlotRequest(RankingRequest):
    models: dict[str, Model] | None = Field(None, min_length=1, description="Several models, to draw in one plot.")


class WorstQuery(Wire):
    row: int = Field(description="The query's first row, counted from 0.")
    query: SliceValue
    n_relevant: int
    n_retrieved: int
    first_relevant_rank: int | None = Field(description="The best that ties allow. Null if none was retrieved.")
    loss: float = Field(description="1 minus the first of `metrics` that lies between 0 and 1, or else `ndcg@10`.")
    columns: dict[str, SliceValue | None] = Field(description="The other cells that all its rows share.")


class RankingBundle(AnyBundle):
    task: Literal["ranking"]
    n_samples: int = Field(description="The queries that count. With counts as weights, observations.")
    n_retrieved: int = Field(description="The items of those queries that have a score.")
    n_relevant: int
    n_relevant_retrieved: int
    worst_rows: list[WorstQuery] | None = None  # type: ignore[assignment]
