"""The table of what is computed at once from a request's rows. HTTP, the command line and Python all call these.

Each entry imports its own service when it runs, so that a command starts without loading the others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from scorewell.schemas import decisions, metrics, splits
from scorewell.schemas.base import RowsRequest, Wire
from scorewell.services.inputs.source import Source
from scorewell.services.reports import formats
from scorewell.services.reports.formats import Answer


@dataclass(frozen=True)
class Computation:
    path: str
    request: type[RowsRequest]
    reply: type[Wire]
    run: Callable[[Any, Source], Answer]


def _metrics(request: Any, source: Source) -> Answer:
    from scorewell.services.evaluation.bundle import evaluate

    return formats.BUNDLE.of(evaluate(request, source))


def _splits(request: splits.SplitsRequest, source: Source) -> Answer:
    from scorewell.services.splits.indices import split

    return formats.SPLITS.of(split(request, source))


def _compare(request: decisions.CompareRequest, source: Source) -> Answer:
    from scorewell.services.decisions.compare import compare

    return formats.COMPARISON.of(compare(request, source))


def _gate(request: decisions.GateRequest, source: Source) -> Answer:
    from scorewell.services.decisions.gate import gate

    return formats.GATE.of(gate(request, source))


def _thresholds(request: decisions.ThresholdsRequest, source: Source) -> Answer:
    from scorewell.services.decisions.thresholds import choose_threshold

    return formats.THRESHOLDS.of(choose_threshold(request, source))


COMPUTATIONS = {
    "classification": Computation(
        "/metrics/classification", metrics.ClassificationRequest, metrics.ClassificationBundle, _metrics
    ),
    "regression": Computation("/metrics/regression", metrics.RegressionRequest, metrics.RegressionBundle, _metrics),
    "clustering": Computation("/metrics/clustering", metrics.ClusteringRequest, metrics.Bundle, _metrics),
    "splits": Computation("/splits", splits.SplitsRequest, splits.Splits, _splits),
    "compare": Computation("/compare", decisions.CompareRequest, decisions.Comparisons, _compare),
    "gate": Computation("/gate", decisions.GateRequest, decisions.Gate, _gate),
    "thresholds": Computation("/thresholds", decisions.ThresholdsRequest, decisions.ThresholdChoice, _thresholds),
}
