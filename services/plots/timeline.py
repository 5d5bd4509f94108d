"""What a plot over time shows. Nothing here imports matplotlib. NaN stands for a number that is missing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple


class Point(NamedTuple):
    value: float
    low: float
    high: float
    is_change: bool


@dataclass(frozen=True)
class Line:
    # Its model, if there are several, and the values that its periods are crossed with.
    names: Sequence[str]
    starts: Sequence[datetime]
    # By the name of the metric.
    points: Mapping[str, Sequence[Point]]
    labelled_shares: Sequence[float]

    @property
    def has_changes(self) -> bool:
        return any(point.is_change for points in self.points.values() for point in points)


@dataclass(frozen=True)
class TimePlot:
    by: str
    every: str
    metrics: Sequence[str]
    lines: Sequence[Line]
    # Empty without intervals.
    band_title: str

    @property
    def has_shares(self) -> bool:
        return not math.isnan(self.lines[0].labelled_shares[0])

    @property
    def n_panels(self) -> int:
        return len(self.metrics) + self.has_shares
