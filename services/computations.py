"""The table of what is computed at once from a request's rows. HTTP, the command line and Python all call these.

The entries that need scikit-learn import their service when they run, so that the others start without it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from scorewell.schemas import decisions, splits
from scorewell.schemas.base import RowsRequest, Wire
from scorewell.services.decisions.compare import compare
from scorewell.services.decisions.gate import gate
from scorewell.services.decisions.reports import COMPARISON, GATE
from scorewell.services.decisions.wire import completed_reply, completed_request
from scorewell.services.evaluation.bundle import evaluate
from scorewell.services.evaluation.report import BUNDLE
from scorewell.services.families.family import Family
from scorewell.services.families.table import all_families
from scorewell.services.inputs.searched_table import with_fields_of_table
from scorewell.services.inputs.source import Source
from scorewell.services.reports.formats import SPLITS, Answer, with_joins, with_provenance
from scorewell.services.reports.provenance import Provenance


@dataclass(frozen=True)
class Computation:
    path: str
    request: type[RowsRequest]
    reply: type[Wire]
    compute: Callable[[Any, Source], Answer]

    def run(self, request: Any, source: Source) -> Answer:
        answer = self.compute(with_fields_of_table(request, source.table), source)
        return with_joins(with_provenance(answer, Provenance.of(request, source)), source.join_counts())


def _metrics(family: Family, request: RowsRequest, source: Source) -> Answer:
    return BUNDLE.of(evaluate(family, request, source))


def _splits(request: splits.SplitsRequest, source: Source) -> Answer:
    from scorewell.services.splits.indices import split

    return SPLITS.of(split(request, source))


def _compare(request: decisions.CompareRequest, source: Source) -> Answer:
    return COMPARISON.of(compare(request, source))


def _gate(request: decisions.GateRequest, source: Source) -> Answer:
    return GATE.of(gate(request, source))


def _thresholds(request: decisions.ThresholdsRequest, source: Source) -> Answer:
    from scorewell.services.decisions.threshold_report import THRESHOLDS
    from scorewell.services.decisions.thresholds import choose_threshold

    return THRESHOLDS.of(choose_threshold(request, source))


COMPUTATIONS = {
    **{
        family.name: Computation(f"/metrics/{family.name}", family.request, family.reply, partial(_metrics, family))
        for family in all_families()
    },
    "splits": Computation("/splits", splits.SplitsRequest, splits.Splits, _splits),
    "compare": Computation(
        "/compare", completed_request(decisions.CompareRequest), completed_reply(decisions.Comparisons), _compare
    ),
    "gate": Computation("/gate", completed_request(decisions.GateRequest), completed_reply(decisions.Gate), _gate),
    "thresholds": Computation("/thresholds", decisions.ThresholdsRequest, decisions.ThresholdChoice, _thresholds),
}
