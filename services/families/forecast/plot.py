"""The largest and the worst series, each with the end of its history, its actual values and its forecasts."""

import math
from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from scorewell.services.families.forecast.calendar import Calendar
from scorewell.services.families.forecast.rows import Forecasts
from scorewell.services.families.regression.value_plots import can_draw_values
from scorewell.services.files.times import Times
from scorewell.services.plots.canvas import COLOURS, INK, MAX_DOTS, NARROW, legend_below, new_axes, short
from scorewell.services.wording import spelt

_MAX_SERIES = 6
_HISTORY = "#9aa5b1"
_LEAST_HISTORY = 24
# Fewer points than this get a dot each.
_FEW_POINTS = 30
_LONE_BAND_WIDTH = 6
_DRAWABLE = 1e300


def can_draw(rows: Forecasts) -> bool:
    others = [rows.history.values, *(bound for bound in (rows.lower, rows.upper) if bound is not None)]
    if rows.times.distinct.dtype.is_float():
        others.append(rows.times.distinct.to_numpy())
    return can_draw_values(rows) and all(np.abs(values).max(initial=0) < _DRAWABLE for values in others)


def _chosen(rows: Forecasts) -> dict[int, str]:
    """Positions among the series of these rows, with the reason for showing each."""
    if len(rows.starts) <= _MAX_SERIES:
        return dict.fromkeys(range(len(rows.starts)), "")
    largest = np.argsort(-rows.by_series(np.abs(rows.true)), kind="stable")[: _MAX_SERIES // 2]
    errors, measure = rows.by_series(rows.absolute_error) / rows.lengths, "error"
    if rows.has_scale.any():
        errors, measure = np.nan_to_num(errors / rows.history.scales.absolute[rows.present], nan=-1), "MASE"
    errors[largest] = -math.inf
    worst = np.argsort(-errors, kind="stable")[: _MAX_SERIES // 2]
    pairs = zip(largest.tolist(), worst.tolist(), strict=True)
    return {series: why for pair in pairs for series, why in zip(pair, ("large", f"high {measure}"), strict=True)}


def _periods(rows: Forecasts) -> pl.Series | None:
    """All the times, if they have no place on an axis: text such as 2024-Q1, or numbers such as 202403."""
    distinct = rows.times.distinct
    if distinct.dtype.is_temporal() or (distinct.dtype.is_numeric() and not Calendar.of(distinct).units):
        return None
    return pl.concat([distinct, rows.history.times.distinct]).unique().sort()


def _places(times: Times, codes: np.ndarray, periods: pl.Series | None) -> np.ndarray:
    """Where some times lie on the axis."""
    values = times.distinct.gather(codes)
    return values.to_numpy() if periods is None else periods.search_sorted(values).to_numpy()


def _mark_times(axes: Axes, rows: Forecasts, periods: pl.Series | None) -> None:
    if rows.times.distinct.dtype.is_temporal():
        locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        return
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.ticklabel_format(axis="x", useOffset=False, scilimits=(-5, 10))
    if periods is not None:
        names = dict(enumerate(map(spelt, periods)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda place, _: names.get(place, "")))


def _draw_series(
    axes: Axes, models: Mapping[str, Forecasts], position: int, periods: pl.Series | None
) -> dict[Any, str]:
    """Gives the legend's entries."""
    first = next(iter(models.values()))
    start, length, history = first.starts[position], first.lengths[position], first.history
    own = np.arange(start, start + length)[-MAX_DOTS:]
    begin, end = history.edges[first.series[start] :][:2]
    n_shown = min(max(2 * length, 2 * history.season, _LEAST_HISTORY), MAX_DOTS) if length <= MAX_DOTS else 0
    past = np.arange(max(begin, end - n_shown), end)
    x = _places(first.times, first.time[own], periods)
    style: dict[str, Any] = {"marker": "." if length < _FEW_POINTS else "", "ms": 4}
    entries: dict[Any, str] = {}
    if len(past):
        earlier = _places(history.times, history.time[past], periods)
        (line,) = axes.plot(earlier, history.values[past], color=_HISTORY, marker="." if len(past) == 1 else "")
        entries[line] = "History"
    entries[axes.plot(x, first.true[own], color=INK, lw=1.2, zorder=3, **style)[0]] = "Actual"
    for (name, rows), colour in zip(models.items(), cycle(COLOURS)):
        entries[axes.plot(x, rows.pred[own], color=colour, **style)[0]] = short(name) or "Forecast"
        if rows.lower is not None and rows.upper is not None and rows.level is not None:
            # The band of a single time has no width, so only its edge can show it.
            edge = _LONE_BAND_WIDTH if length == 1 else 0
            band = axes.fill_between(x, rows.lower[own], rows.upper[own], color=colour, alpha=0.17, lw=edge)
            entries[band] = f"{short(name)} {100 * rows.level:g}% interval".strip()
    _mark_times(axes, first, periods)
    axes.grid()
    return entries


def draw_forecasts(figure: Figure, models: Mapping[str, Forecasts], *, stacked: bool = False) -> None:
    first = next(iter(models.values()))
    chosen, periods = _chosen(first), _periods(first)
    n_columns = 1 if stacked else min(len(chosen), 2)
    n_lines = math.ceil(len(chosen) / n_columns)
    figure.set_size_inches(NARROW if stacked else 8, 3.4 if n_lines == 1 else 2.2 * n_lines)
    legend: dict[str, Any] = {}
    for index, (position, why) in enumerate(chosen.items(), 1):
        name = first.names[first.present[position]]
        title = "Forecast" if name is None else short(spelt(name))
        axes = new_axes(figure, f"{title} ({why})" if why else title, "", "", (n_lines, n_columns, index))
        legend |= {label: handle for handle, label in _draw_series(axes, models, position, periods).items()}
    legend_below(figure, list(legend.values()), list(legend))
