"""An interval as replies and reports show it."""

import math
from dataclasses import dataclass

from scorewell.schemas.base import Reply

Bounds = tuple[float, float]


@dataclass(frozen=True)
class Method:
    """A way to get an interval."""

    # In replies, and in reports.
    name: str
    title: str
    # Whether the interval depends on the seed.
    is_random: bool = False
    # True where the method's own bounds are all there is to say, so that no allowance widens them.
    is_final: bool = False
    # False where the method divides the rows in its own way, so that few groups are no reason to widen it.
    rests_on_groups: bool = True


@dataclass(frozen=True)
class Interval:
    # None is unbounded.
    low: float | None
    high: float | None
    method: Method

    @classmethod
    def between(cls, low: float, high: float, method: Method) -> "Interval":
        return cls(low if math.isfinite(low) else None, high if math.isfinite(high) else None, method)

    def reply(self) -> Reply:
        return {"low": self.low, "high": self.high, "method": self.method.name}


def interval_fields(interval: Interval | None) -> Reply:
    """For a reply that has these fields beside others, and so has them as null where there is no interval."""
    return dict.fromkeys(("low", "high", "method")) if interval is None else interval.reply()


@dataclass(frozen=True)
class IntervalSettings:
    """What a reader needs to understand a reply's intervals, and to get them again."""

    confidence: float
    seed: int
    n_groups: int | None

    def reply(self) -> Reply:
        reply: Reply = {"confidence": self.confidence, "random_state": self.seed}
        if self.n_groups is not None:
            reply["n_groups"] = self.n_groups
        return reply
