"""Plots of a search's scores."""

from typing import Any

from matplotlib.figure import Figure

from scorewell.services.plots.canvas import COLOURS, FAINT, INK, MAX_DOTS, legend_below, new_axes, short
from scorewell.services.wording import spelt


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
    others = [(dots, "other candidates")] * (len(best) < len(positions))
    legend_below(
        figure, *zip((line, "best at this value"), (bar, "best, with its folds' deviation"), *others, strict=True)
    )


def _in_order(value: Any) -> tuple[bool, Any]:
    return (False, value) if type(value) in (int, float) else (True, spelt(value))
