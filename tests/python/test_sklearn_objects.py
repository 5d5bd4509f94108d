"""A GridSearchCV call moves over with equal scores, or is refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn import model_selection as selection
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest, chi2, f_classif
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import f1_score, make_scorer
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, QuantileTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import scorewell
from scorewell.client.sklearn_objects import STRATEGIES, step_form
from scorewell.services.estimators.table import STEPS
from tests.helpers import close, fold_scores, peer_scores

X, Y = make_classification(120, 6, n_informative=4, flip_y=0.1, random_state=0)
X = X - X.min()
# Sorted, these names stand in another order than the classes' names do.
OWN_NAMES = Pipeline([("scale", StandardScaler()), ("reduce", PCA()), ("clf", SVC(cache_size=50))])
SEARCHES = {
    "make_pipeline": (make_pipeline(StandardScaler(), SVC()), {"svc__C": np.logspace(-1, 1, 3)}),
    "own names": (OWN_NAMES, {"clf__C": (0.1, 10), "reduce__n_components": np.arange(2, 5)}),
    "several grids": (OWN_NAMES, [{"clf__kernel": ["linear"]}, {"clf__gamma": [0.1, 1], "scale__with_std": [False]}]),
    "inner pipeline": (
        Pipeline(
            [
                ("pca", make_pipeline(SimpleImputer(), MinMaxScaler((0, 2)), MinMaxScaler())),
                ("nothing", "passthrough"),
                ("best", SelectKBest(chi2, k=3)),
                ("estimator", LogisticRegression(C=np.inf)),
            ]
        ),
        {"best__score_func": [chi2, f_classif], "pca__minmaxscaler-2__feature_range": [(0, 1), (1, 3)]},
    ),
    "one or all": (RandomForestClassifier(5, n_jobs=2, max_features=1, random_state=0), {"max_samples": [1, 1.0]}),
    "weights": (LogisticRegression(), {"class_weight": [None, {np.int64(0): 1, 1.0: 5}], "C": [0.01, np.inf]}),
    "tuples": (MLPClassifier(max_iter=5, random_state=0), {"hidden_layer_sizes": [(3,), (4, 2)]}),
    "inner estimator": (
        AdaBoostClassifier(DecisionTreeClassifier(max_features=1), n_estimators=5, random_state=0),
        {"estimator__max_depth": range(1, 3)},
    ),
}


def assert_same_search(result, peer, rows=X):
    assert fold_scores(result, result["scoring"][0]) == close(peer_scores(peer))
    assert result.best_params == peer.best_params_
    assert result["result"]["best_params"].keys() == peer.best_params_.keys()
    assert result.predict(rows)["y_pred"] == peer.predict(rows).tolist()


@pytest.mark.parametrize("name", SEARCHES)
def test_grid_searches(api, name):
    estimator, grid = SEARCHES[name]
    arguments = {"estimator": estimator, "param_grid": grid, "scoring": "roc_auc"}
    arguments["cv"] = selection.StratifiedKFold(3, shuffle=True, random_state=1)
    result, peer = api.search(X=X, y=Y, **arguments), selection.GridSearchCV(**arguments).fit(X, Y)
    assert_same_search(result, peer)
    assert result.model().predict(X).tolist() == peer.predict(X).tolist()


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (SVC(), {"C": stats.loguniform(0.1, 10), "gamma": stats.uniform(scale=0.5), "degree": stats.randint(1, 4)}),
        (SVC(), {"C": stats.expon(scale=10), "gamma": stats.uniform(0.1, 0.2), "kernel": ["rbf", "linear"]}),
        (OWN_NAMES, {"clf__C": stats.loguniform(a=0.1, b=10), "reduce__n_components": stats.randint(2, 6)}),
        (OWN_NAMES, {"clf__C": [0.1, 1, 10], "reduce__n_components": [2, 3, 4]}),
    ],
)
def test_randomized_searches(api, estimator, grid):
    result = api.search(estimator=estimator, param_grid=grid, n_iter=4, cv=3, random_state=7, X=X, y=Y)
    peer = selection.RandomizedSearchCV(estimator, grid, n_iter=4, cv=3, random_state=7).fit(X, Y)
    assert [candidate["params"] for candidate in result["result"]["candidates"]] == peer.cv_results_["params"]
    assert_same_search(result, peer)


def test_the_callers_names_come_back(api):
    result = api.search(estimator=OWN_NAMES, param_grid={"clf__C": [1e-3, 0.3, 1]}, X=X, y=Y, cv=None)
    assert list(result.model().named_steps) == ["scale", "reduce", "clf"]
    assert clone(OWN_NAMES).set_params(**result.best_params).fit(X, Y).score(X, Y) == result.model().score(X, Y)
    # The job's request stays as the service got it, so that it can be sent again.
    for text in (str(result["result"]), str(result), result.report(), result.report("text"), result.plot().svg):
        assert "clf__C" in text
        assert "svc__C" not in text
    with pytest.raises(scorewell.Problem) as caught:
        api.search(estimator=OWN_NAMES, param_grid={"clf__C": [1, -1]}, X=X, y=Y)
    assert caught.value.errors[0]["pointer"] == "/param_grid/clf__C/1"


def test_a_job_that_is_fetched_later_has_them_too(client):
    job = client.submit(estimator=OWN_NAMES, param_grid={"clf__C": [1]}, X=X, y=Y)
    assert client.wait(job["id"])["result"]["best_params"] == {"clf__C": 1}


def test_sparse_features(api):
    rows = sparse.csr_matrix(X.round() * (X > 4))
    estimator, grid = make_pipeline(StandardScaler(with_mean=False), MultinomialNB()), {"multinomialnb__alpha": [1, 50]}
    peer = selection.GridSearchCV(estimator, grid).fit(rows, Y)
    assert_same_search(api.search(estimator=estimator, param_grid=grid, X=rows, y=Y), peer, rows)
    with pytest.raises(scorewell.Problem, match=r"/X: A sparse matrix is made dense.*max_cells"):
        api.search(estimator=estimator, X=sparse.csr_array((10**5, 10**5)), y=Y)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_dummies_are_numbers(api, frame):
    rows, grid = frame({"high": X[:, 0] > X[:, 0].mean(), "x": X[:, 1]}), {"C": [0.01, 1]}
    result = api.search(estimator=LogisticRegression(), param_grid=grid, X=rows, y=Y, scoring="neg_log_loss")
    peer = selection.GridSearchCV(LogisticRegression(), grid, scoring="neg_log_loss").fit(rows, Y)
    assert_same_search(result, peer, rows)
    assert result.model().predict(rows).tolist() == peer.predict(rows).tolist()


def test_a_frame_without_names_is_a_matrix(api):
    rows, grid = pd.DataFrame(X, np.arange(120) + 1), {"C": [0.01, 1]}
    result = api.search(estimator=SVC(), param_grid=grid, X=rows, y=pd.Series(Y, rows.index)[::-1])
    peer = selection.GridSearchCV(SVC(), grid).fit(rows, Y)
    assert_same_search(result, peer, rows)
    assert result.model().predict(rows).tolist() == peer.predict(X).tolist()


def test_default_parameters_are_left_out():
    for name in STEPS.keys() - {"OneVsRestClassifier"}:
        assert step_form(STEPS[name].cls(), "") == {"name": name, "params": {}}


SPLITTER_ARGUMENTS = {
    "KFold": {"n_splits": 3, "shuffle": True, "random_state": np.int64(2)},
    "LeavePOut": {"p": 2},
    "LeavePGroupsOut": {"n_groups": 2},
    "TimeSeriesSplit": {"n_splits": 2, "gap": 1, "test_size": 3},
    "PredefinedSplit": {"test_fold": np.arange(20) % 3 - 1},
}


@pytest.mark.parametrize("name", STRATEGIES)
def test_splitters(api, name):
    is_random = "Shuffle" in name or "Repeated" in name
    splitter = getattr(selection, name)(**SPLITTER_ARGUMENTS.get(name, {"random_state": 1} if is_random else {}))
    y, groups = np.arange(20) % 2, np.arange(20) // 3 if "Group" in name else None
    expected = [{"train": train.tolist(), "test": test.tolist()} for train, test in splitter.split(y, y, groups)]
    assert api.splits(splitter, y=y, groups=groups)["splits"] == expected


class Tuned(SVC):
    pass


class Folds(selection.KFold):
    pass


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimator": Tuned()}, "/estimator: Tuned .* subclass"),
        ({"estimator": SVC}, r"as in SVC\(\)"),
        ({"estimator": LogisticRegressionCV()}, 'Unknown name "LogisticRegressionCV"'),
        ({"estimator": make_pipeline(QuantileTransformer(), SVC())}, "/preprocessing/0/name.*QuantileTransformer"),
        ({"estimator": make_pipeline(SimpleImputer(missing_values=0), SVC())}, "missing_values"),
        ({"estimator": KNeighborsClassifier(weights=np.exp)}, "/estimator/params/weights: A function"),
        ({"estimator": SVC(random_state=np.random.RandomState(0))}, "whole number as the seed"),
        ({"estimator": AdaBoostClassifier(OWN_NAMES)}, "A pipeline cannot be a parameter"),
        ({"estimator": OWN_NAMES, "preprocessing": [PCA()]}, "put these steps into it"),
        ({"estimator": OWN_NAMES, "param_grid": {"svc__C": [1]}}, "those are scale, reduce, clf"),
        ({"estimator": OWN_NAMES, "param_grid": {"clf": [SVC()]}}, "not the step"),
        ({"preprocessing": [SelectKBest(lambda X, y: X[0])]}, "score_func: A function"),
        ({"param_grid": {"C": stats.expon()}}, "needs n_iter"),
        ({"param_grid": {"C": stats.uniform()}}, "needs n_iter"),
        ({"cv": Folds()}, "/cv: Folds"),
        ({"cv": selection.KFold().split(X)}, "PredefinedSplit"),
        ({"scoring": make_scorer(f1_score)}, "Name the scores"),
    ],
)
def test_what_has_no_exact_form_is_refused(arguments, message):
    with pytest.raises(scorewell.Problem, match=message):
        scorewell.search(**{"estimator": SVC(), "X": X, "y": Y} | arguments)
