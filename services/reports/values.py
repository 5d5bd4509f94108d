"""How reports and legends write a metric's value and its interval."""

from collections.abc import Callable, Iterable

from scorewell.services.metrics.values import MetricValue, Status
from scorewell.services.uncertainty.interval import Interval, IntervalSettings
from scorewell.services.wording import number


def value_text(value: MetricValue | None) -> str:
    if value is None:
        return "n/a"
    return "0/0" if value.status is Status.STAND_IN else number(value.number)


def span(interval: Interval | None, written: Callable[[float], str] = number) -> str:
    if interval is None:
        return "n/a"
    low, high = interval.low, interval.high
    if low is None:
        return "unbounded" if high is None else f"at most {written(high)}"
    return f"at least {written(low)}" if high is None else f"{written(low)} to {written(high)}"


def p_text(p_value: float | None) -> str:
    if p_value is None:
        return "n/a"
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def method_title(interval: Interval | None) -> str:
    return "" if interval is None else interval.method.title


def seed_caption(settings: IntervalSettings, intervals: Iterable[Interval | None]) -> str:
    is_random = any(interval is not None and interval.method.is_random for interval in intervals)
    return f"The bootstrap's seed is {settings.seed}." if is_random else ""


def interval_title(settings: IntervalSettings) -> str:
    return f"{100 * settings.confidence:g}% interval"
