"""A body whose long arrays are lifted out gives the same reply, or the same error, as one that is decoded whole."""

import json

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from scorewell.services.computations import COMPUTATIONS
from scorewell.services.errors import Refusal
from scorewell.services.inputs import body as bodies
from scorewell.services.inputs import json_arrays
from scorewell.services.inputs.in_memory import InMemory
from scorewell.services.inputs.source import Source
from scorewell.services.limits import Limits
from scorewell.services.reports.json import dumps

CLASSES, LIMITS, N = COMPUTATIONS["classification"], Limits(), 6000
RANDOM = np.random.default_rng(0)
TRUE, SCORE = RANDOM.integers(0, 2, N).tolist(), RANDOM.random(N).round(3)
REQUEST = {
    "y_true": TRUE,
    "y_score": np.c_[1 - SCORE, SCORE].round(3).tolist(),
    "slices": {'a": [': RANDOM.integers(8, 12, N).tolist()},
    "sample_weight": SCORE.tolist(),
    "metrics": ["roc_auc"],
}
BODY = json.dumps(REQUEST).encode()
ENDS = [BODY.index(key) for key in (b'"y_score"', b'"slices"', b'"sample_weight"', b'"metrics"')]
PLACES = st.builds(int.__add__, st.sampled_from(ENDS), st.integers(-8, 16)) | st.integers(0, len(BODY))
DAMAGE = st.sampled_from(["", "e999", "NaN", "null,", *',][}"\\-0 \f']).map(str.encode)


def outcome(body):
    try:
        return dumps(CLASSES.run(bodies.parse(body, CLASSES.request, LIMITS), Source(LIMITS)).reply)
    except Refusal as error:
        return type(error), error.detail, error.faults


def check(body):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_arrays, "_PIECE_BYTES", 5000)
        lifted = outcome(body)
        patch.setattr(bodies, "LONG_BYTES", len(body))
        assert lifted == outcome(body)


def test_long_arrays_are_read_with_the_body():
    request = bodies.parse(BODY, CLASSES.request, LIMITS)
    assert isinstance(request.y_true, InMemory)
    assert request.y_score.values.tolist() == REQUEST["y_score"]


@settings(max_examples=200, deadline=None)
@given(PLACES, st.integers(0, 2), DAMAGE)
@example(0, 0, b"")
@example(ENDS[0] - 3, 0, b",")
def test_a_damaged_body_has_the_same_outcome(place, n_removed, inserted):
    check(BODY[:place] + inserted + BODY[place + n_removed :])


@pytest.mark.parametrize("field", ["labels", "unknown", "where"])
def test_a_long_array_that_is_no_field_of_rows_is_decoded_as_usual(field):
    check(json.dumps(REQUEST | {field: list(range(N))}).encode())


def test_a_comma_too_many_is_found_where_a_piece_ends():
    assert json_arrays.read_numbers(memoryview(b"[" + b"10," * (json_arrays._PIECE_BYTES // 3 + 1) + b"]")) is None
