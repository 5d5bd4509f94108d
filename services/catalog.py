"""The service's tables as plain data, for /catalog, the OpenAPI document and the docs."""

import math
from typing import Any

import sklearn

from scorewell.services.decisions.thresholds import THRESHOLD_METRICS
from scorewell.services.estimators.entry import REQUIRED, Entry
from scorewell.services.estimators.table import ESTIMATORS, PREPROCESSORS
from scorewell.services.families.choosing import all_metrics
from scorewell.services.families.table import all_families
from scorewell.services.limits import Limits
from scorewell.services.metrics.metric import Direction, Metric
from scorewell.services.notes import NOTE_CODES
from scorewell.services.splits.kinds import SPLITTERS, SplitterKind
from scorewell.services.training.scoring import SCORES

_FURTHER_NAMES = [name for family in all_families() for name in family.further_metric_names]
NAME_TABLES = {
    **{family.name: [metric.name for metric in family.metrics] for family in all_families()},
    "metrics": list(dict.fromkeys([*(metric.name for metric in all_metrics()), *_FURTHER_NAMES])),
    "threshold_metrics": list(THRESHOLD_METRICS),
    "scores": list(SCORES),
    "splitters": list(SPLITTERS),
    "estimators": list(ESTIMATORS),
    "preprocessors": list(PREPROCESSORS),
    "notes": list(NOTE_CODES),
}


def _defaults(defaults: dict[str, Any]) -> dict[str, Any]:
    return {name: None if value is REQUIRED else value for name, value in defaults.items()}


def _metric(metric: Metric) -> dict[str, Any]:
    low, high = (bound if math.isfinite(bound) else None for bound in metric.range)
    return {
        "name": metric.name,
        "summary": metric.summary,
        "tasks": metric.tasks,
        "needs": metric.needs.removeprefix("class_"),
        "higher_is_better": metric.higher_is_better,
        "best_at": (metric.aims_at or "zero") if metric.better is Direction.NEAREST_ZERO else None,
        "low": low,
        "high": high,
        "usual": metric.usual,
        "options": metric.options,
        "score_names": [name for name, scored in SCORES.items() if scored is metric],
    }


def _splitter(name: str, kind: SplitterKind) -> dict[str, Any]:
    needs = []
    if kind.stratified:
        needs.append("y")
    if kind.grouped:
        needs.append("groups")
    needs += [parameter for parameter, default in kind.defaults.items() if default is REQUIRED]
    return {"name": name, "summary": kind.summary, "needs": needs, "params": _defaults(kind.defaults)}


def _step(entry: Entry) -> dict[str, Any]:
    return {"name": entry.name, "role": entry.role, "params": _defaults(entry.defaults)}


def catalog(limits: Limits) -> dict[str, Any]:
    return {
        "metrics": [_metric(metric) for metric in all_metrics()],
        "splitters": [_splitter(name, kind) for name, kind in SPLITTERS.items()],
        "estimators": [_step(entry) for entry in ESTIMATORS.values()],
        "preprocessors": [_step(entry) for entry in PREPROCESSORS.values()],
        "note_codes": [{"code": code, "summary": summary} for code, summary in NOTE_CODES.items()],
        "limits": {name: getattr(limits, name) for name in Limits.model_fields},
        "scikit_learn_version": sklearn.__version__,
    }
