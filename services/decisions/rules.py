"""One rule of a gate, and its verdict on a value with an interval."""

import math
from bisect import bisect_left
from dataclasses import dataclass

from scorewell.schemas.decisions import Rule, Verdict
from scorewell.services.errors import Invalid
from scorewell.services.evaluation.study import Study
from scorewell.services.families.choosing import find
from scorewell.services.metrics.metric import Metric
from scorewell.services.uncertainty.interval import Bounds
from scorewell.services.uncertainty.uncertain import Uncertain

# How many times as many rows are tried for settling a rule, in steps of 2%.
_GROWTHS = [1.02**step for step in range(1, 1200)]


@dataclass(frozen=True)
class CheckedRule:
    given: Rule
    metric: Metric
    limit: float

    @classmethod
    def read(cls, rule: Rule, pointer: str, study: Study) -> "CheckedRule":
        kinds = [name for name in ("min", "max", "max_degradation") if rule.given(name)]
        if len(kinds) != 1:
            raise Invalid.at(pointer, "A rule has exactly one of min, max and max_degradation.")
        (kind,) = kinds
        is_relative, limit = kind == "max_degradation", getattr(rule, kind)
        if is_relative and not study.sample.is_paired:
            raise Invalid.at(f"{pointer}/max_degradation", "This needs a baseline: a second model, named in baseline.")
        if rule.per_slice and not study.slices:
            raise Invalid.at(f"{pointer}/per_slice", "This needs slices.")
        if rule.given("min_support") and not rule.per_slice:
            raise Invalid.at(f"{pointer}/min_support", "min_support has no effect without per_slice.")
        metric = find(study.family, rule.metric, study.sample.rows, f"{pointer}/metric")
        low, high = metric.range
        if is_relative:
            # The baseline must allow the metric too.
            find(study.family, rule.metric, study.sample.models[1], f"{pointer}/metric")
            least, most = metric.compared.range
            is_possible = abs(limit) < most - least
        else:
            is_possible = low <= limit <= high
        if not is_possible:
            raise Invalid.at(
                f"{pointer}/{kind}", f"{metric.name} lies between {low:g} and {high:g}; 80% is written 0.8."
            )
        return cls(rule, metric, limit)

    @property
    def is_relative(self) -> bool:
        return self.given.max_degradation is not None

    @property
    def is_minimum(self) -> bool:
        return self.given.min is not None

    def judged(self, value: float) -> float:
        """What the limit applies to: a metric as it is, and a difference as how much worse it is."""
        if self.is_relative:
            value = self.metric.compared.better.badness(value)
        # This turns -0.0 into 0.0.
        return value + 0.0

    def badness(self, judged: float) -> float:
        """A number that is larger the further a value lies towards failing."""
        return -judged if self.is_minimum else judged

    def verdict(self, found: Uncertain, tail: float, n_checks: int) -> tuple[Verdict, Bounds]:
        """A pass needs every slice to pass, so only the bound that can fail a rule is widened for their number."""
        low, high = sorted(map(self.judged, found.bounds(tail)))
        widened_low, widened_high = sorted(map(self.judged, found.bounds(tail / n_checks, exact=True)))
        if self.is_minimum:
            high = widened_high
            passes, fails = low >= self.limit, high < self.limit
        else:
            low = widened_low
            passes, fails = high <= self.limit, low > self.limit
        if passes:
            return "pass", (low, high)
        if fails:
            return "fail", (low, high)
        return "inconclusive", (low, high)

    def rows_needed(self, found: Uncertain, n_rows: int, tail: float, n_checks: int) -> int | None:
        """About how many rows would settle an inconclusive verdict if the value held, rounded up to two digits."""

        def settles(times: float) -> bool:
            verdict, _ = self.verdict(found.grown(times), tail, n_checks)
            return verdict != "inconclusive"

        if self.judged(found.value) == self.limit or not settles(_GROWTHS[-1]):
            return None
        needed = n_rows * _GROWTHS[bisect_left(_GROWTHS, True, key=settles)]
        step = 10 ** max(int(math.log10(needed)) - 1, 0)
        return math.ceil(needed / step) * step
