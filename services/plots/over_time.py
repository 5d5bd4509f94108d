"""Each metric over time, with the band of its intervals and the periods in which it got worse."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from scorewell.services.checkpoints import checked
from scorewell.services.plots.canvas import COLOURS, FAINT, INK, NARROW, legend_below, new_axes, short
from scorewell.services.plots.timeline import Line, Point, TimePlot

_CHANGE_COLOUR = "#b3001b"
_MOST_DOTS = 120
# More bands than this hide each other.
_MOST_BANDS = 4
_LONGEST = {"hour": 1 / 24, "day": 1, "week": 7, "month": 31, "quarter": 92, "year": 366}
_CHANGE_MARK = {"marker": "o", "ms": 8, "mfc": "none", "mec": _CHANGE_COLOUR, "mew": 1.4, "ls": "none"}


@dataclass(frozen=True)
class _Style:
    colour: str
    has_band: bool


def _styles(lines: Sequence[Line]) -> list[_Style]:
    """Of more lines than colours, only those with a change stand out."""
    if len(lines) <= len(COLOURS):
        return [_Style(colour, len(lines) <= _MOST_BANDS) for colour in COLOURS[: len(lines)]]
    changed = [position for position, line in enumerate(lines) if line.has_changes]
    colours = dict(zip(changed, COLOURS, strict=False))
    has_bands = len(changed) <= _MOST_BANDS
    return [_Style(colours.get(position, FAINT), position in colours and has_bands) for position in range(len(lines))]


def _with_breaks(starts: Sequence[datetime], every: str, *columns: Sequence[float]) -> list[np.ndarray]:
    """The times and the columns, with NaN where a period is missing, so that no line crosses it."""
    days = dates.date2num(starts)  # type: ignore[no-untyped-call]
    after_break = np.flatnonzero(np.diff(days) > 1.5 * _LONGEST[every]) + 1
    return [np.insert(np.array(column, float), after_break, np.nan) for column in (days, *columns)]


def _draw_line(axes: Axes, line: Line, points: Sequence[Point], style: _Style, every: str) -> None:
    days, values, lows, highs, changes = _with_breaks(line.starts, every, *zip(*points, strict=True))
    layer = 1 if style.colour == FAINT else 2
    marker = "o" if len(points) <= _MOST_DOTS else ""
    axes.plot(days, values, color=style.colour, lw=1.3, marker=marker, ms=2.5, zorder=layer)
    if style.has_band:
        # An open side reaches to the furthest number that the line has.
        known = np.concatenate([values, lows, highs])
        known = known[np.isfinite(known)]
        if len(known):
            lows, highs = (np.clip(bounds, known.min(), known.max()) for bounds in (lows, highs))
            axes.fill_between(days, lows, highs, color=style.colour, alpha=0.18, lw=0, zorder=layer)
    axes.plot(days[changes == 1], values[changes == 1], zorder=3, **_CHANGE_MARK)  # type: ignore[arg-type]


def _draw_shares(axes: Axes, plot: TimePlot, styles: Sequence[_Style]) -> None:
    for line, style in zip(plot.lines, styles, strict=True):
        days, shares = _with_breaks(line.starts, plot.every, line.labelled_shares)
        marker = "o" if len(days) <= _MOST_DOTS else ""
        axes.plot(days, shares, color=style.colour, lw=1.3, marker=marker, ms=2.5)
    axes.set_ylim(-0.05, 1.05)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _time_axis(axes: Axes, plot: TimePlot) -> None:
    first, last = min(line.starts[0] for line in plot.lines), max(line.starts[-1] for line in plot.lines)
    margin = max((last - first) / 40, timedelta(_LONGEST[plot.every] / 2))
    axes.set_xlim(first - min(margin, first - datetime.min), last + min(margin, datetime(9999, 12, 31, 23) - last))  # type: ignore[arg-type]
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.grid()


def _legend(figure: SubFigure, plot: TimePlot, styles: Sequence[_Style]) -> None:
    entries: list[tuple[object, str]] = [
        (Line2D([], [], color=style.colour), ", ".join(map(short, line.names)))
        for line, style in zip(plot.lines, styles, strict=True)
        if line.names and style.colour != FAINT
    ]
    if n_faint := sum(style.colour == FAINT for style in styles):
        entries.append((Line2D([], [], color=FAINT), f"{n_faint:,} {'others' if entries else 'slices'}"))
    if plot.band_title and any(style.has_band for style in styles):
        colour = COLOURS[0] if len(styles) == 1 else INK
        entries.append((Patch(color=colour, alpha=0.18, lw=0), plot.band_title))
    if any(line.has_changes for line in plot.lines):
        entries.append((Line2D([], [], **_CHANGE_MARK), "worse than before"))  # type: ignore[arg-type]
    if entries:
        handles, labels = zip(*entries, strict=True)
        legend_below(figure, handles, labels)


def draw_over_time(figure: Figure, plots: Sequence[TimePlot], *, stacked: bool = False) -> None:
    """One block of panels for each way of slicing by period."""
    n_columns = 2 if max(plot.n_panels for plot in plots) > 1 and not stacked else 1
    heights = [0.7 + 2.1 * math.ceil(plot.n_panels / n_columns) for plot in plots]
    figure.set_size_inches(NARROW if stacked else 10, sum(heights))
    blocks = figure.subfigures(len(plots), squeeze=False, height_ratios=heights)[:, 0]
    for block, plot in zip(blocks, plots, strict=True):
        block.suptitle(f"By {plot.every} of {short(plot.by)}", x=0.01, ha="left", weight="bold", size=11)
        styles, n_rows = _styles(plot.lines), math.ceil(plot.n_panels / n_columns)
        for panel, metric in enumerate(plot.metrics, 1):
            axes = new_axes(block, short(metric), "", "", (n_rows, n_columns, panel))
            for line, style in zip(checked(plot.lines), styles, strict=True):
                _draw_line(axes, line, line.points[metric], style, plot.every)
            _time_axis(axes, plot)
        if plot.has_shares:
            axes = new_axes(block, "Rows with a label", "", "", (n_rows, n_columns, plot.n_panels))
            _draw_shares(axes, plot, styles)
            _time_axis(axes, plot)
        _legend(block, plot, styles)
