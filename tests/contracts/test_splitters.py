"""Every entry of the splitter table against scikit-learn, index for index."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import model_selection as sk

from scorewell.services.splits.kinds import SPLITTERS
from tests.helpers import call

SEEDED = {"random_state": 7}
SHUFFLED = {"n_splits": 3, "shuffle": True, **SEEDED}
ORACLES = {
    "train_test": (
        None,
        [{"test_size": 0.3, **SEEDED}, {"train_size": 9, "stratify": True, **SEEDED}, {"shuffle": False}],
    ),
    "kfold": (sk.KFold, [{}, SHUFFLED]),
    "repeated_kfold": (sk.RepeatedKFold, [{"n_splits": 2, "n_repeats": 3, **SEEDED}]),
    "stratified_kfold": (sk.StratifiedKFold, [{"n_splits": 4}, SHUFFLED]),
    "repeated_stratified_kfold": (sk.RepeatedStratifiedKFold, [{"n_repeats": 2, **SEEDED}]),
    "group_kfold": (sk.GroupKFold, [{}, SHUFFLED]),
    "stratified_group_kfold": (sk.StratifiedGroupKFold, [{"n_splits": 2}, SHUFFLED]),
    "shuffle_split": (sk.ShuffleSplit, [SEEDED, {"test_size": 1, "train_size": 0.5, **SEEDED}]),
    "stratified_shuffle_split": (sk.StratifiedShuffleSplit, [{"test_size": 0.4, **SEEDED}]),
    "group_shuffle_split": (sk.GroupShuffleSplit, [SEEDED]),
    "leave_one_out": (sk.LeaveOneOut, [{}]),
    "leave_p_out": (sk.LeavePOut, [{"p": 2}]),
    "leave_one_group_out": (sk.LeaveOneGroupOut, [{}]),
    "leave_p_groups_out": (sk.LeavePGroupsOut, [{"n_groups": 2}]),
    "time_series": (sk.TimeSeriesSplit, [{}, {"n_splits": 3, "gap": 2, "max_train_size": 5, "test_size": 3}]),
    "predefined": (sk.PredefinedSplit, [{"test_fold": [2, -1, 0, 2, 5, 0] * 4}]),
}


def test_every_splitter_has_an_oracle():
    assert ORACLES.keys() == SPLITTERS.keys()


@pytest.mark.parametrize(("name", "params"), [(name, params) for name, (_, all_) in ORACLES.items() for params in all_])
@settings(max_examples=6)
@given(seed=st.integers(0, 1000), values=st.sampled_from([[10, -3, 7, 2, 99, 0], ["b", "a", "Z", "é", "10", "9"]]))
def test_equals_scikit_learn(name, params, seed, values):
    rng = np.random.default_rng(seed)
    y, groups = rng.permutation(values[:3] * 8), rng.permutation(values * 4) if SPLITTERS[name].grouped else None
    if name == "train_test":
        expected = [sk.train_test_split(np.arange(24), **params | {"stratify": y if params.get("stratify") else None})]
    else:
        expected = ORACLES[name][0](**params).split(y, y, groups)
    reply = call("splits", {"cv": {"strategy": name, **params}, "y": y, "groups": groups})
    assert reply["splits"] == [{"train": train.tolist(), "test": test.tolist()} for train, test in expected]
    assert reply["n_splits"] == len(reply["splits"])
