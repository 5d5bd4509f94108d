"""Lines without quotes are split in a quicker way than those with some. Both ways must agree, in their errors too."""

import tempfile

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from scorewell.services.errors import Invalid
from scorewell.services.files import even_lines
from scorewell.services.files.splitting import Splitter
from scorewell.services.limits import Limits

CELLS = st.sampled_from(["", "a", "007", "0.5", " b", "c\t", "\u00a0é", " ", "x^", "#", "NA"])
EVEN = st.lists(CELLS, min_size=3, max_size=3)
LINES = st.lists(st.one_of(EVEN, EVEN, EVEN, st.lists(CELLS, max_size=4)).map(",".join), max_size=8)


def outcome(text):
    with tempfile.TemporaryFile() as file:
        file.write(text.encode())
        file.seek(0)
        try:
            return pl.DataFrame(Splitter(",", 3, 1, Limits()).cells(file)).rows()
        except Invalid as error:
            return error.detail


@settings(max_examples=200, derandomize=True, deadline=None)
@given(LINES, st.sampled_from(["", "\n"]), st.sampled_from([1, 12, 2**20]))
@example(["a,b", "a,b,c,"], "", 2**20)
@example(["x^,b,c"], "\n", 1)
@example([" "], "\n", 1)
def test_a_quote_in_the_first_line_changes_nothing(lines, end, block_bytes):
    rest = "\n".join(["", *lines]) + end
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(even_lines, "_BLOCK_BYTES", block_bytes)
        assert outcome("a,b,c" + rest) == outcome('"a",b,c' + rest)


def test_a_short_line_is_named_though_a_long_one_makes_up_for_it():
    assert "Line 3 has 2 cells, but the table has 3 columns." in outcome("a,b,c\na,b\na,b,c,d\n")
