"""TREC files and joins that keep every row, over HTTP, on the command line and in Python."""

import gzip
import json
import subprocess
from statistics import fmean

import httpx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

import scorewell
from benchmarks.ranking import REQUEST, with_pytrec_eval, write_files
from tests.helpers import close, codes
from tests.ranking.oracles import by_query, collection, qrels_text, run_text, trec_means
from tests.servers import BIN

QRELS, OLD, NEW = collection()
del OLD["003"]
NEW["unjudged"] = {"d1": 1.0}
FILES = {"qrels": qrels_text(QRELS), "old": run_text(OLD), "new": run_text(NEW)}
NAMES = ["ndcg@10", "map", "mrr"]
OPTIONS = {"ties": "trec", "metrics": NAMES}
MODELS = {"old": {"data": FILES["old"]}, "new": {"data": FILES["new"]}}
TOPICS = pd.DataFrame(
    {
        "query": list(QRELS),
        "language": ["de", "en"] * 20,
        "user": np.arange(40) // 2,
        "ts": pd.date_range("2026-03-02", periods=40).astype(str),
    }
)


@pytest.fixture(params=["in process", "client"])
def caller(request, server):
    return scorewell if request.param == "in process" else scorewell.Client(server.url)


def post(server, path, request=None, **files):
    reply = httpx.post(server.url + path, files=files, data={"request": json.dumps(request or {})}, timeout=60)
    assert reply.status_code < 300, reply.text
    return reply.json()


def messages(reply):
    return " ".join(note["message"] for note in reply["notes"])


def test_a_form_needs_only_the_two_files(server):
    reply = post(server, "/metrics/ranking", OPTIONS, data=gzip.compress(FILES["old"]), qrels=FILES["qrels"])
    assert reply["metrics"] == close(trec_means(QRELS, OLD, NAMES))
    assert 'score 0: 1, such as "003"' in messages(reply)
    relevant = [(query, item) for query, judged in QRELS.items() for item, gain in judged.items() if gain]
    assert reply["n_relevant"] == len(relevant)
    assert reply["n_relevant_retrieved"] == sum(item in OLD.get(query, ()) for query, item in relevant)
    assert reply["n_retrieved"] == 39 * 12


def test_datasets(server):
    qrels, run = (post_dataset(server, FILES[name]) for name in ("qrels", "new"))
    reply = scorewell.Client(server.url).ranking(dataset=run, join={"dataset": qrels}, **OPTIONS)
    assert reply["metrics"] == close(trec_means(QRELS, NEW, NAMES))
    assert 'Queries without judgements were left out: 1, such as "unjudged"' in messages(reply)


def post_dataset(server, content, **options):
    return httpx.post(f"{server.url}/datasets", files={"data": content}, params=options).json()["id"]


def test_four_numbers_are_qrels_only_where_those_are_expected(server):
    qrels, run = b"1\t0\t007\t1\n1\t0\t7\t0\n", b"1 Q0 7 1 2 x\n1 Q0 007 2 1 x\n"
    assert scorewell.ranking(data=run, join=qrels)["metrics"]["mrr"] == 0.5
    assert scorewell.regression("column_1", "column_4", data=qrels)["metrics"]["mean_absolute_error"] == 0.5
    joined = {"dataset": post_dataset(server, qrels, trec=True)}
    assert scorewell.Client(server.url).ranking(data=run, join=joined)["metrics"]["mrr"] == 0.5


def test_missing_queries_can_be_left_out_as_trec_eval_does_without_c():
    result = scorewell.ranking(data=FILES["old"], join=FILES["qrels"], missing_queries="skip", **OPTIONS)
    assert result["metrics"] == close(trec_means({query: QRELS[query] for query in OLD}, OLD, NAMES))
    assert "flatter" in messages(result)


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text.replace(b" ", b"\t"),
        lambda text: text.replace(b" ", b" \t  ").replace(b"\n", b" \n  "),
        lambda text: text.replace(b"\n", b" \n"),
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: b"# 0 a 1\n\n" + text.replace(b"\n", b"\n\n").rstrip(),
        lambda text: b"# A long licence\n" * 30 + text.replace(b" Q0 ", b" ITER "),
        lambda text: text.replace(b" 0 ", b" 4.5 ").replace(b" Q0 ", b" 0 ").replace(b" 0\n", b" -2\n"),
    ],
)
def test_other_spellings(respell):
    result = scorewell.ranking(data=respell(FILES["new"]), join=respell(FILES["qrels"]), **OPTIONS)
    assert result["metrics"] == close(trec_means(QRELS, NEW, NAMES))


@pytest.mark.parametrize(
    ("run", "qrels", "message"),
    [
        (b"1 Q0 a 1 2\n", b"1 0 a 1\n", "Line 1 has 5 cells"),
        (b"1 Q0 a 1 2 my run\n", b"1 0 a 1\n", "Line 1 has 7 cells"),
        (b"1 Q0 a 1 2 x\n", b"1 0 a L1\n", 'Line 1 of this TREC qrels file has "L1"'),
        (b"1 Q0 a 1 2 x\n1 Q0 b 2 1\n", b"1 0 a 1\n", "Line 2 has 5 cells"),
        (b"1 Q0 a 1 2 x\n1 Q0 b 2 1 x y\n", b"1 0 a 1\n", "Line 2 has 7 cells"),
        (b"1 Q0 a 1 2 x\n1 Q0 b c 2 1 x\n1 Q0 d 3 0\n", b"1 0 a 1\n", "Line 2 has 7 cells"),
        (b"1 Q0 a 1 2 x\n1 Q0 b 2 inf x\n", b"1 0 a 1\n", 'Line 2 of this TREC run file has "inf"'),
        (b"1 Q0 a 1 2 x\n\n1 Q0 b 2 nan x\n", b"1 0 a 1\n", 'Line 3 of this TREC run file has "nan"'),
        (b"1 Q0 a 1 2 x\n", b"1 0 a 1\n1 0 b yes\n", 'Line 2 of this TREC qrels file has "yes"'),
        (b"1 Q0 a 1 2 x\n1 Q0 b 2 1 x\n1 Q0 a 3 0 x\n", b"1 0 a 1\n", "in data row 1 of .* and in data row 3 of"),
        (b"1 Q0 a 1 2 x\n", b"1 0 a 1\n1 0 a 0\n", "in data row 1 of .* and in data row 2 of"),
    ],
)
def test_bad_lines_are_named(run, qrels, message):
    with pytest.raises(scorewell.Problem, match=message):
        scorewell.ranking(data=run, join=qrels)


def test_the_first_judgement_may_be_a_fraction():
    result = scorewell.ranking(data=b"1 Q0 a 1 2 x\n", join=b"1 0 a 0.5\n", metrics=["dcg"])
    assert result["metrics"] == {"dcg": 0.5}


def test_a_query_that_reads_as_a_comment_is_not_dropped_in_silence():
    result = scorewell.ranking(data=b"1 Q0 a 1 2 x\n#tea Q0 a 1 2 x\n\n", join=b"1 0 a 1\n")
    assert "skipped as comments: 1." in messages(result)


def test_a_baseline_whose_queries_are_named_otherwise_lets_nothing_pass():
    models = MODELS | {"old": {"data": b"3 Q0 d1 1 2 x\n"}}
    rules = [{"metric": "map", "max_degradation": 0}]
    with pytest.raises(scorewell.Problem, match=r'/models/old/y_score: No query has both .* such as "3"'):
        scorewell.gate(task="ranking", data=FILES["qrels"], models=models, baseline="old", rules=rules)


@pytest.mark.parametrize(("ranks", "is_noted"), [([1, 2], True), ([-1, -2], False), ([1, 1.5], False)])
def test_ranks_in_place_of_scores_are_noted(ranks, is_noted):
    frame = pd.DataFrame({"query": "tea", "y_true": [1, 0], "rank": ranks})
    assert ("ranks_as_scores" in codes(scorewell.ranking(data=frame, y_score="rank"))) == is_noted


def test_ids_that_read_as_fractions_can_be_kept_as_text():
    table = b"query,item,y_score,y_true\n1,2101.001,3,0\n1,2101.0010,2,1\n"
    with pytest.raises(scorewell.Problem, match="text_columns"):
        scorewell.ranking(data=table)
    assert scorewell.ranking(data=table, text_columns=["item"])["metrics"]["mrr"] == 0.5


def test_files_of_several_blocks(tmp_path):
    run, qrels = write_files(tmp_path, 2500, 30)
    result = scorewell.ranking(data=run, join=qrels, where={"column": "rank", "max": 100}, **REQUEST)
    assert result["n_retrieved"] == 250_000
    assert list(result["metrics"].values()) == close(with_pytrec_eval(run, qrels))


def test_skip_cannot_flatter_and_ids_that_never_match_are_noted():
    with pytest.raises(scorewell.Problem, match="flatter"):
        scorewell.ranking(data=FILES["new"], join={"data": FILES["qrels"], "unmatched": "skip"})
    result = scorewell.ranking(data=FILES["new"].replace(b" d", b" D"), join=FILES["qrels"])
    assert result["metrics"]["map"] == 0
    assert "name their items alike" in messages(result)


@pytest.mark.parametrize("order", [("new", "qrels"), ("qrels", "new")])
def test_where_keeps_the_other_sides_rows(order):
    data, join = (FILES[name] for name in order)
    where = [{"column": "rank", "max": 3}, {"column": "y_true", "min": 2}, {"column": "query", "in": [*QRELS][:20]}]
    top = {query: dict(sorted(scores.items(), key=lambda pair: -pair[1])[:3]) for query, scores in NEW.items()}
    best = {query: {item: gain * (gain > 1) for item, gain in QRELS[query].items()} for query in list(QRELS)[:20]}
    result = scorewell.ranking(data=data, join=join, where=where, **OPTIONS)
    assert result["metrics"] == close(trec_means(best, top, NAMES))


def test_two_engines(caller, server):
    result = caller.compare(task="ranking", data=FILES["qrels"], models=MODELS, **OPTIONS)
    old, new = by_query(QRELS, OLD, NAMES), by_query(QRELS, NEW, NAMES)
    for comparison in result["comparisons"]:
        pairs = [list(run[comparison["metric"]].values()) for run in (new, old)]
        low, high = ttest_rel(*pairs).confidence_interval()
        assert comparison["difference"] == close(fmean(pairs[0]) - fmean(pairs[1]))
        assert comparison["high"] - comparison["low"] == pytest.approx(high - low, rel=0.05)
        assert comparison["p_adjusted"] < 0.01
    assert "missing_queries" in codes(result["models"]["old"]) - codes(result["models"]["new"])
    assert "Better on" in result.plot().svg
    assert "40 queries" in result.report("html")
    request = {"task": "ranking", "models": {"old": {}, "new": {}}, **OPTIONS}
    form = post(server, "/compare", request, data=FILES["qrels"], old=FILES["old"], new=FILES["new"])
    assert form["comparisons"] == result["comparisons"]


def test_the_command_line(tmp_path):
    for name, content in FILES.items():
        (tmp_path / f"{name}.txt").write_bytes(content)
    (tmp_path / "rules.json").write_text('[{"metric": "ndcg@7", "max_degradation": 0.01}]')

    def command(words):
        line = [BIN / "python", "-m", "scorewell", *words.split(), "--ties", "trec", "--json"]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)

    _, reply = command("evaluate ranking new.txt --join qrels.txt --metrics ndcg@10,map,mrr")
    assert reply["metrics"] == close(trec_means(QRELS, NEW, NAMES))
    _, reply = command("compare qrels.txt --run old.txt --run dense=new.txt")
    assert reply["models"]["dense"]["metrics"] == close(trec_means(QRELS, NEW, NAMES))
    gate = "gate qrels.txt --run old.txt --run new.txt --rules rules.json --baseline"
    assert [command(f"{gate} {baseline}")[0] for baseline in ("old", "new")] == [0, 1]


def test_slices_groups_and_the_worst_queries(caller):
    result = caller.ranking(
        data=FILES["qrels"],
        join=[{"data": TOPICS, "on": "query"}, FILES["old"]],
        slices=[
            "language",
            {"column": "ts", "every": "month"},
            {"columns": ["language", {"column": "user", "n_bins": 2}]},
        ],
        groups="user",
        confidence=0.95,
        n_worst_rows=3,
        **OPTIONS,
    )
    values = pd.Series(by_query(QRELS, OLD, NAMES)["ndcg@10"])
    topics = TOPICS.set_index("query")
    keys = [topics.language], [topics.ts.str[:7]], [topics.language, topics.user >= 10]
    expected = [mean for key in keys for mean in values.groupby(key).mean()]
    assert [each["metrics"]["ndcg@10"] for each in result["slices"]] == close(expected)
    assert (result["n_groups"], result["changes"]) == (20, [])
    assert {gap["by"] for gap in result["gaps"]} == {"language", "ts", "language & user"}
    worst = result.to_frame("worst_rows")
    assert list(worst["loss"]) == close(list(1 - values.nsmallest(3)))
    assert list(worst["language"]) == list(topics.language[list(worst["query"])])
    assert "rank" not in worst
    assert "repeated_keys" not in codes(result)
    assert "ndcg@10" in result.plot("over_time").svg
    assert "Each query" in result.plot("ranking").svg


def test_a_column_of_the_run_slices_the_judgements_that_it_lacks_too():
    run = pd.DataFrame({"user": [1, 1, 2], "film": [1, 2, 1], "y_score": [2, 1, 1], "plan": ["free", "free", "paid"]})
    liked = pd.DataFrame({"user": [1, 1, 2], "film": [2, 3, 1], "y_true": 1})
    result = scorewell.ranking(data=run, join=liked, query="user", item="film", slices=["plan"], metrics=["recall"])
    assert [(each["value"], each["metrics"]["recall"]) for each in result["slices"]] == [("free", 0.5), ("paid", 1)]
    with pytest.raises(scorewell.Problem, match='Column "film": The value varies within query 1'):
        scorewell.ranking(data=run, join=liked, query="user", item="film", slices=["film"])


@pytest.mark.parametrize("n_rows", [60, 30_000])
def test_pandas_arrays_are_aligned(caller, n_rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"true": rng.integers(0, 3, n_rows), "score": rng.random(n_rows)}, 5 + np.arange(n_rows))
    frame["query"], frame["item"] = (frame.index // 10).astype(str), frame.index % 10
    frame.loc[::7, "score"] = np.nan
    mixed = frame.sample(frac=1, random_state=0)
    expected = scorewell.ranking("true", "score", data=frame)["metrics"]
    assert caller.ranking(frame.true, mixed.score, query=mixed["query"], item=frame["item"])["metrics"] == expected


def test_keep_serves_any_family():
    left, right = b"id,y_true,y_pred\n1,1,1\n2,1,0\n", b"id,country\n2,DE\n"
    join = {"data": right, "on": "id", "unmatched": "keep"}
    result = scorewell.classification(data=left, join=join, slices=["country"], metrics=["accuracy"])
    assert [(each["value"], each["metrics"]["accuracy"]) for each in result["slices"]] == [("DE", 0), (None, 1)]
    with pytest.raises(scorewell.Problem, match=r'"y_true", data row 2 of part "join 1": The value is missing'):
        scorewell.classification(data=left, join=join | {"data": right + b"3,FR\n"})


@pytest.mark.parametrize("item", [b"d", b"0"])
def test_judgements_can_be_appended_to_a_dataset(server, item):
    client = scorewell.Client(server.url)
    qrels = post_dataset(server, b"1 0 %s1 1\n" % item, trec=True)
    client.append(qrels, b"1 0 %s2 1\n" % item)
    result = client.ranking(data=b"1 Q0 %s2 1 0.5 x\n" % item, join={"dataset": qrels}, metrics=["recall"])
    assert result["metrics"] == {"recall": 0.5}
