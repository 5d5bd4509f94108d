"""One rule of a gate, and its verdict on a value with an interval."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from scorewell.schemas.base import Reply
from scorewell.schemas.decisions import Rule, Verdict
from scorewell.services.errors import Invalid, unknown
from scorewell.services.evaluation.slicing import slices_by_value
from scorewell.services.evaluation.study import Study
from scorewell.services.families.choosing import find
from scorewell.services.families.findings import Gap
from scorewell.services.families.slice import Slice
from scorewell.services.inputs.source import Source
from scorewell.services.metrics.metric import Metric
from scorewell.services.metrics.values import MetricValues
from scorewell.services.notes import Note, Notes
from scorewell.services.uncertainty.interval import Bounds, Interval, interval_fields
from scorewell.services.uncertainty.uncertain import Uncertain

# How many times as many rows are tried for settling a rule, in steps of 2%.
_GROWTHS = [1.02**step for step in range(1, 1200)]


def _slices_of_gap(rule: Rule, pointer: str, study: Study, source: Source) -> list[Slice]:
    """Empty for a rule of another kind."""
    if rule.max_gap is None:
        if rule.by is not None:
            raise Invalid.at(
                f"{pointer}/by", "by has no effect without max_gap. For a limit in every slice, set per_slice."
            )
        return []
    if rule.by is None:
        raise Invalid.at(f"{pointer}/by", "max_gap needs by, which names a column or one of slices.")
    if rule.per_slice:
        raise Invalid.at(f"{pointer}/per_slice", "per_slice has no effect with max_gap, which is between the slices.")
    if named := [part for part in study.slices if part.by == rule.by]:
        return named
    if source.table is not None and source.table.lookup(rule.by, f"{pointer}/by") is not None:
        return slices_by_value(rule.by, rule.by, f"{pointer}/by", source, len(study.slices))
    known = [*dict.fromkeys(part.by for part in study.slices), *(source.table.names if source.table else ())]
    raise Invalid.at(f"{pointer}/by", f"{unknown('name', rule.by, known)} It must be a column or one of slices.")


@dataclass(frozen=True)
class CheckedRule:
    given: Rule
    metric: Metric
    limit: float
    # Those that a gap is between.
    slices: Sequence[Slice] = ()

    @classmethod
    def read(cls, rule: Rule, pointer: str, study: Study, source: Source) -> "CheckedRule":
        kinds = [name for name in ("min", "max", "max_degradation", "max_gap") if rule.given(name)]
        if len(kinds) != 1:
            raise Invalid.at(pointer, "A rule has exactly one of min, max, max_degradation and max_gap.")
        (kind,) = kinds
        is_relative, limit = kind == "max_degradation", getattr(rule, kind)
        if is_relative and not study.sample.is_paired:
            raise Invalid.at(f"{pointer}/max_degradation", "This needs a baseline: a second model, named in baseline.")
        slices = _slices_of_gap(rule, pointer, study, source)
        if rule.per_slice and not study.slices:
            raise Invalid.at(f"{pointer}/per_slice", "This needs slices.")
        if rule.given("min_support") and not rule.per_slice and not slices:
            raise Invalid.at(f"{pointer}/min_support", "min_support has no effect without per_slice or max_gap.")
        metric = find(study.family, rule.metric, study.sample.rows, f"{pointer}/metric")
        low, high = metric.range
        if is_relative:
            # The baseline must allow the metric too.
            find(study.family, rule.metric, study.sample.models[1], f"{pointer}/metric")
            least, most = metric.compared.range
            is_possible = abs(limit) < most - least
        elif slices:
            is_possible = limit < high - low
        else:
            is_possible = low <= limit <= high
        if not is_possible:
            raise Invalid.at(
                f"{pointer}/{kind}", f"{metric.name} lies between {low:g} and {high:g}; 80% is written 0.8."
            )
        return cls(rule, metric, limit, slices)

    @property
    def is_gap(self) -> bool:
        return self.given.max_gap is not None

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


@dataclass
class Check:
    """One rule on one set of rows."""

    n_samples: int
    notes: list[Note]
    verdict: str = "inconclusive"
    # As `CheckedRule.judged` gives it.
    value: float | None = None
    interval: Interval | None = None
    rows_needed: int | None = None
    # None for all the rows.
    slice: Slice | None = None
    # Of a rule on a gap, which leaves out the slices in `skipped`.
    gap: Gap | None = None
    skipped: Sequence[Slice] = ()

    def judge(self, rule: CheckedRule, found: Uncertain, tail: float, n_checks: int) -> None:
        self.verdict, (low, high) = rule.verdict(found, tail, n_checks)
        self.value, self.interval = rule.judged(found.value), Interval.between(low, high, found.margins.method)
        if self.verdict == "inconclusive":
            self.rows_needed = rule.rows_needed(found, self.n_samples, tail, n_checks)

    def reply(self) -> Reply:
        reply = {
            "verdict": self.verdict,
            "value": self.value,
            **interval_fields(self.interval),
            "rows_needed": self.rows_needed,
            "n_samples": self.n_samples,
            "notes": [note.reply() for note in self.notes],
        }
        if self.slice is not None:
            reply["slice"] = self.slice.reply()
        if self.gap is not None:
            reply |= self.gap.ends()
        if self.skipped:
            reply["skipped"] = [part.reply() for part in self.skipped]
        return reply


def note_values(values: MetricValues, notes: Notes) -> None:
    for name, value in values.items():
        if value.is_zero_over_zero:
            notes.add("zero_division", f"{name} is 0/0 on these rows, so it cannot be judged.", name)
        else:
            for remark in value.remarks:
                notes.add(*remark, name)
