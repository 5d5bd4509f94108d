"""POST /metrics/* and /splits."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from app import examples
from app.calls import answer
from app.openapi import operation
from app.payload import read_query
from app.replies import Json
from schemas import metrics as wire
from schemas.datasets import ReadingOptions
from schemas.queries import MetricsQuery
from schemas.splits import Splits, SplitsRequest
from services.evaluation import MetricsRequest, evaluate
from services.inputs.source import Source
from services.reports.text import bundle_text
from services.splits import split

router = APIRouter(tags=["Metrics and splits"])
_REPORTS = ("text/plain",)


async def _bundle(request: Request, model: type[MetricsRequest]) -> Response:
    query = read_query(request, MetricsQuery)

    def serve(body: MetricsRequest, source: Source) -> Response:
        reply = evaluate(body, source)
        return Json(reply) if query.format == "json" else PlainTextResponse(bundle_text(reply))

    return await answer(request, model, query, serve, quick=query.format == "json")


@router.post(
    "/metrics/classification",
    **operation(
        "classificationMetrics",
        wire.ClassificationBundle,
        body=wire.ClassificationRequest,
        examples=examples.CLASSIFICATION,
        query=MetricsQuery,
        media=_REPORTS,
    ),
)
async def classification_metrics(request: Request) -> Response:
    """Metrics, classes, the confusion matrix and curves of a binary, multiclass or multilabel classifier."""
    return await _bundle(request, wire.ClassificationRequest)


@router.post(
    "/metrics/regression",
    **operation(
        "regressionMetrics",
        wire.RegressionBundle,
        body=wire.RegressionRequest,
        examples=examples.REGRESSION,
        query=MetricsQuery,
        media=_REPORTS,
    ),
)
async def regression_metrics(request: Request) -> Response:
    """Errors of a regressor with one output or several."""
    return await _bundle(request, wire.RegressionRequest)


@router.post(
    "/metrics/clustering",
    **operation(
        "clusteringMetrics",
        wire.Bundle,
        body=wire.ClusteringRequest,
        examples=examples.CLUSTERING,
        query=MetricsQuery,
        media=_REPORTS,
    ),
)
async def clustering_metrics(request: Request) -> Response:
    """Agreement between clusters and true classes."""
    return await _bundle(request, wire.ClusteringRequest)


@router.post(
    "/splits", **operation("splits", Splits, body=SplitsRequest, examples=examples.SPLITS, query=ReadingOptions)
)
async def splits(request: Request) -> Response:
    """Training and test indices, exactly as scikit-learn's splitters give them."""
    options = read_query(request, ReadingOptions)
    return await answer(request, SplitsRequest, options, lambda body, source: Json(split(body, source)))
