"""The short cuts for coding long columns, against numpy's `unique`."""

import numpy as np
import polars as pl
import pytest

from scorewell.services.inputs.arrays import code_on_grid, factorize

DAY = 86_400 * 10**6
STEPS = np.random.default_rng(0).integers(0, 300, 70_000)


@pytest.mark.parametrize(
    "integers",
    [STEPS, STEPS * DAY - 10**15 + 7, np.sort(STEPS) * DAY, (STEPS * 10**7).astype(np.uint32), np.array([DAY, -DAY])],
    ids=["neighbours", "days", "sorted days", "unsigned", "two"],
)
def test_integers_on_a_grid_are_coded_in_order(integers):
    coded = code_on_grid(integers)
    values, codes = np.unique(integers, return_inverse=True)
    assert coded.values == values.tolist()
    assert np.array_equal(coded.codes, codes)


@pytest.mark.parametrize("row", [0, 2001, 69_998])
def test_one_integer_off_the_grid_is_never_rounded_onto_it(row):
    integers = STEPS * DAY
    integers[row] += 1
    assert code_on_grid(integers) is None


@pytest.mark.parametrize("integers", [np.array([-(2**63), 0, 2**63 - 1]), np.array([0, 2**63, 2**64 - 2], np.uint64)])
def test_integers_too_far_apart_to_subtract_are_on_no_grid(integers):
    assert code_on_grid(integers) is None


@pytest.mark.parametrize("runs", ["abc", "cab", "abac"])
def test_a_text_has_one_code_however_its_runs_stand(runs):
    texts = np.repeat(list(runs), 30_000)
    codes, distinct = factorize(pl.Series(texts))
    assert sorted(distinct) == ["a", "b", "c"]
    assert np.array_equal(np.array(distinct)[codes], texts)


@pytest.mark.parametrize("last", ["a", "b", "new"])
@pytest.mark.parametrize("cycle", ["cab", "abac", "cbba"])
def test_a_text_has_one_code_whether_or_not_a_cycle_holds_to_the_end(cycle, last):
    texts = [*cycle * 30_000, cycle[0], last]
    codes, distinct = factorize(pl.Series(texts))
    assert sorted(distinct) == sorted(set(texts))
    assert np.array(distinct)[codes].tolist() == texts
