"""Ranking: search results, recommendations and retrieved passages, judged query by query."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import cast

import numpy as np

from scorewell.schemas.base import Reply, Wire
from scorewell.schemas.ranking import RankingBundle, RankingPlotRequest, RankingRequest
from scorewell.services.families.family import Family, PlotKind
from scorewell.services.families.findings import Details, Findings
from scorewell.services.families.ranking.intervals import RankingIntervals
from scorewell.services.families.ranking.join_rules import RankingJoinRules
from scorewell.services.families.ranking.metrics import (
    COMMON_CUTOFFS,
    COMMON_NAMES,
    RANKING,
    RANKING_METRICS,
    RankingMetric,
    metric_named,
)
from scorewell.services.families.ranking.reader import read_rankings
from scorewell.services.families.ranking.rows import Queries
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.losses import RowLosses
from scorewell.services.notes import Notes
from scorewell.services.plots.drawing import Drawing, Panels
from scorewell.services.reports.sections import Section

_ROUNDING = 12


@dataclass
class ItemCounts(Details):
    n_retrieved: int
    n_relevant: int
    n_relevant_retrieved: int

    def leading_fields(self) -> Reply:
        return asdict(self)

    def sections(self) -> list[Section]:
        counts = [f"{count:,}" for count in asdict(self).values()]
        return [Section("Items", ["retrieved", "relevant", "relevant and retrieved"], [counts], 0)]


def _drawing(models: Mapping[str, Findings]) -> Drawing:
    # This imports matplotlib.
    from scorewell.services.families.ranking.plot import draw_rankings

    rows = {name: cast(Queries, findings.rows) for name, findings in models.items()}
    return Panels(partial(draw_rankings, models=rows))


_HEADLINES = {"ranking": ("ndcg@10", "map", "mrr")}
_SYNONYMS: dict[str, Sequence[str]] = {
    "ndcg": ("ndcg_score",),
    "dcg": ("dcg_score",),
    "mrr": ("recip_rank",),
    "hit_rate": ("success",),
    "ndcg@10": [f"ndcg_cut_{cutoff}" for cutoff in COMMON_CUTOFFS],
    "precision@10": [f"p{mark}{cutoff}" for mark in "_@" for cutoff in COMMON_CUTOFFS],
}
_PLOTS = {"ranking": PlotKind(RankingPlotRequest, _drawing)}
_READING_DEFAULTS = {"trec": True}


class RankingFamily(Family[Queries, RankingMetric]):
    name = "ranking"
    tasks = RANKING
    request = RankingRequest
    reply = RankingBundle
    output_fields = ("y_score",)
    key_fields = ("query", "item")
    join_rules = RankingJoinRules
    reading_defaults = _READING_DEFAULTS
    metrics = RANKING_METRICS
    further_metric_names = COMMON_NAMES
    headlines = _HEADLINES
    synonyms = _SYNONYMS
    intervals = RankingIntervals()
    plots = _PLOTS

    def read(self, request: RankingRequest, models: dict[str, Wire], source: Source) -> list[Queries]:
        return read_rankings(request, models, source)

    def metric_named(self, name: str) -> RankingMetric | None:
        return super().metric_named(name) or metric_named(name)

    def details(self, rows: Queries, metrics: Sequence[RankingMetric], extras: None, notes: Notes) -> ItemCounts:
        lists = rows.lists
        for remark in lists.remarks:
            notes.add(*remark)
        return ItemCounts(int(lists.n_retrieved.sum()), int(lists.n_relevant.sum()), round(lists.places.hit.sum()))

    def row_losses(self, rows: Queries) -> RowLosses:
        lists, metric = rows.lists, self.metric_named(rows.leading_metric)
        assert metric is not None
        queries, firsts = np.unique(lists.places.query, return_index=True)
        first_ranks = dict(zip(queries.tolist(), lists.places.rank[firsts].tolist(), strict=True))

        def outcome(query: int) -> Reply:
            return {
                "query": lists.names[query],
                "n_relevant": int(lists.n_relevant[query]),
                "n_retrieved": int(lists.n_retrieved[query]),
                "first_relevant_rank": first_ranks.get(query),
            }

        losses = 1 - rows.values(metric.measure)
        return RowLosses(f"1 minus the query's {metric.name}", np.where(losses.round(_ROUNDING), losses, 0), outcome)

    def drawings(self, models: Mapping[str, Findings]) -> Iterable[Drawing]:
        return [_drawing(models)]


FAMILY = RankingFamily()
