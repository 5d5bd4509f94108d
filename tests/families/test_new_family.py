"""A family is one entry in the table and its own code. `arrivals.py` is such a family, and gets everything."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from tests.families import probe
from tests.helpers import close

RNG = np.random.default_rng(0)
TRIP = np.arange(600) // 10
TRUE = RNG.uniform(0, 60, 600)
# Most of an error is shared by the stops of a trip.
NOISE = RNG.normal(size=60)[TRIP] + RNG.normal(0, 0.3, 600)
NOISE -= NOISE.mean()
ROWS = {"y_true": TRUE, "trip": TRIP}
SURE = ROWS | {"confidence": 0.95, "random_state": 0}
DECISION = SURE | {"task": "arrivals"}


def model(bias):
    return {"y_pred": TRUE + NOISE + bias}


@pytest.fixture(scope="module")
def ask():
    """Runs a function of `probe` in a process that has the entry."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), probe.add_entry) as process:
        yield lambda function, *arguments: process.submit(function, *arguments).result()


def test_it_gets_a_bundle_with_its_own_parts(ask):
    reply = ask(probe.reply, "arrivals", ROWS | model(0.5))
    assert reply["task"] == "arrivals"
    assert reply["metrics"] == {"bias": close(0.5), "accuracy": close(np.mean(np.abs(NOISE + 0.5) <= 1))}
    assert reply["n_late"] == np.count_nonzero(NOISE + 0.5 < 0)


def test_it_gets_gaps_changes_and_a_plot_over_time(ask):
    months = [f"2026-0{1 + trip // 20}-15" for trip in TRIP]
    # The bias turns from +2 to -6, which is 4 further from zero.
    body = SURE | model(np.where(TRIP < 40, 2, -6)) | {"slices": {"day": {"column": months, "every": "month"}}}
    reply = ask(probe.reply, "arrivals", body | {"metrics": ["bias"]})
    (change,), (gap,) = reply["changes"], reply["gaps"]
    assert (change["value"], change["difference"]) == ("2026-03-01", pytest.approx(4, abs=0.5))
    assert gap["low"] < 8 < gap["high"]
    assert "By month of day" in ask(probe.report, "arrivals", body, "html")


def test_it_makes_metrics_from_their_names(ask):
    reply = ask(probe.reply, "arrivals", ROWS | model(0) | {"metrics": ["within@2"]})
    assert reply["metrics"] == {"within@2": close(np.mean(np.abs(NOISE) <= 2))}


def test_its_intervals_resample_its_own_unit(ask):
    reply = ask(probe.reply, "arrivals", SURE | model(0))
    interval, error = reply["intervals"]["bias"], NOISE.reshape(60, 10).mean(1).std(ddof=1) / 60**0.5
    assert reply["n_groups"] == 60
    assert (interval["high"] - interval["low"]) / 2 == pytest.approx(2 * error, rel=0.2)


def test_its_notes_name_its_unit(ask):
    reply = ask(probe.reply, "arrivals", SURE | model(0) | {"trip": TRIP % 3})
    assert [note["message"] for note in reply["notes"]] == ["An interval needs at least 5 trips."]


@pytest.mark.parametrize(("biases", "worst"), [((-3, 0, 2), 0), ((-2, 0, 3), 2)])
def test_the_worst_slice_is_the_furthest_from_zero(ask, biases, worst):
    line = TRIP % 3
    reply = ask(probe.reply, "arrivals", SURE | model(np.array(biases)[line]) | {"slices": {"line": line}})
    assert reply["worst_slices"]["bias"]["value"] == worst
    assert reply["worst_slices"]["bias"]["metric_value"] == close(NOISE[line == worst].mean() + biases[worst])
    assert all(part["intervals"]["bias"]["method"] == "bootstrap" for part in reply["slices"])


@pytest.mark.parametrize(("new", "old"), [(-1, 3), (1, -3), (-3, -1), (3, 1)])
def test_a_comparison_is_of_the_distances_from_zero(ask, new, old):
    reply = ask(probe.reply, "compare", DECISION | {"models": {"old": model(old), "new": model(new)}})
    bias, accuracy = reply["comparisons"]
    assert accuracy["metric"] == "accuracy"
    assert bias["difference"] == close(abs(new) - abs(old))
    assert bias["difference"] - 1 < bias["low"] <= bias["high"] < bias["difference"] + 1
    assert bias["p_value"] < 0.01


def test_opposite_biases_of_one_size_do_not_differ(ask):
    reply = ask(probe.reply, "compare", DECISION | {"models": {"old": model(-2), "new": model(2)}})
    bias = reply["comparisons"][0]
    assert bias["low"] < 0 < bias["high"]
    assert bias["p_value"] > 0.5


@pytest.mark.parametrize(
    ("new", "old", "verdict"),
    [(-3, 1, "fail"), (3, -1, "fail"), (-1, -3, "pass"), (1, 3, "pass"), (-1.5, 1, "inconclusive")],
)
def test_degradation_is_a_move_away_from_zero(ask, new, old, verdict):
    body = {"models": {"old": model(old), "new": model(new)}, "baseline": "old"}
    reply = ask(probe.reply, "gate", DECISION | body | {"rules": [{"metric": "bias", "max_degradation": 0.5}]})
    assert reply["verdict"] == verdict
    assert reply["rules"][0]["value"] == close(abs(new) - abs(old))


def test_an_unbiased_baseline_does_not_flatter_a_candidate_at_the_limit(ask):
    passes = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        models = {"old": {"y_pred": rng.normal(0, 3, 100)}, "new": {"y_pred": rng.normal(1, 1, 100)}}
        body = {"y_true": np.zeros(100), "trip": np.arange(100), "models": models, "baseline": "old"}
        rules = [{"metric": "bias", "max_degradation": 1}]
        reply = ask(probe.reply, "gate", DECISION | body | {"rules": rules, "n_resamples": 500})
        passes += reply["verdict"] == "pass"
    assert passes <= 10


def test_a_gate_takes_its_outputs_with_and_without_models(ask):
    promised, rules = model(0) | {"y_latest": TRUE + NOISE + 3}, [{"metric": "kept", "min": 0.8}]
    assert ask(probe.reply, "gate", DECISION | promised | {"rules": rules})["verdict"] == "pass"
    assert ask(probe.reply, "gate", DECISION | {"models": {"new": promised}, "rules": rules})["verdict"] == "pass"
    assert ask(probe.reply, "gate", DECISION | model(0) | {"rules": rules}) == "/rules/0/metric: kept needs y_latest."


@pytest.mark.parametrize(
    ("changes", "refusal"),
    [
        ({"task": "regression"}, "/trip: trip has no effect in regression."),
        ({"pos_label": 1}, "/pos_label: pos_label has no effect in arrivals."),
        ({"metrics": ["r2"]}, "/metrics/0: r2 is for regression or forecast input, and this is arrivals."),
        ({"task": "clustering"}, "/task: Input should be 'classification', 'regression', "),
    ],
)
def test_what_belongs_to_another_family_is_refused(ask, changes, refusal):
    body = DECISION | {"models": {"old": model(0), "new": model(1)}} | changes
    assert ask(probe.reply, "compare", body).startswith(refusal)


def test_it_gets_reports_with_its_own_section_and_plot(ask):
    page = ask(probe.report, "arrivals", SURE | model(0), "html")
    for part in ("Arrivals", "600 rows, in 60 trips", "Late stops", "Minutes off"):
        assert part in page
    body = DECISION | {"models": {"old": model(-3), "new": model(1)}}
    assert "compared by how far bias lies from 0" in ask(probe.report, "compare", body, "text")
    rules = {"baseline": "old", "rules": [{"metric": "bias", "max_degradation": 0}]}
    assert ask(probe.report, "gate", body | rules, "markdown").startswith("## Release gate: PASS")


def test_the_catalog_and_the_command_line_know_it(ask):
    metrics, names, plots = ask(probe.tables)
    assert [metric["name"] for metric in metrics if metric["tasks"] == ("arrivals",)] == ["bias", "accuracy", "kept"]
    assert names["arrivals"] == ["bias", "accuracy", "kept"]
    assert names["metrics"].count("accuracy") == 1
    assert "arrival_errors" in plots
    assert ask(probe.command_line_kind, ["evaluate", "arrivals"]) == "arrivals"
