"""Several files, joins and where, on every endpoint. pandas puts the same table together as the oracle."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from scorewell.services.computations import COMPUTATIONS
from tests.helpers import close, codes
from tests.servers import Server

RNG = np.random.default_rng(0)
N = 240
TRUE = RNG.integers(0, 2, N)
LOG = pd.DataFrame(
    {
        "id": RNG.permutation(N) + 1000,
        "ts": pd.date_range("2026-03-01", periods=N, freq="6h"),
        "y_score": (1 / (1 + np.exp(RNG.normal(size=N) + 1 - 2 * TRUE))).round(6),
        "model": RNG.choice(["v7", "v8"], N),
    }
)
LABELS = pd.DataFrame({"id": LOG["id"], "y_true": TRUE}).sample(frac=1, random_state=0)
MERGED = LOG.merge(LABELS)
MARCH = [{"column": "ts", "min": "2026-03-05", "max": "2026-03-31"}]
IN_MARCH = MERGED[(MERGED["ts"] >= "2026-03-05") & (MERGED["ts"] < "2026-04-01")]
TRUTH = {"part": "truth", "on": ["id"]}
METRICS = "/metrics/classification"


def csv(frame):
    return frame if isinstance(frame, str) else frame.to_csv(index=False)


def form(request=None, **parts):
    """Each part is a table, or a list of them. The files are called data1.csv, data2.csv and so on."""
    files = []
    for part, tables in parts.items():
        for number, table in enumerate(tables if isinstance(tables, list) else [tables], 1):
            files.append((part, (f"{part}{number}.csv", table if isinstance(table, bytes) else csv(table))))
    return {"files": files, "data": {} if request is None else {"request": json.dumps(request)}}


def refusal(server, request, path=METRICS, **parts):
    return server.post(path, status=422, **form(request, **parts))["detail"]


def upload(server, *tables):
    return server.post("/datasets", status=201, **form(data=list(tables)))


def in_pieces(frame):
    return [frame[:50], frame[50:51][frame.columns[::-1]], frame[51:].to_parquet()]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("classification", {"slices": ["model"], "confidence": 0.9, "random_state": 0}),
        ("regression", {"y_pred": "y_score"}),
        ("clustering", {"y_pred": "model"}),
        ("compare", {"models": {"a": {"y_score": "y_score"}, "b": {"y_score": "id"}}, "metrics": ["roc_auc"]}),
        ("gate", {"rules": [{"metric": "roc_auc", "min": 0.5}]}),
        ("thresholds", {"maximize": "f1"}),
        ("splits", {"cv": 3, "y": "y_true"}),
    ],
)
def test_every_computation_answers_as_on_the_table_that_pandas_makes(server, name, fields):
    path = COMPUTATIONS[name].path
    if name in ("compare", "gate", "thresholds"):
        fields = fields | {"random_state": 0}
    request = fields | {"join": [TRUTH], "where": MARCH}
    reply = server.post(path, **form(request, data=in_pieces(LOG), truth=in_pieces(LABELS)))
    COMPUTATIONS[name].reply.model_validate_json(json.dumps(reply))
    assert reply.pop("join") == [{"n_matched": len(IN_MARCH), "n_only_left": 0, "n_only_right": 0}]
    assert reply == server.post(path, **form(fields, data=IN_MARCH))


def test_a_plot_takes_them_too(server):
    joined = server.http.post("/plots/roc", **form({"join": [TRUTH], "where": MARCH}, data=LOG, truth=LABELS))
    assert joined.status_code == 200
    assert f"{roc_auc_score(IN_MARCH['y_true'], IN_MARCH['y_score']):.3f}"[:4] in joined.text


def test_datasets_and_parts_join_in_any_combination(server):
    log, labels = upload(server, *in_pieces(LOG)), upload(server, LABELS)
    assert log["n_rows"] == N
    stored = [{"dataset": labels["id"], "on": ["id"]}]
    replies = [
        server.post(METRICS, {"dataset": log["id"], "join": stored}),
        server.post(METRICS, **form({"join": stored}, data=LOG)),
        server.post(METRICS, **form({"dataset": log["id"], "join": [TRUTH]}, truth=LABELS)),
    ]
    for reply in replies:
        assert reply["metrics"]["roc_auc"] == close(roc_auc_score(MERGED["y_true"], MERGED["y_score"]))
    server.post(METRICS, {"dataset": log["id"], "join": [{"dataset": "none", "on": ["id"]}]}, 404)


def grown(server, frame, n_rows):
    """A dataset in pieces of so many rows. The first one is never merged with others."""
    dataset = upload(server, frame[:n_rows])["id"]
    for start in range(n_rows, len(frame), n_rows):
        server.post(f"/datasets/{dataset}/rows", **form(data=frame[start : start + n_rows]))
    return dataset


def test_late_labels_give_the_same_answer_in_any_pieces(server):
    log = LOG.assign(id=range(N))
    labels = log[["id"]].assign(y_true=TRUE)[:-10]
    request = {"where": [{"column": "ts", "min": "2026-04-20"}], "slices": [{"column": "ts", "every": "week"}]}
    replies = []
    for n_rows in (N, 100):
        join = {"dataset": grown(server, labels, n_rows), "on": ["id"], "unmatched": "skip"}
        reply = server.post(METRICS, request | {"dataset": grown(server, log, n_rows), "join": [join]})
        replies.append(reply)
    assert replies[0] == replies[1]
    assert reply["join"] == [{"n_matched": 30, "n_only_left": 10, "n_only_right": 0}]
    assert [week["labelled_share"] for week in reply["slices"]] == [1, close(2 / 12)]


def test_an_error_names_the_row_of_a_dataset_whose_earlier_pieces_were_skipped(server):
    log = LOG.assign(id=range(N))
    labels = log[["id"]].assign(y_true=np.where(log["id"] == 222, None, TRUE))
    join = {"dataset": grown(server, labels, 100), "on": ["id"]}
    request = {"dataset": grown(server, log, 100), "join": [join], "where": [{"column": "ts", "min": "2026-04-22"}]}
    assert f"data row 223 of dataset {join['dataset']}:" in server.post(METRICS, request, 422)["detail"]


def test_several_files_are_appended_at_once(server):
    path = f"/datasets/{upload(server, LOG[:10])['id']}/rows"
    assert server.post(path, **form(data=in_pieces(LOG[10:])))["n_rows"] == N


def test_two_models_files_are_compared_by_id(server):
    new = LOG[["id"]].assign(y_score=RNG.random(N).round(6))
    request = {
        "join": [TRUTH, {"part": "new", "on": ["id"], "as": "new"}],
        "models": {"old": {"y_score": "y_score"}, "new": {"y_score": "new.y_score"}},
        "metrics": ["roc_auc"],
    }
    reply = server.post("/compare", **form(request, data=LOG, truth=LABELS, new=new[::-1]))
    assert reply["models"]["new"]["metrics"]["roc_auc"] == close(roc_auc_score(TRUE, new["y_score"]))
    del request["join"][1]["as"]
    assert 'Both tables have the columns "y_score"' in refusal(
        server, request, "/compare", data=LOG, truth=LABELS, new=new
    )


def test_rows_without_a_partner_are_refused_or_skipped_and_counted(server):
    parts = {"data": "id,y_pred\n1,1\n2,0\n,1\n4,1\n", "truth": "id,y_true\n9,1\n2,0\n1,1\n"}
    account = (
        "2 of the request's table (keys such as 4; 1 with a missing key); "
        '1 of "truth1.csv" (keys such as 9). Rows that matched: 2.'
    )
    assert account in refusal(server, {"join": [TRUTH]}, **parts)
    skipping = form({"join": [TRUTH | {"unmatched": "skip"}]}, **parts)
    reply = server.post(METRICS, **skipping)
    assert reply["join"] == [{"n_matched": 2, "n_only_left": 2, "n_only_right": 1}]
    assert account in reply["notes"][0]["message"]
    for wanted in ("text", "markdown", "html"):
        assert "Joined rows" in server.http.post(METRICS, params={"format": wanted}, **skipping).text


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (
            "id,y_true\n7,1\n8,0\n7,1\n",
            'Keys repeat in "truth1.csv": 1 of them, in 2 rows, such as 7. '
            'The first stands in data row 1 of "truth1.csv" and in data row 3 of "truth1.csv".',
        ),
        ("id,y_true\n007,1\n008,0\n", 'numbers such as 7, 8 in the request\'s table (2 rows), but text such as "007"'),
        ("id,y_true\n1,1\n2,0\n", "No row has a partner"),
        ("key,y_true\n7,1\n8,0\n", 'There is no column "id" in "truth1.csv"'),
        ("id,y_true\n8,0\n7,\n", 'Column "y_true", data row 2 of "truth1.csv": The value is missing.'),
        ("id,y_true\n7,1\n8,0,0\n", 'In "truth1.csv": Line 3'),
    ],
)
def test_a_join_that_cannot_be_made_says_why(server, truth, message):
    request = {"join": [TRUTH | {"unmatched": "skip"}]}
    assert message in refusal(server, request, data="id,y_pred\n7,1\n8,0\n", truth=truth)


def test_keys_that_repeat_on_the_left_are_noted(server):
    parts = {"data": "id,y_pred\n1,1\n2,0\n1,0\n", "truth": "id,y_true\n2,0\n1,1\n"}
    reply = server.post(METRICS, **form({"join": [TRUTH]}, **parts))
    assert reply["n_samples"] == 3
    assert "repeated_keys" in codes(reply)


def test_an_error_names_the_file_and_row_of_its_cell_after_where_and_join(server):
    days = ["id,day,y_score\n1,1,0.2\n2,1,0.9\n", "id,day,y_score\n3,2,0.2\n4,3,0.1\n5,2,oops\n"]
    request = {"join": [TRUTH], "where": [{"column": "day", "in": [2]}]}
    detail = refusal(server, request, data=days, truth="id,y_true\n5,1\n3,0\n")
    assert 'Column "y_score", data row 3 of "data2.csv"' in detail
    assert 'Column "y_true", data row 3:' in refusal(
        server, {"where": [{"column": "day", "min": 2}]}, data="day,y_true,y_pred\n1,1,1\n2,0,0\n2,,1\n"
    )


@pytest.mark.parametrize(
    ("request_", "parts", "message"),
    [
        ({}, {"data": MERGED, "truth": LABELS}, 'No join names the part "truth"'),
        ({"join": [TRUTH]}, {"data": LOG}, 'Unknown part "truth"'),
        ({"join": [TRUTH]}, {"truth": LABELS}, "join needs a table"),
        ({"join": [{"on": ["id"]}]}, {"data": LOG}, "either a dataset or a part"),
        ({"join": [TRUTH | {"ass": "x"}]}, {"data": LOG}, 'Nearest: "as"'),
        ({"where": [{"column": "ts"}]}, {"data": MERGED}, "min, max or both, or else in"),
        ({"where": [{"column": "tss", "min": 1}]}, {"data": MERGED}, '/where/0/column: Unknown column "tss"'),
        ({"where": [{"column": "ts", "min": "2027-01-01"}]}, {"data": MERGED}, "None of the 240 rows"),
        ({}, {"data": [MERGED, LOG]}, 'Column "y_true" is in "data1.csv", but not in "data2.csv"'),
    ],
)
def test_mistakes_in_the_request(server, request_, parts, message):
    assert message in refusal(server, request_, **parts)


def test_where_needs_a_table(server):
    body = {"y_true": [0, 1], "y_pred": [0, 1], "where": [{"column": "y_true", "in": [1]}]}
    assert "where needs a table" in server.post(METRICS, body, 422)["detail"]


def test_a_reading_option_is_refused_only_if_no_file_has_a_use_for_it(server):
    log = "id,zip,day,y_pred\n1,01,31/03/2026,1\n2,02,01/04/2026,0\n"
    parts = form({"join": [TRUTH]}, data=log, truth=pd.DataFrame({"id": [2, 1], "y_true": [0, 1]}).to_parquet())
    options = {"text_columns": "zip", "date_format": "%d/%m/%Y", "delimiter": ","}
    assert server.post(METRICS, params=options, **parts)["metrics"]["accuracy"] == 1
    for idle in ({"text_columns": "zip,code"}, {"sheet": "a"}, {"date_format": "%Y.%m"}):
        assert server.post(METRICS, status=422, params=idle, **parts)["errors"][0]["pointer"] in idle


def test_a_search_keeps_its_own_copy_of_joined_rows_and_predicts_on_joined_ones(server):
    log, labels = upload(server, LOG)["id"], upload(server, LABELS)["id"]
    fields = {"y": "y_true", "X": ["y_score", "model"], "estimator": {"name": "LogisticRegression"}, "cv": 3}
    fields |= {"random_state": 0, "return_predictions": True}
    joining = {"dataset": log, "join": [{"dataset": labels, "on": ["id"], "as": "t"}], "where": MARCH, "y": "t.y_true"}
    counts = [{"n_matched": len(IN_MARCH), "n_only_left": 0, "n_only_right": 0}]
    assert server.post("/search?dry_run=true", fields | joining)["join"] == counts
    job = server.post("/search", fields | joining, 202)
    for dataset in (log, labels):
        assert server.http.delete(f"/datasets/{dataset}").status_code == 204
    job = server.finish(job)
    assert job["join"] == counts
    assert job["request"]["join"] == joining["join"]
    assert job["result"]["best_score"] == server.search(**form(fields, data=IN_MARCH))["result"]["best_score"]
    assert "Joined rows" in server.http.get(f"/search/{job['id']}?format=text").text
    tested = pd.read_csv(io.BytesIO(server.http.get(f"/search/{job['id']}/predictions?format=csv").content))
    assert list(tested["id"]) == list(IN_MARCH["id"].iloc[tested["row"]])

    path, request = f"/search/{job['id']}/predict", {"join": [{"part": "more", "on": ["id"]}]}
    joined = server.post(path, **form(request, data=LOG[["id", "model"]], more=LOG[["id", "y_score"]][::-1]))
    assert joined["y_score"] == server.post(path, **form({}, data=LOG))["y_score"]
    assert joined["join"][0]["n_matched"] == N


def test_an_idempotency_key_covers_every_part(server):
    key = {"Idempotency-Key": "two-files"}
    first = server.post("/datasets", status=201, headers=key, **form(data=["a\n1\n", "a\n2\n"]))
    again = server.post("/datasets", status=201, headers=key, **form(data=["a\n1\n", "a\n2\n"]))
    assert again["id"] == first["id"]
    for other in (["a\n1\n", "a\n3\n"], ["a\n1\na\n2\n"]):
        assert server.http.post("/datasets", headers=key, **form(data=other)).status_code in (409, 422)


def test_the_number_of_files_is_limited(tmp_path):
    with Server(tmp_path, max_files=3) as small:
        assert small.post(METRICS, **form({}, data=[MERGED] * 3))["n_samples"] == 3 * N
        for n_files in (4, 9):
            assert "max_files" in refusal(small, {}, data=[MERGED] * n_files)


def test_files_may_write_their_headers_in_another_case(server):
    files = [MERGED[:100], MERGED[100:].rename(columns=lambda name: name.upper().replace("_", " "))]
    assert server.post(METRICS, **form({"where": MARCH}, data=files)) == server.post(METRICS, **form(data=IN_MARCH))


def test_slices_that_only_look_alike_get_a_note(server):
    files = [MERGED[:100].assign(model="S\u00fcd"), MERGED[100:].assign(model="Su\u0308d")]
    assert "similar_labels" in codes(server.post(METRICS, **form({"slices": ["model"]}, data=files)))


def test_labels_that_are_still_null_count_as_not_yet_there(server):
    labels = LABELS.assign(y_true=LABELS["y_true"].where(LABELS["id"] % 4 == 0).astype("Int64"))
    request = {"join": [TRUTH | {"unmatched": "skip"}], "where": [{"column": "y_true", "in": [0, 1]}]}
    request["slices"] = [{"column": "ts", "every": "year"}]
    assert server.post(METRICS, **form(request, data=LOG, truth=labels))["slices"][0]["labelled_share"] == 0.25


def test_times_may_be_written_as_pythons_logging_does(server):
    logged = MERGED.assign(ts=MERGED["ts"].dt.strftime("%F %T,123"))
    assert server.post(METRICS, **form({"where": MARCH}, data=logged))["n_samples"] == len(IN_MARCH)


def test_a_period_that_cannot_be_tested_is_named(server):
    request = {"groups": "model", "slices": [{"column": "ts", "every": "month"}], "metrics": ["recall"]}
    reply = server.post(METRICS, **form(request | {"confidence": 0.95}, data=MERGED))
    assert reply["changes"] == []
    assert 'no change can be found in them: "ts = 2026-03-01"' in reply["notes"][-1]["message"]
