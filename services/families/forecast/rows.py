"""The rows that a forecast is scored on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scorewell.services.families.forecast.history import History
from scorewell.services.families.regression.rows import Regression
from scorewell.services.files.times import Times
from scorewell.services.inputs.arrays import Floats, Indices, Mask
from scorewell.services.metrics.rows import Value


@dataclass(kw_only=True)
class Forecasts(Regression):
    """They are sorted by series and then by time. A slice keeps that order, and the whole history."""

    # Positions in `names`, and in `times.distinct`.
    series: Indices
    time: Indices
    lower: Floats | None
    upper: Floats | None

    names: list[Any]
    times: Times
    history: History
    # None without bounds.
    level: float | None
    resample: str | None

    row_fields = (*Regression.row_fields, "series", "time", "lower", "upper")

    @property
    def task(self) -> str:
        return "forecast"

    @property
    def starts(self) -> Indices:
        """The first row of each series that these rows hold."""
        return self.once("starts", lambda: np.flatnonzero(np.r_[True, self.series[1:] != self.series[:-1]]))

    @property
    def lengths(self) -> Indices:
        return self.once("lengths", lambda: np.diff(self.starts, append=len(self)))

    @property
    def present(self) -> Indices:
        """Those series, as positions in `names`."""
        return self.series[self.starts]

    @property
    def has_scale(self) -> Mask:
        """For each of them."""
        return self.history.scales.exist[self.present]

    def by_series(self, values: Floats) -> Value:
        """Each series' total, over the last axis."""
        return np.add.reduceat(values, self.starts, axis=-1)

    @property
    def is_covered(self) -> Mask:
        return self.once("covered", lambda: (self.lower <= self.true) & (self.true <= self.upper))
