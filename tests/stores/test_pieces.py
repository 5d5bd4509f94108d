"""Appends beside each other, beside readers and beside a deletion. tests/cluster runs these on PostgreSQL and S3."""

import io
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import polars as pl
import pytest
import sqlalchemy as sa
from polars.testing import assert_frame_equal

from scorewell.services.datasets.datasets import Datasets
from scorewell.services.errors import Damaged, NotFound, StorageFull
from scorewell.services.inputs.table import Bounds
from scorewell.services.store import tables
from tests.stores.pieces import append, as_file, create, stored, whole


def rows_of(datasets, table):
    with datasets.items.database.reading() as connection:
        return connection.execute(sa.select(table)).all()


@pytest.fixture
def written(datasets, monkeypatch):
    """The keys of the files that were ever written."""
    files, keys = datasets.items.store.files, []
    write = files.write
    monkeypatch.setattr(files, "write", lambda key, content: (keys.append(key), write(key, content)))
    return keys


def assert_tidy(datasets, written):
    """The files are those of the pieces, and the quota counts exactly them."""
    sizes = {}
    for key in written:
        with suppress(NotFound):
            sizes[key] = datasets.items.store.files.size(key)
    assert set(sizes) == {f"datasets/{piece.dataset_id}/{piece.name}" for piece in rows_of(datasets, tables.pieces)}
    assert sum(dataset.n_bytes for dataset in rows_of(datasets, tables.datasets)) == sum(sizes.values())
    assert len(rows_of(datasets, tables.checksums)) == len(sizes)
    assert rows_of(datasets, tables.loose_folders) == []


def test_small_pieces_are_merged_at_a_bounded_cost(datasets, written, monkeypatch):
    merged, replace_pieces, n_rows = [], datasets.items.replace, 120

    def counted(dataset, old, *new):
        merged.extend(piece.n_rows for piece in old)
        replace_pieces(dataset, old, *new)

    monkeypatch.setattr(datasets.items, "replace", counted)
    dataset = create(datasets, *({"n": [row]} for row in range(n_rows)))
    assert stored(datasets, dataset)["n"].to_list() == list(range(n_rows))
    assert len(rows_of(datasets, tables.pieces)) < 16
    assert sum(merged) < n_rows * math.log2(n_rows)
    assert_tidy(datasets, written)


def test_an_open_table_keeps_its_rows_and_types_when_its_pieces_are_gone(datasets):
    dataset = create(datasets, *(f"n,code\n{row},{row}\n" for row in range(4)))
    table, before = datasets.open("", dataset), {piece.name for piece in rows_of(datasets, tables.pieces)}
    assert table.select(["n"]).height == 4
    unread = datasets.open("", dataset)
    for rows in ["4,4"] * 8 + ["0.5,007"] * 12:
        append(datasets, dataset, f"n,code\n{rows}\n")
    assert before & {piece.name for piece in rows_of(datasets, tables.pieces)} == {"table.parquet"}
    for each in (table, unread):
        assert_frame_equal(whole(each), pl.DataFrame({"n": range(4), "code": range(4)}))
    assert {2, 3} <= set(whole(unread.pieces_within([Bounds("n", 2)]))["n"]) <= {1, 2, 3}
    assert stored(datasets, dataset).dtypes == [pl.Float64, pl.String]


def test_replicas_append_retry_merge_and_read_at_once(datasets, written):
    replicas = [datasets, Datasets(datasets.items.store)]
    dataset = create(datasets, "batch,score,late\n0,0,\n0,0,\n")

    def send(attempt):
        batch = attempt // 2 + 1
        row = f"{batch},{batch if batch % 7 else batch + 0.5},{'' if batch < 10 else 'word'}\n"
        reply = append(replicas[attempt % 2], dataset, f"batch,score,late\n{row}{row}", key=str(batch))
        seen = stored(replicas[attempt % 2], dataset)
        assert seen["batch"].unique_counts().unique().to_list() == [2]
        assert seen["batch"][reply["first_row"]] == batch

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(send, range(60)))
    rows = stored(datasets, dataset).sort("batch").gather_every(2)
    assert rows["score"].to_list() == [0, *(batch if batch % 7 else batch + 0.5 for batch in range(1, 31))]
    assert datasets.get("", dataset)["columns"][2] == {"name": "late", "type": "string", "n_missing": 20}
    assert_tidy(datasets, written)


def test_rows_are_read_again_if_another_append_has_changed_the_types_meanwhile(datasets, monkeypatch):
    dataset, files = create(datasets, "n,x\n0,\n"), datasets.items.store.files

    def overtaken(key, content):
        monkeypatch.undo()
        append(datasets, dataset, "n,x\n1,word\n")
        files.write(key, content)

    monkeypatch.setattr(files, "write", overtaken)
    append(datasets, dataset, "n,x\n2,1.50\n")
    assert stored(datasets, dataset)["x"].to_list() == [None, "word", "1.50"]


@pytest.mark.parametrize("n_pieces", [1, 9], ids=["appending", "merging"])
def test_a_deletion_while_a_piece_is_written_leaves_nothing(datasets, written, monkeypatch, n_pieces):
    dataset, files = create(datasets, *[{"n": [0]}] * n_pieces), datasets.items.store.files
    write = files.write
    monkeypatch.setattr(files, "write", lambda key, content: (datasets.delete("", dataset), write(key, content)))
    with pytest.raises(NotFound):
        append(datasets, dataset, {"n": [1]}, key="late")
    assert rows_of(datasets, tables.pieces) == rows_of(datasets, tables.appends) == []
    assert_tidy(datasets, written)


def test_an_append_counts_against_the_quota(datasets, written):
    rows = {"n": range(1000)}
    dataset = create(datasets, rows)
    size = rows_of(datasets, tables.datasets)[0].n_bytes
    limited = Datasets(replace(datasets.items.store, quota_bytes=int(2.5 * size)))
    append(limited, dataset, rows, key="fits")
    with pytest.raises(StorageFull, match="quota"):
        append(limited, dataset, rows)
    assert append(limited, dataset, rows, key="fits")["n_rows"] == 2000
    assert_tidy(datasets, written)


def test_a_damaged_piece_is_named_and_neither_stops_appends_nor_is_merged_away(datasets, written):
    dataset = create(datasets, *({"n": [row]} for row in range(3)))
    with io.BytesIO(as_file({"n": [7]})) as other:
        datasets.items.store.files.write(written[1], other)
    for row in range(3, 14):
        append(datasets, dataset, {"n": [row]})
    with pytest.raises(Damaged, match=f"{dataset} is damaged"):
        stored(datasets, dataset)
    assert whole(datasets.open("", dataset).pieces_within([Bounds("n", 2)]))["n"].to_list() == list(range(2, 14))


@pytest.mark.parametrize(
    "change",
    [tables.pieces.delete(), tables.pieces.update().values(ranges=b'{"n":{"number":[0,0]}}')],
    ids=["missing", "other ranges"],
)
def test_a_changed_entry_of_a_piece_drops_no_rows_in_silence(datasets, change):
    dataset = create(datasets, *({"n": [row]} for row in range(3)))
    with datasets.items.database.writing() as connection:
        connection.execute(change.where(tables.pieces.c.first_row == 1))
    with pytest.raises(Damaged):
        datasets.open("", dataset).pieces_within([Bounds("n", 1)])
