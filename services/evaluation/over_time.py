"""The plot of metrics over time, for a model of any family that is sliced by period."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from scorewell.services.families.findings import Findings, SliceFindings, timelines
from scorewell.services.families.slice import Period, Slice
from scorewell.services.plots.drawing import Drawing, Panels
from scorewell.services.plots.timeline import Line, Point, TimePlot
from scorewell.services.reports.values import interval_title
from scorewell.services.wording import spelt

_MOST_METRICS = 24
_MOST_LINES = 100
_MOST_PLOTS = 4
# Beyond this, an axis's span is itself too large for a float.
_LARGEST = 1e300


def _point(each: SliceFindings, name: str, changes: Collection[tuple[Slice, str]]) -> Point:
    value, interval = each.measurements.values[name].comparable, each.measurements.interval(name)
    if value is None or abs(value) > _LARGEST:
        return Point(math.nan, math.nan, math.nan, False)
    low = high = math.nan
    if interval is not None:
        low = -math.inf if interval.low is None or interval.low < -_LARGEST else interval.low
        high = math.inf if interval.high is None or interval.high > _LARGEST else interval.high
    return Point(value, low, high, (each.slice, name) in changes)


def _period(each: SliceFindings) -> Period:
    assert each.slice.period is not None
    return each.slice.period


def _lines(findings: Findings, model: Sequence[str], metrics: Sequence[str]) -> Iterator[tuple[str, str, Line]]:
    changes = {(change.slice, change.metric) for change in findings.changes or ()}
    for (by, within), periods in timelines(findings.slices).items():
        shares = [each.slice.labelled_share for each in periods]
        line = Line(
            [*model, *(f"{part.by} = {spelt(part.value)}" for part in within)],
            [_period(each).start for each in periods],
            {name: [_point(each, name, changes) for each in periods] for name in metrics},
            [math.nan if share is None else share for share in shares],
        )
        yield by, _period(periods[0]).every, line


def _most_telling(lines: Sequence[Line]) -> Sequence[Line]:
    if len(lines) <= _MOST_LINES:
        return lines
    return sorted(lines, key=lambda line: (not line.has_changes, -len(line.starts)))[:_MOST_LINES]


def plotted_metrics(findings: Findings, headlines: Sequence[str]) -> list[str]:
    """For a report: the headline metrics, and the one that changed most often if that is another."""
    n_changes = Counter(change.metric for change in findings.changes or ())
    return list(dict.fromkeys([*headlines, *(name for name, _ in n_changes.most_common(1))]))


def over_time(models: Mapping[str, Findings], metrics: Sequence[str]) -> Drawing | None:
    """None without periods."""
    metrics = metrics[:_MOST_METRICS]
    lines = defaultdict(list)
    for name, findings in models.items():
        for by, every, line in _lines(findings, [name] if len(models) > 1 else [], metrics):
            lines[by, every].append(line)
    if not lines or not metrics:
        return None
    from scorewell.services.plots.over_time import draw_over_time

    settings = next(iter(models.values())).settings
    band_title = "" if settings is None else interval_title(settings)
    plots = [TimePlot(by, every, metrics, _most_telling(found), band_title) for (by, every), found in lines.items()]
    return Panels(partial(draw_over_time, plots=plots[:_MOST_PLOTS]))
