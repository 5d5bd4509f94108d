"""Every way of sharing a fit against separate fits, on data made to trip it: ties, duplicates and weights."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier

from scorewell.services.estimators.inputs import TrainingSet
from scorewell.services.estimators.table import ESTIMATORS, build
from scorewell.services.search.sharing import shared_groups
from scorewell.services.training.orders import Member
from tests.helpers import close

SIZES = [{"n_estimators": n} for n in (3, 1, 9)]
BALANCED = {"class_weight": "balanced"}
# For each estimator's stem: the candidates' differences, and settings that they may have in common.
ORACLES = {
    "RandomForest": (SIZES, [{}, {"max_samples": 0.5}, {"class_weight": "balanced_subsample"}, BALANCED]),
    "ExtraTrees": (SIZES, [{}, {"bootstrap": True}]),
    "GradientBoosting": (SIZES, [{}, {"subsample": 0.6, "max_features": 2}, {"n_iter_no_change": 1, "tol": 0.02}]),
    "LGBM": (SIZES, [{"min_child_samples": 3}, {"min_child_samples": 3, "subsample": 0.6, "subsample_freq": 1}]),
    "XGB": (SIZES, [{}, {"subsample": 0.6, "colsample_bytree": 0.5}]),
    "AdaBoost": (SIZES, [{}, {"learning_rate": 0.3}]),
    "HistGradientBoosting": (
        [{"max_iter": n} for n in (3, 1, 9)],
        [{"min_samples_leaf": 3}, {"max_features": 0.5}, {"early_stopping": True, "n_iter_no_change": 1}, BALANCED],
    ),
    "KNeighbors": (
        [{"n_neighbors": k, "weights": weights} for k in (1, 2, 7, 29, 45) for weights in ("uniform", "distance")],
        [{}, {"algorithm": "brute"}, {"algorithm": "ball_tree"}, {"p": 1}, {"metric": "chebyshev"}],
    ),
    "Ridge": ([{"alpha": alpha} for alpha in (1e-4, 1, 500)], [{}, {"solver": "svd"}, {"fit_intercept": False}]),
    "SVC": ([{"C": c} for c in (0.1, 1, 50)], [{}, {"gamma": "auto"}, {"gamma": 0.3}, BALANCED]),
    "SVR": ([{"C": c, "epsilon": c / 100} for c in (0.1, 1, 50)], [{}, {"gamma": 0.3}]),
}


SHARING = [name for name, entry in ESTIMATORS.items() if entry.shared_parameters(entry.defaults)]


def groups_of(specs):
    groups = shared_groups(Member(number, [spec]) for number, spec in enumerate(specs))
    return [[member.number for member in group] for group in groups]


def stem(name):
    return name.removesuffix("Classifier").removesuffix("Regressor")


def test_every_sharing_has_an_oracle():
    assert {stem(name) for name in SHARING} == ORACLES.keys()


@pytest.mark.parametrize("name", SHARING)
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), data=st.data())
def test_equals_separate_fits(name, seed, data):
    rng, (differences, commons) = np.random.default_rng(seed), ORACLES[stem(name)]
    known = build({"name": name, "params": {}}).get_params()
    common = data.draw(st.sampled_from([c for c in commons if c.keys() <= known.keys()]))
    common = common | ({"random_state": seed} if "random_state" in known else {})
    specs = [{"name": name, "params": common | difference} for difference in differences]
    assert len(groups_of(specs)) == 1

    X = rng.normal(size=(90, data.draw(st.sampled_from([3, 20]))))
    X = data.draw(st.sampled_from([X, X.round(), X.round(1)[rng.integers(0, 30, 90)]]))
    models, y = [build(spec) for spec in specs], X[:, 0] + rng.normal(size=90)
    if is_classifier(models[0]):
        y = np.digitize(y, np.quantile(y, data.draw(st.sampled_from([[0.4], [0.3, 0.6]]))))
    weight = rng.integers(1, 4, 60) / 2 if "Neighbors" not in name and data.draw(st.booleans()) else None
    training, new = TrainingSet(X[:60], y[:60], weight), X[60:]
    apart = [ESTIMATORS[name].fit(clone(model), training) for model in models]
    for shared, alone in zip(ESTIMATORS[name].fit_shared(models, training), apart, strict=True):
        for method in ("predict", "predict_proba", "decision_function"):
            assert hasattr(shared, method) == hasattr(alone, method)
            for rows in (new, training.features) if hasattr(alone, method) else ():
                assert getattr(shared, method)(rows) == close(getattr(alone, method)(rows))


@pytest.mark.parametrize(
    ("name", "params", "varying"),
    [
        ("Ridge", {"solver": "sag"}, "alpha"),
        ("Ridge", {"positive": True}, "alpha"),
        ("KNeighborsRegressor", {"metric": "cosine"}, "n_neighbors"),
        ("SVC", {"kernel": "poly"}, "C"),
        ("SVC", {"probability": True}, "C"),
        ("RandomForestClassifier", {}, "max_depth"),
    ],
)
def test_what_is_not_exact_is_fitted_apart(name, params, varying):
    assert groups_of([{"name": name, "params": params | {varying: value}} for value in (1, 2)]) == [[0], [1]]


def test_two_estimators_with_the_same_parameters_share_no_fit():
    names = "RandomForestClassifier", "GradientBoostingClassifier", "RandomForestClassifier"
    assert groups_of([{"name": name, "params": {"n_estimators": 5}} for name in names]) == [[0, 2], [1]]
