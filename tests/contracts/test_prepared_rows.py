"""Candidates that use rows which an earlier one checked, centred or binned, against scikit-learn's own fits."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ParameterSampler
from threadpoolctl import threadpool_limits

from scorewell.services.estimators.entry import Entry
from scorewell.services.estimators.inputs import TrainingSet
from scorewell.services.estimators.kept import Kept
from scorewell.services.estimators.table import ESTIMATORS, build

LASSO = {
    "alpha": [0, 1e-9, 1e-4, 0.01, 0.3, 50],
    "fit_intercept": [True, False],
    "positive": [False, False, True],
    "selection": ["cyclic", "random"],
    "tol": [1e-4, 1e-4, 1e-7, 0],
    "max_iter": [3, 1000],
    "precompute": [False, False, False, True],
}
BOOSTING = {
    "max_iter": [4],
    "learning_rate": [0.1, 0.5],
    "min_samples_leaf": [2, 5],
    "max_features": [0.5, 1.0],
    "max_bins": [4, 255],
    "early_stopping": [False, True],
    "validation_fraction": [0.2, 0.4, None],
    "scoring": ["loss", None],
}
GRIDS = {
    "Lasso": LASSO,
    "ElasticNet": LASSO | {"l1_ratio": [0, 0.3, 1]},
    "LogisticRegression": {
        "C": [0.01, 1, 1000, "inf"],
        "solver": ["lbfgs", "lbfgs", "newton-cg", "newton-cholesky", "saga"],
        "fit_intercept": [True, False],
        "class_weight": [None, "balanced"],
        "tol": [1e-4, 1e-2],
        "max_iter": [3, 30],
    },
    "HistGradientBoostingClassifier": BOOSTING | {"class_weight": [None, "balanced"]},
    "HistGradientBoostingRegressor": BOOSTING | {"loss": ["squared_error", "absolute_error"]},
}
AWKWARD = {
    "plain": lambda X: X,
    "ties": np.round,
    "copies and a constant": lambda X: np.column_stack([X, X[:, 0], X[:, 0] + X[:, 1], np.full(len(X), 0.1)]),
    "correlated": lambda X: X[:, :1] + X / 100,
    "unscaled": lambda X: X * np.logspace(-3, 9, X.shape[1]),
    "far from zero": lambda X: X + 1e9,
    "single precision": lambda X: X.astype(np.float32),
    "by column": np.asfortranarray,
}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """As in a worker."""
    with threadpool_limits(1):
        yield


def fitted(fit, *arguments):
    """The model, and whether it converged."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = fit(*arguments)
    return model, not any(warning.category is ConvergenceWarning for warning in caught)


def test_every_entry_that_prepares_rows_is_covered():
    assert {name for name, entry in ESTIMATORS.items() if type(entry).fit_fold is not Entry.fit_fold} == GRIDS.keys()


@pytest.mark.parametrize("name", GRIDS)
@given(seed=st.integers(0, 10**6), kind=st.sampled_from(list(AWKWARD)))
def test_equals_plain_fits(name, seed, kind):
    rng, is_boosting = np.random.default_rng(seed), name.startswith("Hist")
    X = rng.normal(size=(90, 3 if is_boosting else rng.choice([3, 20, 55, 100])))
    y = X[:, 0] - X[:, 1] + rng.choice([0, 1]) * rng.normal(size=90)
    if is_classifier(ESTIMATORS[name].cls()):
        y = np.array(["a", "b", "c"])[np.digitize(y, np.quantile(y, [0.4, 0.7][: rng.integers(1, 3)]))]
    X = AWKWARD[kind](X)
    if is_boosting:
        X[rng.random(X.shape) < 0.05] = np.nan
    elif rng.random() < 0.2:
        X = sparse.csr_array(X)
    weight = rng.integers(0, 4, 60) / 2 if rng.random() < 0.4 else None
    training = TrainingSet(X[:60].copy(), y[:60], weight)
    for params in ParameterSampler(GRIDS[name], 4, random_state=seed):
        spec = {"name": name, "params": params | {"random_state": int(rng.integers(2))}}
        ours, ours_converged = fitted(ESTIMATORS[name].fit_fold, build(spec), training)
        theirs, theirs_converged = fitted(build(spec).fit, X[:60].copy(), y[:60], weight)
        assert ours_converged == theirs_converged
        if is_classifier(theirs):
            assert np.array_equal(ours.predict(X[60:]), theirs.predict(X[60:]))
            assert np.array_equal(ours.predict_proba(X[60:]), theirs.predict_proba(X[60:]))
        else:
            assert ours.predict(X[60:]) == pytest.approx(theirs.predict(X[60:]), rel=1e-10, abs=1e-10)


@pytest.mark.parametrize("name", ["Lasso", "LogisticRegression"])
def test_rows_that_a_preprocessor_spoilt_fail_every_candidate(name):
    training = TrainingSet(np.array([[0.0], [np.inf]]), np.array([0, 1]), None)
    for _ in range(2):
        with pytest.raises(ValueError, match="contains infinity"):
            ESTIMATORS[name].fit_fold(build({"name": name, "params": {}}), training)


def test_bins_are_found_once_for_candidates_that_differ_only_in_their_trees():
    rng, name = np.random.default_rng(0), "HistGradientBoostingRegressor"
    training = TrainingSet(rng.normal(size=(50, 2)), rng.normal(size=50), None)
    specs = [{"max_depth": 2}, {"learning_rate": 0.5}, {"max_bins": 8}]
    models = [build({"name": name, "params": params | {"max_iter": 2, "random_state": 0}}) for params in specs]
    first, second, third = (ESTIMATORS[name].fit_fold(model, training)._bin_mapper for model in models)
    assert first is second
    assert first is not third
    assert training.n_derived_bytes == 2 * training.features.size


def test_a_kept_value_that_grew_in_use_counts_with_its_new_size():
    kept = Kept(sum)
    kept.get("first", list, 2**25).append(2**26)
    kept.get("second", list, 2**25)
    assert kept.get("first", list, 2**25) == []
