"""Files as tools save them, over HTTP, beside the pandas and scikit-learn script that their owner would write."""

import ast
import io
import json
import math
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, log_loss
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks import data
from benchmarks.timing import Caller, form, heading, ratio_row, scorewell, side_by_side
from tests.reading.forms import CLASSES, written

NAMES = np.array(["owl", "cat", "dog"])


def workbook(n):
    def script(file):
        frame = pd.read_excel(file, engine="openpyxl")
        return log_loss(frame["y_true"], frame["y_score"])

    return written(partial(pd.DataFrame(data.binary(n)).to_excel, index=False)), {}, "log_loss", script


def named_columns(n):
    def script(file):
        frame = pd.read_csv(file)
        return log_loss(frame["y_true"], frame[[f"p_{name}" for name in sorted(NAMES)]])

    rows = data.multiclass(n, 3)
    frame = pd.DataFrame(rows["y_score"], columns=[f"p_{name}" for name in NAMES]).assign(y_true=NAMES[rows["y_true"]])
    return frame.to_csv().encode(), {"y_score": "p_*"}, "log_loss", script


def scores_in_cells(n):
    def script(file):
        frame = pd.read_csv(file, converters={"y_score": json.loads})
        return log_loss(frame["y_true"], frame["y_score"].tolist())

    rows = data.multiclass(n, 3)
    return (
        pd.DataFrame({"y_true": rows["y_true"], "y_score": rows["y_score"].tolist()}).to_csv().encode(),
        {},
        "log_loss",
        script,
    )


def names_in_cells(n):
    def script(file):
        frame = pd.read_csv(file, converters=dict.fromkeys(("y_true", "y_pred"), ast.literal_eval))
        binarizer = MultiLabelBinarizer().fit(frame["y_true"])
        return f1_score(binarizer.transform(frame["y_true"]), binarizer.transform(frame["y_pred"]), average="macro")

    true, pred = (
        [NAMES[row].tolist() for row in side] for side in np.random.default_rng(data.SEED).random((2, n, 3)) < 0.5
    )
    return pd.DataFrame({"y_true": true, "y_pred": pred}).to_csv().encode(), {}, "f1_macro", script


FILES = {
    "xlsx": workbook,
    "CSV, a score column for each class": named_columns,
    "CSV, scores as a list in each cell": scores_in_cells,
    "CSV, lists of label names": names_in_cells,
}


def main():
    heading("One metric from a saved file", "File", "Scorewell", "Script", "Ratio")
    with scorewell() as server:
        call = Caller(server)
        for name, make in FILES.items():
            for n in (1000, 100_000):
                content, request, metric, script = make(n)
                ours = partial(call, CLASSES, *form(content, request | {"metrics": [metric], "curves": []}))

                def theirs(script=script, content=content):
                    return script(io.BytesIO(content))

                assert math.isclose(json.loads(ours())["metrics"][metric], theirs(), rel_tol=1e-9)
                ratio_row(f"{name}, {n:,} rows", side_by_side(ours, theirs, 5))
