"""How good the lists are at each depth, and how that is spread over the queries."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from scorewell.services.checkpoints import checked
from scorewell.services.families.ranking.metrics import metric_named, ndcg, recall
from scorewell.services.families.ranking.rows import Queries
from scorewell.services.inputs.arrays import Floats
from scorewell.services.plots.canvas import COLOURS, FAINT, NARROW, legend_below, new_axes, short

_MOST_CUTOFFS = 30
_MOST_TICKS = 7
_MOST_STEPS = 500
_SAME = 1e-12


def _draw_by_cutoff(figure: Figure, models: Mapping[str, Queries], grid: tuple[int, int]) -> None:
    depth = max(2, *(int(rows.lists.n_retrieved.max()) for rows in models.values()))
    cutoffs = np.unique(np.geomspace(1, depth, _MOST_CUTOFFS).round().astype(int)).tolist()
    ticks = [step * 10**power for power in range(10) for step in (1, 2, 5) if step * 10**power <= depth]
    ticks = ticks if len(ticks) <= _MOST_TICKS else ticks[::3]
    for position, (title, formula) in enumerate((("NDCG", ndcg), ("Recall", recall)), 1):
        axes = new_axes(figure, f"{title} by cut-off", "Cut-off k", f"{formula.__name__}@k", (*grid, position))
        for rows, colour in zip(models.values(), cycle(COLOURS)):
            means = [rows.mean(formula(rows.lists, cutoff)) for cutoff in checked(cutoffs)]
            axes.plot(cutoffs, means, color=colour, marker="o", markersize=2.5)
        axes.set(xscale="log", ylim=(0, 1.02))
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid()


def _falling(values: Floats, rows: Queries) -> tuple[Floats, Floats]:
    """The values from the highest down as steps, and the edges of those in percent of the queries' weight."""
    order = np.argsort(-values)
    ends = 100 * rows.each_weight[order].cumsum() / rows.total
    shown = np.unique(np.linspace(0, len(order) - 1, _MOST_STEPS).round().astype(int))
    return values[order[shown]], np.append(0, ends[shown])


def _draw_by_query(axes: Axes, models: Mapping[str, Queries]) -> None:
    first, *_ = models.values()
    metric = metric_named(first.leading_metric)
    assert metric is not None
    values = [np.nan_to_num(rows.values(metric.measure)) for rows in models.values()]
    if len(values) == 2:
        one, other = map(short, models)
        differences = values[1] - values[0]
        steps, edges = _falling(differences, first)
        axes.stairs(np.maximum(steps, 0), edges, fill=True, color=COLOURS[1])
        axes.stairs(np.minimum(steps, 0), edges, fill=True, color=COLOURS[0])
        axes.axhline(0, color=FAINT, lw=1)
        n_better, n_worse = np.count_nonzero(differences > _SAME), np.count_nonzero(differences < -_SAME)
        title = f"{other}\nBetter on {n_better:,}, worse on {n_worse:,}"
        axes.set(title=title, ylabel=f"{metric.name} minus that of\n{one}")
    else:
        for each, colour in zip(values, cycle(COLOURS)):
            axes.stairs(*_falling(each, first), baseline=None, color=colour, lw=1.5)
        axes.set(ylabel=metric.name, ylim=(-0.02, 1.02))
    axes.set_xlim(0, 100)
    axes.grid()


def draw_rankings(figure: Figure, models: Mapping[str, Queries], *, stacked: bool = False) -> None:
    grid, size = ((3, 1), (NARROW, 8.1)) if stacked else ((1, 3), (9.6, 3.3))
    figure.set_size_inches(size)
    with np.errstate(all="ignore"):
        _draw_by_cutoff(figure, models, grid)
        _draw_by_query(new_axes(figure, "Each query", "Queries, highest first (%)", "", (*grid, 3)), models)
    if len(models) > 1:
        legend_below(figure, figure.axes[0].get_lines(), [short(name) for name in models])
