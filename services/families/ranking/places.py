"""From scores to the places in each query's list where a relevant item may stand.

Items with equal scores fill a run of places, in any order with equal chance. Every metric is a sum over places, so
its expected value needs only what each place is expected to hold (McSherry and Najork, 2008).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import gammaln

from scorewell.services.checkpoints import checkpoint
from scorewell.services.inputs.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Places:
    """One entry for each place in a run of equal scores that holds a relevant item. A query's stand in order."""

    query: Indices
    # From 1.
    rank: Indices
    # The expected relevance.
    gain: Floats
    # The places of its run that stand above it.
    offset: Indices
    # The run's items, its relevant ones, and the query's relevant ones above the run.
    n_tied: Indices
    n_hits: Indices
    n_hits_above: Indices

    @cached_property
    def hit(self) -> Floats:
        """The chance that the item here is relevant."""
        return self.n_hits / self.n_tied

    @cached_property
    def discounted_gain(self) -> Floats:
        return self.gain / np.log2(self.rank + 1)

    @cached_property
    def precision_at_hit(self) -> Floats:
        """The expected value of the precision down to here if the item is relevant, and of 0 if it is not."""
        tied_hits_above = self.offset * (self.n_hits - 1) / np.maximum(self.n_tied - 1, 1)
        return self.hit * (self.n_hits_above + tied_hits_above + 1) / self.rank

    @cached_property
    def first_hit(self) -> Floats:
        """The chance that the query's first relevant item stands here."""
        n_below = self.n_tied - self.offset - 1
        possible = np.flatnonzero((self.n_hits_above == 0) & (n_below >= self.n_hits - 1))
        n_below, n_tied, n_hits = n_below[possible], self.n_tied[possible], self.n_hits[possible]
        chance = np.zeros(len(self.rank))
        # The run's other relevant items must all stand below.
        chance[possible] = np.exp(_log_choose(n_below, n_hits - 1) - _log_choose(n_tied, n_hits))
        return chance


def _log_choose(n: Indices, k: Indices) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def _starts_anew(values: Floats | Indices) -> Mask:
    starts = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def _run_lengths(starts: Indices, n_rows: int) -> Indices:
    return np.diff(starts, append=n_rows)


def _offsets(lengths: Indices) -> Indices:
    """0, 1, 2 and so on, within each of some runs."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


def _is_in_order(query: Indices, score: Floats) -> bool:
    starts = _starts_anew(query)
    return bool(((score[1:] <= score[:-1]) | starts[1:]).all() and np.bincount(query[starts]).max(initial=0) <= 1)


def _best_first(query: Indices, score: Floats, rows: Indices) -> tuple[Indices, Indices, Floats]:
    """These rows, their queries and their scores, with each query's rows together and by falling score."""
    query, score = query.take(rows), score.take(rows)
    # A run file is in order already.
    if _is_in_order(query, score):
        return rows, query, score
    order = np.argsort(score)[::-1]
    checkpoint()
    # The queries are narrow integers, which a stable sort handles in a pass or two.
    order = order.take(np.argsort(query.take(order), kind="stable"))
    return rows.take(order), query.take(order), score.take(order)


def _untied(order: Indices, starts_run: Mask, items: pl.Series) -> Indices:
    """With equal scores in trec_eval's order: by the bytes of the items' names, descending."""
    tied = np.flatnonzero(~(starts_run & np.append(starts_run[1:], True)))
    rows = order[tied]
    frame = pl.DataFrame({"run": starts_run[tied].cumsum(), "item": items.gather(rows).cast(pl.String), "row": rows})
    order = order.copy()
    order[tied] = frame.sort("run", "item", descending=[False, True]).get_column("row").to_numpy()
    return order


def find_places(query: Indices, gain: Floats, score: Floats, rows: Indices, items: pl.Series | None = None) -> Places:
    """`rows` are those that were retrieved. With `items`, their names decide between equal scores."""
    order, query, score = _best_first(query, score, rows)
    checkpoint()
    starts_query = _starts_anew(query)
    starts_run = starts_query | _starts_anew(score)
    if items is not None:
        order = _untied(order, starts_run, items)
        starts_run[:] = True

    hits, run_starts = np.flatnonzero((gain > 0).take(order)), np.flatnonzero(np.append(starts_run, True))
    run_of_hit = np.searchsorted(run_starts, hits, "right") - 1
    # From here on, each array has an entry for each run that holds a relevant item.
    first_hits = np.flatnonzero(_starts_anew(run_of_hit))
    runs, n_hits = run_of_hit[first_hits], _run_lengths(first_hits, len(hits))
    starts = run_starts[runs]
    n_tied = run_starts[runs + 1] - starts
    total_gain = np.add.reduceat(gain[order[hits]], first_hits)
    query_starts = np.flatnonzero(starts_query)
    top = query_starts[np.searchsorted(query_starts, starts, "right") - 1]
    n_hits_above = first_hits - np.searchsorted(hits, top)

    run, offset = np.repeat(np.arange(len(runs)), n_tied), _offsets(n_tied)
    return Places(
        query=query[starts][run].astype(np.intp),
        rank=(starts - top + 1)[run] + offset,
        gain=(total_gain / n_tied)[run],
        offset=offset,
        n_tied=n_tied[run],
        n_hits=n_hits[run],
        n_hits_above=n_hits_above[run],
    )


def ideal_places(query: Indices, gain: Floats, rows: Indices) -> Places:
    """Those of the best possible lists. `rows` are the relevant ones."""
    _, query, gain = _best_first(query, gain, rows)
    n_above = _offsets(_run_lengths(np.flatnonzero(_starts_anew(query)), len(rows)))
    ones = np.ones(len(rows), np.int8)
    return Places(query.astype(np.intp), n_above + 1, gain, ones - 1, ones, ones, n_above)
