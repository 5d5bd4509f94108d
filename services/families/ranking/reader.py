"""A request's rows, one for each item, to each model's `Queries`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from scorewell.schemas.base import Wire
from scorewell.schemas.ranking import RankingRequest
from scorewell.services.checkpoints import borrowed, checked, reserve
from scorewell.services.errors import Invalid, listed, shown
from scorewell.services.families.ranking.columns import (
    look_like_ranks,
    read_items,
    read_numbers,
    read_queries,
    refuse_repeated_items,
)
from scorewell.services.families.ranking.metrics import metric_named
from scorewell.services.families.ranking.places import Places, find_places, ideal_places
from scorewell.services.families.ranking.rows import Lists, Queries
from scorewell.services.inputs.arrays import Array, Coded, Floats, Indices, Mask, Place
from scorewell.services.inputs.gathering import Gathering
from scorewell.services.inputs.source import Source
from scorewell.services.notes import Notes, Remark

_BYTES_PER_SORTED_ROW = 64
# A place, with what the metrics derive from it.
_BYTES_PER_PLACE = 120
_SHOWN_QUERIES = 3


def _some(names: Sequence[Any], chosen: Mask) -> str:
    positions = np.flatnonzero(chosen)
    return f"{len(positions):,}, such as {listed([names[each] for each in positions[:_SHOWN_QUERIES]])}"


def _has_any(queries: Coded, rows: Mask) -> Mask:
    found = np.zeros(len(queries.values), bool)
    found[queries.codes[rows]] = True
    return found


def _scores(model: Wire, pointer: str, source: Source) -> Floats:
    column = source.required_column(model, "y_score", pointer)
    scores = read_numbers(column)
    if look_like_ranks(scores, column.place):
        source.notes.add(
            "ranks_as_scores",
            f"Column {shown(column.place.columns[0])} seems to hold ranks, but the highest y_score comes first, so "
            "the lists are judged in reverse. Send the scores, or the ranks with a minus sign.",
        )
    return scores


def _items(request: RankingRequest, queries: Coded, is_used: Mask, source: Source) -> pl.Series | None:
    """The items, if they are to decide between equal scores."""
    column = source.column(request, "item")
    if column is None:
        if request.ties == "trec":
            raise Invalid.at("/item", "With ties set to trec, equal scores are ordered by item, so item is required.")
        return None
    items = read_items(column, is_used)
    refuse_repeated_items(queries, items, column, source)
    return items if request.ties == "trec" else None


def _refuse_other_queries(queries: Coded, is_judged: Mask, is_answered: Mask, pointer: str) -> None:
    """Such a model would score 0, and as a baseline it would let any other pass."""
    if is_answered.any() and not (is_answered & is_judged).any():
        raise Invalid.at(
            f"{pointer}/y_score",
            f"No query has both scores and judgements. Queries with scores: {_some(queries.values, is_answered)}. "
            f"With judgements: {_some(queries.values, is_judged)}. Check that both name their queries alike.",
        )


def _counted_queries(
    request: RankingRequest, queries: Coded, true: Floats, retrieved: dict[str, Mask], notes: Notes
) -> Mask:
    """`retrieved` has each model's rows, by its pointer. All models are judged on the same queries."""
    counts, is_judged = _has_any(queries, true > 0), _has_any(queries, ~np.isnan(true))
    if not counts.any():
        raise Invalid.at("/y_true", "No item is relevant, which leaves no query to judge. Relevant is above 0.")
    is_answered = np.zeros_like(counts)
    for pointer, rows in retrieved.items():
        own = _has_any(queries, rows)
        _refuse_other_queries(queries, is_judged, own, pointer)
        is_answered |= own
    if (unjudged := is_answered & ~is_judged).any():
        notes.add("no_relevant_items", f"Queries without judgements were left out: {_some(queries.values, unjudged)}.")
    if (hopeless := is_judged & ~counts).any():
        notes.add(
            "no_relevant_items", f"Queries with nothing relevant were left out: {_some(queries.values, hopeless)}."
        )
    missing = counts & ~is_answered
    if request.missing_queries == "skip" and missing.any():
        counts &= is_answered
        if not counts.any():
            raise Invalid.at("/missing_queries", "Nothing was retrieved for any query that has a relevant item.")
        left_out = f"Judged queries for which nothing was retrieved were left out: {_some(queries.values, missing)}."
        notes.add("missing_queries", f"{left_out} If the model failed on them, the values flatter it.")
    return counts


def _weights(request: RankingRequest, gathering: Gathering, source: Source) -> Floats | None:
    column = source.column(request, "sample_weight")
    if column is None:
        return None
    numbers = read_numbers(column)
    column.place.refuse(numbers < 0, "A weight cannot be negative.")
    weights = gathering.one_each(numbers, np.isnan(numbers), column.place, required=True)
    return Array(Place(column.place.pointer), "number", weights).weights()


@dataclass(frozen=True)
class _Judgements:
    """What all models share. The arrays have an entry for each row of the table."""

    gathering: Gathering
    gain: Floats
    is_unjudged: Mask
    ideal: Places
    items: pl.Series | None

    def _count(self, query: Indices) -> Indices:
        return np.bincount(query, minlength=len(self.gathering))

    def lists(self, score: Floats) -> Lists:
        gathering = self.gathering
        with borrowed(_BYTES_PER_SORTED_ROW * len(score)):
            rows = np.flatnonzero(gathering.is_gathered & ~np.isnan(score))
            if self.items is not None:
                # trec_eval holds scores in 32 bits, so those that differ only later are ties.
                with np.errstate(over="ignore"):
                    score = score.astype(np.float32)
            places = find_places(gathering.owners, self.gain, score, rows, self.items)
        reserve(_BYTES_PER_PLACE * len(places.rank))
        n_retrieved = self._count(gathering.owners.take(rows))
        remarks = self._remarks(rows, n_retrieved)
        return Lists(gathering.names, places, self.ideal, n_retrieved, self._count(self.ideal.query), remarks)

    def _remarks(self, retrieved: Indices, n_retrieved: Indices) -> list[Remark]:
        remarks = []
        if not n_retrieved.all():
            missing = _some(self.gathering.names, n_retrieved == 0)
            message = f"Judged queries for which nothing was retrieved score 0: {missing}."
            advice = "To leave out those that no model answers, set missing_queries to skip."
            remarks.append(Remark("missing_queries", f"{message} {advice}"))
        if n_unjudged := np.count_nonzero(self.is_unjudged.take(retrieved)):
            message = f"Unjudged items count as not relevant: {n_unjudged:,} of {len(retrieved):,} retrieved."
            if n_unjudged == len(retrieved):
                message += " Check that the scores and the judgements name their items alike."
            remarks.append(Remark("unjudged_items", message))
        return remarks


def _leading_metric(names: list[str] | None) -> str:
    metrics = filter(None, map(metric_named, names or ()))
    return next((metric.name for metric in metrics if metric.is_share), "ndcg@10")


def read_rankings(request: RankingRequest, models: dict[str, Wire], source: Source) -> list[Queries]:
    """`models` are the parts of the request that hold scores, by their pointers."""
    source.self_named |= {"query", "item"}
    source.model_named |= {"y_score"}
    truth = source.required_column(request, "y_true")
    true = read_numbers(truth)
    truth.place.refuse(true < 0, "A relevance is 0 or more. Write 0 for an item that is not relevant.")
    queries = read_queries(source.required_column(request, "query"))
    scores = [_scores(model, pointer, source) for pointer, model in models.items()]
    retrieved = {pointer: ~np.isnan(score) for pointer, score in zip(models, scores, strict=True)}
    is_unjudged, is_retrieved = np.isnan(true), np.logical_or.reduce(list(retrieved.values()))
    items = _items(request, queries, is_retrieved | ~is_unjudged, source)

    gathering = Gathering.of("query", queries).only(_counted_queries(request, queries, true, retrieved, source.notes))
    weight = _weights(request, gathering, source)
    if weight is not None:
        gathering, weight = gathering.only(weight > 0), weight[weight > 0]
    source.gathering = gathering

    relevant = np.flatnonzero(gathering.is_gathered & (true > 0))
    reserve(_BYTES_PER_PLACE * len(relevant))
    judgements = _Judgements(gathering, true, is_unjudged, ideal_places(gathering.owners, true, relevant), items)
    lists: list[Lists] = []
    for score in checked(scores):
        twins = (
            each for each, other in zip(lists, scores, strict=False) if np.array_equal(score, other, equal_nan=True)
        )
        lists.append(next(twins, None) or judgements.lists(score))
    positions, leading = np.arange(len(gathering)), _leading_metric(request.metrics)
    return [Queries(true=positions, weight=weight, lists=each, leading_metric=leading) for each in lists]
