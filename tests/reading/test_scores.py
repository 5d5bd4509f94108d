"""Scores that would be read as something else. Each refusal's advice is followed to the right answer."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy.special import expit, softmax
from sklearn import metrics as sk

from tests.helpers import close, codes, plain
from tests.reading.forms import CLASSES, FILES, VALUES, WAYS, ask, says, send, written

RNG = np.random.default_rng(0)
TRUE = (RNG.random(400) < 0.3).astype(int)
SCORE = expit(2 * TRUE - 1.5 + RNG.normal(size=400)).round(6)
AS_CONFIDENCE = {"score_of": "predicted_class"}


@pytest.mark.parametrize("way", WAYS)
def test_the_confidence_in_the_predicted_class(server, way):
    columns = {"y_true": [0, 0, 1, 1], "y_pred": [0, 0, 1, 1], "y_score": [0.95, 0.6, 0.9, 0.55]}
    says(ask(server, way, columns, status=422), "score_of")
    assert ask(server, way, columns, AS_CONFIDENCE)["metrics"]["roc_auc"] == 1
    assert ask(server, way, columns, {"score_of": "pos_label"})["metrics"]["roc_auc"] == 0.25


def confident(threshold=0.5):
    pred = (threshold <= SCORE).astype(int)
    return pd.DataFrame({"y_true": TRUE, "y_pred": pred, "y_score": np.where(pred, SCORE, 1 - SCORE).round(6)})


@pytest.mark.parametrize("threshold", [0.2, 0.5, 0.8, 1])
def test_confidence_is_found_whatever_the_models_threshold(server, threshold):
    content = confident(threshold).to_csv()
    if threshold < 1:
        says(send(server, CLASSES, content, status=422), "score_of")
    assert send(server, CLASSES, content, AS_CONFIDENCE)["metrics"]["log_loss"] == close(sk.log_loss(TRUE, SCORE))


def test_confidence_without_its_predictions(server):
    content = confident().rename(columns={"y_pred": "label"}).to_csv()
    says(send(server, CLASSES, content, status=422), "score_of", "y_pred")
    says(send(server, CLASSES, content, AS_CONFIDENCE, 422), "y_pred")
    reply = send(server, CLASSES, content, AS_CONFIDENCE | {"y_pred": "label"})
    assert reply["metrics"]["roc_auc"] == close(sk.roc_auc_score(TRUE, SCORE))


@pytest.mark.parametrize(
    ("path", "request_"),
    [
        ("/thresholds", {"maximize": "f1", "random_state": 0}),
        (CLASSES, {"threshold": 0.3, "curves": []}),
        ("/gate", {"rules": [{"metric": "roc_auc", "min": 0.8}], "random_state": 0}),
    ],
)
def test_confidence_gives_the_result_of_the_score_on_every_endpoint(server, path, request_):
    says(send(server, path, confident().to_csv(), request_, 422), "score_of")
    expected = send(server, path, confident().assign(y_score=SCORE).to_csv(), request_)
    assert send(server, path, confident().to_csv(), request_ | AS_CONFIDENCE) == expected


def test_each_compared_model_says_what_its_score_is(server):
    models = {"plain": {"y_score": SCORE}, "confident": confident()[["y_pred", "y_score"]].to_dict("list")}
    body = plain({"y_true": TRUE, "models": models, "metrics": ["roc_auc"]})
    assert server.post("/compare", body, 422)["errors"][0]["pointer"] == "/models/confident/score_of"
    body["models"]["confident"] |= AS_CONFIDENCE
    assert server.post("/compare", body)["comparisons"][0]["difference"] == 0


def test_confidence_among_three_classes_leaves_the_label_metrics(server):
    body = {"y_true": list("abc"), "y_pred": list("abb"), "y_score": [0.9, 0.5, 0.4]}
    says(server.post(CLASSES, body, 422), "score_of")
    reply = server.post(CLASSES, body | AS_CONFIDENCE)
    assert reply["metrics"]["accuracy"] == close(2 / 3)
    assert "scores_unused" in codes(reply)


@pytest.mark.parametrize("threshold", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("lowest", [0, 0.5, 0.7])
def test_scores_that_a_threshold_cuts_into_the_predictions_are_never_refused(server, threshold, lowest):
    body = plain({"y_true": TRUE, "y_pred": (threshold <= SCORE) * 1, "y_score": lowest + (1 - lowest) * SCORE})
    assert server.post(CLASSES, body)["metrics"]["roc_auc"] == close(sk.roc_auc_score(TRUE, SCORE))


@pytest.mark.parametrize("request_", [{"y_score": "p0"}, {"y_score": "score", "y_pred": "predict"}])
def test_the_score_of_the_other_class(server, request_):
    content = pd.DataFrame(
        {"y_true": TRUE, "predict": (SCORE >= 0.5) * 1, "p0": 1 - SCORE, "score": 1 - SCORE}
    ).to_csv()
    says(send(server, CLASSES, content, request_, 422), "pos_label to 0", "score_of")
    auc = sk.roc_auc_score(TRUE, SCORE)
    assert send(server, CLASSES, content, request_ | {"pos_label": 0})["metrics"]["roc_auc"] == close(auc)
    assert send(server, CLASSES, content, request_ | {"score_of": "pos_label"})["metrics"]["roc_auc"] == close(1 - auc)


ONE_HOT = np.eye(3, dtype=int)[[0, 1, 2, 0]]
SOFTMAX = np.array([[0.8, 0.1, 0.1], [0.3, 0.45, 0.25], [0.1, 0.2, 0.7], [0.45, 0.3, 0.25]])


@pytest.mark.parametrize("way", ["inline", "parquet", "json lines", "csv"])
@pytest.mark.parametrize("pred", [{}, {"y_pred": ONE_HOT}, {"y_pred": [0, 1, 2, 0]}], ids=["none", "one-hot", "argmax"])
def test_one_hot_truth_is_multiclass(server, way, pred):
    columns = plain({"y_true": ONE_HOT, "y_score": SOFTMAX} | pred)
    assert ask(server, way, columns) == server.post(CLASSES, {"y_true": [0, 1, 2, 0], "y_score": SOFTMAX.tolist()})
    named = ask(server, way, columns, {"labels": ["owl", "cat", "dog"]})
    assert (named["metrics"]["accuracy"], named["per_class"][0]["support"]) == (1, 2)


def test_a_threshold_or_independent_scores_keep_one_hot_truth_multilabel(server):
    for more in ({"y_score": SOFTMAX, "threshold": 0.5}, {"y_score": SOFTMAX * 0.9}, {"y_pred": ONE_HOT}):
        assert server.post(CLASSES, plain({"y_true": ONE_HOT} | more))["task"] == "multilabel"


GRADES = np.array(["high", "mid", "low"])[RNG.integers(0, 3, 90)]
BY_GRADE = {grade: 0.1 + 0.7 * (grade == GRADES) for grade in ("high", "mid", "low")}


@pytest.mark.parametrize("name", ["{}_prob", "{}", "P({})", ".pred_{}", "prediction_score_{}", "prob{}Model"])
@pytest.mark.parametrize("labels", [None, ["mid", "low", "high"]])
def test_score_columns_are_matched_by_name(server, name, labels):
    scores = {name.format(grade.title()): score for grade, score in BY_GRADE.items()}
    content = pd.DataFrame({"y_true": GRADES} | scores).to_csv(index=False)
    for y_score in (list(scores), name.format("*")):
        assert send(server, CLASSES, content, {"y_score": y_score, "labels": labels})["metrics"]["accuracy"] == 1
    inline = plain({"y_true": GRADES, "y_score": scores, "labels": labels})
    assert server.post(CLASSES, inline)["metrics"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        (["spam", "not spam"], ["p_spam", "p_not_spam"]),
        (["very good", "good", "bad"], ["very.good", "good", "bad"]),
        (["male", "female"], ["male_p", "female_p"]),
        ([10, 2, 1], ["p10", "p2", "p1"]),
        ([1, 0], ["p_1.0", "p_0.0"]),
        ([1, -1], ["p_1", "p_-1"]),
        ([True, False], ["p1", "p0"]),
        (["dog", "cat"], ["dog_score", "prob_cat"]),
        (["positive", "neutral", "negative"], ["pos", "neu", "neg"]),
        ([1, 0], ["p_pos", "p_neg"]),
        ([1, 0, -1], ["X1", "X0", "X.1"]),
    ],
)
def test_names_as_tools_spell_them(server, classes, names):
    scores = dict(zip(names, np.eye(len(names)).tolist(), strict=True))
    assert server.post(CLASSES, {"y_true": classes, "y_score": scores})["metrics"]["accuracy"] == 1


def test_numbered_columns_follow_their_numbers(server):
    classes = list("abcdefghijkl")
    scores = {f"p{number}": np.eye(12)[number].tolist() for number in sorted(range(12), key=str)}
    assert server.post(CLASSES, {"y_true": classes, "y_score": scores})["metrics"]["accuracy"] == 1


def test_a_named_column_shows_a_class_that_no_row_has(server):
    reply = server.post(CLASSES, {"y_true": ["b", "a"], "y_score": {"c": [0.1, 0.1], "b": [0.8, 0], "a": [0.1, 0.9]}})
    assert (reply["labels"], reply["metrics"]["log_loss"]) == (["a", "b", "c"], close(-np.log([0.8, 0.9]).mean()))


def test_a_pattern_leaves_out_the_columns_that_are_no_scores(server):
    frame = pd.DataFrame(
        {"y_true": GRADES, "p_class": GRADES, "p_max": 0.8} | {f"p_{g}": s for g, s in BY_GRADE.items()}
    )
    assert send(server, CLASSES, frame.to_csv(), {"y_score": "p_*"})["metrics"]["accuracy"] == 1
    says(send(server, CLASSES, frame.to_csv(), {"y_score": "q_*"}, 422), "No column matches", "p_max")


@pytest.mark.parametrize("names", [["high", "med", "low"], ["H", "M", "L"], None])
def test_columns_in_an_order_that_their_names_do_not_settle(server, names):
    matrix = np.column_stack(list(BY_GRADE.values()))
    body = plain({"y_true": GRADES, "y_score": dict(zip(names, matrix.T, strict=True)) if names else matrix})
    says(server.post(CLASSES, body, 422), "order", "labels")
    assert server.post(CLASSES, body | {"labels": list(BY_GRADE)})["metrics"]["accuracy"] == 1


def test_a_model_without_skill_is_not_taken_for_swapped_columns(server):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        body = {"y_true": rng.choice(list("abcd"), 60, p=[0.7, 0.2, 0.05, 0.05]), "labels": None}
        body["y_true"][:4] = list("abcd")
        assert server.post(CLASSES, plain(body | {"y_score": softmax(3 * rng.normal(size=(60, 4)), 1)}))["metrics"]


def test_multilabel_and_several_outputs_are_matched_by_name(server):
    true = {"y_cat": [1, 0, 1], "y_cow": [1, 1, 0]}
    body = {"y_true": true, "y_pred": {"p_cow": [1, 1, 0], "p_cat": [1, 0, 1]}}
    assert server.post(CLASSES, body)["metrics"]["accuracy"] == 1
    assert server.post(VALUES, body)["metrics"]["max_error"] == 0
    assert server.post(CLASSES, body | {"y_pred": [["cow", "cat"], ["cow"], ["cat"]]})["metrics"]["accuracy"] == 1
    assert server.post(CLASSES, body | {"labels": ["cow", "cat"]})["metrics"]["accuracy"] == 1
    unnamed = body | {"y_pred": [[1, 1], [0, 1], [1, 0]]}
    says(server.post(CLASSES, unnamed | {"labels": ["cow", "cat"]}, 422), "put labels in the order")
    assert server.post(CLASSES, unnamed | {"labels": ["cat", "cow"]})["metrics"]["accuracy"] == 1
    names = {"y_true": ["y_cat", "y_cow"], "y_pred": ["p_cow", "p_cat"]}
    content = pd.DataFrame(true | body["y_pred"]).to_csv()
    assert send(server, CLASSES, content, names)["metrics"]["accuracy"] == 1
    assert send(server, VALUES, content, names)["metrics"]["max_error"] == 0
    says(server.post(VALUES, body | {"y_pred": {"a": [1, 1, 0], "b": [1, 0, 1]}}, 422), '"cat", "cow"', "Name each")


@pytest.mark.parametrize("way", ["parquet", "arrow", "inline"])
@pytest.mark.parametrize("threshold", [0.7, 0.9])
def test_a_single_precision_score_reaches_the_threshold_that_it_prints_as(server, way, threshold):
    score = np.array([threshold, 0.1, 0.3], np.float32)
    columns = {"y_true": [1, 0, 0], "y_score": score.tolist() if way == "inline" else score}
    reply = ask(server, way, columns, {"threshold": threshold})
    assert (reply["metrics"]["accuracy"], reply["threshold"]) == (1, threshold)


def test_double_precision_scores_keep_their_last_bit(server):
    for score, threshold in (([float(np.float32(0.7)), 0.1], 0.7), ([0.5, 0.25], 0.5000000001)):
        body = {"y_true": [1, 0], "y_score": score, "threshold": threshold}
        assert server.post(CLASSES, body)["metrics"]["recall"] == 0


@pytest.mark.parametrize("way", ["inline", "parquet", "csv"])
def test_arrays_of_one_column_are_vectors(server, way):
    columns = {"y_true": [0, 1, 1], "y_pred": [0, 1, 0], "y_score": [0.2, 0.9, 0.4]}
    wrapped = {name: [[value] for value in column] for name, column in columns.items()}
    assert ask(server, way, wrapped) == server.post(CLASSES, columns)


@pytest.mark.parametrize("cells", [["57%", "7.5%", "100%"], ["57 %", "7,5 %", "100 %"]])
def test_percentages(server, cells):
    content = FILES["csv"](pd.DataFrame({"y_true": [1, 0, 1], "y_score": cells}))
    expected = server.post(CLASSES, {"y_true": [1, 0, 1], "y_score": [0.57, 0.075, 1], "threshold": 0.57})
    assert send(server, CLASSES, content, {"threshold": 0.57}) == expected
    says(send(server, CLASSES, content + "1,0.5\n", status=422), "percentage")


def test_sparks_dense_and_sparse_vectors(server):
    fields = {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    vectors = [{"type": 1, "values": [0.8, 0.1, 0.1]}, {"type": 0, "size": 3, "indices": [1, 2], "values": [0.4, 0.6]}]

    def content(vectors):
        table = pa.table({"y_true": [0.0, 2.0], "y_score": pa.array(vectors, pa.struct(fields))})
        return written(lambda file: parquet.write_table(table, file))

    reply = send(server, CLASSES, content(vectors), {"labels": [0, 1, 2]})
    assert reply["metrics"]["log_loss"] == close(-np.log([0.8, 0.6]).mean())
    says(send(server, CLASSES, content([vectors[0], vectors[1] | {"indices": [1, 3]}]), status=422), "row 2")


def test_the_row_that_does_not_add_up_is_named(server):
    body = {"y_true": [0, 1, 1], "y_score": [[0.5, 0.5], [0.2, 0.8], [0.3, 0.3]], "sample_weight": [0, 1, 1]}
    for way, words in (("inline", "index 2 adds up to 0.6"), ("parquet", "row 3 adds up to 0.6")):
        (note,) = (note for note in ask(server, way, body)["notes"] if note["code"] == "not_probabilities")
        assert words in note["message"]


def test_confidence_as_a_percentage(server):
    content = confident().assign(y_score=lambda frame: 100 * frame["y_score"]).to_csv()
    says(send(server, CLASSES, content, status=422), "score_of")
    assert send(server, CLASSES, content, AS_CONFIDENCE)["metrics"]["log_loss"] == close(sk.log_loss(TRUE, SCORE))


@pytest.mark.parametrize(("classes", "name"), [([0, 1], "prob_False"), ([False, True], "p0"), ([-1, 1], "p_-1")])
def test_a_column_named_after_the_other_class(server, classes, name):
    content = pd.DataFrame({"y_true": np.array(classes)[TRUE], name: 1 - SCORE}).to_csv()
    says(send(server, CLASSES, content, {"y_score": name}, 422), "pos_label")


def test_an_unused_column_of_predictions_may_hold_anything(server):
    content = "y_true,y_pred,y_score\n0,.5,.5\n0,.6,.6\n1,.7,.7\n1,.8,.8"
    assert send(server, CLASSES, content, {"threshold": 0.7})["metrics"]["accuracy"] == 1


def test_the_advice_for_numbered_columns_goes_by_their_numbers(server):
    body = plain({"y_true": GRADES, "y_score": dict(zip(["p2", "p1", "p0"], BY_GRADE.values(), strict=True))})
    says(server.post(CLASSES, body, 422), "order of the columns' numbers")
    assert server.post(CLASSES, body | {"labels": ["low", "mid", "high"]})["metrics"]["accuracy"] == 1


def test_one_hot_columns_that_count_from_one_beside_an_argmax(server):
    body = plain({"y_true": dict(zip(["y1", "y2", "y3"], ONE_HOT.T, strict=True)), "y_pred": [1, 1, 2, 1]})
    says(server.post(CLASSES, body, 422), "count from 0", "labels")
    assert server.post(CLASSES, body | {"labels": [0, 1, 2]})["metrics"]["accuracy"] == 0.5


def test_a_percentage_is_not_compared_with_a_plain_number(server):
    says(send(server, VALUES, "y_true,y_pred\n80%,80\n", status=422), "same way")
    assert send(server, VALUES, "y_true,y_pred\n80%,70%\n")["metrics"]["max_error"] == close(0.1)


def test_a_code_among_numbers_is_quoted(server):
    says(send(server, VALUES, "y_true,y_pred\n1,2\n3,02208\n", status=422), "row 2", '"02208"')
    table = "y,zip\n" + "".join(f"{row % 2},0{2208 + row % 5}\n" for row in range(30))
    search = {"y": "y", "estimator": {"name": "LogisticRegression"}}
    assert send(server, "/search?dry_run=true", table, search)["columns"][0]["treatment"] == "one_hot"
