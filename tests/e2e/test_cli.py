import json
import os
import pty
import signal
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import psutil
import pytest

from tests.helpers import ENDLESS, documented, has_ended
from tests.servers import BIN, wait_for

RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 2, 400)
TABLE = pd.DataFrame(
    {"y_true": TRUE, "y_score": 1 / (1 + np.exp(RNG.normal(size=400) + 1 - 2 * TRUE)), "old": RNG.random(400)}
)
TABLE["shop"] = np.array(["a|b", "<c>"])[np.arange(400) % 2]


@pytest.fixture
def run(tmp_path):
    TABLE.to_csv(tmp_path / "rows.csv", index=False)

    def scorewell(line, code=0, stdin=None, **files):
        for name, content in files.items():
            (tmp_path / f"{name}.json").write_text(json.dumps(content))
        done = subprocess.run(
            [BIN / "scorewell", *line.split()], cwd=tmp_path, capture_output=True, text=True, input=stdin
        )
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout or done.stderr

    return scorewell


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", BIN / "scorewell", "--help"], capture_output=True, text=True
    )
    assert "evaluate" in done.stdout
    assert not any(name in done.stderr for name in ("numpy", "pydantic", "sklearn", "fastapi"))


@pytest.mark.parametrize(
    ("rows", "remedy", "flags"),
    [
        ("y_true,y_pred\na,a\nb,a\nNA,NA\n", "na_values", "--na-values NA"),
        ("y_true,y_pred\nNA,NA\nEU,NA\n", "labels", "--labels EU,NA"),
        ("y_true,y_pred\na;b,b;a\na,b\n", "label_separator", "--label-separator ;"),
        ("y_true,y_pred\n0;1,1;0\n0,1\n", "label_separator", "--label-separator ; --labels 0,1,2"),
        ("y_true,y_pred,y_score\n0,0,.9\n1,0,.6\n1,1,.8\n0,1,.7\n", "score_of", "--score-of predicted_class"),
        ("y_true,p_b,p_a\na,.1,.9\nb,.2,.8\n", "y_score", "--y-score p_*"),
        ("y_true,y_pred,groups\n0,0,.5\n0,1,.5\n", "groups", "--groups="),
    ],
)
def test_a_flag_settles_each_doubt(run, rows, remedy, flags):
    command = "evaluate classification - --json --confidence 0.9"
    assert remedy in run(command, 2, rows)
    assert json.loads(run(f"{command} {flags}", 0, rows))["metrics"]["accuracy"] == 0.5


def test_evaluate_equals_the_service(run, server, tmp_path):
    reply = run("evaluate classification rows.csv --json --pos-label 1 --slices shop --html page.html")
    sent = {"files": {"data": (tmp_path / "rows.csv").read_bytes()}, "data": {"request": '{"slices": ["shop"]}'}}
    assert json.loads(reply) == server.post("/metrics/classification", **sent)
    assert "<svg" in (tmp_path / "page.html").read_text()
    text = run("evaluate regression - --y-pred guess", stdin="y_true;guess\n1,5;1\n3;3\n")
    assert ["max_error", "0.5000"] in [line.split() for line in text.splitlines()]


def test_compare_takes_thresholds_and_writes_a_plot(run, tmp_path):
    models = "--score old --score new=y_score --threshold new=0.4 --threshold 0.7"
    text = run(f"compare rows.csv {models} --curves gain --plot gain.svg")
    assert all(part in text for part in ("new minus old  roc_auc", "Thresholds: old 0.7, new 0.4."))
    assert "Cumulative gain" in (tmp_path / "gain.svg").read_text()


def test_thresholds_and_splits(run, server):
    goal = {"maximize": "recall", "subject_to": [{"metric": "precision", "min": 0.9}]}
    chosen = server.post("/thresholds", TABLE[["y_true", "y_score"]].to_dict("list") | goal)["threshold"]
    assert run("thresholds rows.csv --maximize recall --min precision=0.9").startswith(f"Threshold {chosen}\n")
    assert json.loads(run("splits --strategy kfold --n-splits 2 --n-samples 3 --json"))["splits"][1]["test"] == [2]


@pytest.mark.parametrize(("limit", "code", "tag"), [(0.6, 0, None), (0.95, 1, "failure"), (0.84, 3, "error")])
def test_the_gate_tells_ci_its_verdict(run, tmp_path, limit, code, tag):
    rules = [{"metric": "accuracy", "min": limit, "per_slice": True}]
    run("gate rows.csv --rules rules.json --slices shop --markdown gate.md --junit gate.xml", code, rules=rules)
    case = ElementTree.parse(tmp_path / "gate.xml").find("testsuite/testcase")
    assert [child.tag for child in case] == ([tag] if tag else [])
    assert all(text in (tmp_path / "gate.md").read_text() for text in (r"shop = a\|b", r"shop = \<c\>"))


def test_errors_are_one_message_and_exit_code_two(run):
    assert '"recall"' in run("gate rows.csv --rules rules.json", 2, rules=[{"metric": "recal", "min": 0.5}])
    assert "its own --score" in run("compare rows.csv --score old,y_score", 2)
    assert "missing.csv: No such file" in run("evaluate regression missing.csv", 2)


def test_search_writes_its_model_and_predictions(run, tmp_path):
    spec = {"y": "y_true", "estimator": {"name": "LogisticRegression"}, "param_grid": {"C": [0.001, 1]}}
    assert "Leaderboard" in run("search rows.csv --spec spec.json --model m.skops --predictions p.json", spec=spec)
    assert json.loads(run("evaluate classification --request p.json --json"))["metrics"]["roc_auc"] > 0.85
    assert (tmp_path / "m.skops").read_bytes().startswith(b"PK")


@pytest.mark.slow
def test_auto_needs_only_the_target_and_replaces_no_file(run, tmp_path):
    (tmp_path / "rows.html").write_text("mine")
    command = documented("scorewell search customers.csv", {"customers.csv": "rows.csv", "churn": "y_true"})
    printed = run(" ".join(command[1:]))
    assert "expect roc_auc 0.9" in printed and "Always guessing" in printed
    assert (tmp_path / "rows.html").read_text() == "mine"
    assert (tmp_path / "rows-2.skops").read_bytes().startswith(b"PK")
    assert "Leaderboard" in (tmp_path / "rows-2.html").read_text()


@pytest.mark.slow
def test_the_flags_of_a_search_reach_its_request(run, tmp_path):
    flags = "--exclude old --treat shop=category --importance --calibrate sigmoid --name March --scoring f1"
    spec = {"y": "y_true", "estimator": {"name": "LogisticRegression"}}
    job = json.loads(run(f"search rows.csv --spec spec.json {flags} --predictions p.csv --json", spec=spec))
    assert (job["name"], job["scoring"]) == ("March", ["f1"])
    assert [each["column"] for each in job["result"]["importance"]] == ["y_score", "shop"]
    assert {"row", "fold", "y_true", "y_pred", "old"} <= set(pd.read_csv(tmp_path / "p.csv"))


@pytest.mark.slow
def test_a_plot_that_cannot_be_drawn_does_not_cost_the_model(run, tmp_path):
    spec = {"y": "y_true", "estimator": {"name": "GaussianNB"}}
    run("search rows.csv --spec spec.json --model m.skops --plot scores.svg", 2, spec=spec)
    assert (tmp_path / "m.skops").read_bytes().startswith(b"PK")


@pytest.mark.slow
def test_a_search_shows_progress_and_ctrl_c_keeps_what_finished(tmp_path):
    (tmp_path / "spec.json").write_text(
        json.dumps(ENDLESS | {"param_grid": [{"n_estimators": [1]}, {"max_depth": [2]}]})
    )
    screen, terminal = pty.openpty()
    command, shown = [BIN / "scorewell", "search", "--spec", "spec.json", "--json"], b""
    environment = os.environ | {"TMPDIR": str(tmp_path), "TERM": "xterm"}
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        while b" 5/10" not in shown:
            shown += os.read(screen, 4096)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        job = json.loads(process.stdout.read())
    assert (process.returncode, job["status"], len(job["result"]["candidates"])) == (130, "cancelled", 1)
    wait_for(lambda: all(map(has_ended, workers)), "the workers to end")
    assert not list(tmp_path.glob("scorewell-*"))


def test_flags_cut_columns_into_slices(run, tmp_path):
    TABLE.assign(day=np.datetime64("2026-03-02") + np.arange(400) % 14).to_csv(tmp_path / "log.csv", index=False)
    flags = "--slices shop --every day=week --bins old=0.5 --n-bins y_score=3 --cross day,shop --metrics accuracy"
    slices = json.loads(run(f"evaluate classification log.csv {flags} --json"))["slices"]
    assert [part["by"] for part in slices] == ["shop"] * 2 + ["day"] * 2 + ["old"] * 2 + ["y_score"] * 3 + [
        "day & shop"
    ] * 4
    assert slices[-1]["value"] == "2026-03-09 & a|b"
    assert "age=30,50" in run("evaluate classification log.csv --bins old", 2)


def test_a_gap_rule_needs_no_file_of_rules(run):
    assert "recall gap by shop at most 0.5" in run("gate rows.csv --max-gap recall=0.5 --by shop")
    reply = run(
        "gate rows.csv --rules r.json --max-gap recall=0.01 --by shop --json", 3, r=[{"metric": "f1", "min": 0}]
    )
    assert [rule["verdict"] for rule in json.loads(reply)["rules"]] == ["pass", "inconclusive"]
    assert "--rules or --max-gap" in run("gate rows.csv", 2)
