"""Stratified folds for a numeric target and for multilabel rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import StratifiedKFold, cross_val_score

from tests.helpers import call, close, fold_scores, plain

FOLDS = {"strategy": "stratified_kfold"}
HOLD_OUTS = [{"strategy": "train_test", "stratify": True}, {"strategy": "stratified_shuffle_split", "test_size": 0.2}]
AMOUNTS = np.random.default_rng(0).lognormal(size=200)


def rows_tested(reply):
    return [split["test"] for split in reply["splits"]]


def by_classes(classes):
    return [test.tolist() for _, test in StratifiedKFold().split(classes, classes)]


@given(seed=st.integers(0, 1000), n_rows=st.integers(100, 300), n_bins=st.sampled_from([None, 2, 7]))
def test_a_number_is_stratified_by_its_quantiles(seed, n_rows, n_bins):
    y = np.random.default_rng(seed).lognormal(size=n_rows)
    reply = call("splits", {"cv": FOLDS | {"n_bins": n_bins}, "y": y})
    assert reply["cv"]["n_bins"] == (n_bins or 10)
    # On ranks, so that rounding cannot move a value that lies on an edge.
    ranks = y.argsort().argsort()
    edges = np.quantile(ranks, np.linspace(0, 1, (n_bins or 10) + 1)[1:-1]) + 1e-6
    assert rows_tested(reply) == by_classes(np.digitize(ranks, edges))
    assert call("splits", {"cv": reply["cv"], "y": y}) == reply


def test_whole_numbers_are_classes_where_they_can_be(server):
    counts = np.random.default_rng(0).integers(0, 20, 300)
    assert rows_tested(server.post("/splits", plain({"cv": FOLDS, "y": counts}))) == by_classes(counts)
    binned = server.post("/splits", plain({"cv": FOLDS | {"n_bins": 2}, "y": counts}))
    assert rows_tested(binned) == by_classes(counts > np.median(counts))
    assert server.post("/splits", {"cv": FOLDS, "y": list(range(300))})["cv"]["n_bins"] == 10


@pytest.mark.parametrize("cv", [FOLDS, *HOLD_OUTS])
@pytest.mark.parametrize("y", [AMOUNTS[:12], np.where(AMOUNTS > 4, AMOUNTS, 0), np.append(np.zeros(50), 0.5)])
def test_few_rows_and_many_zeros(server, cv, y):
    assert server.post("/splits", plain({"cv": cv, "y": y}))["notes"] == []


def test_a_search_stratifies_a_regression(server):
    X = np.random.default_rng(1).normal(size=(200, 2))
    job = server.search(plain({"X": X, "y": AMOUNTS, "cv": FOLDS | {"n_bins": 4}, "estimator": {"name": "Ridge"}}))
    folds = StratifiedKFold().split(X, pd.qcut(AMOUNTS, 4).codes)
    assert fold_scores(job, "r2")[0] == close(cross_val_score(Ridge(), X, AMOUNTS, cv=list(folds)))


def tagged(seed):
    """Eight common labels, and one that has a row for each fold."""
    rng = np.random.default_rng(seed)
    labels = rng.random((300, 9)) < [*np.linspace(0.1, 0.5, 8), 0]
    labels[rng.choice(300, 5, replace=False), -1] = True
    return labels.astype(int)


@given(seed=st.integers(0, 1000))
def test_every_fold_gets_its_share_of_a_rare_label(seed):
    labels = tagged(seed)
    counts = np.array([labels[rows].sum(0) for rows in rows_tested(call("splits", {"cv": FOLDS, "y": labels}))])
    assert counts[:, -1].tolist() == [1] * 5
    assert counts.min() > 0


def test_multilabel_rows_in_a_search_and_as_lists_of_names(server):
    labels, X = tagged(0), np.random.default_rng(0).normal(size=(300, 2))
    names = [[f"tag{column}" for column in np.flatnonzero(row)] for row in labels]
    for cv in (FOLDS, *(each | {"random_state": 0} for each in HOLD_OUTS)):
        assert server.post("/splits", {"cv": cv, "y": names}) == server.post("/splits", plain({"cv": cv, "y": labels}))
    body = {"X": X, "y": labels, "cv": FOLDS, "estimator": {"name": "DecisionTreeClassifier"}, "scoring": "roc_auc"}
    assert np.isfinite(fold_scores(server.search(plain(body)), "roc_auc")).all()


@pytest.mark.parametrize(
    ("body", "pointer", "words"),
    [
        ({"cv": FOLDS | {"n_bins": 3}, "y": ["a", "b"] * 9}, "/cv/n_bins", "no effect"),
        ({"cv": {"strategy": "kfold", "n_bins": 3}, "y": AMOUNTS}, "/cv/n_bins", "no effect"),
        ({"cv": {"strategy": "train_test", "n_bins": 3}, "y": AMOUNTS}, "/cv/n_bins", "stratify"),
        ({"cv": FOLDS | {"n_bins": 50}, "y": AMOUNTS}, "/cv/n_bins", "fewer bins"),
        ({"cv": HOLD_OUTS[0] | {"test_size": 3}, "y": AMOUNTS}, "/cv", "n_bins"),
        ({"cv": FOLDS, "y": AMOUNTS.reshape(-1, 2)}, "/y/0/0", "Several numeric targets"),
    ],
)
def test_refusals(server, body, pointer, words):
    fault = server.post("/splits", plain(body), 422)["errors"][0]
    assert fault["pointer"] == pointer
    assert words in fault["detail"]
