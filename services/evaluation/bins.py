"""A column of numbers as the bins that they fall in. A bin holds its lower edge, and not its upper one."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from scorewell.services.files.amounts import read_amounts, spelling_of, written_amounts
from scorewell.services.inputs.arrays import Coded, Floats, Place
from scorewell.services.inputs.columns import numbers_with_gaps
from scorewell.services.inputs.table import Table, column_type

_DIGITS_OF_A_FLOAT = 17


def amounts(series: pl.Series, table: Table, place: Place) -> Floats:
    """NaN stands for a missing value."""
    if column_type(series.dtype) == "string" and (spelling := spelling_of(series, table, place)):
        series = read_amounts(written_amounts(series), spelling)
    numbers: Floats = numbers_with_gaps(series, place).values
    place.refuse(np.isinf(numbers), "Expected a finite number.")
    return numbers


def binned(numbers: Floats, edges: Sequence[float]) -> Coded:
    names: list[str | None] = [_name(low, high) for low, high in pairwise([-math.inf, *edges, math.inf])]
    codes = np.searchsorted(edges, numbers, "right").astype(np.min_scalar_type(len(names)))
    codes[np.isnan(numbers)] = len(names)
    return Coded(codes, [*names, None], "string")


def _name(low: float, high: float) -> str:
    start, end = (repr(edge + 0.0).removesuffix(".0") for edge in (low, high))
    return f"{'(' if math.isinf(low) else '['}{start}, {end})"


def quantile_edges(numbers: Floats, n_bins: int, repeats: Floats | None) -> list[float]:
    """Equal values stay together, so there may be fewer bins. `repeats` says how often each number counts."""
    is_known = ~np.isnan(numbers)
    if repeats is None:
        distinct, counts = np.unique(numbers[is_known], return_counts=True)
    else:
        distinct, positions = np.unique(numbers[is_known], return_inverse=True)
        counts = np.bincount(positions, repeats[is_known])
    if len(distinct) < 2:
        return []
    totals = counts.cumsum()
    lasts = np.searchsorted(totals, np.arange(1, n_bins) * float(totals[-1]) / n_bins)
    lasts = np.unique(np.minimum(lasts, len(distinct) - 2))
    return [_shortest_between(float(distinct[last]), float(distinct[last + 1])) for last in lasts]


def _shortest_between(below: float, above: float) -> float:
    """An edge with few digits that parts two neighbouring values."""
    middle = below / 2 + above / 2
    for digits in range(1, _DIGITS_OF_A_FLOAT):
        for number in (above, middle):
            rounded = float(f"{number:.{digits}g}")
            if below < rounded <= above:
                return rounded
    return above
