"""`import scorewell` beside the same scikit-learn calls, in one process whose allocator is left as it is."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import scorewell
from benchmarks import data, hand_written
from benchmarks.search import classes
from benchmarks.timing import heading, ratio_row, side_by_side
from tests.helpers import fold_scores, peer_scores

# Rows, rounds, and calls in a round.
SIZES = ((100, 9, 30), (10_000, 9, 10), (1_000_000, 5, 1))
FORMS = {"numpy": np.asarray, "pandas": pd.Series, "lists": np.ndarray.tolist}
SEARCHES = {
    "Forest, 4 sizes": (RandomForestClassifier(random_state=0), {"n_estimators": [25, 50, 75, 100]}),
    "Scaler and logistic regression, 20 C": (
        make_pipeline(StandardScaler(), LogisticRegression()),
        {"logisticregression__C": np.logspace(-3, 2, 20)},
    ),
}


def bundle_row(name, ours, theirs, rows, rounds, calls):
    ours, theirs = partial(ours, **rows), partial(theirs, SimpleNamespace(**rows))
    found, expected = ours(), theirs()
    for metric, value in expected["metrics"].items():
        assert np.isclose(found["metrics"][metric], value, rtol=1e-9), metric
    assert found.get("confusion_matrix") == expected.get("confusion_matrix")
    assert found.get("curves", {}).keys() == expected.get("curves", {}).keys()
    ratio_row(name, side_by_side(ours, theirs, rounds, calls))


def search_row(name, estimator, grid):
    X, y = classes(2000)
    ours = partial(scorewell.search, lambda *_: None, estimator=estimator, param_grid=grid, X=X, y=y)
    theirs = partial(GridSearchCV(estimator, grid, n_jobs=-1).fit, X, y)
    # This also warms both pools.
    assert np.allclose(fold_scores(ours(), "accuracy"), peer_scores(theirs()), rtol=1e-9)
    ratio_row(f"{name}; GridSearchCV(n_jobs=-1)", side_by_side(ours, theirs, 3))


def main():
    heading("In process", "Work", "Scorewell", "scikit-learn", "Ratio")
    for form, convert in FORMS.items():
        for n, rounds, calls in SIZES:
            rows = {field: convert(array) for field, array in data.binary(n).items()}
            name = f"Binary bundle, {n:,} rows of {form}"
            bundle_row(name, scorewell.classification, hand_written.binary, rows, rounds, calls)
    for n, rounds, calls in SIZES:
        name = f"Regression, {n:,} rows of numpy"
        bundle_row(name, scorewell.regression, hand_written.regression, data.regression(n), rounds, calls)
    for name, (estimator, grid) in SEARCHES.items():
        search_row(name, estimator, grid)
