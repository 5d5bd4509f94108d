"""Leaks that a table gives away, and tables that only look as if they leaked."""

import numpy as np
import pandas as pd
import pytest

from scorewell_client import Client, Problem
from tests.helpers import codes, plain, shared_file

N = 300
RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(RNG.normal(size=(N, 3)), columns=["a", "b", "c"])
CLASSES, AMOUNTS = RNG.integers(0, 2, N), RNG.lognormal(size=N)
PATIENTS = RNG.permutation(np.arange(60).repeat(5))
CLASSIFIER, REGRESSOR = {"name": "DecisionTreeClassifier"}, {"name": "Ridge"}
SHUFFLED = {"strategy": "kfold", "shuffle": True}


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected


@pytest.fixture
def check(client):
    """The codes of a search's notes, where the table has the column y."""

    def check(table, **fields):
        estimator = REGRESSOR if table.y.dtype == float else CLASSIFIER
        data = table.to_csv(index=False).encode()
        return codes(client.dry_run(data=data, y="y", **{"estimator": estimator} | fields))

    return check


@pytest.mark.parametrize(
    ("y", "copy"),
    [
        (CLASSES, CLASSES),
        (CLASSES, CLASSES == 0),
        (CLASSES, np.where(CLASSES, "gone", "here")),
        (CLASSES, np.where(CLASSES, "gone", None)),
        (CLASSES, np.where(NOISE.a > 1, None, np.where(CLASSES, "gone", "here"))),
        (np.array(list("xyz"))[PATIENTS % 3], 10 - PATIENTS % 3),
        (AMOUNTS, AMOUNTS),
        (AMOUNTS, -np.log(AMOUNTS)),
        (AMOUNTS, np.where(NOISE.a > 1, np.nan, (1000 * AMOUNTS).round(1))),
        (np.sort(AMOUNTS), np.sort(AMOUNTS)),
        (PATIENTS % 3 + 0.5, np.array(["low", "mid", "high"])[PATIENTS % 3]),
    ],
)
def test_a_copy_of_the_target_is_refused_until_it_is_excluded_or_named(check, y, copy):
    table = NOISE.assign(twin=copy, y=y)
    with pytest.raises(Problem, match=r'"twin" is a copy of the target.* exclude'):
        check(table)
    assert "feature_equals_target" not in check(table, exclude=["twin"])
    assert "feature_equals_target" in check(table, X=["a", "twin"])
    assert "feature_equals_target" in check(
        table, treat={"twin": "category" if isinstance(copy[0], str | None) else "number"}
    )


def test_inline_records_are_refused_and_a_matrix_gets_a_note(server):
    body = {"y": CLASSES.tolist(), "estimator": CLASSIFIER}
    table = NOISE.assign(twin=1 - CLASSES)
    assert "exclude" in server.post("/search", body | {"X": table.to_dict("records")}, 422)["detail"]
    assert codes(server.post("/search?dry_run=true", body | {"X": table.to_numpy().tolist()})) == {
        "feature_equals_target"
    }


@pytest.mark.parametrize("n_copies", [1, 30], ids=["json", "arrow"])
def test_a_data_frame_as_x_is_refused_at_any_size(client, n_copies):
    X = pd.concat([NOISE.assign(twin=CLASSES == 1)] * n_copies, ignore_index=True)
    request = {"X": X, "y": np.tile(CLASSES, n_copies), "estimator": CLASSIFIER}
    with pytest.raises(Problem, match='"twin" is a copy'):
        client.dry_run(**request)
    assert "feature_equals_target" in codes(client.dry_run(**request, treat={"twin": "category"}))
    assert "feature_equals_target" not in codes(client.dry_run(**request, exclude=["twin"]))


def test_a_copy_of_one_of_several_targets_is_refused(client):
    with pytest.raises(Problem, match='"twin" is a copy'):
        client.dry_run(data=NOISE.assign(twin=2 * NOISE.b), y=["a", "b"], estimator=REGRESSOR)


@pytest.mark.parametrize(
    ("name", "ids", "y"),
    [
        ("patient_id", PATIENTS, CLASSES[PATIENTS]),
        ("patient_id", PATIENTS, (PATIENTS < 30).astype(int)),
        ("patient_id", np.sort(PATIENTS), CLASSES[np.sort(PATIENTS)]),
        ("patient_id", PATIENTS, np.where(np.arange(N) < 2, 1 - CLASSES[PATIENTS], CLASSES[PATIENTS])),
        ("patient_id", [f"P{number}" for number in PATIENTS], AMOUNTS[PATIENTS]),
        ("subject", PATIENTS % 10, PATIENTS % 2),
        ("who", [f"P{number}" for number in PATIENTS], CLASSES[PATIENTS]),
        ("who", PATIENTS, CLASSES[PATIENTS]),
        ("who", PATIENTS, AMOUNTS[PATIENTS]),
    ],
)
def test_a_repeated_id_with_one_target_each_is_refused(check, name, ids, y):
    table = NOISE.assign(**{name: ids}, y=y)
    with pytest.raises(Problem, match=f'Set groups to "{name}"'):
        check(table)
    assert check(table, groups=name) == set()
    assert check(table, X=["a", name]) == set()


def test_an_id_that_is_left_out_gets_a_note(check):
    table = NOISE.assign(patient_id=PATIENTS, y=CLASSES[PATIENTS])
    assert check(table, exclude=["patient_id"]) == {"repeated_id"}
    assert check(table, X=["a", "b"]) == {"repeated_id"}
    assert check(table.assign(y=CLASSES), X=["a", "b"]) == set()


def test_identical_records_of_a_patient_are_refused(check):
    with pytest.raises(Problem, match='Set groups to "patient_id"'):
        check(NOISE.assign(patient_id=np.arange(N), y=CLASSES).iloc[PATIENTS])


def test_times_and_own_folds_pass_where_they_keep_an_id_on_one_side(check):
    table = NOISE.assign(order_id=PATIENTS, y=CLASSES[PATIENTS])
    own = {"cv": {"strategy": "predefined", "test_fold": "fold"}}
    assert check(table.assign(day=pd.to_datetime(PATIENTS, unit="D")), time="day") == set()
    assert check(table.assign(fold=PATIENTS % 3), **own) == set()
    for fields in (own, {"time": "fold", "cv": 2}):
        with pytest.raises(Problem, match="grouped folds"):
            check(table.assign(fold=np.arange(N) % 3), **fields)


def test_the_advice_gives_an_honest_score(client):
    table = pd.DataFrame({"patient_id": PATIENTS, "height": NOISE.a.to_numpy()[PATIENTS], "day": NOISE.b})
    request = {"data": table.assign(y=CLASSES[PATIENTS]), "y": "y", "estimator": CLASSIFIER, "random_state": 0}
    assert client.search(X=["patient_id", "height"], **request)["result"]["best_score"] > 0.9
    assert client.search(groups="patient_id", **request)["result"]["best_score"] < 0.7


@pytest.mark.parametrize(
    "table",
    [
        pytest.param(NOISE.assign(x=CLASSES, y=CLASSES)[:12], id="a tiny table"),
        pytest.param(NOISE.assign(x=np.where(NOISE.a > 2, 1 - CLASSES, CLASSES), y=CLASSES), id="a strong feature"),
        pytest.param(NOISE.assign(age=PATIENTS, y=(PATIENTS > 40).astype(int)), id="a cut-off"),
        pytest.param(NOISE.assign(grade=PATIENTS % 5, y=(PATIENTS % 5 > 2).astype(int)), id="a rule on a grade"),
        pytest.param(NOISE.assign(shop_id=PATIENTS, y=CLASSES), id="an id with mixed labels"),
        pytest.param(NOISE.assign(user_id=np.arange(N) % 280, y=(np.arange(N) // 9 == 9).astype(int)), id="luck"),
        pytest.param(NOISE.assign(day=np.arange(N) + 0.5, y=AMOUNTS.cumsum()), id="a running total"),
        pytest.param(pd.DataFrame({"x": AMOUNTS, "y": 2 * AMOUNTS + 1}), id="a line"),
        pytest.param(NOISE.assign(x=1, y=1.0 * CLASSES), id="a constant"),
    ],
)
def test_what_only_looks_like_a_leak_passes(client, table):
    estimator = REGRESSOR if table.y.dtype == float else CLASSIFIER
    assert client.dry_run(data=table, y="y", estimator=estimator, cv=2)["n_samples"] == len(table)


@pytest.mark.parametrize(
    ("file", "y", "estimator"),
    [
        ("adult.csv", -1, CLASSIFIER),
        ("telco.csv", -1, CLASSIFIER),
        ("pima.csv", -1, CLASSIFIER),
        ("asah.csv", 1, CLASSIFIER),
        ("ames.csv", -1, REGRESSOR),
        ("boston.csv", -1, REGRESSOR),
    ],
)
def test_real_tables_pass_without_a_caution(client, file, y, estimator):
    path = shared_file(file)
    reply = client.dry_run(data=path, y=pd.read_csv(path, nrows=1).columns[y], estimator=estimator)
    assert codes(reply) <= {"similar_labels"}


def test_every_row_twice_gets_a_note_and_is_no_repeated_id(server, check):
    table = NOISE.assign(order_id=np.arange(N), y=CLASSES)
    assert check(pd.concat([table, table])) == {"duplicate_rows"}
    body = {"X": np.tile(NOISE, (2, 1)), "y": np.tile(CLASSES, 2), "estimator": CLASSIFIER}
    assert codes(server.search(plain(body))["result"]) == {"duplicate_rows"}
    assert check(pd.concat([table, table]), groups="order_id") == set()
    assert check((NOISE > 0).assign(y=CLASSES)) == set()
    assert check(pd.concat([table, table])[["a", "y"]]) == {"duplicate_rows"}


def test_rows_sorted_by_a_numeric_target_get_a_note(check):
    table = NOISE.assign(y=np.sort(AMOUNTS)[::-1])
    assert check(table) == {"sorted_by_target"}
    assert "sorted_by_target" not in check(table, cv=SHUFFLED)
    assert check(NOISE.assign(y=AMOUNTS)) == set()


def test_folds_that_ignore_a_trend_in_time_get_a_note(check):
    trend = NOISE.assign(y=np.arange(N) / 50 + NOISE.a)
    dated = trend.assign(date=pd.date_range("2024-01-01", periods=N)).sample(frac=1, random_state=0)
    assert check(trend, cv=SHUFFLED) == {"trend_in_time"}
    assert check(dated) == {"trend_in_time"}
    assert check(dated, time="date") == set()
    assert check(dated.assign(y=AMOUNTS), cv=SHUFFLED) == set()


def test_accuracy_with_rare_positives_gets_a_note(check):
    table = NOISE.assign(y=(PATIENTS < 2).astype(int))
    assert check(table) == {"accuracy_flatters"}
    assert check(table, scoring="average_precision") == set()
