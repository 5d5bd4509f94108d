"""A model's forecasts, or one of their bounds. Most rows are history and have none, so only the others are read."""

from dataclasses import dataclass

import polars as pl

from scorewell.services.inputs.arrays import Floats, Indices, Mask, Place
from scorewell.services.inputs.source import Column


@dataclass(frozen=True)
class Outputs:
    place: Place
    # Each is finite or null.
    _numbers: pl.Series

    @classmethod
    def of(cls, column: Column) -> "Outputs":
        if column.series.dtype.is_numeric():
            numbers = column.series.cast(pl.Float64)
            if numbers.drop_nulls().is_finite().all():
                return cls(column.place, numbers)
        return cls(column.place, pl.Series(column.numbers(), nan_to_null=True))

    @property
    def is_given(self) -> Mask:
        return self._numbers.is_not_null().to_numpy()

    def at(self, rows: Indices) -> Floats:
        """NaN where there is none."""
        return self._numbers.gather(rows).to_numpy()
