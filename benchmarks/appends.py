"""What an append costs as its dataset grows, and what reading costs after many of them."""

import json
import statistics
from functools import partial

import polars as pl

from benchmarks import data
from benchmarks.timing import Caller, duration, heading, row, scorewell, seconds, side_by_side
from tests.stores.pieces import as_file

FILE = {"Content-Type": "application/octet-stream"}


def measure(call, n_pieces, rows_a_piece):
    table = pl.DataFrame(data.binary(n_pieces * rows_a_piece)).with_row_index("id")
    pieces = map(as_file, table.iter_slices(rows_a_piece))
    whole, grown = (json.loads(call("/datasets", file, FILE))["id"] for file in (as_file(table), next(pieces)))
    appends = [seconds(partial(call, f"/datasets/{grown}/rows", piece, FILE)) for piece in pieces]
    bodies = [json.dumps({"dataset": dataset, "metrics": ["log_loss"], "curves": []}) for dataset in (grown, whole)]
    requests = [partial(call, "/metrics/classification", body) for body in bodies]
    assert requests[0]() == requests[1]()
    in_pieces, in_one, _ = side_by_side(*requests, rounds=5)
    tenth = n_pieces // 10
    times = statistics.mean(appends[:tenth]), statistics.mean(appends[-tenth:]), in_pieces, in_one
    row(f"{n_pieces:,} of {rows_a_piece:,} rows", *map(duration, times))


def main():
    columns = "An append of the first tenth", "Of the last tenth", "Log loss of all pieces", "Of one upload"
    heading("Appends", "Pieces", *columns)
    with scorewell() as server:
        for n_pieces, rows_a_piece in ((3000, 100), (100, 200_000)):
            measure(Caller(server), n_pieces, rows_a_piece)
