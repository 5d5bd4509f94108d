"""The peer: the service that a team would write, with pydantic lists going into scikit-learn calls.

It gives the same outputs as Scorewell's default bundles. To be fair to it, it turns each list into an array
once, encodes string labels once, gets precision, recall and F1 from one call, and thins its curves too.
"""

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn import metrics as sk
from sklearn.model_selection import StratifiedKFold

app = FastAPI()


class Binary(BaseModel):
    y_true: list[int]
    y_pred: list[int]
    y_score: list[float]


class Multiclass(BaseModel):
    y_true: list[int]
    y_score: list[list[float]]


class Strings(BaseModel):
    y_true: list[str]
    y_pred: list[str]


class Regression(BaseModel):
    y_true: list[float]
    y_pred: list[float]


class Folds(BaseModel):
    y: list[int]


def thinned(**arrays):
    size = min(map(len, arrays.values()))
    kept = np.unique(np.linspace(0, size - 1, 1000).astype(int))
    return {name: np.nan_to_num(array[kept]).tolist() for name, array in arrays.items()}


def ranking(true, score):
    fpr, tpr, thresholds = sk.roc_curve(true, score)
    precision, recall, cuts = sk.precision_recall_curve(true, score)
    return {
        "roc_auc": sk.auc(fpr, tpr),
        "average_precision": sk.average_precision_score(true, score),
        "roc": thinned(fpr=fpr, tpr=tpr, thresholds=thresholds),
        "precision_recall": thinned(precision=precision, recall=recall, thresholds=cuts),
    }


def label_bundle(true, pred, averages=("macro", "micro", "weighted")):
    names = ("precision", "recall", "f1")
    metrics = {
        "accuracy": sk.accuracy_score(true, pred),
        "balanced_accuracy": sk.balanced_accuracy_score(true, pred),
        "matthews_corrcoef": sk.matthews_corrcoef(true, pred),
        "cohen_kappa": sk.cohen_kappa_score(true, pred),
    }
    for average in averages:
        values = sk.precision_recall_fscore_support(true, pred, average=average, zero_division=0)
        metrics |= {f"{name}_{average}".removesuffix("_binary"): v for name, v in zip(names, values, strict=False)}
    columns = [column.tolist() for column in sk.precision_recall_fscore_support(true, pred, zero_division=0)]
    per_class = [dict(zip((*names, "support"), values, strict=True)) for values in zip(*columns, strict=True)]
    return {"metrics": metrics, "per_class": per_class, "confusion_matrix": sk.confusion_matrix(true, pred).tolist()}


def losses(true, score):
    return {"log_loss": sk.log_loss(true, score), "brier_score": sk.brier_score_loss(true, score)}


@app.post("/binary")
def binary(body: Binary):
    true, score = np.array(body.y_true), np.array(body.y_score)
    reply, curves = (
        label_bundle(true, np.array(body.y_pred), ("binary", "macro", "micro", "weighted")),
        ranking(true, score),
    )
    reply["metrics"] |= losses(true, score) | {name: curves.pop(name) for name in ("roc_auc", "average_precision")}
    return reply | {"curves": curves}


@app.post("/multiclass")
def multiclass(body: Multiclass):
    true, score = np.array(body.y_true), np.array(body.y_score)
    reply, one_hot = label_bundle(true, score.argmax(1)), np.eye(score.shape[1], dtype=int)[true]
    classes = [entry | ranking(one_hot[:, i], score[:, i]) for i, entry in enumerate(reply["per_class"])]
    micro, areas = ranking(one_hot.ravel(), score.ravel()), [entry["roc_auc"] for entry in classes]
    grid = np.unique(np.concatenate([entry["roc"]["fpr"] for entry in classes]))
    mean = np.mean([np.interp(grid, entry["roc"]["fpr"], entry["roc"]["tpr"]) for entry in classes], axis=0)
    reply["metrics"] |= losses(true, score) | {
        "roc_auc_ovr": np.mean(areas),
        "roc_auc_ovr_weighted": np.average(areas, weights=one_hot.sum(0)),
        "roc_auc_micro": micro["roc_auc"],
        "average_precision": np.mean([entry["average_precision"] for entry in classes]),
    }
    return reply | {"per_class": classes, "curves": {"micro": micro, "roc_macro": thinned(fpr=grid, tpr=mean)}}


@app.post("/strings")
def strings(body: Strings):
    labels, codes = np.unique(body.y_true + body.y_pred, return_inverse=True)
    return label_bundle(*np.split(codes, 2)) | {"labels": labels.tolist()}


@app.post("/regression")
def regression(body: Regression):
    true, pred = np.array(body.y_true), np.array(body.y_pred)
    names = ["mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "median_absolute_error"]
    functions = {name: getattr(sk, name) for name in [*names, "max_error", "mean_absolute_percentage_error"]}
    functions |= {"r2": sk.r2_score, "explained_variance": sk.explained_variance_score}
    return {"metrics": {name: float(function(true, pred)) for name, function in functions.items()}}


@app.post("/splits")
def splits(body: Folds):
    y = np.array(body.y)
    return {
        "splits": [{"train": train.tolist(), "test": test.tolist()} for train, test in StratifiedKFold().split(y, y)]
    }
