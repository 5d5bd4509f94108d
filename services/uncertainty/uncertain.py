"""A value with its method's margins and the allowances on top of that."""

import math
from dataclasses import dataclass, replace

from scorewell.services.notes import Remark
from scorewell.services.uncertainty.allowance import Allowance
from scorewell.services.uncertainty.interval import Bounds, Interval
from scorewell.services.uncertainty.margins import Margins

# An allowance gets its note when it moves a bound of the 95% interval this much further from the value.
_NOTED_GROWTH = 1.1
_SMALLEST_P = 1e-300


@dataclass(frozen=True)
class Uncertain:
    """Margins, kept inside what the value can be and around what it was."""

    value: float
    margins: Margins
    range: Bounds
    allowances: tuple[Allowance, ...] = ()

    def _kept_in_range(self, bounds: Bounds) -> Bounds:
        low, high = bounds
        low = max(min(low, self.value), self.range[0])
        high = min(max(high, self.value), self.range[1])
        # Adding zero turns -0.0, and an int, into a plain float.
        return low + 0.0, high + 0.0

    def _plain_bounds(self, tail: float, *, exact: bool = False) -> Bounds:
        if exact and self.margins.exact_bounds is not None:
            return self._kept_in_range(self.margins.exact_bounds(tail))
        return self._kept_in_range(self.margins.bounds(tail))

    def bounds(self, tail: float, *, exact: bool = False) -> Bounds:
        bounds = self._plain_bounds(tail, exact=exact)
        for allowance in self.allowances:
            bounds = allowance.widen(self.value, bounds, tail)
        return self._kept_in_range(bounds)

    def remarks(self) -> list[Remark]:
        """Why the interval is much wider than its method's own."""
        remarks = []
        for allowance in self.allowances:
            plain = self._plain_bounds(0.025)
            widened = allowance.widen(self.value, plain, 0.025)
            sides = zip(widened, plain, strict=True)
            is_much_wider = any(abs(new - self.value) > _NOTED_GROWTH * abs(old - self.value) for new, old in sides)
            if allowance.remark and is_much_wider:
                remarks.append(allowance.remark)
        return remarks

    @property
    def p_value(self) -> float | None:
        """Of a difference: the method's own, raised until the widened interval at that level leaves out zero."""
        plain = self.margins.p_value
        if plain is None or not self.allowances:
            return plain

        def leaves_out_zero(p_value: float) -> bool:
            low, high = self.bounds(p_value / 2)
            return low > 0 or high < 0

        too_small, enough = max(plain, _SMALLEST_P), 1.0
        if leaves_out_zero(too_small):
            return plain
        while enough > 1.0001 * too_small:
            middle = math.sqrt(too_small) * math.sqrt(enough)
            if leaves_out_zero(middle):
                enough = middle
            else:
                too_small = middle
        return enough

    def grown(self, times: float) -> "Uncertain":
        """What so many times as many rows would give, if the value held."""
        allowances = tuple(allowance.grown(times) for allowance in self.allowances)
        if self.margins.grown:
            return replace(self, margins=self.margins.grown(times), allowances=allowances)
        # An interval narrows with the root of the rows; one of a flawless sample, with the rows themselves.
        narrowing = times if self.value in self.range else math.sqrt(times)

        def bounds(tail: float) -> Bounds:
            low, high = ((bound - self.value) / narrowing for bound in self._plain_bounds(tail))
            return self.value + low, self.value + high

        return replace(self, margins=Margins(self.margins.method, bounds), allowances=allowances)

    def interval(self, confidence: float) -> Interval:
        low, high = self.bounds((1 - confidence) / 2)
        return Interval.between(low, high, self.margins.method)
