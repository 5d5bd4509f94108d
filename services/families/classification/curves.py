"""Curves over thresholds, thinned so that they keep their shape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scorewell.services.checkpoints import checked
from scorewell.services.families.classification.probability_metrics import calibration_bins
from scorewell.services.families.classification.rows import Classification
from scorewell.services.families.classification.sweep import Sweep
from scorewell.services.inputs.arrays import Floats, Indices

Curve = dict[str, Any]
# The metric that a plot's legend gives with each curve.
SUMMARY_METRICS = {"roc": "roc_auc", "precision_recall": "average_precision"}
# Above this many interpolations, the macro curve takes an even grid instead of every class's rates.
_MACRO_WORK = 5_000_000


@dataclass(frozen=True)
class Points:
    """Rates at some thresholds, from the one that no score reaches downwards."""

    sweep: Sweep
    thresholds: Floats
    tp: Floats
    fp: Floats

    @property
    def tpr(self) -> Floats:
        return np.asarray(self.tp / self.sweep.positives)

    @property
    def fpr(self) -> Floats:
        return np.asarray(self.fp / self.sweep.negatives)

    @property
    def fraction(self) -> Floats:
        return np.asarray((self.tp + self.fp) / (self.sweep.positives + self.sweep.negatives))


def _roc(points: Points) -> Curve:
    return {"fpr": points.fpr, "tpr": points.tpr, "thresholds": points.thresholds, "area": float(points.sweep.auc)}


def _precision_recall(points: Points) -> Curve:
    precision = points.tp / (points.tp + points.fp)
    precision[0] = 1
    return {
        "precision": precision[::-1],
        "recall": points.tpr[::-1],
        "thresholds": points.thresholds[::-1],
        "average_precision": float(points.sweep.average_precision),
    }


def _det(points: Points) -> Curve:
    # Like scikit-learn, run from the last point without false positives to the first without misses.
    first, last = np.searchsorted(points.fp, 0, "right") - 1, np.searchsorted(points.tp, points.tp[-1])
    span = np.arange(last, first - 1, -1)
    return {"fpr": points.fpr[span], "fnr": 1 - points.tpr[span], "thresholds": points.thresholds[span]}


def _gain(points: Points) -> Curve:
    return {"fraction": points.fraction, "gain": points.tpr, "thresholds": points.thresholds}


def _lift(points: Points) -> Curve:
    fraction = points.fraction[1:]
    return {"fraction": fraction, "lift": points.tpr[1:] / fraction, "thresholds": points.thresholds[1:]}


THRESHOLD_CURVES: dict[str, Callable[[Points], Curve]] = {
    "roc": _roc,
    "precision_recall": _precision_recall,
    "det": _det,
    "gain": _gain,
    "lift": _lift,
}


def is_whole(sweep: Sweep, max_points: int | None) -> bool:
    return max_points is None or sweep.sorted_scores.n_thresholds < max_points


def _distinct(ascending: Indices) -> Indices:
    keep = np.ones(len(ascending), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=keep[1:])
    return ascending[keep]


def _corners(sweep: Sweep, budget: int) -> Indices:
    """The cuts at which curves turn: before and after each step. Of very many steps, an even spread."""
    steps = sweep.sorted_scores.steps
    chosen: Any = slice(None)
    if len(steps.positives) > 4 * budget:
        grid = np.arange(budget + 1) / budget
        spread = [
            np.searchsorted(totals, (grid * totals[-1]).astype(totals.dtype))
            for totals in (sweep.step_tp, sweep.step_fp)
        ]
        # Precision moves fastest among the top rows.
        top = (len(steps.positives) ** grid).astype(np.intp) - 1
        chosen = np.concatenate([*spread, top, [len(steps.positives) - 1]])
    before = steps.positives_above[chosen] + steps.negatives_above[chosen]
    after = steps.positives[chosen] + steps.negatives[chosen]
    return _distinct(np.sort(np.concatenate([[0, len(sweep.sorted_scores.scores)], before, after])))


def _thin(curve: Curve, max_points: int | None) -> Curve:
    """Keeps points at even distances along the curve, and both ends."""
    # Every curve starts with its two axes.
    x, y, *_ = curve.values()
    kept: Any = slice(None)
    if max_points is not None and len(x) > max_points:
        length = np.cumulative_sum(np.abs(np.diff(x)) + np.abs(np.diff(y)) / max(y.max(), 1), include_initial=True)
        kept = np.searchsorted(length, np.arange(max_points) * (length[-1] / (max_points - 1)))
        kept[-1] = len(x) - 1
        kept = _distinct(kept)
    return {key: np.ascontiguousarray(v[kept]) if isinstance(v, np.ndarray) else v for key, v in curve.items()}


def threshold_curves(sweep: Sweep, names: Sequence[str], max_points: int | None) -> dict[str, Curve | None]:
    if not sweep.has_both or not names:
        return dict.fromkeys(names)
    cuts = sweep.sorted_scores.cuts if is_whole(sweep, max_points) else _corners(sweep, max_points or 0)
    points = Points(sweep, sweep.sorted_scores.thresholds(cuts), *sweep.at(cuts))
    return {name: _thin(THRESHOLD_CURVES[name](points), max_points) for name in names}


def macro_roc(curves: Sequence[Curve], max_points: int | None, *, whole: bool) -> Curve | None:
    """The mean of the classes' curves, interpolated on the union of their false-positive rates."""
    if not curves:
        return None
    fpr = np.unique(np.concatenate([curve["fpr"] for curve in curves]))
    if len(fpr) * len(curves) > _MACRO_WORK and max_points is not None:
        fpr, whole = np.linspace(0, 1, max_points), False
    tpr = sum(np.interp(fpr, curve["fpr"], curve["tpr"]) for curve in checked(curves)) / len(curves)
    # With thinned curves, the mean of the exact areas is closer than a trapezoid over the points that are left.
    area = np.trapezoid(tpr, fpr) if whole else np.mean([curve["area"] for curve in curves])
    return _thin({"fpr": fpr, "tpr": tpr, "thresholds": np.full(len(fpr), np.inf), "area": float(area)}, max_points)


def calibration_curve(rows: Classification) -> Curve:
    weight, claimed, hits = calibration_bins(rows)
    used = weight > 0
    return {"prob_pred": claimed[used] / weight[used], "prob_true": hits[used] / weight[used], "support": weight[used]}
