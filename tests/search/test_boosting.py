"""LightGBM and XGBoost: categories, gaps, early stopping, their parameters, and a machine without them."""

import io
import os

import numpy as np
import pandas as pd
import pytest
import skops.io
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from xgboost import XGBClassifier

from scorewell.services.estimators.holdout import hold_out
from scorewell.services.estimators.inputs import TrainingSet
from scorewell.services.estimators.table import ESTIMATORS
from scorewell_client import Client
from tests.helpers import QUICK, close, fold_scores, peer_scores
from tests.servers import Server

CLASSIFIERS = ["LGBMClassifier", "XGBClassifier"]
_RNG = np.random.default_rng(0)
_TOWN = _RNG.integers(30, size=900)
_SIZE = np.where(_RNG.random(900) < 0.2, np.nan, _RNG.normal(size=900))
TABLE = pd.DataFrame(
    {
        "size": _SIZE,
        "town": [f"town {number:02}" for number in _TOWN],
        "sold": np.where(_TOWN % 3 + np.nan_to_num(_SIZE, nan=1) + _RNG.normal(size=900) > 1.2, "yes", "no"),
    }
)


def on_table(server, **fields):
    with Client(server.url) as client:
        return client.search(data=TABLE, y="sold", scoring="roc_auc", random_state=0, **fields)


def loaded(server, job):
    packed = server.http.get(f"/search/{job['id']}/model").content
    types = skops.io.get_untrusted_types(data=packed)
    assert not [name for name in types if "scorewell" in name]
    return skops.io.loads(packed, trusted=types)


@pytest.mark.parametrize(
    "model",
    [LGBMClassifier(n_estimators=8, verbose=-1, n_jobs=1), XGBClassifier(n_estimators=8, enable_categorical=True)],
)
def test_categories_and_gaps_reach_the_library_as_such(server, model):
    job = on_table(server, estimator=model)
    features = TABLE[["size", "town"]].astype({"town": "category"})
    expected = cross_val_score(model, features, TABLE["sold"] == "yes", scoring="roc_auc")
    assert fold_scores(job, "roc_auc")[0] == close(expected)
    assert [column["treatment"] for column in job["columns"]] == ["number", "category"]


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("params", [{"n_estimators": 8}, {"n_estimators": 5000, "early_stopping_rounds": 3}])
def test_the_model_predicts_the_callers_labels_as_the_server_does(server, name, params):
    job = on_table(server, estimator={"name": name, "params": params})
    rows = pd.read_csv(io.StringIO(TABLE.head(30).to_csv(index=False).replace("town 0", "new ")))
    with Client(server.url) as client:
        served = client.predict(job["id"], rows)
    model = loaded(server, job)
    assert model.predict(rows).tolist() == served["y_pred"]
    assert set(served["y_pred"]) == {"yes", "no"}
    assert job.model().predict_proba(rows) == close(np.array(served["y_score"]))
    assert job["result"]["best_score"] > 0.75


@pytest.mark.parametrize("name", ["LGBMRegressor", "XGBRegressor"])
def test_early_stopping_finds_few_trees_for_noise(server, name):
    noise = {"y": _RNG.normal(size=300).tolist(), "sample_weight": [1, 2, 3] * 100}
    estimator = {"name": name, "params": {"n_estimators": 5000, "early_stopping_rounds": 5}}
    job = server.search(QUICK | noise | {"estimator": estimator, "groups": list(range(30)) * 10})
    assert loaded(server, job)[-1].n_estimators < 30


def test_early_stopping_takes_class_weights(server):
    params = {"early_stopping_rounds": 3, "class_weight": {"yes": 3, "no": 1}}
    job = on_table(
        server,
        estimator={"name": "LGBMClassifier", "params": params},
        param_grid={"class_weight": ["balanced", {"yes": 3}]},
    )
    assert [candidate["error"] for candidate in job["result"]["candidates"]] == [None, None]


def test_a_large_seed_gives_the_librarys_scores(server):
    model, grid = (
        LGBMClassifier(n_estimators=5, colsample_bytree=0.5, random_state=2**32 - 1, verbose=-1),
        {"num_leaves": [4]},
    )
    with Client(server.url) as client:
        job = client.search(X=QUICK["X"], y=QUICK["y"], estimator=model, param_grid=grid)
    assert fold_scores(job, "accuracy") == close(
        peer_scores(GridSearchCV(model, grid).fit(np.array(QUICK["X"]), QUICK["y"]))
    )


@given(seed=st.integers(0, 10**6), kind=st.sampled_from(["rows", "groups", "times"]))
def test_held_out_rows_respect_classes_groups_and_time(seed, kind):
    rng = np.random.default_rng(seed)
    units, classes = rng.integers(40, size=400), np.append(rng.integers(2, size=399), 2)
    training = TrainingSet(units, classes, None, **({} if kind == "rows" else {kind: units}))
    fitted, held = hold_out(training, seed, has_classes=True)
    assert len(fitted.targets) + len(held.targets) == 400
    assert 40 <= len(held.targets) <= 140
    assert set(fitted.targets) == {0, 1, 2}
    # The rare class must be learnt, wherever it stands.
    common = fitted.features[fitted.targets < 2]
    if kind == "groups":
        assert set(common).isdisjoint(held.features)
    if kind == "times":
        assert common.max() < held.features.min()


@pytest.mark.parametrize("name", ["LGBMClassifier", "LGBMRegressor", "XGBClassifier", "XGBRegressor"])
def test_the_listed_defaults_are_the_librarys(name):
    entry, features, y = ESTIMATORS[name], _RNG.normal(size=(200, 4)), _RNG.integers(2, size=200)
    spelt_out, left_out = (entry.build(params, 0).fit(features, y) for params in (entry.defaults, {}))
    method = "predict_proba" if entry.role == "classifier" else "predict"
    assert getattr(spelt_out, method)(features) == close(getattr(left_out, method)(features))


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        ({"name": "LGBMClassifier", "params": {"num_leafs": 4}}, '"num_leaves"'),
        ({"name": "LGBMClassifier", "params": {"output_model": "a file"}}, "Unknown parameter"),
        ({"name": "LGBMClassifier", "params": {"num_leaves": 1}}, "[2, "),
        ({"name": "XGBClassifier", "params": {"subsample": 1.5}}, "(0"),
        ({"name": "XGBClassifier", "params": {"objective": "multi:softprob"}}, "not for 2 classes"),
        ({"name": "XGBClassifier", "params": {"n_jobs": 4}}, "set by the service"),
        ({"name": "XGBClassifier", "params": {"booster": "dart", "early_stopping_rounds": 5}}, "default booster"),
        (
            {
                "name": "AdaBoostClassifier",
                "params": {"estimator": {"name": "LGBMClassifier", "params": {"early_stopping_rounds": 5}}},
            },
            "inside another",
        ),
    ],
)
def test_parameters_are_checked(server, estimator, words):
    assert words in server.post("/search", QUICK | {"estimator": estimator}, 422)["detail"]


@pytest.mark.slow
def test_without_the_libraries_the_rest_works_and_naming_one_gives_the_remedy(tmp_path):
    broken = {"lightgbm": "OSError('libgomp.so.1: cannot open')", "xgboost": "ModuleNotFoundError('No module')"}
    for module, error in broken.items():
        (tmp_path / f"{module}.py").write_text(f"raise {error}")
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    with Server(tmp_path, env={"PYTHONPATH": path}, workers=1) as server:
        assert server.search(QUICK)["result"]["best_score"] > 0.5
        assert "LGBMClassifier" in [entry["name"] for entry in server.get("/catalog")["estimators"]]
        for name, remedy in (("LGBMClassifier", "libgomp1"), ("XGBClassifier", "scorewell[boosting]")):
            assert remedy in server.post("/search", QUICK | {"estimator": {"name": name}}, 422)["detail"]


@pytest.mark.parametrize("seed", range(10))
def test_held_out_groups_are_a_small_share_with_both_classes(seed):
    groups = np.repeat(np.arange(11), [700] + [30] * 10)
    fitted, held = hold_out(TrainingSet(groups, groups % 2, None, groups=groups), seed, has_classes=True)
    assert len(held.targets) <= 250
    assert set(held.targets) == set(fitted.targets) == {0, 1}


def test_rows_without_weight_do_not_validate():
    times = np.arange(1000)
    training = TrainingSet(times, times / 10, (times < 780).astype(float), times=times)
    _, held = hold_out(training, 0, has_classes=False)
    assert held.weight.all() and len(held.weight) == 156
