"""Joins, conditions and stacked files against plain Python, without a server."""

from collections import Counter
from contextlib import ExitStack
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import chain

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scorewell.schemas.base import RowsRequest
from scorewell.schemas.queries import ReadingOptions
from scorewell.services.combining.files import File, read_parts
from scorewell.services.combining.matching import NO_PARTNER, find_partners
from scorewell.services.combining.rows import table_of
from scorewell.services.errors import Invalid
from scorewell.services.inputs.body import validate
from scorewell.services.inputs.table import Table
from scorewell.services.limits import Limits

SKIPPING = {"part": "right", "on": ["id"], "unmatched": "skip"}


def combined(left, right=None, where=None, **join):
    parts = {"data": left} if right is None else {"data": left, "right": right}
    fields = {"where": where, "join": None if right is None else [SKIPPING | join]}
    tables = {part: Table.of(pl.DataFrame(columns)) for part, columns in parts.items()}
    return table_of(validate(fields, RowsRequest), tables)


def rows(table):
    return table.select(table.names).rows()


SPELLINGS = {
    "dense": lambda key: [key - 3],
    "sparse": lambda key: [key * 10**17],
    "text": lambda key: [f"a key that is long, number {key}"],
    "two columns": lambda key: [key % 3, str(key // 3)],
}
KEYS = st.lists(st.none() | st.integers(0, 12), min_size=1, max_size=12)


@settings(max_examples=300)
@given(
    left=KEYS,
    right=KEYS | st.lists(st.integers(0, 12), min_size=1, unique=True),
    spelt=st.sampled_from(list(SPELLINGS.values())),
    first_left=st.none() | st.integers(0, 4),
    first_right=st.none() | st.integers(0, 4),
)
def test_a_join_equals_two_loops(left, right, spelt, first_left, first_right):
    on = [f"k{position}" for position in range(len(spelt(0)))]

    def frame(keys, name):
        cells = [[None] * len(on) if key is None else spelt(key) for key in keys]
        return pl.DataFrame(cells, on, orient="row").with_row_index(name)

    firsts = {"left": first_left, "right": first_right}
    where = [{"column": name, "min": first} for name, first in firsts.items() if first is not None]
    lefts, rights = list(enumerate(left))[first_left:], list(enumerate(right))[first_right:]
    pairs = [(one, other) for one, key in lefts for other, same in rights if key == same and key is not None]
    n_uses = Counter(key for _, key in rights if key is not None)
    has_repeats = any(n_uses[key] > 1 for key in (n_uses if first_left is None else dict(lefts).values()))
    if has_repeats or not pairs:
        with pytest.raises(Invalid, match="Keys repeat" if has_repeats else "No row has a partner|None of the"):
            combined(frame(left, "left"), frame(right, "right"), where, on=on)
        return
    table = combined(frame(left, "left"), frame(right, "right"), where, on=on)
    alone = [row for row, key in lefts if key is None or key not in right]
    n_only_right = len(rights) - len({other for _, other in pairs}) if first_left is None else 0
    assert table.select(["left", "right"]).rows() == pairs
    assert table.joins == [{"n_matched": len(pairs), "n_only_left": len(alone), "n_only_right": n_only_right}]
    assert table.without_partner.select(["left"]).to_series().to_list() == alone
    assert [(table.origin("left", row).row, table.origin("right", row).row) for row in range(len(pairs))] == pairs
    assert ("repeated_keys" in dict(table.remarks)) == (len({other for _, other in pairs}) < len(pairs))


@pytest.mark.parametrize("spelt", [lambda keys: keys, lambda keys: keys * 10**9, lambda keys: keys.cast(pl.String)])
def test_partners_are_found_across_blocks_of_rows(spelt):
    n_rows = 1_200_000
    left, right = pl.int_range(n_rows, eager=True), pl.int_range(5, n_rows + 5, eager=True).shuffle(0)
    found = find_partners(spelt(left).to_frame("id"), spelt(right).to_frame("id"))
    assert (found.rows[:5] == NO_PARTNER).all()
    assert np.array_equal(right.to_numpy()[found.rows[5:]], left.to_numpy()[5:])


def test_keys_that_share_a_hash_are_told_apart(monkeypatch):
    """Among twenty million keys, some hundred pairs do."""
    monkeypatch.setattr(pl.DataFrame, "hash_rows", lambda keys: keys["id"].str.head(1).hash())
    left = pl.DataFrame({"id": ["a2", "b2", "a3", "a1", "b1", "c1", None]})
    found = find_partners(left, pl.DataFrame({"id": ["a1", "b1", "a2", "d1", "d1", None]}))
    assert found.rows.tolist() == [2, NO_PARTNER, NO_PARTNER, 0, 1, NO_PARTNER, NO_PARTNER]
    assert found.repeated.tolist() == [3, 4]


def test_a_condition_on_the_key_holds_for_both_sides():
    table = combined({"id": [1, 2, 3]}, {"id": [1, 1, 3, 4], "y": list("abcd")}, [{"column": "id", "min": 2}])
    assert rows(table) == [(3, "c")]
    assert table.joins == [{"n_matched": 1, "n_only_left": 1, "n_only_right": 1}]


def test_a_later_join_can_use_a_column_of_an_earlier_one():
    tables = {
        "data": {"id": [1, 2, 3, 4], "": [0, 1, 2, 3]},
        "orders": {"ID": [3, 2, 1], "shop": ["b", "x", "a"], "": [0, 1, 2]},
        "shops": {"shop": ["a", "b"], "size": [10, 20]},
    }
    joins = [SKIPPING | {"part": "orders"}, SKIPPING | {"part": "shops", "on": ["shop"]}]
    parts = {part: Table.of(pl.DataFrame(columns)) for part, columns in tables.items()}
    table = table_of(validate({"join": joins}, RowsRequest), parts)
    assert table.select(["id", "shop", "size"]).rows() == [(1, "a", 10), (3, "b", 20)]
    assert table.without_partner.select(["id"]).rows() == [(4,), (2,)]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (pl.Series([-128, 127], dtype=pl.Int8), pl.Series([127, -128], dtype=pl.Int8)),
        (pl.Series([1, 200], dtype=pl.UInt8), pl.Series([200, 1, -5], dtype=pl.Int16)),
        (pl.Series([2**63 - 1, 2**63 - 2]), pl.Series([2**63 - 2, 2**63 - 1, 2**63], dtype=pl.UInt64)),
        (pl.Series([2**63 - 1, 1]), pl.Series([1, 2**63 - 1, 2**63], dtype=pl.UInt64)),
        (pl.Series([2**64 - 1, 2**64 - 2], dtype=pl.UInt64), pl.Series([2**64 - 2, 2**64 - 1], dtype=pl.UInt64)),
        ([7.0, 8.0, float("nan")], [8, 7]),
        ([7, 8], [8.0, 7.0, float("nan")]),
        ([0.5, 1.0], [1.0, 0.5]),
        ([Decimal(7), Decimal(8)], [8, 7]),
        (pl.Series(["a", "b"], dtype=pl.Categorical), pl.Series(["b", "a"], dtype=pl.Enum(["b", "a"]))),
        ([date(2026, 3, 1), date(2026, 3, 2)], ["2026-03-02", "2026-03-01"]),
        ([datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 3, 2, tzinfo=UTC)], [date(2026, 3, 2), date(2026, 3, 1)]),
        ([b"\x00", b"\xff"], [b"\xff", b"\x00"]),
        ([True, False], [False, True]),
    ],
)
def test_keys_match_by_value_whatever_their_width(left, right):
    table = combined({"id": left}, pl.DataFrame({"id": right}).with_row_index("row"))
    assert table.select(["row"]).rows() == [(1,), (0,)]


@pytest.mark.parametrize(
    ("left", "right", "message"),
    [
        ([7], ["7"], 'numbers such as 7 .* text such as "7"'),
        ([True], [1], "booleans .* numbers"),
        ([2**53 + 1], [float(2**53 + 1)], "may have lost digits"),
        (pl.Series([2**24 + 1], dtype=pl.Float32), [2**24], "may have lost digits"),
        ([[1]], [[1]], "no keys"),
        ([None], [None], "1 with a missing key"),
        ([date(2026, 3, 1)], ["soon"], "dates .* text"),
    ],
)
def test_keys_that_cannot_be_trusted_to_match_are_refused(left, right, message):
    with pytest.raises(Invalid, match=message):
        combined({"id": left}, {"id": right})


TIMES = ["2026-02-28T23:59:59", "2026-03-01T00:00:00", "2026-03-31T23:59:59.5", "2026-04-01T00:00:00", None]
STAMPS = pl.Series(TIMES).str.to_datetime("%Y-%m-%dT%H:%M:%S%.f")
MARCH = {"min": "2026-03-01", "max": "2026-03-31"}


def kept(column, condition):
    table = combined(pl.DataFrame({"x": column}).with_row_index("row"), where=[{"column": "x"} | condition])
    return table.select(["row"]).to_series().to_list()


@pytest.mark.parametrize(
    ("column", "condition", "expected"),
    [
        (TIMES, MARCH, [1, 2]),
        (STAMPS, MARCH, [1, 2]),
        (STAMPS.dt.date(), MARCH, [1, 2]),
        (STAMPS.dt.cast_time_unit("ns").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"), MARCH, [1, 2]),
        (["28/02/2026", "01/03/2026", "31/03/2026 18:00", "NA"], MARCH, [1, 2]),
        (STAMPS, {"in": ["2026-03"]}, [1, 2]),
        (STAMPS, {"in": ["2026-04-01", "2026-02-28", "2026-02-28T01:00"]}, [0, 3]),
        (STAMPS, {"max": "2026-03-01T01:00+01:00"}, [0, 1]),
        (STAMPS, {"min": "0001-01-01", "max": "9999-12-31"}, [0, 1, 2, 3]),
        *((STAMPS.dt.epoch(unit), MARCH, [1, 2]) for unit in ("s", "ms", "us", "ns")),
        ([1772323199.5, 1772323200.0, float("nan"), None], MARCH, [1]),
        ([20260228, 20260301, 20260331, 20260401], MARCH, [1, 2]),
        ([1, 2, 3, None], {"min": 1.5, "max": "3"}, [1, 2]),
        ([1, 2, 3], {"min": 0, "max": 1e300}, [0, 1, 2]),
        ([2**62, 2**62 + 1], {"min": 2**62 + 1}, [1]),
        (pl.Series([1, 2], dtype=pl.UInt8), {"in": [-1, 2.0, 1.5, 257, 1e300]}, [1]),
        (pl.Series([1, 2], dtype=pl.UInt8), {"min": -5, "max": 2**63}, [0, 1]),
        ([0.1, float("nan"), 0.3], {"min": 0.2}, [2]),
        (pl.Series([0.1, 0.2], dtype=pl.Float32), {"max": 0.1}, [0]),
        (pl.Series([0.1, 0.2], dtype=pl.Float32), {"in": [0.2]}, [1]),
        ([True, False, None], {"in": [False]}, [1]),
        ([True, False], {"in": ["true"]}, [0]),
        (["007", "7", "v7"], {"in": ["7", "v7"]}, [1, 2]),
        (["09", "10", "100"], {"min": "9", "max": 20}, [0, 1]),
        (pl.Series(["b", "a", "c"], dtype=pl.Categorical), {"min": "b"}, [0, 2]),
    ],
)
def test_a_condition_keeps_these_rows(column, condition, expected):
    assert kept(column, condition) == expected


@pytest.mark.parametrize(
    ("column", "condition", "message"),
    [
        (STAMPS, {"min": 5}, "5 is no date"),
        (STAMPS, {"max": "2026-02-30"}, "is no date"),
        (["13/03/2026"], {"min": "01/03/2026"}, "is no date"),
        (["01/03/2026"], MARCH, "could be"),
        (["2026-03-05", "soon"], MARCH, "data row 2: Expected a date"),
        (["9", "ten"], {"min": 5}, "data row 2: Expected a number"),
        ([1772323200, 0], MARCH, "neither Unix times"),
        ([1], {"in": ["v7"]}, "is no number"),
        ([1], {"in": [True]}, "is no number"),
        (["7"], {"in": [7]}, "Put it in quotes"),
        ([True], {"min": 1}, "holds booleans"),
        ([[1]], {"min": 1}, "holds lists"),
        (pl.Series(["low"], dtype=pl.Enum(["low", "high"])), {"min": "low"}, "holds categories"),
        ([None], {"min": 1}, "None of the 1 rows"),
    ],
)
def test_a_condition_that_could_mislead_is_refused(column, condition, message):
    with pytest.raises(Invalid, match=message):
        kept(column, condition)


def read(folder, *contents):
    """CSV text, or the columns of a Parquet file."""
    files = []
    for number, content in enumerate(contents):
        path = folder / f"{number}"
        if isinstance(content, str):
            path.write_text(content)
        else:
            pl.DataFrame(content).write_parquet(path)
        files.append(File.of(path.name, lambda opened, path=path: opened.enter_context(path.open("rb")), Limits()))
    with ExitStack() as resources:
        table = read_parts({"data": files}, ReadingOptions(), resources)["data"]
        return table.select(["x"]).to_series()


CELLS = ["1", "007", "1.50", "+2", "NA", "", "word", "2026-03-01", "12345678901234567890123"]


@settings(max_examples=150)
@given(pieces=st.lists(st.lists(st.sampled_from(CELLS), max_size=3), min_size=2, max_size=3).filter(any))
def test_files_of_text_read_as_their_lines_would_in_one_file(tmp_path, pieces):
    def text(cells):
        return "n,x\n" + "".join(f"0,{cell}\n" for cell in cells)

    one, several = read(tmp_path, text(chain(*pieces))), read(tmp_path, *map(text, pieces))
    assert several.dtype == one.dtype
    assert several.to_list() == one.to_list()


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (pl.Series([1], dtype=pl.Int8), pl.Series([2**63], dtype=pl.UInt64), [1, 2**63]),
        ([1], [0.5], [1.0, 0.5]),
        ([None], ["a"], [None, "a"]),
        (pl.Series(["a"], dtype=pl.Categorical), ["b"], ["a", "b"]),
        ([date(2026, 3, 1)], ["2026-03-02 12:00"], [datetime(2026, 3, 1), datetime(2026, 3, 2, 12)]),
        (
            pl.Series([datetime(2026, 3, 1, 9)]).dt.replace_time_zone("Asia/Tokyo"),
            ["2026-03-02 12:00"],
            [datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 3, 2, 12, tzinfo=UTC)],
        ),
        ([[1, 0]], [[0.5, 0.5]], [[1.0, 0.0], [0.5, 0.5]]),
    ],
)
def test_typed_files_get_a_common_type(tmp_path, first, second, expected):
    assert read(tmp_path, {"x": first, "unused": [1]}, {"x": second, "unused": ["a"]}).to_list() == expected


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ([7], ["007"], 'Column "x" holds numbers in "0", but text in "1"'),
        ([True], [1], "booleans .* numbers"),
        ([0.5], [2**53 + 1], 'Int64 in "1", but Float64 .* rounded'),
        (STAMPS, STAMPS.dt.replace_time_zone("Asia/Tokyo"), "Only one side has a time zone"),
        ([{"a": 1}], [{"b": 1}], "other keys"),
        ([[1]], [["a"]], "lists of numbers .* lists of text"),
    ],
)
def test_types_that_do_not_fit_are_refused_by_file_and_column(tmp_path, first, second, message):
    with pytest.raises(Invalid, match=message):
        read(tmp_path, {"x": first}, {"x": second})


@pytest.mark.parametrize(
    ("keys", "partners", "repeated"),
    [(["b", "a", "c"], [0, 1, 2], []), (["b", None, "c"], [0, NO_PARTNER, 2], []), (["b", "a", "b"], None, [0, 2])],
)
def test_the_same_keys_in_the_same_order_still_show_their_gaps_and_repeats(keys, partners, repeated):
    found = find_partners(pl.DataFrame({"id": keys}), pl.DataFrame({"id": keys}))
    assert sorted(found.repeated) == repeated
    assert repeated or found.rows.tolist() == partners


def test_keys_that_begin_in_the_same_order_need_not_end_so():
    keys = pl.DataFrame({"id": list("abcdefghijkl")})
    order = [*range(10), 11, 10]
    assert find_partners(keys[order], keys).rows.tolist() == order
