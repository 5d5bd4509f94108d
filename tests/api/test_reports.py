"""What the reports must tell a reader who did not see the request."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from scorewell.services.decisions.junit import gate_junit
from scorewell.services.families.classification.curve_plots import CURVE_PLOTS
from scorewell.services.uncertainty.bootstrap import BOOTSTRAP
from scorewell.services.uncertainty.interval import Interval
from tests.helpers import answer, plain

RNG = np.random.default_rng(0)
TRUE = np.arange(200) % 4 == 0
RAW = {name: {"y_score": RNG.normal(size=200) + skill * TRUE} for name, skill in (("old", 1), ("new", 1.5))}


def report(server, path, body, wanted="text"):
    reply = server.http.post(path, params={"format": wanted}, json=plain(body))
    assert reply.status_code == 200, reply.text
    return reply.text


def junit(body):
    return gate_junit(answer("gate", body).findings).decode()


def test_a_comparison_of_aucs_says_nothing_of_thresholds_or_seeds(server):
    text = report(server, "/compare", {"y_true": TRUE, "models": RAW, "metrics": ["roc_auc"]})
    assert "200 rows, 50 of the positive class true" in text
    assert text.index("Models") < text.index("DeLong") < text.index("Differences")
    assert [word for word in ("Notes", "hreshold", "seed") if word in text] == []


def test_a_gate_states_what_was_run(server):
    body = {
        "y_true": TRUE,
        "models": {name: model | {"threshold": 0.75} for name, model in RAW.items()},
        "baseline": "old",
        "sample_weight": np.where(TRUE, 1, 5),
        "groups": np.arange(200) // 2,
        "rules": [{"metric": "recall", "max_degradation": 0.1}],
        "random_state": 7,
    }
    text = report(server, "/gate", body, "markdown")
    assert text.startswith("## Release gate")
    assert all(part in text for part in ("weighted, in 100 groups", "Thresholds: new 0.75, old 0.75.", "seed is 7"))


def test_a_slice_without_positives_is_not_the_worst_in_recall(server):
    body = {"y_true": [1, 1, 0, 0], "y_pred": [1, 0, 0, 0], "slices": {"shop": ["a", "a", "a", "b"]}}
    body |= {"metrics": ["recall", "f1"], "confidence": 0.95}
    reply = server.post("/metrics/classification", body)
    assert [worst["value"] for worst in reply["worst_slices"].values()] == ["a", "a"]
    lines = [" ".join(line.split()) for line in report(server, "/metrics/classification", body).splitlines()]
    assert "shop = b 1 0/0 0/0" in lines
    assert any(line.startswith("- shop = b: recall is 0/0") for line in lines)


def test_a_ratio_of_zero_to_zero_has_no_interval_and_is_not_compared(server):
    models = {"old": {"y_pred": [0] * 40}, "new": {"y_pred": [1] * 5 + [0] * 35}}
    reply = server.post("/compare", {"y_true": [0] * 40, "models": models, "metrics": ["f1"]})
    assert (reply["models"]["old"]["intervals"]["f1"], reply["comparisons"][0]["p_value"]) == (None, None)


@pytest.mark.parametrize("wanted", ["text", "markdown", "html"])
def test_a_report_says_that_weights_are_counts(server, wanted):
    body = {"y_true": [1, 1, 0, 0], "y_pred": [1, 0, 1, 0], "sample_weight": [1800, 200, 900, 17_100]}
    text = report(server, "/metrics/classification", body | {"weights_are": "counts"}, wanted)
    assert "20,000 observations, 2,000 of the positive class 1, sent as 4 rows whose weights are counts" in text


SIGNAL = np.linspace(10, 20, 300)
WILD = {"task": "regression", "y_true": SIGNAL + np.random.default_rng(0).pareto(1.2, 300)}


@pytest.mark.parametrize("wanted", ["text", "markdown", "html", "junit"])
def test_a_gate_shows_open_bounds_and_why(server, wanted):
    rules = [{"metric": "root_mean_squared_error", "max": 1000}, {"metric": "r2", "min": -1000}]
    body = WILD | {"y_pred": SIGNAL, "rules": rules}
    text = junit(body) if wanted == "junit" else report(server, "/gate", body, wanted)
    # Apart from the opening's quotes, each phrase stands once in a rule, and once more in the other rule's interval.
    text = re.sub("“.*?”", "", text)
    assert len(re.findall(r"at least -?\d", text)) == 2
    assert len(re.findall(r"at most -?\d", text)) == 2
    assert "one side of the interval is open" in text
    assert "n/a" not in text


def test_a_comparison_shows_an_interval_that_is_open_on_both_sides(server):
    models = {"old": {"y_pred": SIGNAL}, "new": {"y_pred": SIGNAL + 1}}
    body = WILD | {"models": models, "sample_weight": [1e4 + 0.5] + [1] * 299, "metrics": ["mean_absolute_error"]}
    assert "unbounded" in report(server, "/compare", body)


def test_a_junit_report_says_that_weights_are_counts():
    body = {"y_true": [1, 1, 0], "y_pred": [1, 0, 0], "sample_weight": [90, 10, 100], "weights_are": "counts"}
    xml = junit(body | {"rules": [{"metric": "recall", "min": 0.5}]})
    assert "weights are counts" in ElementTree.fromstring(xml).find("testsuite/system-out").text


def test_a_legend_takes_an_open_bound():
    findings = answer("classification", {"y_true": TRUE, **RAW["new"], "confidence": 0.95}).findings
    findings.overall.intervals["roc_auc"] = Interval(None, 0.9, BOOTSTRAP)
    (line,) = CURVE_PLOTS["roc"].lines({"new": findings})
    assert CURVE_PLOTS["roc"].label(line) == f"new (AUC {line.curve['area']:.3f}, 95% CI at most 0.900)"


@pytest.mark.parametrize("zero_division", [0, "exclude"])
def test_a_gate_says_once_that_it_cannot_judge_zero_over_zero(zero_division):
    body = {"y_true": [1, 0, 0], "y_pred": [0, 0, 0], "zero_division": zero_division}
    (rule,) = answer("gate", body | {"rules": [{"metric": "precision", "min": 0.5}]}).reply["rules"]
    assert rule["value"] is None
    assert [note["message"] for note in rule["notes"]] == ["precision is 0/0 on these rows, so it cannot be judged."]


def test_a_report_opens_with_its_data_and_what_follows(server):
    form = {"y_true": "price", "y_pred": "guess", "metrics": ["max_error"], "where": [{"column": "price", "min": 2}]}
    rows = b"price,guess\n1,9\n2,2\n9,11\n"
    files = {"data": ("/home/ann/march.csv", rows), "request": (None, json.dumps(form))}
    opening = server.http.post("/metrics/regression?format=text", files=files).text.splitlines()[1]
    assert re.fullmatch(
        r"A regression model was measured on 2 rows of march.csv where price is at least 2 "
        r"\(columns price and guess\) on \d{4}-\d\d-\d\d: its max_error is 2.",
        opening,
    )
    dataset = server.http.post("/datasets?name=prices", files={"data": rows}).json()["id"]
    assert f"of dataset prices ({dataset}) where" in report(server, "/metrics/regression", form | {"dataset": dataset})


def test_a_search_names_its_file_target_rows_steps_and_id(server):
    rows = "x,churn\n" + "".join(f"{row % 7 / 2},{row % 2}\n" for row in range(20))
    form = {"y": "churn", "estimator": {"name": "GaussianNB"}, "preprocessing": [{"name": "StandardScaler"}]}
    files = {"data": ("telco.csv", rows), "request": (None, json.dumps(form))}
    job = server.finish(server.http.post("/search", files=files).json())
    text = server.http.get(f"/search/{job['id']}?format=text").text
    assert "to predict churn with GaussianNB was started on 20 rows of telco.csv (column x)" in text
    assert "starts with StandardScaler" in text
    assert job["id"] in text


def test_a_threshold_states_its_goal():
    goal = {"maximize": "recall", "subject_to": [{"metric": "precision", "min": 0.6}]}
    text = answer("thresholds", {"y_true": TRUE, **RAW["new"], **goal}).render("text")
    assert "The threshold for the highest recall with precision at least 0.6 was sought" in text
    costs = {"costs": {"false_positive": 1, "false_negative": 5}}
    text = answer("thresholds", {"y_true": TRUE, **RAW["new"], **costs}).render("text")
    assert "the lowest cost (1 for a false positive and 5 for a false negative)" in text


def test_a_gate_states_an_option_that_changes_a_metric():
    body = {"y_true": TRUE, **RAW["new"], "max_fpr": 0.1, "rules": [{"metric": "roc_auc", "min": 0.5}]}
    assert "max_fpr is 0.1: roc_auc is the standardised partial AUC" in answer("gate", body).render("text")


def test_a_gate_shows_the_digits_that_decide():
    body = {"y_true": [1, 1, 0], "y_pred": [1, 0, 0], "sample_weight": [9_999_800, 200, 5], "weights_are": "counts"}
    body["rules"] = [{"metric": "recall", "min": 0.99999}]
    assert re.search(r"fail +recall at least 0.99999 +0.99998 ", answer("gate", body).render("text"))
    assert 'message="0.99998 (0.99997' in junit(body)


@pytest.mark.parametrize(("baseline", "word"), [("far", "better"), ("near", "worse")])
def test_a_gate_and_a_comparison_say_which_way_a_difference_goes(baseline, word):
    noise = np.random.default_rng(1).uniform(-0.1, 0.1, 300)
    models = {"near": {"y_pred": SIGNAL + 1 + noise}, "far": {"y_pred": SIGNAL + 1.5}}
    body = {"task": "regression", "y_true": SIGNAL, "models": models, "baseline": baseline}
    size = f"{0.5 - noise.mean():.4f}"
    gate = answer("gate", body | {"rules": [{"metric": "mean_absolute_error", "max_degradation": 0.01}]})
    assert f"{word} by {size}" in gate.render("text")
    opening = answer("compare", body | {"metrics": ["mean_absolute_error"]}).report().opening
    assert opening.endswith(f"is {word} than {baseline} in mean_absolute_error (by {size}).")


def test_a_comparison_has_a_sentence_for_each_pair():
    models = RAW | {"best": {"y_score": TRUE + 0.0}, "copy": RAW["old"]}
    found = answer("compare", {"y_true": TRUE, "models": models, "metrics": ["roc_auc"]}).report()
    assert len(found.conclusions) == 6
    assert "The rows cannot tell copy and old apart in roc_auc." in found.conclusions
    assert any(sentence.startswith("best is better than old in roc_auc") for sentence in found.conclusions)


def test_of_many_classes_the_weakest_come_first():
    true = np.arange(770) % 77
    found = answer("classification", {"y_true": true, "y_pred": np.where(true == 50, 60, true)}).report()
    (classes,) = [section for section in found.sections if section.title == "Classes"]
    assert [row[0] for row in classes.rows[:2]] == ["50", "60"]
    assert "matrix of 77 classes is too wide" in classes.caption
    assert "to take 50 for 60" in found.conclusions[0]


def test_a_page_draws_every_curve_that_was_asked_for_and_uses_the_names_of_classes():
    body = {"y_true": TRUE, **RAW["new"], "curves": ["det", "lift"], "target_names": ["stays", "leaves"]}
    page = answer("classification", body).render("html")
    assert [text for text in ("Detection error", ">Lift<", "positive class leaves") if text not in page] == []


@pytest.mark.parametrize(
    ("path", "accept", "expected"),
    [
        ("/metrics/regression", "text/html", "text/html"),
        ("/metrics/regression?format=json", "text/html", "application/json"),
        ("/metrics/regression", "text/html, image/gif, */*; q=.2", "application/json"),
        ("/plots/residuals", "image/png", "image/png"),
    ],
)
def test_an_accept_header_of_one_type_chooses_the_format(server, path, accept, expected):
    reply = server.http.post(path, json={"y_true": [1, 2], "y_pred": [1, 3]}, headers={"Accept": accept})
    assert reply.headers["content-type"].startswith(expected)


def test_the_docs_list_the_rows_first(server):
    schemas = server.get("/openapi.json")["components"]["schemas"]
    assert list(schemas["ClassificationRequest"]["properties"])[:3] == ["y_true", "y_pred", "y_score"]
