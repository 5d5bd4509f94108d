"""The endpoints that take rows and answer at once: /metrics/*, /splits, /compare, /gate and /thresholds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from app import examples
from app.calls import answer
from app.openapi import operation
from app.payload import read_query
from app.replies import REPORT_MEDIA, Json, formatted
from schemas import decisions, metrics, splits
from schemas.base import Reply, RowsRequest, Wire
from schemas.queries import ReadingOptions, ReportQuery
from services.evaluation import evaluate
from services.inference.compare import compare
from services.inference.gate import gate
from services.inference.thresholds import choose_threshold
from services.inputs.source import Source
from services.reports import formats
from services.splits.indices import split


@dataclass(frozen=True)
class Computation:
    path: str
    operation_id: str
    summary: str
    body: type[RowsRequest]
    reply: type[Wire]
    examples: dict[str, Any]
    service: Callable[[Any, Source], Reply]
    # None where the reply is only for programs.
    formats: formats.Formats | None

    @property
    def query(self) -> type[ReadingOptions]:
        return ReportQuery if self.formats else ReadingOptions

    async def route(self, request: Request) -> Response:
        query = read_query(request, self.query)
        wanted = query.format if isinstance(query, ReportQuery) else "json"

        def serve(body: RowsRequest, source: Source) -> Response:
            reply = self.service(body, source)
            return formatted(reply, wanted, self.formats) if self.formats else Json(reply)

        return await answer(request, self.body, query, serve, quick=self.service is evaluate and wanted == "json")


_BY_TAG = {
    "Metrics and splits": [
        Computation(
            "/metrics/classification",
            "classificationMetrics",
            "Metrics, the confusion matrix and curves of a binary, multiclass or multilabel classifier",
            metrics.ClassificationRequest,
            metrics.ClassificationBundle,
            examples.CLASSIFICATION,
            evaluate,
            formats.BUNDLE,
        ),
        Computation(
            "/metrics/regression",
            "regressionMetrics",
            "Errors of a regressor with one output or several",
            metrics.RegressionRequest,
            metrics.RegressionBundle,
            examples.REGRESSION,
            evaluate,
            formats.BUNDLE,
        ),
        Computation(
            "/metrics/clustering",
            "clusteringMetrics",
            "Agreement between clusters and true classes",
            metrics.ClusteringRequest,
            metrics.Bundle,
            examples.CLUSTERING,
            evaluate,
            formats.BUNDLE,
        ),
        Computation(
            "/splits",
            "splits",
            "Training and test indices, exactly as scikit-learn's splitters give them",
            splits.SplitsRequest,
            splits.Splits,
            examples.SPLITS,
            split,
            None,
        ),
    ],
    "Decisions": [
        Computation(
            "/compare",
            "compare",
            "Paired differences between models on the same rows, with intervals and p-values",
            decisions.CompareRequest,
            decisions.Comparisons,
            examples.COMPARE,
            compare,
            formats.COMPARISON,
        ),
        Computation(
            "/gate",
            "gate",
            "Passes a model only when the rows show that it meets every rule",
            decisions.GateRequest,
            decisions.Gate,
            examples.GATE,
            gate,
            formats.GATE,
        ),
        Computation(
            "/thresholds",
            "thresholds",
            "The best threshold for a metric or for costs, and how that choice does on unseen rows",
            decisions.ThresholdsRequest,
            decisions.ThresholdChoice,
            examples.THRESHOLDS,
            choose_threshold,
            formats.THRESHOLDS,
        ),
    ],
}


class _DirectRoute(APIRoute):
    """These routes take only the request, so FastAPI has no parameters to work out for them."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        return self.endpoint


router = APIRouter(route_class=_DirectRoute)
for tag, computations in _BY_TAG.items():
    for each in computations:
        media = REPORT_MEDIA.values() if each.formats else ()
        declared = operation(
            each.operation_id, each.reply, body=each.body, examples=each.examples, query=each.query, media=media
        )
        router.post(each.path, summary=each.summary, tags=[tag], **declared)(each.route)
