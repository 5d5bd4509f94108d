"""/thresholds: the best threshold under constraints, from one sort, and what choosing that way is really worth."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedKFold

from scorewell.schemas.base import Reply
from scorewell.schemas.decisions import Constraint, Costs, ThresholdsRequest
from scorewell.services.checkpoints import checkpoint, reserve
from scorewell.services.errors import Invalid, pointer_to, unknown
from scorewell.services.families.choosing import SYNONYMS, evaluate, refuse_idle_options
from scorewell.services.families.classification.label_metrics import LABEL_METRICS
from scorewell.services.families.classification.ratios import measured
from scorewell.services.families.classification.reader import read_classifiers
from scorewell.services.families.classification.rows import ONE_TRUE_CLASS, Classification
from scorewell.services.families.classification.sweep import SortedScores, Sweep
from scorewell.services.inputs.arrays import Floats, Indices
from scorewell.services.inputs.source import Source, seed_or_new
from scorewell.services.metrics.metric import BINARY, NON_NEGATIVE, Metric
from scorewell.services.metrics.rows import Value, Values, dot
from scorewell.services.notes import Notes

_BATCH = 2**15
# 9 in 10 must meet a minimum of 0.9, however the division rounds.
_ROUNDING = 1e-12


def _alerts(rows: Classification) -> Value:
    return rows.counts.predicted[..., 1]


THRESHOLD_METRICS = {
    metric.name: metric
    for metric in (
        *(metric for metric in LABEL_METRICS if "binary" in metric.tasks),
        Metric("alerts", "Rows predicted positive.", _alerts, BINARY, higher_is_better=False, range=NON_NEGATIVE),
        Metric("alert_rate", "Their share.", lambda rows: _alerts(rows) / rows.total, BINARY, higher_is_better=False),
    )
}
_ALWAYS_REPORTED = (
    "precision",
    "recall",
    "f1",
    "false_positive_rate",
    "specificity",
    "accuracy",
    "alerts",
    "alert_rate",
)


@dataclass(frozen=True)
class _Goal:
    objective: Metric
    constraints: list[tuple[Metric, Constraint]]
    # A 2 x 2 table as four weighted rows, which lets the usual formulas judge every threshold at once.
    table: Classification
    may_flag_nothing: bool

    def met(self, value_of: Callable[[Metric], Value]) -> Value:
        met: Value = True
        for metric, constraint in self.constraints:
            value = value_of(metric)
            low = -math.inf if constraint.min is None else constraint.min
            high = math.inf if constraint.max is None else constraint.max
            met = met & (value >= low - _ROUNDING * abs(low)) & (value <= high + _ROUNDING * abs(high))
        return met

    def best(self, tables: Floats) -> int | None:
        """Of equally good thresholds, the one with the most recall and specificity together; then the highest."""
        merit = np.concatenate([self._merit(tables[start : start + _BATCH]) for start in range(0, len(tables), _BATCH)])
        if not self.may_flag_nothing:
            merit[tables[:, 1] + tables[:, 3] == 0] = -np.inf
        top = merit.max()
        if top == -np.inf:
            return None
        tied = np.flatnonzero(merit >= top - _ROUNDING * abs(top))
        return int(tied[np.argmax(tables[tied, 3] / tables[-1, 3] - tables[tied, 1] / tables[-1, 1])])

    def _merit(self, tables: Floats) -> Floats:
        checkpoint()
        batch = self.table.reweighted(tables)
        merit = self.objective.formula(batch) * (1 if self.objective.higher_is_better else -1)
        return np.where(self.met(lambda metric: metric.formula(batch)) & ~np.isnan(merit), merit, -np.inf)

    def report(self, table: Floats, notes: Notes) -> Values:
        metrics = [self.objective, *(m for m, _ in self.constraints), *(THRESHOLD_METRICS[n] for n in _ALWAYS_REPORTED)]
        return evaluate(metrics, self.table.reweighted(table), notes)


def _find(name: str, pointer: str) -> Metric:
    if name not in THRESHOLD_METRICS:
        raise Invalid.at(pointer, unknown("metric of a threshold", name, THRESHOLD_METRICS, SYNONYMS))
    return THRESHOLD_METRICS[name]


def _cost(costs: Costs) -> Metric:
    each = np.array([costs.true_negative, costs.false_positive, costs.false_negative, costs.true_positive], float)
    if each[0] == each[1] and each[2] == each[3]:
        raise Invalid.at("/costs", "With these costs every threshold is as good as any other.")
    return Metric(
        "cost", "", lambda rows: dot(rows.weight, each), BINARY, higher_is_better=False, range=(-math.inf, math.inf)
    )


def _read_goal(request: ThresholdsRequest, rows: Classification) -> _Goal:
    aims = list(filter(request.given, ("maximize", "minimize", "costs")))
    if len(aims) != 1:
        raise Invalid.at(f"/{aims[-1] if aims else 'maximize'}", "Give exactly one of maximize, minimize and costs.")
    objective = _cost(request.costs) if request.costs else _find(getattr(request, aims[0]), f"/{aims[0]}")
    if objective.higher_is_better != (aims == ["maximize"]):
        instead = "maximize" if objective.higher_is_better else "minimize"
        raise Invalid.at(f"/{aims[0]}", f"This would look for the worst {objective.name}. Use {instead}.")
    constraints = []
    for index, constraint in enumerate(request.subject_to):
        pointer = pointer_to("/subject_to", index)
        metric, bounds = _find(constraint.metric, f"{pointer}/metric"), [constraint.min, constraint.max]
        if bounds == [None, None] or any(b is not None and not metric.range[0] <= b <= metric.range[1] for b in bounds):
            raise Invalid.at(
                pointer, f"A constraint needs min or max, from {metric.range[0]:g} to {metric.range[1]:g}."
            )
        constraints.append((metric, constraint))
    refuse_idle_options(request, [objective, *(metric for metric, _ in constraints)])
    cells = {"true": np.array([0, 0, 1, 1]), "pred": np.array([0, 1, 0, 1]), "score": None, "weight": None}
    labels = [rows.labels[1 - rows.scored_class], rows.labels[rows.scored_class]]
    table = replace(rows, **cells, labels=labels, positive=1, averaged=np.arange(2), memo={})  # type: ignore[arg-type]
    return _Goal(objective, constraints, table, may_flag_nothing=request.costs is not None)


def _tables(sweep: Sweep) -> Floats:
    """tn, fp, fn and tp at every cut."""
    tp, fp = sweep.at(sweep.sorted_scores.cuts)
    return np.column_stack([fp[-1] - fp, fp, tp[-1] - tp, tp]).astype(np.float64, copy=False)


def _threshold(sorted_scores: SortedScores, position: int) -> float:
    return (
        float(sorted_scores.scores[sorted_scores.cuts[position] - 1])
        if position
        else math.nextafter(sorted_scores.scores[0], math.inf)
    )


def _cross_validate(
    goal: _Goal,
    rows: Classification,
    everything: Floats,
    groups: Indices | None,
    n_splits: int,
    seed: int,
    notes: Notes,
) -> Reply | None:
    """`everything` holds the tables of all rows, one for each cut."""
    positive, weight = rows.is_class(rows.scored_class), rows.each_weight
    sizes = (side.sum() if groups is None else len(np.unique(groups[side])) for side in (positive, ~positive))
    if min(sizes) < n_splits:
        units = "rows" if groups is None else "groups"
        notes.add("too_little_data", f"Cross-validation needs {n_splits} {units} of each class.")
        return None
    splitter = (StratifiedKFold if groups is None else GroupKFold)(n_splits, shuffle=True, random_state=seed)
    sorted_scores, held_out, chosen = rows.sweep(rows.scored_class, keep_order=True).sorted_scores, np.zeros(4), []
    for train, _ in splitter.split(positive, positive, groups):
        kept = np.zeros(len(weight))
        kept[train] = weight[train]
        tables = _tables(Sweep(sorted_scores, kept))
        # At full size, so that a cap on alerts means the same on the training rows.
        position = goal.best(tables * (weight.sum() / kept.sum()))
        chosen.append(None if position is None else _threshold(sorted_scores, position))
        held_out += np.maximum(everything[position or 0] - tables[position or 0], 0)
    metrics = goal.report(held_out, notes)
    met = bool(goal.met(lambda metric: math.nan if metrics[metric.name] is None else metrics[metric.name]))
    if None in chosen:
        notes.add(
            "no_threshold_qualifies",
            f"In {chosen.count(None)} folds no threshold qualified; their rows count as negative.",
        )
    if not met:
        notes.add(
            "constraint_not_held", "On rows that the choice had not seen, a constraint was missed. Leave a margin."
        )
    return {"metrics": metrics, "thresholds": chosen, "constraints_met": met}


def choose_threshold(request: ThresholdsRequest, source: Source) -> Reply:
    source.need(request, "y_score")
    rows, notes = read_classifiers(request, {"": request}, source, cut_anew=True)[0], source.notes
    if not rows.ranks_one_class:
        raise Invalid.at("/pos_label", "A threshold needs two classes, and pos_label to say which one is positive.")
    goal, groups, seed = _read_goal(request, rows), source.kept_groups(request), seed_or_new(request.random_state)
    reply: Reply = dict.fromkeys(("threshold", "metrics", "cross_validated", "current"))
    sweep = rows.sweep(rows.scored_class, keep_order=True)
    # A table of four counts at each cut, for all rows and for one fold's.
    reserve(250 * len(rows))
    tables = _tables(sweep)
    with np.errstate(all="ignore"):
        if rows.pred is not None:
            now = rows.counts[rows.scored_class]
            table, own = np.array([now.tn, now.fp, now.fn, now.tp]), Notes()
            reply["current"] = measured(goal.report(table, own), own.reply())
        if not sweep.has_both:
            notes.add(*ONE_TRUE_CLASS)
        elif (position := goal.best(tables)) is None:
            notes.add("no_threshold_qualifies", "No threshold meets all the constraints.")
        else:
            reply |= {
                "threshold": _threshold(sweep.sorted_scores, position),
                "metrics": goal.report(tables[position], notes),
            }
            if position == 0:
                notes.add(
                    "no_better_than_baseline", "Flagging nothing costs least; this threshold is above every score."
                )
            reply["cross_validated"] = _cross_validate(goal, rows, tables, groups, request.cv, seed, notes)
    return reply | {
        "n_samples": len(rows),
        "pos_label": goal.table.labels[1],
        "random_state": seed,
        "notes": notes.reply(),
    }
