import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.model_selection import StratifiedKFold

import scorewell
from tests.helpers import call, close, codes, plain

RNG = np.random.default_rng(0)
TRUE = (RNG.random(300) < 0.3).astype(int)
SCORE = (RNG.normal(size=300) + 1.5 * TRUE).round(1)
ROWS = {"y_true": TRUE, "y_score": SCORE, "random_state": 0}


def choose(body):
    return call("thresholds", ROWS | body)


def cells(true, pred, weight):
    return sk.confusion_matrix(true, pred, sample_weight=weight).ravel()


@pytest.mark.parametrize("weight", [None, RNG.random(300)])
@pytest.mark.parametrize(
    ("goal", "merit"),
    [
        ({"maximize": "f1"}, lambda tn, fp, fn, tp: 2 * tp / (2 * tp + fp + fn)),
        ({"costs": {"false_positive": 1, "false_negative": 4}}, lambda tn, fp, fn, tp: -fp - 4 * fn),
        (
            {"maximize": "recall", "subject_to": [{"metric": "precision", "min": 0.8}]},
            lambda tn, fp, fn, tp: tp * (tp >= 4 * fp),
        ),
        (
            {"maximize": "recall", "subject_to": [{"metric": "alerts", "max": 40}]},
            lambda tn, fp, fn, tp: tp * (tp + fp <= 40),
        ),
        (
            {"minimize": "false_negative_rate", "subject_to": [{"metric": "false_positive_rate", "max": 0.05}]},
            lambda tn, fp, fn, tp: tp * (fp <= 0.05 * (fp + tn)),
        ),
    ],
)
def test_it_equals_trying_every_threshold(goal, merit, weight):
    reply = choose(goal | {"sample_weight": weight})
    flagged = reply["threshold"] <= SCORE
    assert merit(*cells(TRUE, flagged, weight)) == close(
        max(merit(*cells(TRUE, t <= SCORE, weight)) for t in set(SCORE))
    )
    assert reply["metrics"]["precision"] == close(sk.precision_score(TRUE, flagged, sample_weight=weight))


def test_cross_validation_equals_choosing_on_each_training_set():
    held_out, thresholds = np.zeros(300, bool), []
    for train, test in StratifiedKFold(shuffle=True, random_state=0).split(TRUE, TRUE):
        thresholds.append(choose({"y_true": TRUE[train], "y_score": SCORE[train], "maximize": "f1"})["threshold"])
        held_out[test] = SCORE[test] >= thresholds[-1]
    reply = choose({"maximize": "f1"})
    assert reply["cross_validated"]["thresholds"] == thresholds
    assert reply["metrics"]["f1"] >= reply["cross_validated"]["metrics"]["f1"] == close(sk.f1_score(TRUE, held_out))


def test_the_positive_class_may_come_first_and_groups_stay_whole():
    named = choose(
        {
            "y_true": np.array(["ok", "fraud"])[TRUE],
            "pos_label": "fraud",
            "maximize": "f1",
            "groups": np.arange(300) // 3,
        }
    )
    assert (named["metrics"], named["pos_label"]) == (choose({"maximize": "f1"})["metrics"], "fraud")
    assert len(named["cross_validated"]["thresholds"]) == 5


def test_it_says_when_nothing_qualifies(server):
    impossible = [{"metric": "precision", "min": 0.99}, {"metric": "recall", "min": 0.99}]
    reply = server.post("/thresholds", plain(ROWS | {"maximize": "f1", "subject_to": impossible}))
    assert (reply["threshold"], reply["metrics"], codes(reply)) == (None, None, {"no_threshold_qualifies"})
    assert codes(choose({"y_true": [1] * 300, "maximize": "f1"})) == {"single_class"}


@pytest.mark.parametrize(
    ("body", "pointer"),
    [
        ({}, "/maximize"),
        ({"maximize": "roc_auc"}, "/maximize"),
        ({"maximize": "false_positive_rate"}, "/maximize"),
        ({"maximize": "f1", "costs": {"false_positive": 1}}, "/costs"),
        ({"maximize": "f1", "subject_to": [{"metric": "precision", "min": 90}]}, "/subject_to/0"),
    ],
)
def test_refusals(server, body, pointer):
    assert server.post("/thresholds", plain(ROWS | body), 422)["errors"][0]["pointer"] == pointer


def test_a_column_that_is_merely_called_y_pred_stays_unused(server):
    sent = {
        "files": {"data": "y_true,y_score,y_pred\n0,0.2,0.3\n1,0.4,0.7\n"},
        "data": {"request": '{"maximize": "f1"}'},
    }
    reply = server.post("/thresholds", **sent)
    assert (reply["threshold"], reply["current"]["recall"]) == (0.4, 0)


def test_classes_that_are_words_are_named_when_pos_label_is_missing():
    body = {"y_true": ["No", "Yes"] * 10, "y_score": [[0.8, 0.2], [0.3, 0.7]] * 10, "maximize": "f1"}
    with pytest.raises(scorewell.Problem, match='The classes here are "No", "Yes"'):
        scorewell.thresholds(**body)
