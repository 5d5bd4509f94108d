"""Plots of a search's scores."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from scorewell.services.plots.canvas import COLOURS, FAINT, INK, MAX_DOTS, legend_below, new_axes, short
from scorewell.services.wording import spelt

_MAX_LINES = 200


def draw_parameter(figure: Figure, candidates: list[dict[str, Any]], parameter: str, score: str) -> None:
    """Every ranked candidate's score against one parameter, and a line through the best at each value."""
    tried = sorted((c for c in candidates if c["rank"] and parameter in c["params"]), key=lambda c: c["rank"])
    values, means = [c["params"][parameter] for c in tried], [c["scores"][score]["mean"] for c in tried]
    figure.set_size_inches(5.2, 3.2)
    axes = new_axes(figure, f"{score} by {short(parameter)}", short(parameter), "Mean over folds")
    axes.grid()
    distinct = sorted({spelt(value): value for value in values}.items(), key=lambda item: _in_order(item[1]))
    if len(distinct) > 12 and all(type(value) in (int, float) for value in values):
        positions = values
        axes.set_xscale("log" if min(values) > 0 and max(values) > 50 * min(values) else "linear")
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        place = {name: position for position, (name, _) in enumerate(distinct)}
        positions, names = [place[spelt(value)] for value in values], [short(name) for name in place]
        axes.set_xticks(range(len(names)), names, rotation=90 * (len(names) * max(map(len, names)) > 56))
        axes.margins(x=0.12)
    best = sorted(dict(zip(positions[::-1], means[::-1], strict=True)).items())
    dots = axes.scatter(positions[:MAX_DOTS], means[:MAX_DOTS], s=16, color=FAINT, linewidths=0)
    (line,) = axes.plot(*zip(*best, strict=True), color=COLOURS[0], marker="o", ms=4, lw=1.2)
    bar = axes.errorbar(positions[0], means[0], tried[0]["scores"][score]["std"], fmt="o", color=INK, capsize=3)
    legend = {"best at this value": line, "best, with its folds' deviation": bar}
    if len(best) < len(positions):
        legend["other candidates"] = dots
    legend_below(figure, list(legend.values()), list(legend))


def _in_order(value: Any) -> tuple[bool, Any]:
    return (False, value) if type(value) in (int, float) else (True, spelt(value))


def draw_race(figure: Figure, candidates: list[dict[str, Any]], winner: dict[str, Any], score: str) -> None:
    """Each candidate's mean so far, less the winner's on the same folds, until it was dropped."""
    figure.set_size_inches(5.2, 3.4)
    axes = new_axes(figure, "The race, fold by fold", "Folds run", f"Mean {score} less the winner's")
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
        axes.set_title(f"{n_earlier:,} were dropped earlier", loc="right", weight="normal", size=8, color="#616e7c")
    legend_below(figure, list(legend.values()), list(legend))
