"""With `weights_are: "counts"`, a table of counts gives the answers of the rows that it stands for."""

import numpy as np
import pytest
from scipy import stats

from tests.helpers import bundle, call, close, codes, plain

CLASSES = "/metrics/classification"
COUNTS = {"weights_are": "counts"}
SURE = {"confidence": 0.95, "random_state": 0}
# 20,000 cases. As sampling weights, these would make the negatives a sampled class.
MATRIX = {"y_true": np.array([1, 1, 0, 0]), "y_pred": np.array([1, 0, 1, 0])}
CELLS = np.array([1800, 200, 900, 17_100])

RNG = np.random.default_rng(0)
TRUE = np.arange(60) % 3 == 0
OLD, NEW = (1 / (1 + np.exp(RNG.normal(size=60) - skill * (2 * TRUE - 1))) for skill in (0.8, 1.0))
REPEATS = RNG.integers(0, 40, 60)
SCORED = {"y_true": TRUE, "models": {"old": {"y_score": OLD}, "new": {"y_score": NEW}}, "baseline": "old"}


def expanded(body, counts):
    """The same request with each row repeated."""
    if isinstance(body, dict):
        return {key: expanded(value, counts) for key, value in body.items()}
    return np.repeat(body, counts, axis=0) if isinstance(body, np.ndarray) else body


def both_ways(body, counts):
    return body | COUNTS | {"sample_weight": counts}, expanded(body, counts)


def bounds(interval):
    return interval["low"], interval["high"]


def assert_same_intervals(found, expected):
    """A formula gives the same numbers. Two bootstraps differ by their noise."""
    assert found["method"] == expected["method"]
    noise = 0.25 * (expected["high"] - expected["low"]) if "bootstrap" in expected["method"] else 1e-9
    assert bounds(found) == pytest.approx(bounds(expected), abs=noise)


def test_four_rows_give_the_reply_of_their_20000_cases():
    counted, rows = (bundle(**body) for body in both_ways(MATRIX | SURE, CELLS))
    assert counted["n_samples"] == 20_000
    assert counted["notes"] == rows["notes"]
    assert counted["intervals"]["precision"]["method"] == "wilson"
    for name, interval in rows["intervals"].items():
        assert bounds(counted["intervals"][name]) == close(bounds(interval)), name


@pytest.mark.parametrize("groups", [{}, {"groups": np.arange(60) // 4}])
def test_comparisons_are_those_of_the_expanded_rows(groups):
    body = SCORED | SURE | groups | {"n_resamples": 2000}
    counted, rows = (call("compare", each) for each in both_ways(body, REPEATS))
    for found, expected in zip(counted["comparisons"], rows["comparisons"], strict=True):
        assert_same_intervals(found, expected)
        if expected["method"] in ("delong", "mcnemar"):
            assert found["p_value"] == pytest.approx(expected["p_value"], rel=1e-3)
    for name, expected in rows["models"]["new"]["intervals"].items():
        assert_same_intervals(counted["models"]["new"]["intervals"][name], expected)


@pytest.mark.parametrize("errors", [RNG.normal(size=200), stats.t(3).rvs(200, random_state=1)], ids=["normal", "t"])
def test_regression_intervals_are_those_of_the_expanded_rows(errors):
    true = np.linspace(0, 10, 200)
    body = {"y_true": true, "y_pred": true + errors, "metrics": ["mean_absolute_error", "mean_squared_error", "r2"]}
    counts = 1 + np.arange(200) % 3
    counted, rows = (bundle("regression", **each) for each in both_ways(body | SURE | {"n_resamples": 4000}, counts))
    assert codes(counted) == codes(rows)
    for name, expected in rows["intervals"].items():
        assert_same_intervals(counted["intervals"][name], expected)


def test_classes_are_as_large_as_their_counts():
    body = {"y_true": np.repeat([0, 1, 2], 2), "y_pred": np.array([0, 1, 1, 2, 2, 0]), "metrics": ["f1_macro"]}
    counted, rows = (bundle(**each) for each in both_ways(body | SURE, np.array([90, 10, 40, 5, 20, 8])))
    assert bounds(counted["intervals"]["f1_macro"]) == close(bounds(rows["intervals"]["f1_macro"]))


def test_slices_are_those_of_the_expanded_rows():
    body = {"y_true": TRUE, "y_score": NEW, "slices": {"shop": np.arange(60) // 30}, "metrics": ["recall", "roc_auc"]}
    counted, rows = (bundle(**each)["slices"] for each in both_ways(body | SURE, REPEATS))
    assert [part["n_samples"] for part in counted] == [REPEATS[:30].sum(), REPEATS[30:].sum()]
    for found, expected in zip(counted, rows, strict=True):
        for name in body["metrics"]:
            assert_same_intervals(found["intervals"][name], expected["intervals"][name])


def test_verdicts_min_support_and_rows_needed_count_observations():
    rules = [
        {"metric": "recall", "min": 0.85},
        {"metric": "recall", "min": 0.895},
        {"metric": "f1", "min": 0.9},
        {"metric": "recall", "min": 0.89, "per_slice": True, "min_support": 100},
    ]
    body = {name: np.tile(values, 2) for name, values in MATRIX.items()} | {"rules": rules, "random_state": 0}
    body["slices"] = {"shop": np.repeat(["large", "small"], 4)}
    counted, rows = (call("gate", each)["rules"] for each in both_ways(body, np.append(CELLS, [9, 1, 5, 85])))
    assert [rule["verdict"] for rule in counted] == ["pass", "inconclusive", "fail", "inconclusive"]
    assert [check["verdict"] for check in counted[3]["slices"]] == ["inconclusive", "skipped"]
    assert counted[1]["rows_needed"] > 20_100
    for key in ("verdict", "n_samples", "rows_needed"):
        assert [rule[key] for rule in counted] == [rule[key] for rule in rows]


def test_billions_of_observations_are_not_expanded():
    models = {"old": {"y_pred": [1, 0, 1, 0]}, "new": {"y_pred": [1, 1, 0, 0]}}
    gained, lost = 3_000_100_000, 3_000_000_000
    body = {"y_true": [1, 1, 1, 0], "models": models, "sample_weight": [10**10, gained, lost, 10**10]} | COUNTS
    accuracy, f1 = call("compare", body | SURE)["comparisons"]
    assert accuracy["p_value"] == pytest.approx(2 * stats.norm.sf((gained - lost) / np.sqrt(gained + lost)), rel=1e-3)
    assert 0 < f1["high"] - f1["low"] < 1e-4


def test_the_note_on_a_table_of_counts_leads_to_its_interval():
    body = MATRIX | SURE | {"sample_weight": CELLS, "metrics": ["accuracy", "f1"]}
    (advice,) = (note for note in bundle(**body)["notes"] if note["code"] == "weights_may_be_counts")
    assert 'set weights_are to "counts"' in advice["message"]
    assert advice["metrics"] == ["accuracy", "f1"]
    followed = bundle(**body, weights_are="counts")
    expected = stats.binomtest(18_900, 20_000).proportion_ci(0.95, "wilson")
    assert bounds(followed["intervals"]["accuracy"]) == close((expected.low, expected.high))
    assert followed["notes"] == []


@pytest.mark.parametrize(
    "body",
    [
        MATRIX | {"sample_weight": CELLS, "weights_are": "sampling"},
        MATRIX | {"sample_weight": CELLS + 0.5},
        expanded(MATRIX, 100) | {"sample_weight": np.repeat([1, 1, 20, 20], 100)},
    ],
)
def test_sampling_weights_get_no_advice_to_count(body):
    assert "weights_may_be_counts" not in codes(bundle(**body | SURE))


@pytest.mark.parametrize(
    ("more", "pointer"),
    [
        (COUNTS | {"sample_weight": [0, 2, 2.5, 3]}, "/sample_weight/2"),
        (COUNTS | {"sample_weight": [1e15] * 4}, "/sample_weight"),
        (COUNTS, "/weights_are"),
        ({"weights_are": "sampling"}, "/weights_are"),
    ],
)
def test_refusals(server, more, pointer):
    assert server.post(CLASSES, plain(MATRIX | more), 422)["errors"][0]["pointer"] == pointer


def test_a_file_names_the_row_whose_count_is_no_whole_number(server):
    data = b"y_true,y_pred,sample_weight\n1,1,0\n1,0,7\n0,0,2.5\n"
    reply = server.http.post(CLASSES, files={"data": data}, data={"request": '{"weights_are": "counts"}'})
    assert reply.status_code == 422
    assert "data row 3" in reply.json()["detail"]
