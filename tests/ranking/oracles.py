"""Independent ways to a ranking's values, and the TREC files that they read."""

import math
from itertools import groupby, permutations, product
from statistics import fmean

import numpy as np
import pytrec_eval

KINDS = ("ndcg", "dcg", "map", "mrr", "precision", "recall", "hit_rate")
_TREC_NAMES = {"ndcg": "ndcg", "map": "map", "mrr": "recip_rank", "precision": "set_P", "recall": "set_recall"}
_TREC_CUT_NAMES = {"ndcg": "ndcg_cut", "map": "map_cut", "precision": "P", "recall": "recall", "hit_rate": "success"}


def trec_name(name):
    kind, _, cutoff = name.partition("@")
    return f"{_TREC_CUT_NAMES[kind]}_{cutoff}" if cutoff else _TREC_NAMES[kind]


def by_query(qrels, run, names):
    """pytrec_eval's values for the queries with something relevant. One that the run lacks is 0, as with -c."""
    found = pytrec_eval.RelevanceEvaluator(qrels, set(map(trec_name, names))).evaluate(run)
    counted = [query for query, judged in qrels.items() if max(judged.values()) > 0]
    return {name: {query: found.get(query, {}).get(trec_name(name), 0) for query in counted} for name in names}


def trec_means(qrels, run, names):
    return {name: fmean(values.values()) for name, values in by_query(qrels, run, names).items()}


def of_one_order(name, listed, judged):
    """The textbook definitions. `listed` and `judged` hold relevances."""
    kind, _, cutoff = name.partition("@")
    k = int(cutoff) if cutoff else None
    ranks = [rank for rank, gain in enumerate(listed[:k], 1) if gain > 0]
    n_relevant = sum(gain > 0 for gain in judged)

    def dcg(gains):
        return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains[:k], 1))

    return {
        "dcg": dcg(listed),
        "ndcg": dcg(listed) / dcg(sorted(judged, reverse=True)),
        "map": sum(n / rank for n, rank in enumerate(ranks, 1)) / n_relevant,
        "mrr": 1 / ranks[0] if ranks else 0,
        "precision": len(ranks) / (k or len(listed) or 1),
        "recall": len(ranks) / n_relevant,
        "hit_rate": float(bool(ranks)),
    }[kind]


def over_tied_orders(name, rows):
    """`rows` are one query's pairs of a relevance and a score."""
    listed = sorted((row for row in rows if row[1] is not None), key=lambda row: -row[1])
    runs = [[gain for gain, _ in run] for _, run in groupby(listed, lambda row: row[1])]
    orders = ([gain for run in order for gain in run] for order in product(*map(permutations, runs)))
    return fmean(of_one_order(name, order, [gain for gain, _ in rows]) for order in orders)


def run_text(run):
    ranked = {query: sorted(scores.items(), key=lambda pair: -pair[1]) for query, scores in run.items()}
    return "".join(
        f"{query} Q0 {item} {rank} {score!r} engine\n"
        for query, pairs in ranked.items()
        for rank, (item, score) in enumerate(pairs, 1)
    ).encode()


def qrels_text(qrels):
    return "".join(f"{q} 0 {item} {gain}\n" for q, judged in qrels.items() for item, gain in judged.items()).encode()


def collection(n_queries=40, seed=0):
    """Judgements, and the runs of a weaker and a stronger engine, which retrieve different items."""
    rng = np.random.default_rng(seed)
    qrels, old, new = {}, {}, {}
    for query in (f"{number:03}" for number in range(n_queries)):
        gains = np.append(1, rng.choice(3, 29, p=[0.8, 0.1, 0.1]))
        qrels[query] = {f"d{item}": int(gains[item]) for item in range(20)}
        for run, skill in ((old, 0.3), (new, 1.5)):
            scores = (skill * gains + rng.normal(size=30)).round(1)
            run[query] = {f"d{item}": float(scores[item]) for item in np.argsort(-scores)[:12]}
    return qrels, old, new
