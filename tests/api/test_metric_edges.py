"""Inputs on which other tools give a misleading number, an unhelpful error or a crash."""

import math

import numpy as np
import pytest

from scorewell.services.families.choosing import all_metrics, all_synonyms
from tests.helpers import close, codes, digits

CLASSES, VALUES = "/metrics/classification", "/metrics/regression"
CHURN = {"y_true": ["churn", "stay", "churn", "stay"], "y_score": [0.9, 0.2, 0.7, 0.4]}


@pytest.mark.parametrize(
    ("body", "expected", "code"),
    [
        ({"y_true": [1, 1, 1], "y_score": [0.2, 0.6, 0.9]}, {"roc_auc": None, "brier_score": 0.27}, "single_class"),
        ({"y_true": ["a", "a"], "y_score": [0.2, 0.6], "pos_label": "a"}, {"recall": 0.5}, "unnamed_class"),
        ({"y_true": ["a", "a"], "y_score": [0.2, 0.6], "pos_label": "b"}, {"accuracy": 0.5}, "single_class"),
        (CHURN | {"pos_label": "churn"}, {"roc_auc": 1, "f1": 1}, None),
        (CHURN | {"pos_label": "stay"}, {"roc_auc": 0}, "inverted_scores"),
        (
            {"labels": ["b", "a"], "y_true": ["b", "a"], "y_score": [[0.9, 0.1], [0.2, 0.8]]},
            {"log_loss": 0.164252},
            None,
        ),
        ({"y_true": [0, 1], "y_score": [[0.9, 0.9]] * 2}, {"log_loss": None, "brier_score": None}, "not_probabilities"),
        (
            {"y_true": [0, 1, 2], "y_score": [[0.333] * 3] * 3},
            {"log_loss": -math.log(0.333)},
            "no_better_than_baseline",
        ),
        ({"y_true": [0, 1, 1], "y_score": [40, 41, 42]}, {"roc_auc": 1, "log_loss": None, "f1": None}, "no_threshold"),
        ({"y_true": [0, 1, 1], "y_score": [40, 41, 42], "threshold": 41}, {"f1": 1}, "not_probabilities"),
        ({"y_true": [0, 1], "y_score": [0.5, math.nextafter(0.5, 1)]}, {"roc_auc": 1}, "no_better_than_baseline"),
        ({"y_true": [0, 1], "y_score": [-0.0, 0.0]}, {"roc_auc": 0.5}, "scores_look_like_predictions"),
        ({"y_true": [1, 0, 0, 0], "y_score": [0.5] * 4}, {"average_precision": 0.25}, "no_better_than_baseline"),
        ({"y_true": [0, 1, 1, 0], "y_score": [0, 1, 1, 1]}, {"roc_auc": 0.75}, "scores_look_like_predictions"),
        (
            {"y_true": [1, 1, 1], "y_pred": [1, 1, 1]},
            {"f1_macro": 1, "matthews_corrcoef": None, "cohen_kappa": None},
            "single_class",
        ),
        ({"y_true": ["a"] * 3, "y_pred": ["a"] * 3}, {"accuracy": 1, "cohen_kappa": None}, "single_class"),
        ({"y_true": [0, 1], "y_pred": [0, 0]}, {"precision": 0, "matthews_corrcoef": 0}, "zero_division"),
        ({"y_true": [0, 1], "y_pred": [0, 0], "zero_division": "exclude"}, {"precision": None}, "zero_division"),
        ({"y_true": [1, 1], "y_pred": [1, 1], "labels": [1]}, {"f1_macro": 1}, "single_class"),
        ({"y_true": [0, 1.0], "y_pred": [0.0, 1]}, {"f1": 1}, None),
        ({"y_true": [2**53, 2**53 + 1], "y_pred": [2**53 + 1, 2**53 + 1]}, {"accuracy": 0.5}, "zero_division"),
        ({"y_true": [2**64 - 1, -1, 1.0], "y_pred": [2**64 - 1, -1, 1]}, {"accuracy": 1}, None),
        ({"y_true": ["Yes", "yes", "no"], "y_pred": ["yes", "Yes", "no"]}, {"accuracy": 1 / 3}, "similar_labels"),
        ({"y_true": [0, 1, 2], "y_pred": [0, 1, 0], "sample_weight": [1, 1, 0]}, {"f1": 1, "f1_macro": 1}, None),
        ({"y_true": [0, 1], "y_score": [0.2, 0.7], "k": 2}, {"top_k_accuracy": None}, "trivial_k"),
    ],
)
def test_classification(server, body, expected, code):
    reply = server.post(CLASSES, body)
    assert {name: reply["metrics"][name] for name in expected} == digits(expected)
    assert code in codes(reply) if code else not reply["notes"]
    explained = {name for note in reply["notes"] for name in note["metrics"]}
    assert {name for name, value in reply["metrics"].items() if value is None} <= explained


def test_one_class_still_has_a_two_by_two_matrix(server):
    reply = server.post(CLASSES, {"y_true": [1, 1, 1], "y_score": [0.2, 0.6, 0.9]})
    assert (reply["labels"], reply["confusion_matrix"]) == ([0, 1], [[0, 0], [1, 2]])
    assert reply["metrics"]["log_loss"] == close(-np.log([0.2, 0.6, 0.9]).mean())


def test_a_class_that_never_occurs_is_left_out_of_the_auc(server):
    scores = [[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.3, 0.6, 0.1], [0.5, 0.4, 0.1]]
    reply = server.post(CLASSES, {"y_true": ["a", "b", "a", "b"], "y_score": scores, "labels": ["a", "b", "c"]})
    assert [entry["roc_auc"] for entry in reply["per_class"]] == [0.75, 0.75, None]
    assert reply["metrics"]["roc_auc_ovr"] == 0.75
    assert any('"c"' in note["message"] and "roc_auc_ovr" in note["metrics"] for note in reply["notes"])


def test_without_a_positive_class_its_metrics_are_left_out(server):
    reply = server.post(CLASSES, {"y_true": ["a", "b"], "y_pred": ["a", "b"]})
    assert reply["pos_label"] is None
    assert "f1" not in reply["metrics"]
    assert reply["metrics"]["f1_macro"] == 1


def test_large_counts_do_not_overflow(server):
    true, pred = np.repeat([[1, 0, 0, 1], [1, 0, 1, 0]], [90_000, 90_000, 10_000, 10_000], axis=1).tolist()
    assert server.post(CLASSES, {"y_true": true, "y_pred": pred})["metrics"]["matthews_corrcoef"] == close(0.8)


def test_a_useful_detector_of_a_rare_class_gets_no_notes(server):
    true, pred = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [16, 4, 30, 2000], axis=1).tolist()
    assert server.post(CLASSES, {"y_true": true, "y_pred": pred})["notes"] == []


def test_twenty_thousand_classes_give_the_matrix_as_cells(server):
    labels = list(range(20_000))
    reply = server.post(CLASSES, {"y_true": labels, "y_pred": labels})
    assert (reply["metrics"]["f1_macro"], reply["confusion_cells"]["true"]) == (1, labels)


@pytest.mark.parametrize(
    ("true", "pred", "expected", "code"),
    [
        ([0.1] * 3, [0.1, 0.2, 0.3], {"r2": None, "explained_variance": None}, "constant_target"),
        ([0, 1, 2], [0.1, 1, 2], {"mean_absolute_percentage_error": None}, "zero_target"),
        ([-1, 1, 2], [0.1, 1, 2], {"mean_squared_log_error": None}, "out_of_domain"),
        ([1e200], [-1e200], {"mean_squared_error": None, "root_mean_squared_error": 2e200}, "overflow"),
        ([1e308], [-1e308], {"mean_absolute_error": None, "root_mean_squared_error": None}, "overflow"),
        ([1e-200, 3e-200], [1e-200, 2e-200], {"r2": 0.5}, None),
        ([1e9 + 1, 1e9 + 3], [1e9 + 1, 1e9 + 2], {"r2": 0.5}, None),
        ([1, 2, 3], [2, 2, 2], {"r2": 0}, "no_better_than_baseline"),
    ],
)
def test_regression(server, true, pred, expected, code):
    reply = server.post(VALUES, {"y_true": true, "y_pred": pred, "metrics": list(expected)})
    assert reply["metrics"] == pytest.approx(expected)
    assert code in codes(reply) if code else not reply["notes"]


def test_several_outputs_are_averaged_and_given_apart(server):
    reply = server.post(VALUES, {"y_true": [[1, 10], [3, 30]], "y_pred": [[1, 12], [2, 30]]})
    assert [output["mean_absolute_error"] for output in reply["per_output"]] == [0.5, 1]
    assert reply["metrics"]["mean_absolute_error"] == 0.75


PAIR = {"y_true": [0, 1], "y_pred": [0, 1]}


@pytest.mark.parametrize(
    ("body", "pointer", "words"),
    [
        (CHURN, "/pos_label", ["churn", "stay"]),
        ({"y_true": [0, 1, 1], "y_score": [[0.1, 0.9], [0.3], [0.2, 0.3, 0.5]]}, "/y_score/1", ["2 values"]),
        ({"y_true": ["0", "1"], "y_pred": [0, 1]}, "/y_pred", ["string", "number"]),
        ({"y_true": [0, 1, "1"], "y_pred": [0, 1, 1]}, "/y_true/2", ["string", "number"]),
        ({"y_true": [0, 1, True], "y_pred": [0, 1, 1]}, "/y_true/2", ["boolean", "number"]),
        (PAIR | {"y_pred": [0.2, 0.9]}, "/y_pred/0", ["y_score"]),
        ({"y_true": [0, 1, 2], "y_pred": [0, 1, 1], "labels": [0, 1]}, "/labels", ["2"]),
        (PAIR | {"labels": [0, 1, 1]}, "/labels/2", ["twice"]),
        (PAIR | {"labels": ["0", "1"]}, "/labels/0", ["string", "number"]),
        (PAIR | {"pos_label": True}, "/pos_label", ["boolean"]),
        (PAIR | {"pos_label": 2}, "/pos_label", ["0, 1"]),
        (PAIR | {"sample_weight": [2, -1]}, "/sample_weight/1", ["negative"]),
        (PAIR | {"sample_weight": [0, 0]}, "/sample_weight", ["zero"]),
        (PAIR | {"y_score": [0.5, None]}, "/y_score/1", ["null"]),
        (PAIR | {"y_score": ["0.5", "1.5"]}, "/y_score/0", ["number"]),
        (PAIR | {"y_true": [0, 2**64]}, "/y_true/1", ["64 bits"]),
        (PAIR | {"y_true": []}, "/y_true", ["empty"]),
        (PAIR | {"y_pred": [0, 1, 1]}, "/y_pred", ["3", "2"]),
        (PAIR | {"y_pred": "predicted"}, "/y_pred", ["file"]),
        ({"y_true": [0, 1]}, "/y_pred", ["y_score"]),
        ({"y_pred": [0, 1]}, "/y_true", ["required"]),
        (PAIR | {"y_scores": [0, 1]}, "/y_scores", ['"y_score"']),
        (PAIR | {"metrics": ["acuracy"]}, "/metrics/0", ['"accuracy"']),
        (PAIR | {"metrics": ["roc_auc"]}, "/metrics/0", ["y_score"]),
        ({"y_true": [0, 1, 2], "y_pred": [0, 1, 2], "metrics": ["f1"]}, "/metrics/0", ["f1_macro"]),
        ({"y_true": [0, 1, 2], "y_score": [0.1, 0.2, 0.3]}, "/y_score", ["matrix"]),
        ({"y_true": [0, 1], "y_score": [[0.2, 0.3, 0.5]] * 2}, "/y_score", ["labels"]),
        (PAIR | {"threshold": 0.3}, "/threshold", ["no effect"]),
        (PAIR | {"beta": 2, "metrics": ["f1"]}, "/beta", ["fbeta"]),
        (PAIR | {"beta": "2"}, "/beta", ["number"]),
        (PAIR | {"max_fpr": 0.1}, "/max_fpr", ["roc_auc"]),
        (PAIR | {"curves": ["roc"]}, "/curves", ["y_score"]),
        (PAIR | {"target_names": ["a"]}, "/target_names", ["each"]),
        (
            {"y_true": ["low", "high"], "y_pred": ["low", "low"], "kappa_weights": "linear"},
            "/kappa_weights",
            ["labels"],
        ),
        ({"y_true": [[0, 1], [1, 2]], "y_pred": [[0, 1], [1, 1]]}, "/y_true/1/1", ["0 and 1"]),
    ],
)
def test_refusals_name_the_place_and_the_cause(server, body, pointer, words):
    fault = server.post(CLASSES, body, 422)["errors"][0]
    assert fault["pointer"] == pointer
    assert all(word in fault["detail"] for word in words), fault


@pytest.mark.parametrize("padding", [0, 20_000])
@pytest.mark.parametrize(("token", "status"), [("NaN", 400), ("-Infinity", 400), ("1e999", 422), ("null", 422)])
def test_numbers_that_are_not_numbers(server, padding, token, status):
    body = f'{{"y_true": [{"1," * padding}1, 2], "y_pred": [{"1," * padding}1, {token}]}}'
    problem = server.post(VALUES, content=body, status=status)
    assert problem["errors"][0]["pointer"] == f"/y_pred/{padding + 1}"


def test_an_error_stays_small_and_does_not_echo(server):
    reply = server.http.post(VALUES, json={"y_true": [1] * 100_000, "y_pred": ["secret"] * 100_000})
    assert (reply.status_code, reply.headers["content-type"]) == (422, "application/problem+json")
    assert len(reply.json()["errors"]) == 20
    assert len(reply.content) < 4000
    assert "secret" not in reply.text


@pytest.mark.parametrize(
    ("content", "headers", "status"),
    [
        (b"", {}, 400),
        (b"{'y_true': [1]}", {}, 400),
        (b'{"y_true": ["\xff"], "y_pred": ["a"]}', {}, 400),
        (b"[1, 2]", {}, 422),
        (b'{"y_true": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", {}, 422),
        (b"y_true=1", {"Content-Type": "application/x-www-form-urlencoded"}, 415),
    ],
    ids=range(6),
)
def test_bodies_that_are_not_requests(server, content, headers, status):
    assert server.post(CLASSES, content=content, headers=headers, status=status)["status"] == status


def test_the_text_report_keeps_labels_as_text(server):
    body = {"y_true": [0, 1, 1], "y_pred": [0, 1, 0], "target_names": ["[bold]ham", "sp\x1b[2Jam"]}
    lines = [line.split() for line in server.http.post(f"{CLASSES}?format=text", json=body).text.splitlines()]
    assert ["accuracy", "0.6667"] in lines
    assert ["[bold]ham", "0.5000", "1.0000", "0.6667", "1"] in lines
    assert [r"sp\x1b[2Jam", "1", "1"] in lines


def test_a_synonym_leads_to_its_metric_not_to_the_nearest_spelling(server):
    body = {"y_true": [0, 1], "y_pred": [0, 1], "metrics": ["Sensitivity"]}
    assert 'Nearest: "recall"' in server.post("/metrics/classification", body, 422)["detail"]
    assert set(all_synonyms().values()) <= {metric.name for metric in all_metrics()}


def test_a_value_in_place_of_an_object_is_told_the_fields(server):
    assert 'fields are "name"' in server.post("/search", {"estimator": "SVC"}, 422)["detail"]
