"""The endpoints that take rows and answer at once: /metrics/*, /splits, /compare, /gate and /thresholds."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute

from scorewell.app import examples
from scorewell.app.calls import answer
from scorewell.app.openapi import operation
from scorewell.app.payload import read_query
from scorewell.app.replies import REPORT_MEDIA, formatted, wanted_format
from scorewell.schemas.base import RowsRequest
from scorewell.schemas.queries import ReadingOptions, ReportQuery
from scorewell.services.computations import COMPUTATIONS, Computation
from scorewell.services.inputs.source import Source


@dataclass(frozen=True)
class Endpoint:
    computation: Computation
    operation_id: str
    summary: str
    examples: dict[str, Any]
    # False where the reply is only for programs.
    has_report: bool = True
    # Whether a small request is usually done at once.
    is_quick: bool = False

    @property
    def query(self) -> type[ReadingOptions]:
        return ReportQuery if self.has_report else ReadingOptions

    async def route(self, request: Request) -> Response:
        query = read_query(request, self.query)
        wanted = wanted_format(request, query) if isinstance(query, ReportQuery) else "json"

        def serve(body: RowsRequest, source: Source) -> Response:
            return formatted(self.computation.run(body, source), wanted)

        return await answer(request, self.computation.request, query, serve, quick=self.is_quick and wanted == "json")


_BY_TAG = {
    "Metrics and splits": [
        Endpoint(
            COMPUTATIONS["classification"],
            "classificationMetrics",
            "Metrics, the confusion matrix and curves of a binary, multiclass or multilabel classifier",
            examples.CLASSIFICATION | examples.OVER_TIME,
            is_quick=True,
        ),
        Endpoint(
            COMPUTATIONS["regression"],
            "regressionMetrics",
            "Errors of a regressor with one output or several",
            examples.REGRESSION,
            is_quick=True,
        ),
        Endpoint(
            COMPUTATIONS["clustering"],
            "clusteringMetrics",
            "Agreement between clusters and true classes",
            examples.CLUSTERING,
            is_quick=True,
        ),
        Endpoint(
            COMPUTATIONS["ranking"],
            "rankingMetrics",
            "NDCG, MAP, MRR, precision and recall of search results or recommendations",
            examples.RANKING,
            is_quick=True,
        ),
        Endpoint(
            COMPUTATIONS["forecast"],
            "forecastMetrics",
            "MASE, WAPE, bias and the coverage of prediction intervals, for one time series or many",
            examples.FORECAST,
            is_quick=True,
        ),
        Endpoint(
            COMPUTATIONS["splits"],
            "splits",
            "Training and test indices, exactly as scikit-learn's splitters give them",
            examples.SPLITS,
            has_report=False,
        ),
    ],
    "Decisions": [
        Endpoint(
            COMPUTATIONS["compare"],
            "compare",
            "Paired differences between models on the same rows, with intervals and p-values",
            examples.COMPARE,
        ),
        Endpoint(
            COMPUTATIONS["gate"],
            "gate",
            "Passes a model only when the rows show that it meets every rule",
            examples.GATE,
        ),
        Endpoint(
            COMPUTATIONS["thresholds"],
            "thresholds",
            "The best threshold for a metric or for costs, and how that choice does on unseen rows",
            examples.THRESHOLDS,
        ),
    ],
}


class _DirectRoute(APIRoute):
    """Its endpoint takes the request and gives the response, so FastAPI need not look for parameters to fill."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


def add_routes(app: FastAPI) -> None:
    """To the application itself, which finds its own routes faster than those of an included router."""
    for tag, endpoints in _BY_TAG.items():
        for each in endpoints:
            declared = operation(
                each.operation_id,
                each.computation.reply,
                body=each.computation.request,
                examples=each.examples,
                query=each.query,
                media=REPORT_MEDIA.values() if each.has_report else (),
            )
            app.router.add_api_route(
                each.computation.path,
                each.route,
                methods=["POST"],
                summary=each.summary,
                tags=[tag],
                route_class_override=_DirectRoute,
                **declared,
            )
