"""The ranking metrics against pytrec_eval, scikit-learn and every order of the ties."""

from datetime import timedelta
from statistics import fmean

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.metrics import dcg_score, ndcg_score

import scorewell
from scorewell.services.errors import Invalid
from scorewell.services.families.table import family_named
from tests.helpers import bundle, close, codes
from tests.ranking.oracles import KINDS, over_tied_orders, qrels_text, run_text, trec_means

NAMES = [*KINDS, *(f"{kind}@{k}" for kind in KINDS for k in (1, 2, 3, 10))]
IN_TREC_EVAL = [name for name in NAMES if not name.startswith(("dcg", "mrr@")) and name != "hit_rate"]
IDS = st.sampled_from(["7", "007", "10", "9", "a", "B", "b", "é", "文", "1e3", "NA", 'x"y', "a,b"])
# Some of these are equal only in 32 bits.
SCORES = st.sampled_from([0.0, -0.0, 1.0, 1 + 1e-9, -2.5, 1e-60]) | st.floats(-1e30, 1e30)
ROWS = st.tuples(st.sampled_from([0, 0, 1, 2, 0.5]), st.sampled_from([None, 0.1, 0.1, 0.5, -3]))
QUERIES = st.lists(st.lists(ROWS, min_size=1, max_size=6), min_size=1, max_size=4)


def by_id(values):
    return st.dictionaries(IDS, st.dictionaries(IDS, values, min_size=1), min_size=1, max_size=8)


def columns(queries):
    rows = [(query, item, *row) for query, rows in enumerate(queries) for item, row in enumerate(rows)]
    return dict(zip(("query", "item", "y_true", "y_score"), map(list, zip(*rows, strict=True)), strict=True))


def test_every_metric_has_an_oracle():
    assert {metric.name for metric in family_named("ranking").metrics} <= set(NAMES)


@settings(max_examples=150)
@given(by_id(st.integers(-1, 3)), by_id(SCORES), st.booleans())
def test_trec_files_equal_pytrec_eval(qrels, run, run_first):
    assume(any(max(judged.values()) > 0 for judged in qrels.values()))
    assume(qrels.keys() & run.keys())
    # pytrec_eval can crash on a query whose judgements are all negative.
    assume(all(max(judged.values()) >= 0 for judged in qrels.values()))
    data, join = (run_text(run), qrels_text(qrels)) if run_first else (qrels_text(qrels), run_text(run))
    result = scorewell.ranking(data=data, join=join, ties="trec", metrics=IN_TREC_EVAL)
    assert result["metrics"] == close(trec_means(qrels, run, IN_TREC_EVAL))


def test_trec_orders_numbered_items_as_text():
    body = {"query": [1, 1], "item": [9, 10], "y_true": [1, 0], "y_score": [1, 1]}
    assert bundle("ranking", **body, ties="trec")["metrics"]["mrr"] == 1
    assert bundle("ranking", **body)["metrics"]["mrr"] == close(0.75)


@settings(max_examples=100)
@given(QUERIES, st.randoms(use_true_random=False))
def test_the_default_is_the_mean_over_all_tied_orders_whatever_the_rows_order(queries, random):
    counted = [rows for rows in queries if any(gain > 0 for gain, _ in rows)]
    assume(counted)
    body = columns(queries)
    reply = bundle("ranking", **body, metrics=NAMES)
    assert reply["metrics"] == close({name: fmean(over_tied_orders(name, rows) for rows in counted) for name in NAMES})
    assert reply["n_samples"] == len(counted)
    assert ("no_relevant_items" in codes(reply)) == (len(counted) < len(queries))
    order = random.sample(range(len(body["query"])), len(body["query"]))
    shuffled = {name: [values[row] for row in order] for name, values in body.items()}
    shuffled["item"] = [f"item {position}" for position in range(len(order))]
    assert bundle("ranking", **shuffled, metrics=NAMES)["metrics"] == close(reply["metrics"], 1e-14)


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.integers(2, 300), st.sampled_from([None, 1, 5, 1000]), st.sampled_from([0, 1, 12]))
def test_the_default_equals_scikit_learn(seed, n_items, k, decimals):
    rng = np.random.default_rng(seed)
    true, score = rng.integers(0, 4, (6, n_items)) / 2, rng.normal(size=(6, n_items)).round(decimals)
    true[:, 0], weight = 1, rng.integers(0, 3, 6) + np.eye(6)[0]
    cut = f"@{k}" if k else ""
    rows = {"query": np.repeat(range(6), n_items), "sample_weight": np.repeat(weight, n_items)}
    result = scorewell.ranking(true.ravel(), score.ravel(), **rows, metrics=[f"ndcg{cut}", f"dcg{cut}"])
    expected = [oracle(true, score, k=k, sample_weight=weight) for oracle in (ndcg_score, dcg_score)]
    assert list(result["metrics"].values()) == close(expected)


def test_one_long_tie():
    n = 200_000
    result = scorewell.ranking(np.arange(n) < 2, np.zeros(n), query=np.zeros(n, int), metrics=["mrr", "hit_rate"])
    ranks = np.arange(1, n)
    assert result["metrics"] == close({"mrr": (2 * (n - ranks) / (n * (n - 1)) / ranks).sum(), "hit_rate": 1})


@pytest.mark.parametrize("n_queries", [255, 256, 257, 70_000])
def test_queries_at_the_limits_of_narrow_integers(n_queries):
    query, score = np.tile(np.arange(n_queries), 2), np.repeat([0.0, 1], n_queries)
    true = np.append(np.arange(n_queries) > 0, np.zeros(n_queries))
    result = scorewell.ranking(true, score, query=query, metrics=["mrr"])
    assert (result["n_samples"], result["metrics"]["mrr"]) == (n_queries - 1, 0.5)


BODY = {"query": ["a", "a", "b", "b"], "item": [1, 2, 1, 2], "y_true": [1, 0, 0, 1], "y_score": [2, 1, 2, 1]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"item": [1, 2, 3, 3]}, 'Item 3 stands twice in query "b": in /item/2 and in /item/3'),
        ({"item": [1, None, 1, 2]}, "/item/1: The value is missing"),
        ({"item": [1.5, 2, 1, 2]}, "/item/0: A label is a whole number"),
        ({"item": None, "ties": "trec"}, "item is required"),
        ({"query": None}, "query is required"),
        ({"query": ["a", None, "b", "b"]}, "/query/1: The value is missing"),
        ({"query": ["a"]}, "/query: This has 1 rows"),
        ({"y_true": [1, -1, 0, 1]}, "/y_true/1: A relevance is 0 or more"),
        ({"y_true": [0, 0, None, 0]}, "No item is relevant"),
        ({"y_true": [[1, 0]] * 4}, "one value a row"),
        ({"y_score": ["a", "b", None, "c"]}, "/y_score/0: Expected a number"),
        ({"y_score": []}, "/y_score"),
        ({name: [] for name in BODY}, "There are no rows"),
        ({"y_score": [None] * 4, "missing_queries": "skip"}, "Nothing was retrieved for any query"),
        ({"metrics": ["ndcg@0"]}, "/metrics/0"),
        ({"metrics": ["P_10"]}, "precision@10"),
        ({"metrics": ["P@5"]}, "precision@10"),
        ({"metrics": ["roc_auc"]}, "this is ranking"),
        ({"sample_weight": [1, 1, 1, 2]}, '/sample_weight: The value varies within query "b"'),
        ({"sample_weight": [1, 1, None, None]}, 'missing in every row of query "b"'),
        ({"sample_weight": [0, 0, 0, 0]}, "All weights are zero"),
        ({"groups": [1, 2, 3, 3], "confidence": 0.95}, '/groups: The value varies within query "a"'),
        ({"slices": {"kind": ["x", "y", "x", "x"]}}, '/slices/kind: The value varies within query "a"'),
        ({"slices": {"age": {"column": [1, 1, 2, 3], "n_bins": 2}}}, 'varies within query "b"'),
    ],
)
def test_refusals(change, message):
    with pytest.raises(Invalid) as refusal:
        bundle("ranking", **BODY | change)
    assert message in refusal.value.detail


@pytest.mark.parametrize(
    ("score", "message"),
    [(b"\xff", "Binary"), (timedelta(1), "Duration"), (-np.inf, "finite"), ("x", "number")],
)
def test_columns_that_hold_no_scores(score, message):
    with pytest.raises(scorewell.Problem, match=message):
        scorewell.ranking(data=pl.DataFrame({"query": [1], "y_true": [1], "y_score": [score]}))


def test_ids_may_use_all_64_bits():
    ids = [2**63 + 1, 2**63 + 1, 2**63, 2**63]
    assert bundle("ranking", **BODY | {"query": ids, "item": ids[1:3] * 2})["metrics"]["mrr"] == 0.75


def test_relevance_too_large_to_add_up_has_no_value():
    reply = bundle("ranking", query=[1] * 3, y_true=[1.7e308] * 3, y_score=[1, None, None], n_worst_rows=1)
    assert reply["metrics"]["ndcg"] is None
    assert reply["metrics"]["mrr"] == 1
