"""The race, `select` and `estimate`, on searches that run in this process."""

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_classification, make_multilabel_classification, make_regression
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from scorewell.services.search.evidence import Evidence
from scorewell.services.search.leaderboard import Leaderboard
from scorewell.services.search.race import race
from scorewell.services.search.schedule import Schedule
from scorewell.services.training.orders import Fit
from scorewell.services.training.scoring import SCORES
from tests.helpers import close, codes, peer_scores, plain
from tests.search.plans import carry_out, planned, searched, trials

X, Y = make_classification(4000, 8, n_informative=5, flip_y=0.1, random_state=0)
GRID = {"max_depth": [1, 2, 5, 8], "min_samples_leaf": [2, 10, 400]}
TREES = {"X": X, "y": Y, "estimator": {"name": "DecisionTreeClassifier"}, "param_grid": GRID, "random_state": 0}
RACE = TREES | {"strategy": "race", "refit": False}


def statuses(result):
    return [candidate["status"] for candidate in result["candidates"]]


def without_times(result):
    return result | {"candidates": [candidate | {"fit_time": None} for candidate in result["candidates"]]}


@pytest.fixture(scope="module")
def raced():
    return searched(RACE)


def test_it_finds_the_grids_winner_with_the_grids_scores_and_fewer_fits(raced):
    schedule, result = raced
    peer = GridSearchCV(DecisionTreeClassifier(random_state=0), GRID).fit(X, Y)
    assert result["best_params"] == peer.best_params_
    assert result["best_score"] == close(peer.best_score_)
    for candidate, expected in zip(result["candidates"], peer_scores(peer), strict=True):
        n_folds = candidate["dropped"]["n_folds"] if candidate["status"] == "dropped" else 5
        folds = candidate["scores"]["accuracy"]["folds"]
        assert folds[:n_folds] == close(list(expected[:n_folds]))
        assert folds[n_folds:] == [None] * (5 - n_folds)
        assert (candidate["rank"] is None) == (candidate["status"] == "dropped")
    assert sum(len(trial.fits) for trial in schedule.trials) <= 15
    assert "after a screen on" in next(n["message"] for n in result["notes"] if n["code"] == "candidates_dropped")


@settings(max_examples=6)
@given(n_workers=st.integers(2, 12), seed=st.integers(0, 1000))
def test_the_result_depends_neither_on_the_workers_nor_on_the_order_of_their_results(raced, n_workers, seed):
    _, result = searched(RACE, n_workers=n_workers, rng=np.random.default_rng(seed))
    assert without_times(result) == without_times(raced[1])


@pytest.mark.parametrize("n_kept", [1, 7, 12, 14, 18])
def test_it_resumes_from_any_point_to_the_same_result(raced, n_kept):
    search = planned(plain(RACE))
    resumed = Schedule(search.plan, trials(search, raced[0].ledger.new_fits[:n_kept]), [])
    carry_out(resumed, search.data)
    assert without_times(Leaderboard(search.plan, resumed.trials).final_result()[0]) == without_times(raced[1])


def test_on_small_data_it_drops_nothing():
    _, result = searched(RACE | {"X": X[:110], "y": Y[:110]})
    assert set(statuses(result)) == {"finished"}


def test_with_few_groups_it_drops_nothing():
    _, result = searched(RACE | {"groups": np.arange(4000) % 7})
    assert set(statuses(result)) == {"finished"}


@pytest.mark.parametrize(
    "fields",
    [
        {"sample_weight": np.arange(4000) % 4},
        {"groups": np.arange(4000) // 20},
        {"cv": {"strategy": "time_series", "n_splits": 5}},
        {"cv": {"strategy": "repeated_kfold", "n_splits": 3, "n_repeats": 4}},
        {"cv": {"strategy": "shuffle_split", "n_splits": 4}},
        {"cv": 40},
        {"scoring": "brier_score"},
    ],
    ids=lambda fields: str(next(iter(fields.items())))[:50],
)
def test_it_stays_near_the_grid_with_weights_groups_time_and_any_splitter(fields):
    (_, full), (_, result) = searched(RACE | fields | {"strategy": "grid"}), searched(RACE | fields)
    assert statuses(result).count("dropped") >= 6
    assert abs(result["best_score"] - full["best_score"]) < (full["estimate"]["high"] - full["estimate"]["low"]) / 5
    assert full["estimate"]["low"] < result["estimate"]["value"] < full["estimate"]["high"]


def _search_for(task):
    if task == "regression":
        features, y = make_regression(600, 3, noise=10, random_state=0)
        return {"X": features, "y": 10 + y / y.std(), "estimator": {"name": "DecisionTreeRegressor"}}
    if task == "multilabel":
        features, y = make_multilabel_classification(600, 6, n_classes=3, allow_unlabeled=False, random_state=0)
        # Each row has a label and lacks one.
        y[y.all(1), 0] = 0
    else:
        features, y = make_classification(
            600, 6, n_informative=4, n_classes=2 if task == "binary" else 3, random_state=0
        )
    return {"X": features, "y": y, "estimator": {"name": "DecisionTreeClassifier"}}


@pytest.mark.parametrize("name", [name for name in SCORES if not name.startswith("neg_")])
def test_every_score_can_rank_a_race_and_has_an_estimate_around_it(name):
    task = "multiclass" if name == "top_k_accuracy" or SCORES[name].tasks == ("clustering",) else SCORES[name].tasks[0]
    grid = {"param_grid": {"min_samples_leaf": [20, 200]}, "cv": 3}
    schedule, result = searched(RACE | _search_for(task) | grid | {"scoring": name})
    estimate = result["estimate"]
    assert estimate["low"] <= estimate["value"] <= estimate["high"]
    assert estimate["low"] < result["best_score"] + 1e-12 and result["best_score"] < estimate["high"] + 1e-12
    evidence = Evidence.of([schedule.trials[result["best_index"]]], range(3), 1)
    assert np.average(evidence.by_block[0], weights=evidence.weights) == close(result["best_score"], 1e-6)


def test_the_blocks_give_the_standard_error_of_an_accuracy():
    schedule, result = searched(TREES | {"param_grid": None, "cv": {"strategy": "train_test", "test_size": 0.5}})
    error, accuracy = Evidence.of(schedule.trials, [0], 1).standard_errors[0], result["best_score"]
    assert error == pytest.approx(np.sqrt(accuracy * (1 - accuracy) / 2000), rel=0.25)
    assert result["estimate"]["value"] == accuracy


def test_when_all_that_led_fail_those_that_they_beat_get_their_turn(raced):
    search, screens = planned(plain(RACE)), [fit for fit in raced[0].ledger.new_fits if fit.fold == 5]
    (leaders,) = race(search.plan, trials(search, screens)).wanted.values()
    failures = [Fit(number, 0, error="Out of memory.") for number in leaders]
    schedule = carry_out(Schedule(search.plan, trials(search, screens + failures), []), search.data)
    assert [trial.number for trial in schedule.trials if trial.status == "failed"] == sorted(leaders)
    assert any(trial.status == "finished" for trial in schedule.trials)


def test_what_fails_on_a_screen_is_tried_on_all_rows():
    grid = {"n_neighbors": [1, 3, 5, 9, 15, 25, 50, 900], "metric": ["cosine"]}
    schedule, _ = searched(RACE | {"estimator": {"name": "KNeighborsClassifier"}, "param_grid": grid})
    assert schedule.trials[-1].screens[5].error is not None
    assert schedule.trials[-1].fits[0].error is None


@pytest.mark.parametrize("strategy", ["grid", "race"])
def test_one_standard_error_picks_the_simplest_that_is_close(strategy):
    features, y = make_regression(3000, 5, noise=60, random_state=0)
    alphas = [0.01, 0.1, 1, 3, 30]
    body = {"X": features, "y": y, "estimator": {"name": "Lasso"}, "param_grid": {"alpha": alphas}}
    _, full = searched(body)
    _, result = searched(body | {"select": "one_standard_error", "strategy": strategy})
    folds = np.array([candidate["scores"]["r2"]["folds"] for candidate in full["candidates"]])
    best = folds[folds.mean(1).argmax()]
    close_enough = folds.mean(1) >= best.mean() - best.std(ddof=1) / np.sqrt(5)
    assert result["best_params"] == {"alpha": max(np.array(alphas)[close_enough])} != full["best_params"]


@pytest.mark.parametrize("strategy", ["grid", "race"])
@pytest.mark.parametrize(("noise", "winner"), [(10, "GradientBoostingRegressor"), (0.1, "Ridge")])
def test_a_linear_model_must_lead_clearly_where_others_are_preferred(strategy, noise, winner):
    rng = np.random.default_rng(0)
    features = rng.uniform(size=(1000, 1))
    stumps = {"name": "GradientBoostingRegressor", "params": {"max_depth": 1, "n_estimators": 25}}
    body = {"X": features, "y": 10 * features[:, 0] + rng.normal(0, noise, 1000), "strategy": strategy}
    body |= {"estimators": [{"name": "Ridge"}, stumps], "random_state": 0}
    assert searched(body | {"strategy": "grid"})[1]["best_estimator"] == "Ridge"
    assert searched(body | {"select": "prefer_nonlinear"})[1]["best_estimator"] == winner


def test_a_simpler_kind_of_estimator_comes_first():
    estimators = [{"name": "RandomForestClassifier", "params": {"n_estimators": 5}}, {"name": "LogisticRegression"}]
    separable = np.where(Y[:300, None], 9, 0) + X[:300]
    body = {"X": separable, "y": Y[:300], "estimators": estimators, "select": "one_standard_error"}
    assert searched(body)[1]["best_estimator"] == "LogisticRegression"


@pytest.mark.parametrize("strategy", ["grid", "race"])
def test_on_noise_the_estimate_takes_the_flattery_back(strategy):
    grid, results = {"max_depth": [3], "max_features": [2], "random_state": list(range(30))}, []
    for seed in range(8):
        noise = {"X": X[:300], "y": np.random.default_rng(seed).permutation(Y[:300]), "scoring": "roc_auc"}
        results.append(searched(RACE | noise | {"param_grid": grid, "strategy": strategy})[1])
    assert np.mean([result["best_score"] for result in results]) > 0.54
    assert np.mean([result["estimate"]["value"] for result in results]) == pytest.approx(0.5, abs=0.025)
    assert all(result["estimate"]["low"] < 0.5 < result["estimate"]["high"] for result in results)
    assert all("selection_bias" in codes(result) for result in results)


def test_a_flawless_score_is_not_certain():
    _, result = searched({"X": np.where(Y[:60, None], 9, 0) + X[:60], "y": Y[:60], "estimator": {"name": "GaussianNB"}})
    assert result["estimate"]["value"] == 1
    assert 0.9 < result["estimate"]["low"] < 0.95


def test_four_groups_give_no_interval():
    _, result = searched(TREES | {"groups": np.arange(4000) % 4, "cv": 2, "refit": False})
    assert result["estimate"]["low"] is None
    assert "too_little_data" in codes(result)


def test_what_a_fit_stores_does_not_grow_with_the_rows(raced):
    assert max(len(msgspec.json.encode(fit)) for fit in raced[0].ledger.new_fits) < 600


def test_a_leader_that_is_flawless_so_far_does_not_drop_its_equals():
    x = np.random.default_rng(0).uniform(-1, 1, 1000)
    # Only later rows lie beyond 1, where the class changes again.
    x[200::20] = 1.5
    x[np.abs(x) < 0.05] = -0.5
    body = {"X": x[:, None], "y": (x > 0) & (x < 1), "param_grid": {"max_depth": [1, 3]}}
    _, result = searched(RACE | body | {"cv": {"strategy": "kfold"}})
    assert (result["best_params"], result["best_score"]) == ({"max_depth": 3}, 1)
