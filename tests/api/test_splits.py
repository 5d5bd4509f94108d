import pytest

from tests.helpers import codes

KFOLD = {"strategy": "kfold", "n_splits": 2}


@pytest.mark.parametrize(
    ("body", "pointer", "words"),
    [
        ({"cv": KFOLD | {"random_state": 1}, "n_samples": 4}, "/cv/random_state", ["shuffle to true", "leave out"]),
        ({"cv": KFOLD, "groups": [1, 1, 2, 2]}, "/groups", ["leak", "group_kfold"]),
        ({"cv": {"strategy": "leave_p_out", "p": 5}, "n_samples": 100}, "/cv", ["75,287,520", "200,000"]),
        ({"cv": {"strategy": "leave_p_out", "p": 10**6}, "n_samples": 2 * 10**6}, "/cv", ["max_splits"]),
        ({"cv": KFOLD, "n_samples": 10**12}, "/n_samples", ["limit"]),
        ({"cv": KFOLD, "n_samples": 10**8}, "/cv", ["max_indices"]),
        ({"cv": {"strategy": "k_fold"}, "n_samples": 9}, "/cv/strategy", ['"kfold"']),
        ({"cv": KFOLD | {"nsplits": 2}, "n_samples": 9}, "/cv/nsplits", ['"n_splits"']),
        ({"cv": KFOLD | {"test_size": 0.2}, "n_samples": 9}, "/cv/test_size", ["no effect"]),
        ({"cv": {"strategy": "time_series", "test_size": 0.2}, "n_samples": 99}, "/cv/test_size", ["fraction"]),
        ({"cv": {"strategy": "leave_p_out"}, "n_samples": 9}, "/cv/p", ["needs p"]),
        ({"cv": {"strategy": "kfold"}, "n_samples": 3}, "/cv", ["n_splits=5"]),
        ({"cv": {"strategy": "stratified_kfold"}, "n_samples": 10}, "/y", ["one class or one number"]),
        ({"cv": {"strategy": "predefined", "test_fold": [0, 0, 0]}}, "/cv", ["empty"]),
        ({"cv": KFOLD, "n_samples": 5, "y": [0, 1, 0, 1]}, "/n_samples", ["5", "4"]),
        ({"cv": {"strategy": "time_series"}, "n_samples": 12, "format": "fold_ids"}, "/format", ["exactly one"]),
    ],
)
def test_refusals(server, body, pointer, words):
    fault = server.post("/splits", body, 422)["errors"][0]
    assert fault["pointer"] == pointer
    assert all(word in fault["detail"] for word in words), fault


def test_notes(server):
    rare = {"cv": {"strategy": "stratified_kfold", "n_splits": 3}, "y": [0] * 6 + [1] * 2}
    assert codes(server.post("/splits", rare)) == {"rare_class"}
    assert codes(server.post("/splits", {"cv": KFOLD, "y": [0, 0, 1, 1]})) == {"class_missing_from_train"}
    assert codes(server.post("/splits", {"cv": KFOLD, "y": [0, 1, 0, 1]})) == set()


def test_the_picked_seed_repeats_the_reply(server):
    first = server.post("/splits", {"cv": {"strategy": "shuffle_split"}, "n_samples": 50})
    assert server.post("/splits", {"cv": first["cv"], "n_samples": 50}) == first


def test_fold_ids(server):
    assert server.post("/splits", {"cv": KFOLD, "n_samples": 5, "format": "fold_ids"})["fold_ids"] == [0, 0, 0, 1, 1]
