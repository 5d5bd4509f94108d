"""`calibrate`, against `CalibratedClassifierCV(ensemble=False)` on the same folds."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC

import scorewell
from scorewell_client import Client
from tests.helpers import QUICK, close, plain


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


def rows(n_classes=2, n_rows=400):
    X, y = make_classification(n_rows, 10, n_informative=3, n_redundant=6, n_classes=n_classes, random_state=0)
    return X, np.array(["ant", "bee", "cat"])[y]


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("estimator", "is_weighted"),
    [
        (GaussianNB(), True),
        (LinearSVC(random_state=0), False),
        (LogisticRegression(), True),
        (SVC(), False),
        (KNeighborsClassifier(), False),
        (RandomForestClassifier(5, random_state=0), False),
    ],
    ids=str,
)
def test_predict_and_the_model_equal_scikit_learns(client, estimator, is_weighted, n_classes, method):
    X, y = rows(n_classes)
    weight = np.random.default_rng(0).choice([0, 0.5, 3], len(y)) if is_weighted else None
    job = client.search(X=X, y=y, estimator=estimator, sample_weight=weight, calibrate=method)
    peer = CalibratedClassifierCV(estimator, method=method, ensemble=False).fit(X, y, sample_weight=weight)
    new = X[:50] + 0.3
    reply, model = job.predict(new), job.model()
    assert np.array(reply["y_score"]) == close(peer.predict_proba(new), 1e-6)
    assert reply["y_pred"] == peer.predict(new).tolist()
    assert isinstance(model[-1], CalibratedClassifierCV)
    assert model.predict_proba(new) == close(peer.predict_proba(new), 1e-6)


@pytest.mark.parametrize("pos_label", ["ant", "bee"])
def test_each_fold_is_calibrated_by_the_others(pos_label):
    X, y = rows()
    grid = {"var_smoothing": [1e-9, 100]}
    job = scorewell.search(X=X, y=y, estimator=GaussianNB(), param_grid=grid, calibrate="isotonic", pos_label=pos_label)
    raw = cross_val_predict(GaussianNB(**job.best_params), X, y, method="predict_proba")[:, 1]
    of_bee = np.empty(len(y))
    for others, fold in StratifiedKFold().split(X, y):
        of_bee[fold] = IsotonicRegression(out_of_bounds="clip").fit(raw[others], y[others] == "bee").predict(raw[fold])
    predictions = job.predictions()
    assert np.array(predictions["y_score"]) == close(of_bee if pos_label == "bee" else 1 - of_bee)
    assert predictions["y_pred"] == np.where(of_bee > 0.5, "bee", "ant").tolist()


@pytest.mark.parametrize(
    "cv",
    [{"strategy": "train_test", "test_size": 0.4}, {"strategy": "time_series"}, {"strategy": "kfold", "n_splits": 25}],
    ids=str,
)
def test_any_splitter_gives_better_probabilities(client, cv):
    X, y = rows(n_rows=3000)
    # Copies of the columns make naive Bayes far too sure.
    fields = {"X": np.tile(X, 3), "y": y == "bee", "estimator": GaussianNB(), "cv": cv, "random_state": 0}
    losses = []
    for option in ({"return_predictions": True}, {"calibrate": "sigmoid"}):
        predictions = client.search(**fields, **option).predictions()
        losses.append(brier_score_loss(predictions["y_true"], predictions["y_score"]))
    assert losses[1] < 0.95 * losses[0]


@pytest.mark.parametrize("name", ["LGBMClassifier", "XGBClassifier", "HistGradientBoostingClassifier"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_boosting_on_a_table_is_calibrated_as_its_folds_were(client, name, n_classes):
    X, y = rows(n_classes, 1000)
    table = pd.DataFrame(X).add_prefix("x").assign(kind=np.where(X[:, 0] > 0, "high", "low"))
    params = {"max_iter": 20} if name.startswith("Hist") else {"n_estimators": 20, "early_stopping_rounds": 5}
    fields = {"estimator": {"name": name, "params": params}, "calibrate": "sigmoid", "importance": True}
    job = client.search(data=table.assign(y=y), y="y", random_state=0, **fields)
    scores = np.array(job.predict(table)["y_score"])
    assert job.model().predict_proba(table) == close(scores, 1e-6)
    assert np.abs(scores - job.predictions()["y_score"]).mean() < 0.08


def test_the_calibrated_model_takes_what_pandas_reads_from_the_training_file(client):
    X, y = rows()
    lines = [f"{a if row else ' '}, {'high' if b > 0 else 'low'},{y[row]}" for row, (a, b) in enumerate(X[:, :2])]
    file = "\n".join(["a,kind,y", *lines]).encode()
    job = client.search(data=file, y="y", estimator=LogisticRegression(), calibrate="sigmoid")
    scores = np.array(client.predict(job["id"], data=file)["y_score"])
    assert job.model().predict_proba(pd.read_csv(io.BytesIO(file))) == close(scores)


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"estimator": {"name": "Ridge"}}, "needs a classifier"),
        ({"estimator": {"name": "KMeans"}}, "needs a classifier"),
        ({"estimator": {"name": "RandomForestClassifier"}, "y": [[0, 1], [1, 1], [1, 0]] * 100}, "one class a row"),
        ({"y": [2] * 10 + [0, 1] * 145, "cv": {"strategy": "time_series"}}, "lack the class 2"),
    ],
)
def test_it_is_refused_where_it_has_no_meaning(server, fields, why):
    problem = server.post("/search", plain(QUICK | fields | {"calibrate": "sigmoid"}), 422)
    assert problem["errors"][0]["pointer"] == "/calibrate"
    assert why in problem["detail"]
