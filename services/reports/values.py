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


def number_beside(limit: float, value: float) -> str:
    """With enough digits to show on which side of the limit the value lies."""

    def side(figure: float) -> int:
        return int(figure > limit) - int(figure < limit)

    def read(text: str) -> float:
        return float(text.replace(",", ""))

    text = number(value)
    # Four decimals would turn both 0.99998 and a limit of 0.99999 into 1.0000.
    rounds_like_limit = text == number(limit) and read(text) != value
    if side(read(text)) == side(value) and not rounds_like_limit:
        return text
    longer = (f"{value:.{digits}g}" for digits in range(6, 18))
    return next(text for text in longer if side(read(text)) == side(value))


def limit_text(limit: float) -> str:
    return f"{limit:.15g}"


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
