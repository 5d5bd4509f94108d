"""Large arrays take another way than small ones, and must come out the same, errors included."""

import json

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scorewell.services.errors import Invalid
from scorewell.services.inputs.arrays import Place
from scorewell.services.inputs.inline import inline_array
from scorewell.services.inputs.json_arrays import _PIECE_BYTES

FLOATS = st.floats(allow_nan=False, allow_infinity=False)
INTEGERS = st.integers(-(2**63), 2**64 - 1) | st.integers(-3, 3)
WORDS = st.text() | st.sampled_from(["a,b", '","', ",", "", " ", "1", "true", "[", "\\"])
SCALARS = FLOATS | INTEGERS | WORDS | st.booleans() | st.none()
ITEMS = st.one_of(
    *(
        st.lists(kind, min_size=1, max_size=6)
        for kind in (FLOATS, INTEGERS, FLOATS | INTEGERS, WORDS, st.booleans(), SCALARS)
    ),
    st.lists(st.lists(st.floats(0, 1), min_size=2, max_size=2), min_size=1, max_size=4),
    st.lists(st.lists(st.integers(0, 1) | st.lists(st.integers(0, 1), max_size=1), max_size=3), min_size=1, max_size=4),
)


def outcome(value, role):
    try:
        array = inline_array(value, Place("/x"))
        if role == "numbers":
            return array.numbers(matrix=True).tolist()
        labels = array.labels()
        return [(type(labels.values[code]), labels.values[code]) for code in labels.codes]
    except Invalid as error:
        return error.faults


STYLES = st.sampled_from([{}, {"separators": (",", ":")}, {"indent": 1}, {"ensure_ascii": False}])


def check(items, style):
    raw = msgspec.Raw(json.dumps(items, **style).encode())
    for role in ("numbers", "labels"):
        assert outcome(raw, role) == outcome(items, role)


@settings(max_examples=400)
@given(items=ITEMS | st.lists(st.integers(-1, 11)), style=STYLES)
def test_small_arrays_read_like_lists(items, style):
    check(items, style)


@settings(max_examples=30)
@given(items=ITEMS, style=STYLES)
def test_large_arrays_read_like_lists(items, style):
    check(items * (_PIECE_BYTES // len(json.dumps(items, **style)[1:-1]) * 3 // 2), style)


def test_floats_keep_every_bit():
    values = np.random.default_rng(0).normal(size=50_000) * 10.0 ** np.linspace(-300, 10, 50_000)
    assert (
        inline_array(msgspec.Raw(json.dumps(values.tolist()).encode()), Place("/x")).values.tolist() == values.tolist()
    )


def test_a_ragged_matrix_with_the_right_number_of_cells_is_refused():
    rows = [[0.1, 0.9]] * 5000 + [[0.3], [0.2, 0.3, 0.5]]
    with pytest.raises(Invalid, match="/x/5000"):
        inline_array(msgspec.Raw(json.dumps(rows).encode()), Place("/x"))


@pytest.mark.parametrize("shape", [(-1,), (-1, 4)])
def test_pieces_join_up_even_where_only_some_hold_fractions(shape):
    values = np.append(np.arange(120_000), [0.5] * 4).reshape(shape)
    text = json.dumps(values.tolist()).replace(".0", "").encode()
    assert np.array_equal(inline_array(msgspec.Raw(text), Place("/x")).values, values)
