"""POST /metrics/* and /splits."""

from fastapi import APIRouter, Request, Response

from app import examples
from app.calls import answer, report
from app.openapi import operation
from app.payload import read_query
from app.replies import REPORT_MEDIA, Json
from schemas import metrics as wire
from schemas.queries import ReadingOptions, ReportQuery
from schemas.splits import Splits, SplitsRequest
from services.evaluation import evaluate
from services.reports.formats import BUNDLE
from services.splits.indices import split

router = APIRouter(tags=["Metrics and splits"])


@router.post(
    "/metrics/classification",
    **operation(
        "classificationMetrics",
        wire.ClassificationBundle,
        body=wire.ClassificationRequest,
        examples=examples.CLASSIFICATION,
        query=ReportQuery,
        media=REPORT_MEDIA,
    ),
)
async def classification_metrics(request: Request) -> Response:
    """Metrics, classes, the confusion matrix and curves of a binary, multiclass or multilabel classifier."""
    return await report(request, wire.ClassificationRequest, evaluate, BUNDLE, quick=True)


@router.post(
    "/metrics/regression",
    **operation(
        "regressionMetrics",
        wire.RegressionBundle,
        body=wire.RegressionRequest,
        examples=examples.REGRESSION,
        query=ReportQuery,
        media=REPORT_MEDIA,
    ),
)
async def regression_metrics(request: Request) -> Response:
    """Errors of a regressor with one output or several."""
    return await report(request, wire.RegressionRequest, evaluate, BUNDLE, quick=True)


@router.post(
    "/metrics/clustering",
    **operation(
        "clusteringMetrics",
        wire.Bundle,
        body=wire.ClusteringRequest,
        examples=examples.CLUSTERING,
        query=ReportQuery,
        media=REPORT_MEDIA,
    ),
)
async def clustering_metrics(request: Request) -> Response:
    """Agreement between clusters and true classes."""
    return await report(request, wire.ClusteringRequest, evaluate, BUNDLE, quick=True)


@router.post(
    "/splits", **operation("splits", Splits, body=SplitsRequest, examples=examples.SPLITS, query=ReadingOptions)
)
async def splits(request: Request) -> Response:
    """Training and test indices, exactly as scikit-learn's splitters give them."""
    options = read_query(request, ReadingOptions)
    return await answer(request, SplitsRequest, options, lambda body, source: Json(split(body, source)))
