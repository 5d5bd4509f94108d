"""Queries are the units of a ranking's intervals, comparisons and gates."""

import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.ranking_coverage import DESIGNS, simulate
from tests.helpers import bundle, call, close, codes
from tests.ranking.oracles import KINDS


def lists(ranks, n_items=5):
    """For each query, a list whose one relevant item stands at this rank."""
    rank = np.tile(np.arange(1, n_items + 1), len(ranks))
    query = np.repeat(np.arange(len(ranks)), n_items)
    return {
        "query": query,
        "y_true": (rank == 1) * 1,
        "y_score": np.where(rank == 1, 0.5 - np.take(ranks, query), 1 - rank),
    }


def width(reply, name="mrr"):
    return reply["intervals"][name]["high"] - reply["intervals"][name]["low"]


@pytest.mark.parametrize("n_hits", [0, 3, 20])
def test_hits_and_misses_get_wilsons_interval(n_hits):
    reply = bundle("ranking", **lists([1] * n_hits + [3] * (20 - n_hits)), metrics=["hit_rate@1"], confidence=0.95)
    interval = reply["intervals"]["hit_rate@1"]
    assert (interval["low"], interval["high"]) == close(tuple(binomtest(n_hits, 20).proportion_ci(method="wilson")))


@pytest.mark.parametrize("field", [None, "sample_weight", "groups"])
def test_every_metric_has_an_interval_around_its_value(field):
    body = lists([1, 2, 3, 5] * 15)
    body |= {field: 1 + body["query"] // 3} if field else {}
    reply = bundle("ranking", **body, metrics=[f"{kind}@3" for kind in KINDS], confidence=0.95)
    for name, value in reply["metrics"].items():
        assert 0 <= reply["intervals"][name]["low"] < value < reply["intervals"][name]["high"] <= 1, name


def test_only_further_independent_queries_add_certainty():
    ranks = [1, 2, 3, 5] * 15
    plain = width(bundle("ranking", **lists(ranks), confidence=0.95))
    assert width(bundle("ranking", **lists(ranks, n_items=50), confidence=0.95)) == close(plain)
    copies = lists(np.repeat(ranks, 9))
    repeated = width(bundle("ranking", **copies, confidence=0.95))
    assert repeated == pytest.approx(plain / 3, rel=0.05)
    assert width(bundle("ranking", **copies, groups=copies["query"] // 9, confidence=0.95)) == close(plain)
    counts = {"sample_weight": np.full(300, 9), "weights_are": "counts"}
    assert width(bundle("ranking", **lists(ranks), **counts, confidence=0.95)) == close(repeated)


def test_four_queries_are_too_few():
    reply = bundle("ranking", **lists([1, 2, 3, 1], n_items=100), confidence=0.95)
    assert set(reply["intervals"].values()) == {None}
    assert "at least 5 queries" in reply["notes"][0]["message"]
    assert codes(reply) == {"too_little_data"}


def test_equal_values_on_few_queries_pass_a_gate_only_if_the_scores_are_equal_too():
    def verdict(n_queries, shift):
        body = lists([1, 2] * (n_queries // 2))
        score = body.pop("y_score")
        models = {"old": {"y_score": score}, "new": {"y_score": score + shift}}
        rules = [{"metric": "mrr", "max_degradation": 0.01}]
        return call("gate", body | {"task": "ranking", "models": models, "baseline": "old", "rules": rules})["verdict"]

    assert [verdict(20, 0), verdict(20, 1), verdict(400, 1)] == ["pass", "inconclusive", "pass"]


def test_a_gate_finds_the_slice_that_fails_and_its_gap():
    body = lists([1] * 90 + [2] * 10 + [1] * 20 + [4] * 80)
    rules = [{"metric": "mrr", "min": 0.7, "per_slice": True}, {"metric": "mrr", "max_gap": 0.1, "by": "half"}]
    reply = call("gate", body | {"task": "ranking", "slices": {"half": body["query"] // 100}, "rules": rules})
    per_slice, gap = reply["rules"]
    assert [(each["verdict"], each["n_samples"]) for each in per_slice["slices"]] == [("pass", 100), ("fail", 100)]
    assert (gap["verdict"], gap["value"]) == ("fail", close(0.55))


@pytest.mark.parametrize("name", ["Graded judgements", "One relevant item, mostly first"])
def test_coverage(name):
    # A short run. `make bench` has the long one.
    ((_, (values, differences, false_alarms)),) = simulate(DESIGNS[name], [50], n_trials=300)
    assert 0.93 <= values.mean() <= 0.98
    assert 0.93 <= differences.mean() <= 0.98
    assert 0.015 <= false_alarms.mean() <= 0.07


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_relevance_changes_no_test_of_dcg(unit):
    body = lists([1, 2, 3, 1, 1] * 4)
    models = {"old": {"y_score": lists([2, 2, 1, 4, 5] * 4)["y_score"]}, "new": {"y_score": body.pop("y_score")}}
    body |= {"task": "ranking", "models": models, "metrics": ["dcg"]}
    plain, scaled = (call("compare", body | {"y_true": body["y_true"] * each})["comparisons"][0] for each in (1, unit))
    assert (scaled["p_value"], scaled["low"] / unit) == close((plain["p_value"], plain["low"]))
