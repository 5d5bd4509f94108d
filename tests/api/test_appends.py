"""Appending rows to a dataset, over HTTP."""

import io
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from scorewell_client import Client
from tests.helpers import close

FIRST = {"id": [1, 2], "y_true": [0, 1], "y_score": [0.2, 0.9]}
MORE = {"id": [3, 4], "y_true": [1, 0], "y_score": [0.3, 0.4]}


def create(server, columns=FIRST):
    return server.post("/datasets", {"columns": columns}, 201)["id"]


def append(server, dataset, columns, status=200, key=None):
    headers = {"Idempotency-Key": key} if key else {}
    return server.post(f"/datasets/{dataset}/rows", {"columns": columns}, status, headers=headers)


def evaluate(server, dataset):
    return server.post("/metrics/classification", {"dataset": dataset})


def parquet(columns):
    file = io.BytesIO()
    pl.DataFrame(columns).write_parquet(file)
    return file.getvalue()


def test_json_files_and_forms_add_up_to_the_whole_table(server):
    dataset = create(server)
    path = f"/datasets/{dataset}/rows"
    assert server.get(f"/datasets/{dataset}")["appended_at"] is None
    append(server, dataset, MORE)
    server.post(path, content=b"Y Score,ID,y_true\n1,5,1\n")
    reply = server.post(path, files={"data": parquet({"y_true": [0], "id": [6], "y_score": [0.95]})})
    assert (reply["n_rows"], reply["first_row"], reply["n_appended"]) == (6, 5, 1)
    assert server.get(f"/datasets/{dataset}").items() <= reply.items()
    assert reply["appended_at"] > reply["created_at"]
    expected = roc_auc_score([0, 1, 1, 0, 1, 0], [0.2, 0.9, 0.3, 0.4, 1, 0.95])
    assert evaluate(server, dataset)["metrics"]["roc_auc"] == close(expected)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"id": [3], "y_true": [1]}, ["lack", '"y_score"']),
        (MORE | {"model": ["a", "b"]}, ["no columns", '"model"']),
        (MORE | {"y_score": ["0.5", "high"]}, ['"y_score"', "float", "string", "row 2", '"high"']),
        (MORE | {"y_true": [True, False]}, ['"y_true"', "integer", "boolean"]),
        (MORE | {"y_score": [[0.1], [0.2]]}, ['"y_score"', "list"]),
        (MORE | {"y_score": [0.5]}, ["/columns/y_score", "1 rows"]),
        (MORE | {"y_score": 0.5}, ["/columns/y_score", "array"]),
        (MORE | {"y_score": [0.5, "high"]}, ["/columns/y_score/1"]),
        ({}, ["no rows"]),
    ],
)
def test_columns_that_do_not_fit_are_named_and_change_nothing(server, columns, words):
    dataset = create(server)
    before = server.get(f"/datasets/{dataset}"), evaluate(server, dataset)
    detail = append(server, dataset, columns, 422, key="once")["detail"]
    assert [word for word in words if word not in detail] == []
    assert (server.get(f"/datasets/{dataset}"), evaluate(server, dataset)) == before
    assert append(server, dataset, MORE, key="once")["n_rows"] == 4


def test_an_unknown_dataset_takes_no_rows(server):
    append(server, uuid.uuid4().hex, MORE, 404)


def test_a_key_stores_its_rows_once_and_belongs_to_them(server):
    dataset, other = create(server), create(server)
    with ThreadPoolExecutor(6) as threads:
        replies = list(threads.map(lambda _: append(server, dataset, MORE, key="monday"), range(6)))
    assert {(reply["n_rows"], reply["first_row"]) for reply in replies} == {(4, 2)}
    assert append(server, dataset, MORE)["n_rows"] == 6
    again = append(server, dataset, MORE, key="monday")
    assert (again["n_rows"], again["first_row"], again["n_appended"]) == (6, 2, 2)
    assert append(server, dataset, FIRST, 422, key="monday")["errors"][0]["pointer"] == "Idempotency-Key"
    assert append(server, other, FIRST, key="monday")["n_rows"] == 4


def test_the_first_uploads_options_hold_for_every_format_that_has_a_use_for_them(server):
    options = {"encoding": "gbk", "na_values": "?", "text_columns": "zip", "date_format": "%d/%m/%Y", "decimal": ","}
    header = "城;zip;day;y_true;y_pred\n"
    dataset = server.post(
        "/datasets", None, 201, params=options, content=f"{header}京;10;13/01/2026;1,5;1\n".encode("gbk")
    )
    path = f"/datasets/{dataset['id']}/rows"
    server.post(path, content=f"{header}?;11;02/01/2026;1.250;1\n".encode("gbk"))
    columns = {"城": ["京"], "zip": [10], "day": ["2026-01-02"], "y_true": [2], "y_pred": [1]}
    append(server, dataset["id"], columns)
    server.post(path, content=parquet(columns))
    reply = server.post("/metrics/regression", {"dataset": dataset["id"], "slices": ["城", "zip", "day"]})
    counts = {(part["by"], part["value"]): part["n_samples"] for part in reply["slices"]}
    assert counts == {
        ("城", "京"): 3,
        ("城", None): 1,
        ("zip", "10"): 3,
        ("zip", "11"): 1,
        ("day", "2026-01-02"): 3,
        ("day", "2026-01-13"): 1,
    }
    assert reply["metrics"]["max_error"] == 1249


def test_several_files_are_one_append_and_keep_the_datasets_options(server):
    dataset = server.post("/datasets?na_values=?", content="code,y_true,y_pred\n007,1,1\n", status=201)["id"]
    files = [b"code;y_true;y_pred\n1.50;1;1\n?;1;1\n", parquet({"code": ["?"], "y_true": [1], "y_pred": [1]})]
    reply = server.post(f"/datasets/{dataset}/rows?delimiter=;", files=[("data", file) for file in files])
    assert reply["n_appended"] == 3
    slices = server.post("/metrics/regression", {"dataset": dataset, "slices": ["code"]})["slices"]
    assert {part["value"]: part["n_samples"] for part in slices} == {"007": 1, "1.50": 1, None: 2}


def test_where_reads_only_the_pieces_that_may_match_and_names_the_datasets_own_rows(server):
    days = [{"ts": [f"2026-03-0{day}T08:00Z"] * 2, "y_true": [day, day], "y_pred": [0, 0]} for day in (1, 2, 3)]
    dataset = create(server, days[0])
    append(server, dataset, days[1])
    append(server, dataset, days[2] | {"y_pred": [0, None]})
    (server.folder / "scorewell-data" / "datasets" / dataset / "table.parquet").unlink()

    def between(first, last, status=200):
        where = [{"column": "ts", "min": first, "max": last}]
        return server.post("/metrics/regression", {"dataset": dataset, "where": where}, status)

    assert between("2026-03-02", "2026-03-02T23:00")["metrics"]["max_error"] == 2
    assert "row 6" in between("2026-03-03", "2026-03-04", 422)["detail"]
    between("2026-03-01", "2026-03-02", 409)
    between("2026-04-01", "2026-04-02", 422)


def test_the_client_appends_frames_files_and_columns(server, tmp_path):
    pl.DataFrame(MORE).write_csv(tmp_path / "more.csv")
    with Client(server.url) as client:
        dataset = client.upload({name: np.array(values) for name, values in FIRST.items()})["id"]
        for data in (pl.DataFrame(MORE), pl.DataFrame(MORE).to_pandas(), tmp_path / "more.csv"):
            client.append(dataset, data)
        for _ in range(2):
            reply = client.append(dataset, MORE | {"y_score": np.array([np.nan, 0.5])}, idempotency_key="tuesday")
    assert (reply["n_rows"], reply["columns"][2]["n_missing"]) == (10, 1)


def test_a_day_without_rows_changes_nothing_but_an_empty_body_is_refused(server):
    dataset = create(server)
    path, before = f"/datasets/{dataset}/rows", server.get(f"/datasets/{dataset}")
    reply = server.post(path, content=b"id,y_true,y_score\n", headers={"Idempotency-Key": "sunday"})
    assert (reply["first_row"], reply["n_appended"], reply["notes"][0]["code"]) == (2, 0, "skipped_rows")
    assert server.post(path, {"columns": {name: [] for name in MORE}})["n_appended"] == 0
    assert "empty" in server.post(path, content=b"", status=422)["detail"]
    assert server.get(f"/datasets/{dataset}") == before
    assert append(server, dataset, MORE, key="sunday")["n_rows"] == 4


def test_dates_in_another_spelling_do_not_spoil_a_logs_periods(server):
    dataset = create(server, {"ts": ["2026-03-01T09:00:00Z"], "y_true": [1], "y_pred": [1]})
    path, file = f"/datasets/{dataset}/rows", b"TS,y_true,y_pred\n02/04/2026 10:30,0,0\n"
    assert "date_format" in server.post(path, content=file, status=422)["detail"]
    server.post(path, content=file, params={"date_format": "%d/%m/%Y"})
    reply = server.post("/metrics/classification", {"dataset": dataset, "slices": [{"column": "ts", "every": "hour"}]})
    assert [each["value"] for each in reply["slices"]] == ["2026-03-01T09:00:00Z", "2026-04-02T10:00:00Z"]
    assert server.post(path, content=file, params={"text_columns": "ts"})["n_rows"] == 3


def test_a_date_format_that_could_not_be_obeyed_is_refused(server):
    dataset = create(server, {"ts": ["03/25/2026"]})
    path = f"/datasets/{dataset}/rows?date_format=%25d/%25m/%25Y"
    assert "first upload" in server.post(path, {"columns": {"ts": ["02/04/2026"]}}, 422)["detail"]
