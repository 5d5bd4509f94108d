"""How far apart a metric is between the slices of one column."""

import math
from collections import defaultdict
from collections.abc import Sequence

from scorewell.services.checkpoints import checked
from scorewell.services.families.findings import Gap, SliceFindings
from scorewell.services.metrics.metric import Metric
from scorewell.services.uncertainty.gap import uncertain_gap
from scorewell.services.uncertainty.reach import DEPTHS, Reach

_ANYWHERE = (0.0, *[math.inf] * (len(DEPTHS) - 1))


def gap_of(slices: Sequence[SliceFindings], metric: Metric) -> Gap | None:
    """Among the slices that have a value; None if those are fewer than two."""
    valued, reaches = [], []
    for each in slices:
        value = each.measurements.values[metric.name].comparable
        if value is not None:
            valued.append(each)
            # A value without an interval could truly be anything.
            reaches.append(each.measurements.reaches.get(metric.name) or Reach(value, _ANYWHERE, _ANYWHERE))
    if len(valued) < 2:
        return None
    order = sorted(range(len(valued)), key=lambda position: reaches[position].value)
    intervals = filter(None, (each.measurements.interval(metric.name) for each in valued))
    found = uncertain_gap(reaches, metric.range, is_random=any(each.method.is_random for each in intervals))
    return Gap(metric.name, valued[order[-1]].slice, valued[order[0]].slice, found)


def find_gaps(slices: Sequence[SliceFindings], metrics: Sequence[Metric]) -> list[Gap]:
    # A count differs between slices because their sizes do.
    metrics = [metric for metric in metrics if not metric.is_total]
    by_name = defaultdict(list)
    for each in slices:
        by_name[each.slice.by].append(each)
    found = (gap_of(together, metric) for together in by_name.values() for metric in checked(metrics))
    return list(filter(None, found))
