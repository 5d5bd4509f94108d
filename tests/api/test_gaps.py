"""`gaps`, the gate's rule on them, and differences within slices."""

import math
from itertools import permutations
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from fairlearn import metrics as fair
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm
from sklearn import metrics as sk

from benchmarks.slices import GAPS, gap_shares
from scorewell.services.decisions.junit import gate_junit
from scorewell.services.errors import Invalid
from scorewell.services.uncertainty.gap import uncertain_gap
from scorewell.services.uncertainty.reach import DEPTHS, Reach
from tests.helpers import answer, bundle, call, close, codes
from tests.tables import on_table

FAIRLEARN = {
    "selection_rate": fair.selection_rate,
    "recall": fair.true_positive_rate,
    "false_positive_rate": fair.false_positive_rate,
    "accuracy": sk.accuracy_score,
    "f1": sk.f1_score,
}


@pytest.mark.parametrize("is_weighted", [False, True])
def test_gaps_equal_those_of_fairlearn(is_weighted):
    rng = np.random.default_rng(0)
    true, pred, race = rng.integers(0, 2, 400), rng.integers(0, 2, 400), rng.choice(list("abcde"), 400)
    weight = rng.random(400) if is_weighted else None
    reply = bundle(
        y_true=true, y_pred=pred, sample_weight=weight, slices={"race": race}, metrics=list(FAIRLEARN), confidence=0.95
    )
    weights = {name: {"sample_weight": weight} for name in FAIRLEARN}
    frame = fair.MetricFrame(
        metrics=FAIRLEARN, y_true=true, y_pred=pred, sensitive_features=race, sample_params=weights
    )
    gaps = {gap["metric"]: gap for gap in reply["gaps"]}
    assert {name: gap["gap"] for name, gap in gaps.items()} == close(frame.difference().to_dict())
    assert {name: gap["highest"] for name, gap in gaps.items()} == frame.by_group.idxmax().to_dict()
    assert {name: gap["lowest"] for name, gap in gaps.items()} == frame.by_group.idxmin().to_dict()
    parity = fair.demographic_parity_difference(true, pred, sensitive_features=race, sample_weight=weight)
    assert gaps["selection_rate"]["gap"] == close(parity)


def groups(**hits_and_positives):
    """Each group also has 100 negatives."""
    cells = [
        (name, true, pred, count)
        for name, (hits, n) in hits_and_positives.items()
        for true, pred, count in ((1, 1, hits), (1, 0, n - hits), (0, 0, 100))
    ]
    sex, true, pred, counts = zip(*cells, strict=True)
    return {"y_true": true, "y_pred": pred, "sample_weight": counts, "weights_are": "counts", "slices": {"sex": sex}}


def gate_body(rows, **rule):
    return rows | {"rules": [{"metric": "recall", "by": "sex", "max_gap": 0.05} | rule]}


def judged(rows, **rule):
    return call("gate", gate_body(rows, **rule))["rules"][0]


def test_two_groups_get_the_interval_of_newcombe():
    (gap,) = bundle(**groups(f=(300, 500), m=(640, 800)), metrics=["recall"], confidence=0.95)["gaps"]
    f, m = (binomtest(*counts).proportion_ci(method="wilson") for counts in ((300, 500), (640, 800)))
    assert gap["low"] == pytest.approx(0.2 - math.hypot(0.8 - m.low, f.high - 0.6), abs=1e-4)
    assert gap["high"] == pytest.approx(0.2 + math.hypot(m.high - 0.8, 0.6 - f.low), abs=1e-4)


@given(st.lists(st.tuples(*[st.integers(0, 9)] * 3), min_size=2, max_size=12))
def test_the_bounds_are_those_of_trying_every_pair(slices):
    depths = np.array(DEPTHS)
    reaches = [Reach(value, below * depths / 8, above * depths / 8) for value, below, above in slices]
    pairs = list(permutations(slices, 2))
    shared, own = norm.isf(0.05 / len(pairs)) / 8, norm.isf(0.025) / 8
    low = max(upper[0] - lower[0] - shared * math.hypot(upper[1], lower[2]) for upper, lower in pairs)
    high = max(upper[0] - lower[0] + own * math.hypot(upper[2], lower[1]) for upper, lower in pairs)
    assert uncertain_gap(reaches, (0, 100), is_random=False).bounds(0.025) == close((max(low, 0), high))


@pytest.mark.parametrize(
    ("f", "verdict"), [((7900, 10_000), "pass"), ((76, 100), "inconclusive"), ((7000, 10_000), "fail")]
)
def test_the_interval_of_the_gap_decides(f, verdict):
    rule = judged(groups(f=f, m=(8000, 10_000)))
    assert (rule["verdict"], rule["highest"], rule["lowest"]) == (verdict, "m", "f")
    assert rule["value"] == close(0.8 - f[0] / f[1])


def test_about_the_rows_needed_settle_a_gap():
    rule = judged(groups(f=(78, 100), m=(80, 100)))
    factor = rule["rows_needed"] / rule["n_samples"]
    for scale, verdict in ((int(0.7 * factor), "inconclusive"), (int(1.3 * factor), "pass")):
        assert judged(groups(f=(78 * scale, 100 * scale), m=(80 * scale, 100 * scale)))["verdict"] == verdict


@pytest.mark.parametrize("x", [(0, 0), (1, 2)])
def test_a_tiny_group_blocks_a_pass_unless_min_support_skips_it(x):
    rows = groups(f=(7900, 10_000), m=(8000, 10_000), x=x)
    assert judged(rows)["verdict"] == "inconclusive"
    rule = judged(rows, min_support=30)
    assert (rule["verdict"], rule["skipped"], rule["value"]) == ("pass", [{"by": "sex", "value": "x"}], close(0.01))


def test_min_support_excuses_no_failure_and_needs_two_groups():
    assert judged(groups(f=(7900, 10_000), m=(8000, 10_000), x=(0, 20)), min_support=30)["verdict"] == "fail"
    rule = judged(groups(f=(7900, 10_000), x=(1, 2)), min_support=30)
    assert (rule["verdict"], codes(rule)) == ("inconclusive", {"too_little_data"})


def test_by_names_a_column_or_one_of_the_slices():
    age = np.arange(2000) % 80
    frame = pl.DataFrame(
        {"y_true": np.arange(2000) % 2, "y_pred": (age < 40).astype(int), "age": age, "old": age >= 40}
    )
    rules = [{"metric": "selection_rate", "by": by, "max_gap": 0.5} for by in ("old", "age")]
    reply = on_table("gate", frame, {"rules": rules, "slices": [{"column": "age", "bins": [60]}]})
    assert [(rule["value"], rule["lowest"]) for rule in reply["rules"]] == [(1, True), (close(2 / 3), "[60, inf)")]


@pytest.mark.parametrize(
    ("rule", "pointer"),
    [
        ({"by": "gender"}, "/by"),
        ({"by": None}, "/by"),
        ({"max_gap": None, "min": 0.5}, "/by"),
        ({"max_gap": 5}, "/max_gap"),
        ({"max_gap": -0.1}, "/max_gap"),
        ({"min": 0.5}, ""),
        ({"per_slice": True}, "/per_slice"),
    ],
)
def test_a_bad_rule_is_refused_with_its_place(rule, pointer):
    with pytest.raises(Invalid) as refusal:
        judged(groups(f=(1, 2), m=(1, 2)), **rule)
    assert refusal.value.faults[0][0] == f"/rules/0{pointer}"


def test_reports_name_the_ends_of_a_gap():
    rows = groups(f=(700, 1000), m=(900, 1000))
    gate = answer("gate", gate_body(rows))
    assert "recall gap by sex at most 0.05 (highest: m, lowest: f)" in gate.render("text")
    case = ElementTree.fromstring(gate_junit(gate.findings)).find(".//testcase")
    assert case.get("name") == "recall gap by sex at most 0.05"
    assert case.find("failure").get("message").endswith("(highest: m, lowest: f).")
    report = answer("classification", rows | {"metrics": ["recall"], "confidence": 0.95}).render("markdown")
    assert "| sex | recall | m | f | 0.2000 |" in report


@pytest.mark.parametrize(
    "name", ["20 equal groups, 15 positives each", "20 equal groups, `groups` of 5 equal rows", "2 groups, 0.1 apart"]
)
def test_a_limit_at_the_true_gap_seldom_fails_or_passes(name):
    _, fails, passes = gap_shares(GAPS[name], 100)
    assert fails <= 0.05
    assert passes <= 0.05


def test_a_comparison_within_a_slice_is_that_of_its_rows_alone():
    rng = np.random.default_rng(0)
    true, site = rng.integers(0, 2, 900), np.repeat(["a", "b", "c"], 300)
    old = np.where(rng.random(900) < 0.8, true, 1 - true)
    new = np.where(rng.random(900) < np.where(site == "b", 0.5, 0.8), true, 1 - true)

    def compared(rows, **more):
        models = {"old": {"y_pred": old[rows]}, "new": {"y_pred": new[rows]}}
        return {"y_true": true[rows], "models": models, "metrics": ["accuracy", "f1"], "random_state": 0} | more

    request = compared(slice(None), slices={"site": site})
    reply = call("compare", request)
    assert reply["comparisons"] == call("compare", compared(slice(None)))["comparisons"]
    for part in reply["slices"]:
        alone = call("compare", compared(site == part["value"]))["comparisons"][0]
        assert part["comparisons"][0] | {"p_adjusted": None} == alone | {"p_adjusted": None}
        assert [each["p_adjusted"] < 0.001 for each in part["comparisons"]] == [part["value"] == "b"] * 2
    assert "Differences by slice" in answer("compare", request).render("text")


def test_a_count_has_no_gap_since_it_follows_the_size_of_a_slice():
    rows = {"y_true": [0, 1] * 50, "y_pred": [0, 1] * 50, "slices": {"shop": ["a"] * 90 + ["b"] * 10}}
    reply = bundle(**rows, metrics=["n_correct", "accuracy"], confidence=0.95)
    assert [gap["metric"] for gap in reply["gaps"]] == ["accuracy"]
