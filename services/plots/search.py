"""Plots of a search's scores."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from scorewell.services.plots.canvas import COLOURS, FAINT, INK, MAX_DOTS, NARROW, legend_below, new_axes, short
from scorewell.services.wording import spelt

_MAX_LINES = 200
_MAX_BARS = 20


def draw_parameter(figure: Figure, candidates: list[dict[str, Any]], parameter: str, score: str) -> None:
    """Every ranked candidate's score against one parameter, and a line through the best at each value."""
    tried = sorted((c for c in candidates if c["rank"] and parameter in c["params"]), key=lambda c: c["rank"])
    values, means = [c["params"][parameter] for c in tried], [c["scores"][score]["mean"] for c in tried]
    figure.set_size_inches(NARROW, 3.2)
    axes = new_axes(figure, f"By {short(parameter)}", short(parameter), f"{score},\nmean over folds")
    axes.grid()
    distinct = sorted({spelt(value): value for value in values}.items(), key=lambda item: _in_order(item[1]))
    if len(distinct) > 12 and all(type(value) in (int, float) for value in values):
        positions = values
        axes.set_xscale("log" if min(values) > 0 and max(values) > 50 * min(values) else "linear")
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        place = {name: position for position, (name, _) in enumerate(distinct)}
        positions, names = [place[spelt(value)] for value in values], [short(name) for name in place]
        is_crowded = len(names) * max(map(len, names)) > 44
        axes.set_xticks(range(len(names)), names, rotation=90 if is_crowded else 0)
        axes.margins(x=0.12)
        if is_crowded:
            figure.set_figheight(3.2 + 0.07 * max(map(len, names)))
    best_at: dict[Any, float] = {}
    for position, mean in zip(positions, means, strict=True):
        best_at.setdefault(position, mean)
    best = sorted(best_at.items())
    dots = axes.scatter(positions[:MAX_DOTS], means[:MAX_DOTS], s=16, color=FAINT, linewidths=0)
    (line,) = axes.plot(*zip(*best, strict=True), color=COLOURS[0], marker="o", ms=4, lw=1.2)
    bar = axes.errorbar(positions[0], means[0], tried[0]["scores"][score]["std"], fmt="o", color=INK, capsize=3)
    legend = {"best at this value": line, "best, with its folds' deviation": bar}
    if len(best) < len(positions):
        legend["other candidates"] = dots
    legend_below(figure, list(legend.values()), list(legend))


def _in_order(value: Any) -> tuple[bool, Any]:
    return (False, value) if type(value) in (int, float) else (True, spelt(value))


def draw_importance(figure: Figure, importance: list[dict[str, Any]], score: str) -> None:
    """A bar for each of the columns that matter most. It is grey unless its interval lies above 0."""
    shown = importance[:_MAX_BARS]
    means, lows, highs = (np.array([each[key] for each in shown], float) for key in ("mean", "low", "high"))
    figure.set_size_inches(NARROW, 1.3 + 0.22 * len(shown))
    which = "each column" if len(shown) == len(importance) else f"the top {len(shown)} columns"
    axes = new_axes(figure, "", f"How much worse {score}\nis once shuffled", "")
    # Long names of columns leave too little room above the bars.
    figure.suptitle(f"Importance of {which}", x=0.02, ha="left", weight="bold", size=10)
    axes.grid(axis="x")
    places = np.arange(len(shown))
    axes.barh(places, means, 0.7, color=[COLOURS[0] if low > 0 else FAINT for low in lows])
    axes.hlines(places, lows, highs, color=INK, lw=1)
    axes.axvline(0, color=INK, lw=0.6)
    axes.set_yticks(places, [short(each["column"]) for each in shown])
    axes.set_ylim(len(shown) - 0.4, -0.6)


def draw_race(figure: Figure, candidates: list[dict[str, Any]], winner: dict[str, Any], score: str) -> None:
    """Each candidate's mean so far, less the winner's on the same folds, until it was dropped."""
    figure.set_size_inches(NARROW, 3.4)
    axes = new_axes(figure, "The race, fold by fold", "Folds run", f"Mean {score}\nless the winner's")
    axes.grid()
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    winners, legend = np.array(winner["scores"][score]["folds"]), {}
    others = [each for each in candidates if each is not winner and each["status"] != "failed"]
    ran = [each for each in others if each["scores"][score]["folds"][0] is not None]
    for each in ran[:_MAX_LINES]:
        scores = np.array([value for value in each["scores"][score]["folds"] if value is not None])
        n_folds = np.arange(1, len(scores) + 1)
        gaps = (scores - winners[: len(scores)]).cumsum() / n_folds
        colour, end = (COLOURS[1], "x") if each["status"] == "dropped" else (COLOURS[0], "o")
        (legend[each["status"]],) = axes.plot(n_folds, gaps, color=colour, lw=1, marker=end, ms=5, markevery=[-1])
    (legend["the winner"],) = axes.plot([1, len(winners)], [0, 0], color=INK, lw=2)
    if n_earlier := len(others) - len(ran):
        axes.set_xlabel(f"Folds run ({n_earlier:,} were dropped earlier)")
    legend_below(figure, list(legend.values()), list(legend))
