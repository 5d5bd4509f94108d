"""A refusal's advice, when followed, gives the right answer. The other files here follow that of their own rules."""

import gzip
import json
import zipfile
from dataclasses import dataclass, field

import numpy as np
import pytest

from tests.helpers import close
from tests.reading.forms import CLASSES, VALUES, says, send, workbook, written


@dataclass
class Case:
    advice: str
    path: str
    request: dict
    # What following the advice changes: the request's fields (None takes one out), or "query", "path" or "file".
    change: dict
    # The right answer, by its path in the reply.
    answer: dict
    file: str | bytes | None = field(default=None, repr=False)


def accuracy(value):
    return {"metrics.accuracy": value}


PAIR = {"y_true": [0, 1, 1, 0], "y_pred": [0, 1, 0, 0]}
SCORED = {"y_true": [0, 1, 1, 0], "y_score": [0.1, 0.9, 0.3, 0.2]}
WORDS = SCORED | {"y_true": list("baab")}
CSV = "y_true,y_pred\n0,0\n1,1\n1,0\n0,0\n"
ROWS = [line.split(",") for line in CSV.split()]
THREE = {"y_true": [0, 1, 2], "y_pred": [0, 1, 1]}
MULTILABEL = {"y_true": [[1, 1], [0, 1]], "y_pred": [[1, 1], [1, 1]]}
GATE = SCORED | {"rules": [{"metric": "accuracy", "min": 0.8}]}
MODELS = {"y_true": PAIR["y_true"], "models": {name: {"y_score": SCORED["y_score"]} for name in "ab"}}
KFOLD = {"strategy": "kfold", "n_splits": 2}
PLAN = "/search?dry_run=true"
SEARCH = {"X": [[row] for row in range(20)], "y": [0, 1] * 10, "estimator": {"name": "LogisticRegression"}}
ON_TABLE = {"y": "y", "estimator": {"name": "LogisticRegression"}}
FOREST = {"name": "RandomForestClassifier"}


def table(cell):
    return "y,x,odd\n" + "".join(f"{row % 2},{row % 3},{cell(row)}\n" for row in range(40))


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("rows.csv", CSV)


# fmt: off
CASES = [
    Case("go in y_score", CLASSES, {"y_true": [0, 1], "y_pred": [0.2, 0.9]},
         {"y_pred": None, "y_score": [0.2, 0.9]}, accuracy(1)),
    Case("go in y_score", CLASSES, {}, {"y_score": "y_pred"}, accuracy(1), "y_true,y_pred\n0,0.2\n1,0.9\n"),
    Case("go in y_score", CLASSES, {"y_true": [0, 1], "y_pred": [[0.8, 0.2], [0.1, 0.9]]},
         {"y_pred": None, "y_score": [[0.8, 0.2], [0.1, 0.9]]}, accuracy(1)),
    Case("go in y_score", CLASSES, MULTILABEL | {"y_pred": [[0.8, 0.7], [0.1, 0.9]]},
         {"y_pred": None, "y_score": [[0.8, 0.7], [0.1, 0.9]]}, accuracy(1)),
    Case("/metrics/regression", CLASSES, {"y_true": [0.5, 1], "y_pred": [1, 1]}, {"path": VALUES},
         {"metrics.max_error": 0.5}),
    Case("Give y_pred, y_score or both", CLASSES, {}, {"y_pred": "guess"}, accuracy(0.75),
         CSV.replace("y_pred", "guess")),
    Case("Name its column", CLASSES, {}, {"y_true": "truth"}, accuracy(0.75), CSV.replace("y_true", "truth")),
    Case("Name one exactly", CLASSES, {}, {"y_true": "Y_TRUE"}, accuracy(1), "Y_TRUE,Y True,y_pred\n0,1,0\n1,0,1\n"),
    Case("pos_label is one of", CLASSES, WORDS, {"pos_label": "a"}, {"metrics.roc_auc": 1}),
    Case("needs pos_label", CLASSES, {"y_true": list("ab"), "y_pred": list("aa"), "metrics": ["recall"]},
         {"pos_label": "a"}, {"metrics.recall": 1}),
    Case("two classes and pos_label", CLASSES, {"y_true": list("ab"), "y_score": [[0.3, 0.7]] * 2, "threshold": 0.2},
         {"pos_label": "a"}, {"metrics.recall": 1}),
    Case("Leave out one", CLASSES, PAIR | SCORED | {"threshold": 0.25}, {"y_pred": None}, accuracy(1)),
    Case("average_over", CLASSES, THREE | {"labels": [0, 1]}, {"labels": [0, 1, 2], "average_over": [0, 1]},
         {"metrics.recall_macro": 1}),
    Case("must be in labels", CLASSES, THREE | {"average_over": [0, 7]}, {"labels": [0, 1, 2, 7]},
         {"metrics.recall_macro": 0.5}),
    Case("class in labels", CLASSES, {"y_true": [0, 2], "y_score": [[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]]},
         {"labels": [0, 1, 2]}, accuracy(1)),
    Case("need a matrix", CLASSES, THREE | {"y_score": [0.1, 0.2, 0.3]}, {"y_score": np.eye(3).tolist()},
         {"metrics.roc_auc_ovr": 1}),
    Case('"f1_macro"', CLASSES, THREE | {"metrics": ["f1"]}, {"metrics": ["f1_macro"]}, {"metrics.f1_macro": 5 / 9}),
    Case('Nearest: "accuracy"', CLASSES, PAIR | {"metrics": ["acuracy"]}, {"metrics": ["accuracy"]}, accuracy(0.75)),
    Case("Give it in labels", CLASSES, {"y_true": ["low", "mid", "high"], "y_pred": ["mid", "mid", "high"],
         "kappa_weights": "linear"}, {"labels": ["low", "mid", "high"]}, {"metrics.cohen_kappa": 4 / 7}),
    Case("needs 2 names", CLASSES, MULTILABEL | {"labels": ["a"]}, {"labels": ["a", "b"]}, accuracy(0.5)),
    Case("List the labels in labels", CLASSES, {"y_true": [[], []], "y_pred": [[], []]}, {"labels": ["a", "b"]},
         accuracy(1)),
    Case("columns' labels in labels", CLASSES, MULTILABEL | {"y_pred": [["a", "b"], ["b"]]}, {"labels": ["a", "b"]},
         accuracy(1)),
    Case("both arrays as strings", CLASSES, {"y_true": [0, 1], "y_pred": ["0", "n.a."]}, {"y_true": ["0", "1"]},
         accuracy(0.5)),
    Case("text_columns", CLASSES, {}, {"query": "text_columns=y_true,y_pred"}, accuracy(0.5),
         "y_true,y_pred\n007,12\n12,12\n"),
    Case("Divide them all", CLASSES, PAIR | {"sample_weight": [1e308] * 4}, {"sample_weight": [1] * 4}, accuracy(0.75)),
    Case("into bands", CLASSES, PAIR | {"slices": {"age": [1.5, 2.5, 30.1, 41.2]}},
         {"slices": {"age": ["child", "child", "adult", "adult"]}}, {"worst_slices.accuracy.metric_value": 0.5}),
    Case("without confidence", CLASSES, PAIR | {"groups": [1, 2, 3, 4]}, {"confidence": 0.9}, {"n_groups": 4}),
    Case("Set decimal", VALUES, {}, {"query": "decimal=,"}, {"metrics.max_error": 1.25}, "y_true;y_pred\n1,250;0\n"),
    Case("Set header", CLASSES, {"y_true": "0", "y_score": "1"}, {"query": "header=true"}, {"n_samples": 2},
         "0,1\n1,0.5\n0,0.25\n"),
    Case("set delimiter", CLASSES, {}, {"query": "delimiter=:"}, accuracy(0.5),
         "y_true:y_pred:a,b\nx:x:,\nx:z:,,\nz:z:,\nz:x:,\n"),
    Case("encoding=gbk", CLASSES, {}, {"query": "encoding=gbk"}, {"labels": ["欺诈", "正常"]},
         "y_true,y_pred\n正常,欺诈\n欺诈,欺诈\n".encode("gbk")),
    Case("encoding to utf-16-le", CLASSES, {}, {"query": "encoding=utf-16-le"}, accuracy(0.75),
         CSV.encode("utf-16-le")),
    Case("Name one in sheet", CLASSES, {}, {"query": "sheet=new"}, accuracy(0.75), workbook(old=ROWS[:3], new=ROWS)),
    Case("gzip it", CLASSES, {}, {"file": gzip.compress(CSV.encode())}, accuracy(0.75), written(zipped)),
    Case("Remove it", CLASSES, {}, {"file": CSV + CSV.partition("\n")[2]}, {"n_samples": 8}, CSV + CSV),
    Case("Put quotes around", CLASSES, {}, {"file": 'y_true y_pred\n"x y" a\na a\na a\nb b\n'}, accuracy(0.75),
         "y_true y_pred\nx y a\na a\na a\nb b\n"),
    Case("80% is written 0.8", "/gate", GATE | {"rules": [{"metric": "accuracy", "min": 80}]}, GATE,
         {"verdict": "inconclusive"}),
    Case("Move it into a model", "/gate", MODELS | {"threshold": 0.25, "baseline": "b", "rules": GATE["rules"]},
         {"threshold": None, "models": MODELS["models"] | {"a": {"y_score": SCORED["y_score"], "threshold": 0.25}}},
         {"models.a.metrics.accuracy": 1}),
    Case("baseline names the other", "/gate", MODELS | {"rules": GATE["rules"]}, {"baseline": "a"}, {"candidate": "b"}),
    Case("Use maximize", "/thresholds", SCORED | {"minimize": "f1"}, {"minimize": None, "maximize": "f1"},
         {"threshold": 0.3}),
    Case("Give exactly one of", "/thresholds", SCORED, {"maximize": "f1"}, {"threshold": 0.3}),
    Case("Set shuffle to true", "/splits", {"cv": KFOLD | {"random_state": 1}, "n_samples": 4},
         {"cv": KFOLD | {"random_state": 1, "shuffle": True}}, {"cv.random_state": 1}),
    Case("Give n_samples", "/splits", {"cv": KFOLD}, {"n_samples": 4}, {"n_splits": 2}),
    Case('"group_kfold"', "/splits", {"cv": KFOLD, "groups": [1, 2, 1, 2], "format": "fold_ids"},
         {"cv": KFOLD | {"strategy": "group_kfold"}}, {"fold_ids": [1, 0, 1, 0]}),
    Case("choose a regressor", PLAN, SEARCH | {"y": [0.5, 1] * 10}, {"estimator": {"name": "Ridge"}}, {"n_fits": 5}),
    Case("send records", PLAN, SEARCH | {"X": [["a"], ["b"]] * 10}, {"X": [{"c": "a"}] * 10 + [{"c": "b"}] * 10},
         {"n_fits": 5}),
    Case("OneVsRestClassifier", PLAN, SEARCH | {"y": [[0, 1], [1, 1], [1, 0], [0, 0]] * 5},
         {"estimator": {"name": "OneVsRestClassifier", "params": {"estimator": SEARCH["estimator"]}}}, {"n_fits": 5}),
    Case("Set probability to true", PLAN, SEARCH | {"estimator": {"name": "SVC"}, "scoring": "neg_log_loss"},
         {"estimator": {"name": "SVC", "params": {"probability": True}}}, {"n_fits": 5}),
    Case("or use roc_auc", PLAN, SEARCH | {"estimator": {"name": "LinearSVC"}, "scoring": "neg_log_loss"},
         {"scoring": "roc_auc"}, {"n_fits": 5}),
    Case("stratified folds", PLAN, SEARCH | {"y": [0] * 10 + [1] * 10, "cv": KFOLD, "scoring": "roc_auc"},
         {"cv": KFOLD | {"strategy": "stratified_kfold"}}, {"n_fits": 2}),
    Case('{"count": 1}', PLAN, SEARCH | {"estimator": FOREST | {"params": {"max_features": 1}}},
         {"estimator": FOREST | {"params": {"max_features": {"count": 1}}}}, {"n_fits": 5}),
    Case("Leave it out", PLAN, SEARCH | {"estimator": FOREST | {"params": {"n_jobs": 2}}}, {"estimator": FOREST},
         {"n_fits": 5}),
    Case("name it in na_values", PLAN, ON_TABLE, {"query": "na_values=?"}, {"columns.1.treatment": "number"},
         table(lambda row: row % 9 if row else "?")),
    Case("in treat", PLAN, ON_TABLE, {"treat": {"odd": "category"}}, {"columns.1.treatment": "one_hot"},
         table(lambda row: row % 9 if row else "X")),
]
# fmt: on


def post(server, path, request, file):
    if file is None:
        return server.http.post(path, json=request)
    return server.http.post(path, files={"data": ("file", file)}, data={"request": json.dumps(request)})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.advice)
def test_following_the_advice_gives_the_right_answer(server, case):
    refusal = post(server, case.path, case.request, case.file)
    assert refusal.status_code in (415, 422), refusal.text
    says(refusal.json(), case.advice)

    change = dict(case.change)
    path, file = change.pop("path", case.path), change.pop("file", case.file)
    if query := change.pop("query", None):
        path += ("&" if "?" in path else "?") + query
    reply = post(server, path, {name: v for name, v in (case.request | change).items() if v is not None}, file)
    assert reply.status_code == 200, reply.text
    for place, expected in case.answer.items():
        found = reply.json()
        for step in place.split("."):
            found = found[int(step) if step.isdecimal() else step]
        assert found == (close(expected) if isinstance(expected, float) else expected)


def test_a_reading_option_for_a_dataset_is_given_with_the_upload(server):
    content = "y_true,y_pred\na,a\nb,a\nNA,NA\n"
    request = {"dataset": server.post("/datasets", content=content, status=201)["id"]}
    says(server.post(f"{CLASSES}?na_values=NA", request, 422), "upload the file again")
    request = {"dataset": server.post("/datasets?na_values=NA", content=content, status=201)["id"]}
    assert server.post(CLASSES, request)["metrics"]["accuracy"] == 0.5


def test_a_text_feature_that_holds_only_digits_in_new_rows(server):
    content = table(lambda row: ["1.5", "x"][row % 2 if row > 5 else 0])
    job = server.search(files={"data": content}, data={"request": json.dumps(ON_TABLE)})
    path, new = f"/search/{job['id']}/predict", "x,odd\n0,1.5\n"
    says(send(server, path, new, status=422), "text_columns")
    assert send(server, f"{path}?text_columns=odd", new)["y_pred"] == [0]
