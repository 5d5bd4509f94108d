"""/thresholds: the best threshold under constraints, from one sort, and what choosing that way is really worth."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedKFold

from scorewell.schemas.base import Reply
from scorewell.schemas.decisions import Constraint, Costs, ThresholdsRequest
from scorewell.services.checkpoints import checkpoint, reserve
from scorewell.services.errors import Invalid, listed, pointer_to, unknown
from scorewell.services.families.choosing import all_synonyms, refuse_idle_options
from scorewell.services.families.classification.label_metrics import LABEL_METRICS
from scorewell.services.families.classification.metric import BINARY
from scorewell.services.families.classification.reader import read_classifiers
from scorewell.services.families.classification.rows import Classification
from scorewell.services.families.classification.sweep import SortedScores, Sweep
from scorewell.services.inputs.arrays import Floats, Indices
from scorewell.services.inputs.source import Source, seed_or_new
from scorewell.services.metrics.metric import NON_NEGATIVE, UNBOUNDED, Direction, Metric, measure
from scorewell.services.metrics.rows import Value, dot
from scorewell.services.metrics.values import ONE_TRUE_CLASS, MetricValues, comparable_numbers, note_remarks, numbers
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
        Metric("alerts", "Rows predicted positive.", _alerts, BINARY, better=Direction.LOWER, range=NON_NEGATIVE),
        Metric("alert_rate", "Their share.", lambda rows: _alerts(rows) / rows.total, BINARY, better=Direction.LOWER),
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


@dataclass
class HeldOut:
    """How the choice does on rows that it has not seen."""

    values: MetricValues
    # Each fold's; None where none qualified.
    thresholds: list[float | None]
    constraints_met: bool

    def reply(self) -> Reply:
        return {"metrics": numbers(self.values), "thresholds": self.thresholds, "constraints_met": self.constraints_met}


@dataclass
class ThresholdFindings:
    n_samples: int
    pos_label: Any
    seed: int
    notes: Notes
    objective: Metric
    constraints: list[Constraint]
    costs: Costs | None
    # These three are None if no threshold qualifies.
    threshold: float | None = None
    values: MetricValues | None = None
    held_out: HeldOut | None = None
    # Of the predictions that the threshold would replace.
    current: MetricValues | None = None

    def reply(self) -> Reply:
        return {
            "threshold": self.threshold,
            "metrics": None if self.values is None else numbers(self.values),
            "cross_validated": None if self.held_out is None else self.held_out.reply(),
            "current": None if self.current is None else comparable_numbers(self.current),
            "n_samples": self.n_samples,
            "pos_label": self.pos_label,
            "random_state": self.seed,
            "notes": self.notes.reply(),
        }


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
        _, fp, _, tp = tables.T
        if not self.may_flag_nothing:
            merit[fp + tp == 0] = -np.inf
        top = merit.max()
        if top == -np.inf:
            return None
        tied = np.flatnonzero(merit >= top - _ROUNDING * abs(top))
        # The last threshold flags every row.
        recall, false_positive_rate = tp[tied] / tp[-1], fp[tied] / fp[-1]
        return int(tied[np.argmax(recall - false_positive_rate)])

    def _merit(self, tables: Floats) -> Floats:
        checkpoint()
        batch = self.table.reweighted(tables)
        merit = -self.objective.better.badness(self.objective.formula(batch))
        return np.where(self.met(lambda metric: metric.formula(batch)) & ~np.isnan(merit), merit, -np.inf)

    def values(self, table: Floats) -> MetricValues:
        metrics = [self.objective, *(m for m, _ in self.constraints), *(THRESHOLD_METRICS[n] for n in _ALWAYS_REPORTED)]
        return measure(metrics, self.table.reweighted(table))


def _find(name: str, pointer: str) -> Metric:
    if name not in THRESHOLD_METRICS:
        raise Invalid.at(pointer, unknown("metric of a threshold", name, THRESHOLD_METRICS, all_synonyms()))
    return THRESHOLD_METRICS[name]


def _cost(costs: Costs) -> Metric:
    each = np.array([costs.true_negative, costs.false_positive, costs.false_negative, costs.true_positive], float)
    if each[0] == each[1] and each[2] == each[3]:
        raise Invalid.at("/costs", "With these costs every threshold is as good as any other.")
    return Metric("cost", "", lambda rows: dot(rows.weight, each), BINARY, better=Direction.LOWER, range=UNBOUNDED)


def _read_goal(request: ThresholdsRequest, rows: Classification) -> _Goal:
    aims = list(filter(request.given, ("maximize", "minimize", "costs")))
    aim = aims[-1] if aims else "maximize"
    if len(aims) != 1:
        raise Invalid.at(f"/{aim}", "Give exactly one of maximize, minimize and costs.")
    objective = _cost(request.costs) if request.costs else _find(getattr(request, aim), f"/{aim}")
    fitting_aim = "maximize" if objective.higher_is_better else "minimize"
    if aim not in ("costs", fitting_aim):
        raise Invalid.at(f"/{aim}", f"This would look for the worst {objective.name}. Use {fitting_aim}.")
    constraints = []
    for index, constraint in enumerate(request.subject_to):
        pointer = pointer_to("/subject_to", index)
        metric = _find(constraint.metric, f"{pointer}/metric")
        low, high = metric.range
        bounds = [bound for bound in (constraint.min, constraint.max) if bound is not None]
        if not bounds or not all(low <= bound <= high for bound in bounds):
            raise Invalid.at(pointer, f"A constraint needs min or max, from {low:g} to {high:g}.")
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
    """The lowest score inside a cut. For the empty cut, a number just above every score."""
    if position == 0:
        return math.nextafter(sorted_scores.scores[0], math.inf)
    return float(sorted_scores.scores[sorted_scores.cuts[position] - 1])


def _cross_validate(
    goal: _Goal,
    rows: Classification,
    everything: Floats,
    groups: Indices | None,
    n_splits: int,
    seed: int,
    notes: Notes,
) -> HeldOut | None:
    """`everything` holds the tables of all rows, one for each cut."""
    positive, weight = rows.is_class(rows.scored_class), rows.each_weight
    sizes = (side.sum() if groups is None else len(np.unique(groups[side])) for side in (positive, ~positive))
    if min(sizes) < n_splits:
        units = "rows" if groups is None else "groups"
        notes.add("too_little_data", f"Cross-validation needs {n_splits} {units} of each class.")
        return None
    splitter_class = StratifiedKFold if groups is None else GroupKFold
    splitter = splitter_class(n_splits, shuffle=True, random_state=seed)
    sorted_scores, held_out, chosen = rows.sweep(rows.scored_class, keep_order=True).sorted_scores, np.zeros(4), []
    for train, _ in splitter.split(positive, positive, groups):
        kept = np.zeros(len(weight))
        kept[train] = weight[train]
        tables = _tables(Sweep(sorted_scores, kept))
        # At full size, so that a cap on alerts means the same on the training rows.
        position = goal.best(tables * (weight.sum() / kept.sum()))
        chosen.append(None if position is None else _threshold(sorted_scores, position))
        # Where no threshold qualifies, the first cut flags nothing.
        cut = 0 if position is None else position
        held_out += np.maximum(everything[cut] - tables[cut], 0)
    values = goal.values(held_out)
    note_remarks(values, notes)

    def number_or_nan(metric: Metric) -> float:
        number = values[metric.name].number
        return math.nan if number is None else number

    met = bool(goal.met(number_or_nan))
    if None in chosen:
        notes.add(
            "no_threshold_qualifies",
            f"In {chosen.count(None)} folds no threshold qualified; their rows count as negative.",
        )
    if not met:
        notes.add(
            "constraint_not_held", "On rows that the choice had not seen, a constraint was missed. Leave a margin."
        )
    return HeldOut(values, chosen, met)


def choose_threshold(request: ThresholdsRequest, source: Source) -> ThresholdFindings:
    source.need(request, "y_score")
    rows, notes = read_classifiers(request, {"": request}, source, cut_anew=True)[0], source.notes
    if not rows.ranks_one_class:
        classes = f"The classes here are {listed(rows.labels)}."
        detail = "A threshold needs two classes, and pos_label to say which one a high score stands for."
        raise Invalid.at("/pos_label", f"{detail} {classes}")
    goal, groups, seed = _read_goal(request, rows), source.kept_groups(request), seed_or_new(request.random_state)
    if request.selection_bias:
        notes.add("selection_bias", "The model was chosen on these rows, so even the cross-validated values flatter.")
    findings = ThresholdFindings(
        len(rows), rows.labels[rows.scored_class], seed, notes, goal.objective, request.subject_to, request.costs
    )
    sweep = rows.sweep(rows.scored_class, keep_order=True)
    # A table of four counts at each cut, for all rows and for one fold's.
    reserve(250 * len(rows))
    tables = _tables(sweep)
    with np.errstate(all="ignore"):
        if rows.pred is not None:
            now = rows.counts[rows.scored_class]
            findings.current = goal.values(np.array([now.tn, now.fp, now.fn, now.tp]))
        if not sweep.has_both:
            notes.add(*ONE_TRUE_CLASS)
        elif (position := goal.best(tables)) is None:
            notes.add("no_threshold_qualifies", "No threshold meets all the constraints.")
        else:
            findings.threshold = _threshold(sweep.sorted_scores, position)
            findings.values = goal.values(tables[position])
            note_remarks(findings.values, notes)
            if position == 0:
                notes.add(
                    "no_better_than_baseline", "Flagging nothing costs least; this threshold is above every score."
                )
            findings.held_out = _cross_validate(goal, rows, tables, groups, request.cv, seed, notes)
    return findings
