"""`auto` with 15 seconds beside FLAML with 60, on the same cores and rows. Both are scored on rows that neither saw."""

import json
import os
import warnings
from datetime import datetime

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, load_digits, make_friedman1
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.racing import rare_events
from benchmarks.timing import duration, heading, row, scorewell
from tests.servers import SHARED_DATA

OUR_SECONDS, PEER_SECONDS = 15, 60
SEED = int(os.environ.get("BENCH_SEED", 0))
N_RESAMPLES = 300
# By FLAML's names; each is better when higher.
SCORES = {"roc_auc": roc_auc_score, "log_loss": lambda true, score: -log_loss(true, score), "r2": r2_score}
# The target, the score, and the id that FLAML must be told to leave out.
FILES = {
    "adult": ("class", "roc_auc", []),
    "telco": ("Churn", "roc_auc", ["customerID"]),
    "ames": ("SalePrice", "r2", ["Id"]),
}


def as_table(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def tables():
    for name, (target, score, ids) in FILES.items():
        if (path := SHARED_DATA / f"{name}.csv").exists():
            yield name, pd.read_csv(path, skipinitialspace=True).rename(columns={target: "y"}), score, ids
        else:
            print(f"{name} is skipped: ../shared/data/{name}.csv is absent.")
    yield "digits", as_table(*load_digits(return_X_y=True)), "log_loss", []
    yield "diabetes", as_table(*load_diabetes(return_X_y=True)), "r2", []
    yield "Friedman's function", as_table(*make_friedman1(20_000, 15, noise=2, random_state=SEED)), "r2", []
    yield "rare events", as_table(*rare_events(20_000)), "roc_auc", []


def ours(server, train, test, task):
    """The winner's outputs on the test rows, and the job."""
    request = json.dumps({"y": "y", "auto": task, "time_budget_s": OUR_SECONDS, "random_state": SEED})
    job = server.search(files={"data": train.to_csv(index=False)}, data={"request": request})
    reply = server.post(f"/search/{job['id']}/predict", files={"data": test.drop(columns="y").to_csv(index=False)})
    return np.array(reply["y_pred" if task == "regression" else "y_score"]), job


def flamls(train, test, task, score):
    from flaml import AutoML

    model, features = AutoML(), test.drop(columns="y")
    with warnings.catch_warnings(action="ignore"):
        options = {"task": task, "metric": score, "time_budget": PEER_SECONDS, "seed": SEED, "verbose": 0}
        model.fit(train.drop(columns="y"), train["y"], **options)
        return model.predict(features) if task == "regression" else model.predict_proba(features)


def of_second_class(outputs):
    return outputs[:, 1] if outputs.shape[1:] == (2,) else outputs


def standard_error(measure, true, outputs):
    resamples = np.random.default_rng(SEED).integers(len(true), size=(N_RESAMPLES, len(true)))
    return np.std([measure(true[rows], outputs[rows]) for rows in resamples], ddof=1)


def main():
    columns = "Table", "Rows", "Score", "`auto`", "FLAML", "Lead, in standard errors", "Job", "Winner"
    heading(f"`auto` with {OUR_SECONDS} s, FLAML with {PEER_SECONDS} s", *columns)
    leads = []
    with scorewell() as server:
        for name, table, score, ids in tables():
            task, measure = "regression" if score == "r2" else "classification", SCORES[score]
            strata = None if task == "regression" else table["y"]
            train, test = train_test_split(table, test_size=0.25, stratify=strata, random_state=SEED)
            true = test["y"].to_numpy() if strata is None else np.unique(test["y"], return_inverse=True)[1]
            own, job = ours(server, train, test, task)
            peer = of_second_class(flamls(train.drop(columns=ids), test.drop(columns=ids), task, score))
            values = measure(true, of_second_class(own)), measure(true, peer)
            leads.append((values[0] - values[1]) / standard_error(measure, true, peer))
            took = datetime.fromisoformat(job["finished_at"]) - datetime.fromisoformat(job["started_at"])
            shown = *(f"{value:.4f}" for value in values), f"{leads[-1]:+.2f}", duration(took.total_seconds())
            row(name, f"{len(table):,}", f"`{job['scoring'][0]}`", *shown, job["result"]["best_estimator"])
    row("Mean", "", "", "", "", f"{np.mean(leads):+.2f}", "", "")
