"""From TREC files to metrics, beside pytrec_eval."""

import json
import math
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import fmean

import httpx
import numpy as np
import polars as pl
import pytrec_eval

import scorewell
from benchmarks import data, timing
from benchmarks.timing import Caller, heading, ratio_row, side_by_side

MEASURES = {"ndcg@10": "ndcg_cut_10", "map": "map", "mrr": "recip_rank", "recall@100": "recall_100"}
REQUEST = {"metrics": list(MEASURES), "ties": "trec"}
SCRIPT = f"""
import json, statistics, sys, pytrec_eval
run, qrels = pytrec_eval.parse_run(open(sys.argv[1])), pytrec_eval.parse_qrel(open(sys.argv[2]))
found = pytrec_eval.RelevanceEvaluator(qrels, {set(MEASURES.values())}).evaluate(run).values()
print(json.dumps([statistics.fmean(each[name] for each in found) for name in {list(MEASURES.values())}]))
"""


def write_files(folder, n_queries, n_judged):
    """Each query has 120 candidates. The run holds the 100 with the highest scores, and `n_judged` are judged."""
    rng, n = np.random.default_rng(data.SEED), 120 * n_queries
    position = np.arange(n) % 120
    gain = np.where(position == 0, 1, rng.choice(4, n, p=[0.7, 0.15, 0.1, 0.05])) * (position < n_judged)
    rows = pl.DataFrame(
        {
            "query": np.arange(n) // 120,
            "item": 120 * rng.integers(0, 70_000, n) + position,
            "gain": gain,
            "score": (10 + gain / 2 + rng.normal(size=n)).round(4),
        }
    ).with_columns(item="doc" + pl.col("item").cast(pl.String))
    run = rows.sort("query", "score", descending=[False, True]).with_columns(rank=position + 1).filter(position < 100)
    tables = {
        "run.txt": run.select("query", pl.lit("Q0"), "item", "rank", "score", tag=pl.lit("engine")),
        "qrels.txt": rows.filter(position < n_judged).select("query", pl.lit(0), "item", "gain"),
    }
    for name, table in tables.items():
        table.write_csv(Path(folder) / name, separator=" ", include_header=False)
    return [Path(folder) / name for name in tables]


def with_pytrec_eval(run, qrels):
    with run.open() as run_lines, qrels.open() as qrels_lines:
        evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels_lines), set(MEASURES.values()))
        found = evaluator.evaluate(pytrec_eval.parse_run(run_lines)).values()
    return [fmean(each[name] for each in found) for name in MEASURES.values()]


def printed(*arguments):
    return json.loads(subprocess.run([sys.executable, *arguments], capture_output=True, check=True).stdout)


def ways(call, run, qrels):
    """Ours and theirs. A command is set against a script, so that both start Python."""
    files = {"data": run.read_bytes(), "qrels": qrels.read_bytes()}
    form = httpx.Request("POST", "http://host", files=files, data={"request": json.dumps(REQUEST)})
    post = partial(call, "/metrics/ranking", form.read(), {"Content-Type": form.headers["content-type"]})
    flags = ["--join", qrels, "--ties", "trec", "--metrics", ",".join(MEASURES), "--json"]
    theirs = partial(with_pytrec_eval, run, qrels)
    return {
        "Python": (partial(scorewell.ranking, data=run, join=qrels, **REQUEST), theirs),
        "HTTP": (lambda: json.loads(post()), theirs),
        "Command line": (
            partial(printed, "-m", "scorewell", "evaluate", "ranking", run, *flags),
            partial(printed, "-c", SCRIPT, run, qrels),
        ),
    }


def main():
    heading("From TREC files to four metrics", "Queries of 100 items", "Scorewell", "pytrec_eval", "Ratio")
    with timing.scorewell() as server, tempfile.TemporaryDirectory() as folder:
        for n_queries, n_judged in ((50, 20), (10_000, 20), (10_000, 100)):
            for way, (ours, theirs) in ways(Caller(server), *write_files(folder, n_queries, n_judged)).items():
                pairs = zip(ours()["metrics"].values(), theirs(), strict=True)
                assert all(math.isclose(*pair, rel_tol=1e-9) for pair in pairs)
                ratio_row(f"{n_queries:,}, {n_judged} judged each, {way}", side_by_side(ours, theirs, 5))
