"""The ranking metrics, as trec_eval defines them. Each is a mean over queries, and may have a cut-off."""

import re
from dataclasses import dataclass

import numpy as np

from scorewell.services.families.ranking.rows import Lists, Measure, Queries
from scorewell.services.inputs.arrays import Floats
from scorewell.services.metrics.metric import NON_NEGATIVE, Metric
from scorewell.services.metrics.rows import Value

RANKING = ("ranking",)
_NAME = re.compile(r"([a-z_]+)(?:@([1-9][0-9]{0,8}))?")
_USUAL = ("ndcg", "map", "mrr", "ndcg@10", "precision@10", "recall@10", "hit_rate@10")
COMMON_CUTOFFS = (1, 3, 5, 10, 20, 50, 100, 1000)


def dcg(lists: Lists, cutoff: int | None) -> Floats:
    return lists.total(lists.places, lists.places.discounted_gain, cutoff)


def ndcg(lists: Lists, cutoff: int | None) -> Floats:
    ideal = lists.total(lists.ideal, lists.ideal.discounted_gain, cutoff)
    return np.where(np.isfinite(ideal), dcg(lists, cutoff) / ideal, np.nan)


def average_precision(lists: Lists, cutoff: int | None) -> Floats:
    return lists.total(lists.places, lists.places.precision_at_hit, cutoff) / lists.n_relevant


def reciprocal_rank(lists: Lists, cutoff: int | None) -> Floats:
    return lists.total(lists.places, lists.places.first_hit / lists.places.rank, cutoff)


def n_hits(lists: Lists, cutoff: int | None) -> Floats:
    return lists.total(lists.places, lists.places.hit, cutoff)


def precision(lists: Lists, cutoff: int | None) -> Floats:
    return n_hits(lists, cutoff) / (cutoff or np.maximum(lists.n_retrieved, 1))


def recall(lists: Lists, cutoff: int | None) -> Floats:
    return n_hits(lists, cutoff) / lists.n_relevant


def has_hit(lists: Lists, cutoff: int | None) -> Floats:
    # Chances that add up to 1 should give just that.
    return lists.total(lists.places, lists.places.first_hit, cutoff).round(12)


_KINDS = {
    "ndcg": (ndcg, "Discounted cumulative gain, as a share of the best possible"),
    "dcg": (dcg, "Sum of each item's relevance over log2(rank + 1)"),
    "map": (average_precision, "Mean average precision, in which a relevant item that is missed counts as 0"),
    "mrr": (reciprocal_rank, "Mean of 1 over the rank of the first relevant item"),
    "precision": (precision, "Share of the listed items that are relevant"),
    "recall": (recall, "Share of the relevant items that are listed"),
    "hit_rate": (has_hit, "Share of the queries whose list holds a relevant item"),
}


@dataclass(frozen=True, kw_only=True)
class RankingMetric(Metric):
    measure: Measure

    @property
    def is_share(self) -> bool:
        return self.range == (0, 1)


def metric_named(name: str) -> RankingMetric | None:
    parts = _NAME.fullmatch(name)
    if parts is None or parts[1] not in _KINDS:
        return None
    formula, summary = _KINDS[parts[1]]
    measure = Measure(formula, int(parts[2]) if parts[2] else None)

    def mean(rows: Queries) -> Value:
        return rows.mean(rows.values(measure))

    return RankingMetric(
        name,
        f"{summary}. " + (f"Lists end at rank {parts[2]}." if parts[2] else f"`{name}@k` ends the lists at rank k."),
        mean,
        RANKING,
        needs="scores",
        range=NON_NEGATIVE if formula is dcg else (0.0, 1.0),
        usual=RANKING if name in _USUAL else (),
        options=("ties", "missing_queries"),
        measure=measure,
    )


RANKING_METRICS = tuple(filter(None, map(metric_named, dict.fromkeys([*_KINDS, *_USUAL]))))
COMMON_NAMES = tuple(f"{kind}@{cutoff}" for kind in _KINDS for cutoff in COMMON_CUTOFFS)
