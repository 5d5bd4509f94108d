"""Every estimator, preprocessor and scorer name against GridSearchCV, over HTTP."""

from functools import partial

import numpy as np
import pytest
import skops.io
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.datasets import make_classification, make_multilabel_classification, make_regression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators
from xgboost import XGBClassifier, XGBRegressor

from scorewell.services.estimators.table import ESTIMATORS, PREPROCESSORS
from scorewell.services.training.scoring import SCORES
from tests.helpers import close, fold_scores, peer_scores, plain

CLASSES = dict(all_estimators()) | {
    "LGBMClassifier": partial(LGBMClassifier, verbose=-1, n_jobs=1),
    "LGBMRegressor": partial(LGBMRegressor, verbose=-1, n_jobs=1),
    "XGBClassifier": partial(XGBClassifier, n_jobs=1),
    "XGBRegressor": partial(XGBRegressor, n_jobs=1),
}
SEED = 3


def both(stem, grid):
    return {f"{stem}Classifier": grid, f"{stem}Regressor": grid}


GRIDS = {
    "DummyClassifier": {"strategy": ["prior", "stratified"]},
    "DummyRegressor": {"strategy": ["mean", "median"]},
    "LinearRegression": {"fit_intercept": [True, False]},
    "LogisticRegression": {"C": [0.01, 1]},
    "RidgeClassifier": {"alpha": [1, 100]},
    "Ridge": {"alpha": [0, 0.1, 10], "fit_intercept": [True, False]},
    "Lasso": {"alpha": [0.01, 0.1]},
    "ElasticNet": {"alpha": [0.01], "l1_ratio": [0.2, 1]},
    **both("SGD", {"alpha": [0.001, 0.1]}),
    "SVC": {"C": [0.1, 10], "kernel": ["rbf", "linear"]},
    "SVR": {"C": [0.1, 10], "epsilon": [0.1, 0.5]},
    "LinearSVC": {"C": [0.01, 1]},
    "LinearSVR": {"C": [0.01, 1]},
    **both("KNeighbors", {"n_neighbors": [1, 4, 50], "weights": ["uniform", "distance"]}),
    "GaussianNB": {"var_smoothing": [1e-9, 0.5]},
    "MultinomialNB": {"alpha": [0.1, 10]},
    "ComplementNB": {"alpha": [0.1, 10]},
    "BernoulliNB": {"binarize": [0.4, 0.6]},
    "LinearDiscriminantAnalysis": {"solver": ["lsqr"], "shrinkage": [None, "auto", 0.5]},
    **both("DecisionTree", {"max_depth": [2, None], "max_features": [2, 0.9]}),
    **both("RandomForest", {"n_estimators": [2, 5], "max_depth": [2, None]}),
    **both("ExtraTrees", {"n_estimators": [2, 5]}),
    **both("GradientBoosting", {"n_estimators": [2, 5], "subsample": [0.7, 1.0]}),
    **both("HistGradientBoosting", {"max_iter": [2, 5]}),
    **both("AdaBoost", {"n_estimators": [2, 5]}),
    **both("LGBM", {"n_estimators": [2, 5], "min_child_samples": [3], "colsample_bytree": [0.6, 1.0]}),
    **both("XGB", {"n_estimators": [2, 5], "subsample": [0.7, 1.0]}),
    **both("MLP", {"hidden_layer_sizes": [(4,), (3, 3)], "max_iter": [15]}),
    "OneVsRestClassifier": {"estimator__C": [0.01, 1]},
    "KMeans": {"n_clusters": [2, 3]},
    "StandardScaler": {"with_std": [True, False]},
    "MinMaxScaler": {"feature_range": [(0, 1), (-5, 5)]},
    "MaxAbsScaler": {"clip": [True, False]},
    "RobustScaler": {"quantile_range": [(25, 75), (10, 90)]},
    "SimpleImputer": {"strategy": ["mean", "median"]},
    "Normalizer": {"norm": ["l1", "l2"]},
    "Binarizer": {"threshold": [0.3, 0.5]},
    "PCA": {"n_components": [1, 3, 0.9]},
    "PolynomialFeatures": {"degree": [1, 2]},
    "SelectKBest": {"k": [1, "all"]},
}


def data(kind):
    if kind in ("regression", "regressor"):
        X, y = make_regression(90, 5, noise=20, random_state=0)
        return X, 5 + y / y.std()
    if kind == "multilabel":
        return make_multilabel_classification(90, 6, n_classes=3, random_state=0)
    n_classes = 2 if kind == "binary" else 3
    X, y = make_classification(90, 5, n_informative=3, n_classes=n_classes, flip_y=0.25, random_state=0)
    return (X - X.min(0)) / np.ptp(X, axis=0), y


def seeded(name, **params):
    model = CLASSES[name](**params)
    return model.set_params(random_state=SEED) if "random_state" in model.get_params(deep=False) else model


def check(server, X, y, body, peer, grid, scoring):
    job = server.search(
        plain({"X": X, "y": y, "param_grid": grid, "scoring": scoring, "cv": 3, "random_state": SEED} | body)
    )
    expected = GridSearchCV(peer, grid, scoring=scoring, cv=3, refit=scoring[0], error_score="raise").fit(X, y)
    for name in scoring:
        assert fold_scores(job, name) == close(peer_scores(expected, name)), name
    assert [c["params"] for c in job["result"]["candidates"]] == plain(expected.cv_results_["params"])
    assert job["result"]["best_score"] == close(expected.best_score_)
    return job, expected


def test_every_step_has_an_oracle():
    assert GRIDS.keys() == ESTIMATORS.keys() | PREPROCESSORS.keys()


@pytest.mark.parametrize("name", [*ESTIMATORS, *PREPROCESSORS])
def test_equals_grid_search_and_gives_a_model_that_loads(server, name):
    role = ESTIMATORS[name].role if name in ESTIMATORS else "classifier"
    X, y = data(role)
    grid, body = GRIDS[name], {"estimator": {"name": name}}
    scoring = {"classifier": ["f1_macro", "average_precision"], "regressor": ["r2"], "clusterer": ["v_measure_score"]}[
        role
    ]
    if name in PREPROCESSORS:
        grid = {f"{name.lower()}__{key}": values for key, values in grid.items()}
        body = {"preprocessing": [{"name": name}], "estimator": {"name": "LogisticRegression"}}
        peer = make_pipeline(seeded(name), seeded("LogisticRegression"))
    elif name == "OneVsRestClassifier":
        body["estimator"]["params"] = {"estimator": {"name": "LogisticRegression"}}
        peer = CLASSES[name](LogisticRegression())
    else:
        peer = seeded(name)
    job, expected = check(server, X, y, body, peer, grid, scoring)

    best = expected.cv_results_["params"][job["result"]["best_index"]]
    predictions = clone(peer).set_params(**best).fit(X, y).predict(X[:20])
    assert server.post(f"/search/{job['id']}/predict", {"X": X[:20].tolist()})["y_pred"] == close(list(predictions))
    packed = server.http.get(f"/search/{job['id']}/model").content
    types = skops.io.get_untrusted_types(data=packed)
    libraries = "sklearn", "numpy", "scipy", "lightgbm", "xgboost", "collections", "builtins"
    assert all(kind.partition(".")[0] in libraries for kind in types)
    assert skops.io.loads(packed, trusted=types).predict(X[:20]) == close(predictions)


@pytest.mark.parametrize(
    ("task", "estimator", "grid"),
    [
        ("binary", "LogisticRegression", {"C": [1, 30]}),
        ("multiclass", "LogisticRegression", {"C": [1, 30]}),
        ("multilabel", "RandomForestClassifier", {"n_estimators": [3, 6]}),
        ("regression", "Ridge", {"alpha": [1, 30]}),
        ("clustering", "KMeans", {"n_clusters": [2, 4]}),
    ],
)
def test_every_scorer_name_equals_scikit_learns(server, task, estimator, grid):
    scoring = [name for name in get_scorer_names() if task in SCORES[name].tasks]
    if task == "binary":
        # With two classes every model has both among its top two, so the service refuses it.
        scoring.remove("top_k_accuracy")
    if task == "multilabel":
        # scikit-learn's scorers cannot read a forest's list of probabilities for these.
        scoring = [name for name in scoring if "ovr" not in name]
    check(server, *data(task), {"estimator": {"name": estimator}}, seeded(estimator), grid, scoring)
