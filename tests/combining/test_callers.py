"""The command line, the Python functions and the client put a table together as the server does."""

import json
import subprocess
from datetime import date

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import scorewell
from scorewell.app.cli.arguments import parser
from scorewell.app.cli.table_flags import joins_of
from scorewell.client import Client, Problem
from tests.combining.test_over_http import IN_MARCH, LABELS, LOG, MERGED, N
from tests.helpers import close
from tests.servers import BIN

AUC_IN_MARCH = roc_auc_score(IN_MARCH["y_true"], IN_MARCH["y_score"])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    for number in range(3):
        LOG[80 * number : 80 * (number + 1)].to_csv(tmp_path / f"logs/{number}.csv", index=False)
    LABELS.to_csv(tmp_path / "labels.csv", index=False)
    return tmp_path


def shell(folder, line, code=0):
    done = subprocess.run(f"{BIN}/scorewell {line}", shell=True, cwd=folder, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stdout or done.stderr


def test_the_command_joins_logs_to_labels(folder):
    line = "evaluate classification logs/*.csv --join - --on id --where ts=2026-03-05..2026-03-31 --json < labels.csv"
    reply = json.loads(shell(folder, line))
    assert reply["metrics"]["roc_auc"] == close(AUC_IN_MARCH)
    assert reply["join"] == [{"n_matched": len(IN_MARCH), "n_only_left": 0, "n_only_right": 0}]


def test_the_command_compares_two_models_files(folder):
    LOG[["id"]].assign(y_score=1 - LOG["y_score"])[:9:-1].to_csv(folder / "new.csv", index=False)
    line = "compare 'logs/*.csv' --join labels.csv --join new.csv --as new --on id --score y_score --score new.y_score"
    assert "10 of the request's table" in shell(folder, line, 2)
    reply = json.loads(shell(folder, f"{line} --unmatched skip --metrics roc_auc --json"))
    expected = roc_auc_score(MERGED["y_true"][10:], MERGED["y_score"][10:])
    assert reply["models"]["new.y_score"]["metrics"]["roc_auc"] == close(1 - expected)


def test_the_command_names_the_file_of_a_bad_cell(folder):
    (folder / "logs/3.csv").write_text("id,ts,y_score,model\n1,2026-05-01,0.5,v7\n2,2026-05-01,,v7\n")
    assert 'data row 2 of "logs/3.csv"' in shell(
        folder, "evaluate regression logs/*.csv --y-true id --y-pred y_score", 2
    )


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--on k --join a b", [{"join": ["a", "b"], "on": "k"}]),
        ("--join a --join b --as n --on k", [{"join": ["a"], "on": "k"}, {"join": ["b"], "as": "n", "on": "k"}]),
        (
            "--join a --on k --unmatched skip --join b --on j",
            [{"join": ["a"], "on": "k", "unmatched": "skip"}, {"join": ["b"], "on": "j"}],
        ),
        ("--join a --on k --join b", [{"join": ["a"], "on": "k"}, {"join": ["b"], "on": "k"}]),
    ],
)
def test_each_flag_finds_its_join(flags, expected):
    assert joins_of(parser().parse_args(["compare", "x", *flags.split()]).join_flags) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("my age >= 30", {"column": "my age", "min": "30"}),
        ("p<=0.5", {"column": "p", "max": "0.5"}),
        ("p=0.1..0.5", {"column": "p", "min": "0.1", "max": "0.5"}),
        ("ts=..2026-03-01", {"column": "ts", "min": None, "max": "2026-03-01"}),
        ("m==v7, a=b", {"column": "m", "in": ["v7", "a=b"]}),
    ],
)
def test_the_forms_of_a_condition(text, expected):
    assert parser().parse_args(["compare", "--where", text]).where == [expected]


@pytest.mark.parametrize("text", ["age>30", "m!=v7", "ts=..", "=1", "m="])
def test_other_forms_are_refused(text, capsys):
    with pytest.raises(SystemExit):
        parser().parse_args(["compare", "--where", text])
    assert "write a condition as in" in capsys.readouterr().err


@pytest.fixture(params=["in process", "client"])
def caller(request):
    if request.param == "in process":
        yield scorewell
    else:
        with Client(request.getfixturevalue("server").url) as client:
            yield client


def test_python_takes_paths_and_frames_and_can_show_the_result_later(caller, folder):
    result = caller.classification(
        data=[folder / "logs/0.csv", LOG[80:160], pl.from_pandas(LOG[160:])],
        join={"data": LABELS, "on": "id"},
        where={"column": "ts", "min": date(2026, 3, 5), "max": date(2026, 3, 31)},
    )
    assert result["metrics"]["roc_auc"] == close(AUC_IN_MARCH)
    assert "Joined rows" in result.report("text")
    assert f"{AUC_IN_MARCH:.3f}"[:4] in result.plot("roc").svg


def test_python_names_the_frame_of_a_bad_cell(caller):
    broken = MERGED[:5].assign(y_score=[0.1, 0.2, None, 0.3, 0.4])
    with pytest.raises(Problem, match='data row 3 of file 2 of part "data"'):
        caller.classification(data=[MERGED, broken])


def test_python_searches_a_joined_table(caller, folder):
    fields = {"X": ["y_score"], "y": "y_true", "estimator": {"name": "GaussianNB"}, "cv": 3, "random_state": 0}
    logs = sorted(folder.glob("logs/*.csv"))
    job = caller.search(data=logs, join=[{"data": folder / "labels.csv", "on": ["id"]}], **fields)
    assert job["join"][0]["n_matched"] == N
    assert job["result"]["best_score"] == caller.search(data=MERGED, **fields)["result"]["best_score"]


def test_the_client_uploads_several_files_and_joins_datasets(server, folder):
    with Client(server.url) as client:
        log, labels = client.upload(folder.glob("logs/*.csv")), client.upload(LABELS)
        result = client.classification(dataset=log["id"], join={"dataset": labels["id"], "on": "id"})
    assert result["metrics"]["roc_auc"] == close(roc_auc_score(MERGED["y_true"], MERGED["y_score"]))
