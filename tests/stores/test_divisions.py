"""However its rows were divided into appends, a dataset is the table that one file would have given."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import pairwise
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal, assert_series_equal

from scorewell.services.errors import Invalid
from scorewell.services.inputs.table import Bounds
from tests.stores.pieces import append, create, stored, whole

CSV_CELLS = {
    "amount": ["1", "-2", "0.5", "1e3", "", "NA"],
    "count": ["1", "20", "", "null"],
    "large": ["1", str(2**63 + 1), ""],
    "code": ["12", "007", "5", "", "123456789012345678901234"],
    "flag": ["true", "FALSE", "", "NA"],
    "rare": ["", "", "NA", "red"],
    "day": ["02/01/2026", "13/01/2026", ""],
}
# Only after a word, since a word after numbers is taken for a mistake.
AFTER_A_WORD = ["red", "12", "1.50", "TRUE", "NA", "?", ""]
JSON_CELLS = {
    "amount": [1, 0.5, None],
    "word": ["a", "NA", "12", None],
    "flag": [True, False, None],
    "tags": [[], ["a"], ["a", "b"], None],
    "scores": [[1, 0], [0.5, 0.5], None],
    "by_class": [{"a": 1, "b": 0}, {"b": 0.25, "a": 0.75}, None],
}
BERLIN = ZoneInfo("Europe/Berlin")
NOON = datetime(2026, 3, 1, 12)


@st.composite
def divided(draw, cells):
    """Rows, and the same rows in pieces. Each piece has its own order of columns."""
    records = st.fixed_dictionaries({name: st.sampled_from(values) for name, values in cells.items()})
    rows = [{"row": number} | row for number, row in enumerate(draw(st.lists(records, min_size=2, max_size=24)))]
    cuts = [row for row in range(1, len(rows)) if draw(st.integers(0, 3))]
    pieces = [rows[start:stop] for start, stop in pairwise([0, *cuts, len(rows)])]
    orders = [list(rows[0]), *(draw(st.permutations(list(rows[0]))) for _ in cuts)]
    return rows, list(zip(pieces, orders, strict=True))


def as_csv(rows, names, spelling=str):
    return "\n".join([",".join(map(spelling, names)), *(",".join(str(row[name]) for name in names) for row in rows)])


def as_json(rows, names):
    return json.dumps({"columns": {name: [row[name] for row in rows] for name in names}})


def assert_same(datasets, grown, undivided):
    assert_frame_equal(stored(datasets, grown), stored(datasets, undivided), check_exact=True)
    assert datasets.get("", grown)["columns"] == datasets.get("", undivided)["columns"]


@settings(max_examples=40)
@given(divided(CSV_CELLS | {"word": AFTER_A_WORD}))
def test_csv_pieces_have_the_types_of_the_whole_file(datasets, division):
    rows, (first, *others) = division
    rows[0] |= {"word": "red", "day": "31/01/2026"}
    options = {"na_values": ["?"], "date_format": "%d/%m/%Y"}
    grown = create(datasets, as_csv(*first), *(as_csv(*piece, str.upper) for piece in others), **options)
    assert_same(datasets, grown, create(datasets, as_csv(rows, list(rows[0])), **options))


@settings(max_examples=40)
@given(divided(JSON_CELLS))
def test_json_pieces_have_the_types_of_the_whole_body(datasets, division):
    rows, pieces = division
    grown = create(datasets, *(as_json(*piece) for piece in pieces))
    assert_same(datasets, grown, create(datasets, as_json(rows, list(rows[0]))))


def column(values, dtype=None):
    return {"x": pl.Series("x", values, dtype)}


def ordered(values, *categories):
    return column(values, pl.Enum(categories))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (column([1], pl.Int8), column([300]), column([1, 300])),
        (column([1], pl.UInt64), column([-1], pl.Int8), column([1, -1])),
        (column([0.5], pl.Float32), column([0.1]), column([0.5, 0.1])),
        (column([Decimal("0.5")]), column([2]), column([0.5, 2.0])),
        (column([None], pl.Null), column(["a"]), column([None, "a"])),
        (column(["a"], pl.Categorical), column(["b"], pl.Categorical), column(["a", "b"])),
        (column(["a"]), ordered(["b"], "b"), column(["a", "b"])),
        (ordered(["z"], "z", "a"), "x\na\n", ordered(["z", "a"], "z", "a")),
        (ordered(["z"], "z", "a"), ordered(["m"], "z", "m", "a"), ordered(["z", "m"], "z", "m", "a")),
        (ordered(["z"], "z", "a"), ordered(["m"], "m"), column(["z", "m"])),
        (column([NOON], pl.Datetime("ms")), column([NOON], pl.Datetime("ns")), column([NOON] * 2, pl.Datetime("ns"))),
        (column([NOON.date()]), column([NOON]), column([NOON.replace(hour=0), NOON])),
        (column([NOON]), column([NOON.replace(tzinfo=UTC)]), column([NOON] * 2)),
        (column([NOON]), "x\n2026-03-01T13:00:00+01:00\n", column([NOON] * 2)),
        (
            column([NOON.replace(tzinfo=BERLIN)]),
            column([NOON.replace(hour=11, tzinfo=UTC)]),
            column([NOON.replace(tzinfo=BERLIN)] * 2),
        ),
        (column([NOON.replace(tzinfo=BERLIN)]), "x\n2026-03-01T11:00Z\n", column([NOON.replace(tzinfo=BERLIN)] * 2)),
        ("x\n2026-02-28\n", column([NOON.date()]), column(["2026-02-28", "2026-03-01"])),
        (column([[1, 0]], pl.Array(pl.Int64, 2)), column([[0.5, 0.5]]), column([[1.0, 0.0], [0.5, 0.5]])),
    ],
)
def test_typed_pieces_take_a_type_that_holds_both(datasets, first, second, expected):
    assert_series_equal(stored(datasets, create(datasets, first, second))["x"], expected["x"], check_exact=True)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("x\n12\n", "x\n5\nA12\n", 'row 2 holds the text "A12"'),
        ("x\ntrue\n", "x\nyes\n", 'row 1 holds the text "yes"'),
        ("x,y\n0.5,a\n", "x;y\n0,5;a\n", "set decimal"),
        ("x\n007\n", column([12]), "text_columns"),
        (column([2**53 + 1]), column([0.5]), "rounded"),
        (column([-1]), column([2**63], pl.UInt64), "64-bit"),
        (column([NOON]), column([NOON.replace(tzinfo=BERLIN)]), "time zone"),
        (column([date(9999, 1, 1)]), column([NOON], pl.Datetime("ns")), "2261"),
        (column([NOON]), "x\n1/3/2026\n", "no date"),
        ("x\n2026-03-01\n", "x\nNA\n02/03/2026\n", 'holds dates.*row 2 holds "02/03/2026"'),
        (column([{"a": 1}]), column([{"b": 1}]), "other keys"),
        (column([[1]], pl.Array(pl.Int64, 1)), column([[1, 2]], pl.Array(pl.Int64, 2)), "1 values each"),
    ],
)
def test_values_that_no_type_holds_unchanged_are_refused(datasets, first, second, cause):
    dataset = create(datasets, first)
    with pytest.raises(Invalid, match=f'Column "x".*{cause}'):
        append(datasets, dataset, second)


def test_single_labels_are_followed_by_lists_of_them(datasets):
    dataset = create(datasets, "row,x\n0,1\n", "row,x\n1,1;2\n", label_separator=";")
    assert stored(datasets, dataset)["x"].to_list() == ["1", "1;2"]


def test_a_short_piece_is_not_taken_for_a_file_without_a_header(datasets):
    dataset = create(datasets, "name,2026\nAda,x\n", header=True)
    named = create(datasets, {"name": ["Ada"], "2026": ["x"]}, "name,2026\nBob,y\n")
    append(datasets, dataset, "name,2026\nBob,y\n")
    assert stored(datasets, dataset).rows() == stored(datasets, named).rows() == [("Ada", "x"), ("Bob", "y")]


DAYS = [
    {
        "n": [10 * day, 10 * day + 5, None],
        "share": pl.Series([day / 10, day / 10, None], dtype=pl.Float32),
        "model": [f"v{day}"] * 3,
        "day": [date(2026, 3, day)] * 3,
        "local": [datetime(2026, 3, day, 0, 30, tzinfo=BERLIN)] * 3,
        "text": [f"2026-03-0{day}T00:30:00+01:00", f"2026-03-0{day} 12:00", "NA"],
        "unix": [1772323200_000 + 86_400_000 * (day - 1)] * 3,
        "seconds": [1772323200.5 + 86_400 * (day - 1)] * 3,
        "odd": ["soon" if day == 1 else f"2026-03-0{day}"] * 3,
        "nan": [float("nan") if day == 1 else 0.0, 0.0, float("inf") if day == 2 else 0.0],
    }
    for day in (1, 2, 3)
]


@pytest.mark.parametrize(
    ("bounds", "days"),
    [
        ([Bounds("n", 25)], [2, 3]),
        ([Bounds("n", 25.5, 30)], [3]),
        ([Bounds("n", 16, 19)], []),
        ([Bounds("share", 0.1, 0.1)], [1]),
        ([Bounds("model", "v2"), Bounds("day", None, date(2026, 3, 2))], [2]),
        ([Bounds("local", datetime(2026, 3, 2, 0, 30, tzinfo=BERLIN))], [2, 3]),
        ([Bounds("text", None, datetime(2026, 3, 1, 23, 30))], [1, 2]),
        ([Bounds("text", datetime(2026, 3, 2, 12, 0, 1))], [3]),
        ([Bounds("unix", datetime(2026, 3, 2), datetime(2026, 3, 2))], [2]),
        ([Bounds("seconds", datetime(2026, 3, 2, 0, 0, 0, 500_000))], [2, 3]),
        ([Bounds("odd", datetime(2026, 3, 3))], [1, 3]),
        ([Bounds("nan", 1e300)], [1, 2]),
    ],
)
def test_bounds_leave_out_only_the_pieces_that_cannot_match(datasets, bounds, days):
    table = datasets.open("", create(datasets, *DAYS))
    some, expected = table.pieces_within(bounds), whole(table).filter(pl.col("day").dt.day().is_in(days))
    assert_frame_equal(whole(some), expected)
    assert (some.n_rows, some.dataset_id) == (expected.height, None)
